"""Results as rclpy messages."""

from dataclasses import asdict
from typing import TypeVar

from geometry_msgs.msg import PoseWithCovarianceStamped
from std_msgs.msg import Header

from buildrec_ros.localization.result import Pose
from buildrec_ros.msg import Candidate, RecognizedBuilding
from buildrec_ros.outputs.message_fields import Fields, message_fields, pose_fields
from buildrec_ros.ros.client import to_stamp
from buildrec_ros.ros.pipeline import Answer
from buildrec_ros.tracking.belief import Belief

Message = TypeVar("Message")


def result_message(answer: Answer, belief: Belief) -> RecognizedBuilding:
    fields = message_fields(answer.result, answer.database_frame, answer.base)
    fields["candidates"] = [Candidate(**each) for each in fields["candidates"]]
    return _fill(RecognizedBuilding(header=answer.header), {**fields, "belief": asdict(belief)})


def pose_message(pose: Pose, frame: str, time_ns: int) -> PoseWithCovarianceStamped:
    header = Header(stamp=to_stamp(time_ns), frame_id=frame)
    return _fill(PoseWithCovarianceStamped(header=header), {"pose": pose_fields(pose)})


def _fill(message: Message, fields: Fields) -> Message:
    for name, value in fields.items():
        if isinstance(value, dict):
            _fill(getattr(message, name), value)
        else:
            setattr(message, name, value)
    return message
