"""Start the recognizer. With no arguments it starts on the demo's database."""

import posixpath
from pathlib import Path

from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription

ARGUMENTS = {
    "database": ("", "The landmark database. Left out, the parameter file's, or else the demo's."),
    "image": ("image", "The camera's topic. IMAGE/compressed is listened to as well."),
    "camera_info": ("", "The calibration's topic. Left out, the camera_info beside the image."),
    "namespace": ("", "The node's namespace."),
    "params_file": ("", "A parameter file, such as a copy of config/recognizer.yaml."),
    "use_sim_time": ("false", "Take the time from /clock."),
}


def generate_launch_description():
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=recognizer)])


def recognizer(context):
    given = {name: LaunchConfiguration(name).perform(context) for name in ARGUMENTS}
    database, actions, parameters = given["database"], [], []
    if given["params_file"]:
        parameters.append(Path(given["params_file"]).expanduser())
        if not parameters[0].is_file():  # launch_ros would only warn, and go on without it
            raise FileNotFoundError(f"there is no parameter file {parameters[0]}")
    elif not database:
        database = "demo"
        notice = (
            "No database:=FILE was given, so this is the demo's database of a rendered street. "
            "The first start builds it."
        )
        actions.append(LogInfo(msg=notice))
    if database:
        parameters.append({"database": ParameterValue(database, value_type=str)})
    if IfCondition(given["use_sim_time"]).evaluate(context):
        parameters.append({"use_sim_time": True})

    camera = posixpath.dirname(given["image"].removesuffix("/compressed"))
    camera_info = given["camera_info"] or posixpath.join(camera, "camera_info")
    node = Node(
        package="buildrec_ros",
        executable="recognizer",
        namespace=given["namespace"],
        parameters=parameters,
        remappings=[("image", given["image"]), ("camera_info", camera_info)],
        output="screen",
    )
    return [*actions, node]
