"""The debug image and the markers. Neither is drawn unless someone listens."""

from collections.abc import Iterable, Sequence

import numpy as np
from geometry_msgs.msg import Point, Vector3
from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from buildrec_ros.database.database import Database
from buildrec_ros.database.facts import Landmark
from buildrec_ros.localization.cloud import map_points
from buildrec_ros.ros.messages import header_of, image_message, pose_message
from buildrec_ros.tracking.frame import Step

MAX_LABELS = 200
MAX_POINTS = 20_000
GREY = ColorRGBA(r=0.7, g=0.7, b=0.7, a=1.0)
BLUE = ColorRGBA(r=0.3, g=0.55, b=0.9, a=1.0)
GREEN = ColorRGBA(r=0.1, g=0.8, b=0.3, a=1.0)
WHITE = ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0)
ANSWER_LIFETIME_S = 2


class Display:
    def __init__(self, node: Node) -> None:
        self._images = node.create_publisher(Image, "~/debug_image", 1)
        self._markers = node.create_publisher(MarkerArray, "~/markers", 10)
        self._listeners = 0
        self._locations: dict[Landmark, Point] | None = None

    def forget_landmarks(self) -> None:
        self._listeners, self._locations = 0, None

    def show_landmarks(self, database: Database) -> None:
        """Send the landmarks if a listener has come since the last call."""
        before, self._listeners = self._listeners, self._markers.get_subscription_count()
        if self._listeners <= before:
            return
        if self._locations is None:
            self._locations = _locations(database)
        frame = database.map_frame.frame_id
        markers = [Marker(action=Marker.DELETEALL)]
        if self._locations:
            markers.append(_marker(frame, "landmarks", Marker.SPHERE_LIST, BLUE, (1, 1, 1)))
            markers[-1].points = list(self._locations.values())
        markers += _map_markers(database)
        for number, (landmark, place) in enumerate(list(self._locations.items())[:MAX_LABELS]):
            markers.append(_label(frame, "names", landmark, place))
            markers[-1].id = number
        self._markers.publish(MarkerArray(markers=markers))

    def show_answer(self, step: Step, database: Database) -> None:
        if self._listeners and (markers := self._answer_markers(step, database.map_frame.frame_id)):
            self._markers.publish(MarkerArray(markers=markers))
        if self._images.get_subscription_count():
            self._images.publish(_debug_image(step, database))

    def _answer_markers(self, step: Step, frame: str) -> list[Marker]:
        landmark, markers = step.recognition.landmark, []
        if landmark and self._locations and (place := self._locations.get(landmark)):
            markers.append(_marker(frame, "recognized", Marker.SPHERE, GREEN, (1.5, 1.5, 1.5)))
            markers[-1].pose.position = place
            markers.append(_label(frame, "recognized_name", landmark, place))
        if step.recognition.pose:
            camera = step.recognition.pose.map_from_camera
            markers.append(_marker(frame, "camera", Marker.ARROW, WHITE, (0.1, 0.25, 0)))
            markers[-1].points = list(map(_point, camera.apply(np.array([[0, 0, 0], [0, 0, 1.5]]))))
        if step.base:
            markers.append(_marker(frame, "base", Marker.ARROW, GREEN, (1.5, 0.25, 0.25)))
            markers[-1].pose = pose_message(step.base, frame).pose.pose
        for marker in markers:
            marker.lifetime.sec = ANSWER_LIFETIME_S
        return markers


def _map_markers(database: Database) -> list[Marker]:
    """The route that was mapped, and a sample of the map's points."""
    frame, xyz = database.map_frame.frame_id, database.viewpoints[:, :3]
    steps = np.stack([xyz[:-1], xyz[1:]], axis=1)[database.follows[1:]]
    steps = steps[np.isfinite(steps).all(axis=(1, 2))][:MAX_POINTS]
    route = _marker(frame, "route", Marker.LINE_LIST, BLUE, (0.2, 0, 0))
    route.points = list(map(_point, steps.reshape(-1, 3)))
    cloud = _marker(frame, "points", Marker.POINTS, GREY, (0.1, 0.1, 0))
    cloud.points = list(map(_point, map_points(database, MAX_POINTS)))
    return [each for each in (route, cloud) if each.points]


def _locations(database: Database) -> dict[Landmark, Point]:
    """Each landmark's location, or else where its first view was taken."""
    locations = {}
    for label, view in zip(*np.unique(database.labels, return_index=True), strict=True):
        landmark = database.landmarks[label]
        if landmark.location:
            locations[landmark] = _point(landmark.location)
        elif database.posed_views and (pose := database.views[view].map_from_camera):
            locations[landmark] = _point(pose.translation)
    return locations


def _debug_image(step: Step, database: Database) -> Image:
    from buildrec_ros.outputs.explain import explain

    image = np.zeros((1, 1), np.uint8) if step.image is None else step.image
    return image_message(explain(image, step.recognition, database), header_of(step.frame))


def _label(frame: str, group: str, landmark: Landmark, place: Point) -> Marker:
    label = _marker(frame, group, Marker.TEXT_VIEW_FACING, WHITE, (0, 0, 1))
    label.text = landmark.name or landmark.id
    label.pose.position = _point((place.x, place.y, place.z + 1.5))
    return label


def _marker(frame: str, group: str, shape: int, colour: ColorRGBA, size: Sequence[float]) -> Marker:
    x, y, z = map(float, size)
    marker = Marker(ns=group, type=shape, color=colour, scale=Vector3(x=x, y=y, z=z))
    marker.header.frame_id = frame
    return marker


def _point(position: Iterable[float]) -> Point:
    x, y, z = map(float, position)
    return Point(x=x, y=y, z=z)
