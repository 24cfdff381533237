"""Play a bag into the live recognizer, on simulated time.

It also takes recognizer.launch.py's arguments.
"""

from pathlib import Path

from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    IncludeLaunchDescription,
    OpaqueFunction,
    RegisterEventHandler,
    Shutdown,
)
from launch.event_handlers import OnProcessExit
from launch.substitutions import LaunchConfiguration
from launch_ros.substitutions import ExecutableInPackage

from buildrec_ros.ros.launching import replay_options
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
                str(Path(__file__).with_name("recognizer.launch.py")),
                launch_arguments={"use_sim_time": "true"}.items(),
            ),
            OpaqueFunction(function=player),
        ]
    )


def player(context):
    program = ExecutableInPackage("buildrec", "buildrec_ros")
    options = replay_options(context.launch_configurations)
    command = [program, "replay", LaunchConfiguration("bag"), *options]
    return [ExecuteProcess(cmd=command, output="screen")]


def stop_the_other(event, context):
    return None if context.is_shutdown else Shutdown(reason=f"{event.process_name} has ended")
