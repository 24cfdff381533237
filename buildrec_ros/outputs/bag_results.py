"""Answers recorded as the node would have published them."""

from buildrec_ros.outputs.bag_writer import BagWriter, header_fields
from buildrec_ros.outputs.message_fields import message_fields, track_fields
from buildrec_ros.tracking.frame import Step

RESULT = "buildrec_ros/msg/RecognizedBuilding"
TRACK = "buildrec_ros/msg/Track"
STAMPED_POSE = "geometry_msgs/msg/PoseWithCovarianceStamped"


def record_step(bag: BagWriter, step: Step, map_frame: str, tracked: bool) -> None:
    """Write `/landmark`, `/landmark_pose` where the base's pose is known, and perhaps `/track`."""
    stamp_ns, fields = step.frame.stamp_ns, message_fields(step, map_frame)
    header = header_fields(stamp_ns, step.frame.frame_id)
    bag.write("/landmark", RESULT, stamp_ns, fields | {"header": header})
    in_map = {"header": header_fields(stamp_ns, map_frame)}
    if step.measurement:
        bag.write("/landmark_pose", STAMPED_POSE, stamp_ns, in_map | {"pose": fields["base_pose"]})
    if tracked:
        bag.write("/track", TRACK, stamp_ns, in_map | track_fields(step.track))
