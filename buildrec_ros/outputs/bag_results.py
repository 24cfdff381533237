"""Answers recorded as the node would have published them."""

from dataclasses import asdict

from buildrec_ros.database.facts import Photo
from buildrec_ros.localization.base import locate_base
from buildrec_ros.localization.result import Location, Recognition, Status
from buildrec_ros.outputs.bag_writer import BagWriter, header_fields
from buildrec_ros.outputs.message_fields import message_fields
from buildrec_ros.sources.bag.drive import Frame
from buildrec_ros.tracking.belief import BeliefFilter

RESULT = "buildrec_ros/msg/RecognizedBuilding"
STAMPED_POSE = "geometry_msgs/msg/PoseWithCovarianceStamped"


class ResultRecorder:
    """Writes `/landmark` for every frame, and `/landmark_pose` where the base's pose is known."""

    def __init__(self, bag: BagWriter, map_frame: str, threshold: float) -> None:
        self._bag, self._map_frame = bag, map_frame
        self._belief = BeliefFilter(threshold)

    def record(self, photo: Photo, result: Recognition, stamp_ns: int) -> None:
        frame_id, mounting = "", None
        if isinstance(photo, Frame):
            frame_id, mounting = photo.frame_id, photo.base_from_camera
        base = Location(reason="the camera's mounting is unknown")
        if result.pose and mounting:
            base = locate_base(result.pose, mounting)
        image = None if result.status is Status.BAD_IMAGE else photo.load()
        fields = message_fields(result, self._map_frame, base) | {
            "header": header_fields(stamp_ns, frame_id),
            "belief": asdict(self._belief.update(result, image, stamp_ns)),
        }
        self._bag.write("/landmark", RESULT, stamp_ns, fields)
        if base.pose:
            stamped = {
                "header": header_fields(stamp_ns, self._map_frame),
                "pose": fields["base_pose"],
            }
            self._bag.write("/landmark_pose", STAMPED_POSE, stamp_ns, stamped)
