"""The camera's pose at each frame of a bag, as its messages stream past."""

import math
from contextlib import suppress

from buildrec_ros.database.facts import MapFrame
from buildrec_ros.errors import InputError
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.sources.bag.options import TF_POSES, BagOptions
from buildrec_ros.sources.bag.reader import TF_MESSAGE, Bag, Record
from buildrec_ros.sources.bag.rig import PoseSource, is_odometry, static_tree, tf_topics
from buildrec_ros.sources.frames import stamp_ns
from buildrec_ros.sources.tf import TransformError, TransformTree, frame_name

SKYWARD = math.cos(math.radians(30))
UPRIGHT = math.cos(math.radians(60))


class PoseTrack:
    """Feed it the records of `topics` in order, and ask for poses of the last few seconds."""

    def __init__(
        self, bag: Bag, source: PoseSource, camera_frame: str, options: BagOptions
    ) -> None:
        self._bag, self._source, self._camera_frame = bag, source, camera_frame
        self._mounting = options.mounting
        self._tf = static_tree(bag)
        # A topic has a tree of its own, since TF may give the same body another parent.
        self._own = TransformTree()
        self._checked = self._mounting is not None
        self.topics = tf_topics(bag, static=False)
        if source.topic != TF_POSES:
            self.topics.append(source.topic)
        frame = frame_name(options.map_frame) or source.frame
        self.map_frame = MapFrame(frame, repeatable=not is_odometry(frame))

    def add(self, record: Record) -> None:
        with suppress(InputError):  # its neighbours stand in for a message that cannot be read
            message = self._bag.decode(record)
            if record.type == TF_MESSAGE:
                self._tf.add(message)
                return
            header = message.header
            header.frame_id = header.frame_id or self._source.frame
            if not stamp_ns(header.stamp):
                header.stamp.sec, header.stamp.nanosec = divmod(record.time_ns, 10**9)
            if hasattr(message, "transform"):
                position, orientation = message.transform.translation, message.transform.rotation
            else:
                pose = getattr(message.pose, "pose", message.pose)
                position, orientation = pose.position, pose.orientation
            self._own.add_pose(header, self._source.body, position, orientation)

    def at(self, time_ns: int) -> Transform:
        """`map_from_camera`, or TransformError."""
        map_from_body = self._map_from_body(time_ns)
        pose = map_from_body @ (self._mounting or self._body_from_camera(time_ns))
        if not self._checked:
            self._check_axes(pose, map_from_body)
            self._checked = True
        return pose

    def base_at(self, time_ns: int, base: str) -> Transform:
        """`map_from_base`, or TransformError. The body stands in for a base that TF lacks."""
        pose, body = self._map_from_body(time_ns), self._source.body
        if self._tf.ancestors(base)[-1] != self._tf.ancestors(body)[-1]:
            return pose
        return pose @ self._tf.lookup(body, base, time_ns)

    def _map_from_body(self, time_ns: int) -> Transform:
        source, map_frame = self._source, self.map_frame.frame_id
        if source.topic == TF_POSES:
            return self._tf.lookup(map_frame, source.body, time_ns)
        frame_from_body = self._own.lookup(source.frame, source.body, time_ns)
        return self._tf.lookup(map_frame, source.frame, time_ns) @ frame_from_body

    def _body_from_camera(self, time_ns: int) -> Transform:
        try:
            return self._tf.lookup(self._source.body, self._camera_frame, time_ns)
        except TransformError as error:
            raise TransformError(f"{error}; --camera-mounting can stand in for that") from None

    def _check_axes(self, pose: Transform, map_from_body: Transform) -> None:
        """A body's axes taken for optical ones would give a map that is silently turned."""
        _, down, forward = pose.rotation[2]
        # A camera may hang any way up from a body that is upright.
        is_body = self._source.body != self._camera_frame and map_from_body.rotation[2, 2] > UPRIGHT
        looks_level = abs(forward) < UPRIGHT
        upright = -down >= UPRIGHT or (is_body and looks_level)
        if forward > SKYWARD or (self._source.body_guessed and not upright):
            raise InputError(
                f"the poses from {self._source.topic}, taken as those of '{self._source.body}', "
                f"turn the camera ('{self._camera_frame}') to the sky or on its side. Optical "
                "frames have z forward and y down: give the right one with --camera-mounting, or "
                "the frame that the poses are of with --base-frame"
            )
