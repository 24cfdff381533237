"""The camera's pose from a recognized frame."""

from collections.abc import Sequence

from buildrec_ros.arrays import Image
from buildrec_ros.database.database import Database
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.recognition.result import Candidate, Location


class Localizer:
    def __init__(self, database: Database) -> None:
        self._database = database

    def locate(self, image: Image, camera: Camera, candidates: Sequence[Candidate]) -> Location:
        """The pose on which the candidates agree."""
        return Location(reason="the database has no geometry")
