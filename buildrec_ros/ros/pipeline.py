"""From an image message to the answer and the base's pose, under one set of parameters."""

from __future__ import annotations

import logging
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Header

from buildrec_ros.arrays import Image
from buildrec_ros.database.database import Database
from buildrec_ros.errors import BuildrecError, DatabaseError, ImageError, InputError
from buildrec_ros.geometry.camera import Camera
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.base import locate_base
from buildrec_ros.localization.localizer import bad_image
from buildrec_ros.localization.result import Location, Recognition, Status
from buildrec_ros.recognizer import Recognizer
from buildrec_ros.ros.parameters import Parameters
from buildrec_ros.ros.transforms import Transforms
from buildrec_ros.sources.calibration import read_calibration
from buildrec_ros.sources.frames import decode_frame
from buildrec_ros.sources.tf import TransformError
from buildrec_ros.threads import limit_threads


@dataclass(frozen=True)
class Answer:
    """`base` is the base's pose, or why there is none.

    `fault` marks a frame that went unanswered through no fault of its own.
    """

    header: Header
    result: Recognition
    database_frame: str = ""
    base: Location = field(default_factory=Location)
    image: Image | None = None
    fault: bool = False


class Pipeline:
    """Making one opens the files that the parameters name, so it may raise BuildrecError.

    It takes over the database of a `previous` one, and its recognizer if that still fits.
    """

    def __init__(
        self, parameters: Parameters, tf: Transforms, previous: Pipeline | None = None
    ) -> None:
        if not parameters.database:
            raise DatabaseError("no database is given: set the parameter `database` to its file")
        self._parameters, self._tf = parameters, tf
        self._calibration: Camera | None = None
        if parameters.calibration:
            path = Path(parameters.calibration).expanduser()
            self._calibration = read_calibration(path, parameters.rectified)
        self.recognizer: Recognizer = self._open(previous)
        self.database: Database = self.recognizer.database

    def answer(self, frame: Any, info: CameraInfo | None, own_info: bool = False) -> Answer:
        """Answer an Image or CompressedImage. `own_info` puts `info` before a calibration file."""
        answer = Answer(frame.header, Recognition(Status.UNKNOWN), self.database.map_frame.frame_id)
        try:
            image = decode_frame(frame)
            result = self._recognize(image, info, None if own_info else self._calibration)
            return replace(
                answer, result=result, image=image, base=self._base(result, frame.header)
            )
        except ImageError as error:
            return replace(answer, result=bad_image(error))
        except BuildrecError as error:
            reason = f"{error}: call ~/load_database"
        except Exception as error:  # even so, the frame gets a result
            logging.getLogger(__name__).exception("a frame could not be answered")
            reason = f"internal error: {error!r}"
        return replace(answer, result=Recognition(Status.UNKNOWN, reason=reason), fault=True)

    def _open(self, previous: Pipeline | None) -> Recognizer:
        settings, threads = self._parameters.settings, self._parameters.threads
        if previous and (settings, threads) == (
            previous.recognizer.settings,
            previous._parameters.threads,
        ):
            return previous.recognizer
        limit_threads(threads)
        database = previous.database if previous else _path_of(self._parameters.database)
        recognizer = Recognizer(database, settings)
        limit_threads(threads)  # again, for the libraries that the method has just loaded
        return recognizer

    def _recognize(
        self, image: Image, info: CameraInfo | None, camera: Camera | None
    ) -> Recognition:
        problem = "the camera is not calibrated: no camera_info has come, and no file is given"
        if camera is None and info is not None:
            try:
                camera = Camera.from_info(info, self._parameters.rectified)
            except InputError as error:
                problem = str(error)
        result = self.recognizer.recognize(image, camera)
        wanted = result.status in (Status.RECOGNIZED, Status.AMBIGUOUS)
        if wanted and camera is None and self._parameters.estimate_pose:
            return replace(result, pose_reason=problem)
        return result

    def _base(self, result: Recognition, header: Header) -> Location:
        parameters, frame = self._parameters, self.database.map_frame.frame_id
        if result.pose is None:
            return Location(reason=result.pose_reason)
        if frame != parameters.map_frame:
            return Location(
                reason=f"the database is in '{frame}', and map_frame is '{parameters.map_frame}'"
            )
        try:
            mounting = self._mounting(header)
        except TransformError as error:
            return Location(
                reason=f"the camera's mounting is unknown: {error}, and camera_mounting is not set"
            )
        return locate_base(result.pose, mounting, parameters.max_tilt_deg)

    def _mounting(self, header: Header) -> Transform:
        if given := self._parameters.camera_mounting:
            return Transform.from_pose(given[:3], given[3:])
        return self._tf.mounting(self._parameters.base_frame, header)


def _path_of(database: str) -> Path:
    if database == "demo":
        from buildrec_ros.simulation import demo_database

        return demo_database()
    return Path(database).expanduser()
