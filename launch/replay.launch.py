"""Play a bag into the live recognizer, on simulated time.

It also takes recognizer.launch.py's `database`, `namespace` and `params_file`.
"""

from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    IncludeLaunchDescription,
    OpaqueFunction,
    RegisterEventHandler,
    Shutdown,
)
from launch.conditions import IfCondition
from launch.event_handlers import OnProcessExit
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution, ThisLaunchFileDir
from launch_ros.substitutions import ExecutableInPackage

from launch import LaunchDescription

SWITCHES = {
    "loop": "Start again at the end.",
    "every_frame": "Wait for each frame's answer, so that none is dropped.",
}


def generate_launch_description():
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="The bag's file or folder."),
            DeclareLaunchArgument("rate", default_value="1", description="The speed of playback."),
            DeclareLaunchArgument(
                "image_topic", default_value="", description="The bag's camera, if it has several."
            ),
            *(
                DeclareLaunchArgument(name, default_value="false", description=description)
                for name, description in SWITCHES.items()
            ),
            RegisterEventHandler(OnProcessExit(on_exit=stop_the_other)),
            IncludeLaunchDescription(
                PathJoinSubstitution([ThisLaunchFileDir(), "recognizer.launch.py"]),
                launch_arguments={"use_sim_time": "true"}.items(),
            ),
            OpaqueFunction(function=player),
        ]
    )


def player(context):
    command = [
        ExecutableInPackage("buildrec", "buildrec_ros"),
        "replay",
        LaunchConfiguration("bag"),
    ]
    for name in ("rate", "image_topic", "namespace"):
        if value := LaunchConfiguration(name).perform(context):
            command += [option(name), value]
    for name in SWITCHES:
        if IfCondition(LaunchConfiguration(name)).evaluate(context):
            command.append(option(name))
    return [ExecuteProcess(cmd=command, output="screen")]


def option(name):
    return "--" + name.replace("_", "-")


def stop_the_other(event, context):
    return None if context.is_shutdown else Shutdown(reason=f"{event.process_name} has ended")
