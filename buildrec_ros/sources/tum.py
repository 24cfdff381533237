"""Trajectories in the TUM format, which evo reads."""

from buildrec_ros.geometry.transform import Transform

TUM_HEADER = "# stamp x y z qx qy qz qw of the camera's optical frame\n"


def seconds(stamp_ns: int) -> str:
    """A stamp with all its digits, which a float would lose."""
    return "{}.{:09d}".format(*divmod(stamp_ns, 10**9))


def tum_line(stamp_ns: int, pose: Transform) -> str:
    numbers = (f"{value:.9f}" for value in (*pose.translation, *pose.quaternion))
    return " ".join((seconds(stamp_ns), *numbers)) + "\n"
