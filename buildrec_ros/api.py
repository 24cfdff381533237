"""The public Python API, which needs no ROS. Import these names from `buildrec_ros`."""

from buildrec_ros.database.database import Database
from buildrec_ros.database.facts import Landmark, MapFrame, Photo, Source
from buildrec_ros.errors import BuildrecError
from buildrec_ros.evaluation.run import evaluate
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.geodesy import Geotag
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.base import BasePose
from buildrec_ros.localization.result import Recognition, Status
from buildrec_ros.localization.settings import Settings
from buildrec_ros.mapping.editing import (
    add_views,
    build_database,
    remove_landmarks,
)
from buildrec_ros.mapping.references import open_references, open_survey
from buildrec_ros.mapping.releases import upgrade_database
from buildrec_ros.recognizer import Recognizer
from buildrec_ros.sources.bag.options import BagOptions
from buildrec_ros.sources.calibration import read_calibration
from buildrec_ros.sources.opening import SourceOptions, open_queries
from buildrec_ros.sources.photos import open_photo
from buildrec_ros.tracking.frame import Frame, Step, frames_of
from buildrec_ros.tracking.session import Session, SessionSettings
from buildrec_ros.tracking.track import State, Track

__all__ = [
    "BagOptions",
    "BasePose",
    "BuildrecError",
    "Camera",
    "Database",
    "Frame",
    "Geotag",
    "Landmark",
    "MapFrame",
    "Photo",
    "Recognition",
    "Recognizer",
    "Session",
    "SessionSettings",
    "Settings",
    "Source",
    "SourceOptions",
    "State",
    "Status",
    "Step",
    "Track",
    "Transform",
    "add_views",
    "build_database",
    "evaluate",
    "frames_of",
    "open_photo",
    "open_queries",
    "open_references",
    "open_survey",
    "read_calibration",
    "remove_landmarks",
    "upgrade_database",
]
