"""Telling a user who has no ROS what to install."""

from importlib import import_module

from buildrec_ros.errors import BuildrecError


def require_ros() -> None:
    """Call this before importing any other module of this package."""
    try:
        import_module("rclpy")
        import_module("buildrec_ros.msg")
    except ImportError as error:
        raise BuildrecError(
            f"this needs ROS 2 and this package's messages ({error}): source the colcon "
            "workspace, or install with the [ros] extra and a C++ compiler"
        ) from error
