"""Answers recorded as the node would have published them."""

from buildrec_ros.outputs.bag_writer import BagWriter, header_fields
from buildrec_ros.outputs.message_fields import message_fields
from buildrec_ros.outputs.track_fields import track_fields
from buildrec_ros.tracking.frame import Step

RESULT = "buildrec_ros/msg/RecognizedBuilding"
TRACK = "buildrec_ros/msg/Track"
STAMPED_POSE = "geometry_msgs/msg/PoseWithCovarianceStamped"


def record_step(bag: BagWriter, step: Step, map_frame: str) -> None:
    """Write `/landmark`, and `/landmark_pose` where the base's pose is known."""
    stamp_ns, fields = step.frame.stamp_ns, message_fields(step, map_frame)
    header = header_fields(stamp_ns, step.frame.frame_id)
    bag.write("/landmark", RESULT, stamp_ns, fields | {"header": header})
    if step.measurement:
        stamped = {"header": header_fields(stamp_ns, map_frame), "pose": fields["base_pose"]}
        bag.write("/landmark_pose", STAMPED_POSE, stamp_ns, stamped)


def record_track(bag: BagWriter, step: Step, map_frame: str) -> None:
    header = header_fields(step.frame.stamp_ns, map_frame)
    bag.write("/track", TRACK, step.frame.stamp_ns, track_fields(step.track) | {"header": header})
