"""Start the recognizer. With no arguments it starts on the demo's database."""

from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction
from launch_ros.actions import Node

from buildrec_ros.ros import launching
from launch import LaunchDescription


def generate_launch_description():
    declarations = [
        DeclareLaunchArgument(name, default_value="", description=description)
        for name, description in launching.ARGUMENTS.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=recognizer)])


def recognizer(context):
    given = context.launch_configurations
    node = Node(
        package="buildrec_ros",
        executable="recognizer",
        namespace=launching.own_namespace(given),
        ros_arguments=launching.ros_arguments(given),
        output="screen",
    )
    return [LogInfo(msg=launching.DEMO_NOTICE), node] if launching.uses_demo(given) else [node]
