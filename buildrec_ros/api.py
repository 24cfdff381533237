"""The public Python API, which needs no ROS. Import these names from `buildrec_ros`."""

from buildrec_ros.database.database import Database
from buildrec_ros.database.facts import Landmark, MapFrame, Photo, Source
from buildrec_ros.errors import BuildrecError
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.recognition.building import add_views, build_database, remove_landmarks
from buildrec_ros.recognition.recognizer import Recognizer
from buildrec_ros.recognition.result import Recognition, Status
from buildrec_ros.recognition.settings import Settings

__all__ = [
    "BuildrecError",
    "Camera",
    "Database",
    "Landmark",
    "MapFrame",
    "Photo",
    "Recognition",
    "Recognizer",
    "Settings",
    "Source",
    "Status",
    "Transform",
    "add_views",
    "build_database",
    "remove_landmarks",
]
