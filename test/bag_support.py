"""Small bags, laid out as robots record them."""

import csv

import numpy as np

from buildrec_ros.database.facts import MapFrame, Photo
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.outputs.bag_writer import BagWriter, header_fields
from buildrec_ros.outputs.drive_writer import (
    LOOKING_AHEAD,
    image_fields,
    info_fields,
    transform_fields,
)
from buildrec_ros.outputs.message_fields import pose_fields
from buildrec_ros.sources.bag.labels import NOT_LABELLED
from buildrec_ros.sources.bag.reader import TF_MESSAGE
from buildrec_ros.sources.bag.topics import CAMERA_INFO, IMAGE
from buildrec_ros.wording import seconds

S = 10**9
START = 1_700_000_000 * S
CAMERA = Camera(64, 48, 60.0, 60.0, 31.5, 23.5, distortion=(0.0,) * 5)
EARTH = MapFrame(origin=(48.0, 8.0, 0.0))
MOUNTING = Transform.from_rotation_vector((0, -0.1, 0.2), (0.3, 0.1, 1.2)) @ LOOKING_AHEAD


def planar(x, y=0.0, yaw=0.0):
    return Transform.from_rotation_vector((0, 0, yaw), (x, y, 0))


def noise(seed, shape=(48, 64, 3)):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def photos(count, shape=(48, 64, 3)):
    """Frames a second and a metre apart."""
    return [
        Photo(
            str(i), lambda i=i: noise(i, shape), None, CAMERA, planar(i) @ MOUNTING, START + i * S
        )
        for i in range(count)
    ]


class Recording:
    """Collects messages, with times in seconds from START, and saves them in order of time."""

    def __init__(self):
        self.messages = []

    def add(self, topic, kind, time_s, frame, fields, delay_s=0.0):
        stamp = START + round(time_s * S)
        fields = {"header": header_fields(stamp, frame)} | fields
        self.messages.append((topic, kind, stamp + round(delay_s * S), fields))
        return self

    def image(self, time_s, topic="/cam/image_raw", frame="optical", pixels=None, **changes):
        fields = image_fields(noise(0) if pixels is None else pixels) | changes
        return self.add(topic, IMAGE, time_s, frame, fields, delay_s=0.01)

    def info(self, time_s, camera=CAMERA, topic="/cam/camera_info", frame="optical", **changes):
        fields = info_fields(camera) | changes
        return self.add(topic, CAMERA_INFO, time_s, frame, fields, delay_s=0.02)

    def tf(self, time_s, parent, child, pose, topic="/tf"):
        link = transform_fields(START + round(time_s * S), parent, child, pose)
        return self.add(topic, TF_MESSAGE, time_s, "", {"transforms": [link]})

    def mounted(self, pose=MOUNTING):
        return self.tf(0, "base_link", "optical", pose, "/tf_static")

    def pose(self, time_s, pose, topic="/pose", frame="map", delay_s=0.0):
        fields = {"pose": pose_fields(pose)}
        return self.add(topic, "geometry_msgs/msg/PoseStamped", time_s, frame, fields, delay_s)

    def odometry(self, time_s, pose, topic="/odom"):
        fields = {"child_frame_id": "base_link", "pose": {"pose": pose_fields(pose)}}
        return self.add(topic, "nav_msgs/msg/Odometry", time_s, "odom", fields)

    def fix(self, time_s, east_m, north_m=0.0, status=0):
        geotag = EARTH.geotag_of((east_m, north_m, 0))
        fields = {"latitude": geotag.latitude, "longitude": geotag.longitude, "altitude": np.nan}
        fields |= {"position_covariance": 4 * np.eye(3), "position_covariance_type": 2}
        fields |= {"status": {"status": status}}
        return self.add("/gps/fix", "sensor_msgs/msg/NavSatFix", time_s, "base_link", fields)

    def save(self, path):
        with BagWriter(path) as bag:
            for message in sorted(self.messages, key=lambda message: message[2]):
                bag.write(*message)
        return path


def write_labels(path, photos):
    """Write the photographs' landmarks as a table of time ranges."""
    rows = []
    for photo in photos:
        landmark = NOT_LABELLED if photo.landmark is None else photo.landmark
        if not rows or rows[-1][0] != landmark:
            rows.append([landmark, seconds(photo.stamp_ns), ""])
        rows[-1][2] = seconds(photo.stamp_ns)
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["landmark", "start_stamp", "end_stamp"], *rows])
