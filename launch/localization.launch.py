"""Stand in for Nav2's localization launch file: track the robot, and broadcast map to odom.

It takes recognizer.launch.py's arguments, and serves the occupancy grid of `map` if one is given.
"""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, OpaqueFunction
from launch_ros.actions import Node

from buildrec_ros.ros import launching
from launch import LaunchDescription


def generate_launch_description():
    return LaunchDescription(
        [
            DeclareLaunchArgument("map", default_value="", description="A map_server YAML file."),
            IncludeLaunchDescription(
                str(Path(__file__).with_name("recognizer.launch.py")),
                launch_arguments={"localize": "true"}.items(),
            ),
            OpaqueFunction(function=map_server),
        ]
    )


def map_server(context):
    return [Node(**each) for each in launching.map_nodes(context.launch_configurations)]
