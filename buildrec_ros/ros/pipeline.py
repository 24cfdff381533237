"""From an image message to the answer and the base's pose, under one set of parameters."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Header

from buildrec_ros.database.database import Database
from buildrec_ros.errors import BuildrecError, DatabaseError, InputError
from buildrec_ros.geometry.camera import RECTIFIED, Camera
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.base import read_mounting
from buildrec_ros.localization.result import Recognition, Status
from buildrec_ros.recognizer import Recognizer
from buildrec_ros.ros.inputs.sensors import Sensors
from buildrec_ros.ros.parameters import Parameters
from buildrec_ros.sources.calibration import in_tf_frame, read_calibration
from buildrec_ros.sources.frames import decode_frame, stamp_ns
from buildrec_ros.sources.tf import TransformError
from buildrec_ros.threads import limit_threads
from buildrec_ros.tracking.frame import Frame, Step
from buildrec_ros.tracking.session import Session


class Pipeline:
    """Making one opens the files that the parameters name, so it may raise BuildrecError.

    It takes over the database of a `previous` one, and its recognizer if that still fits, unless
    another has been `loaded`. `rectified` is what the camera's topic says of its images.
    """

    def __init__(
        self,
        parameters: Parameters,
        sensors: Sensors,
        rectified: bool,
        previous: Pipeline | None = None,
        loaded: Recognizer | None = None,
    ) -> None:
        self._parameters, self._sensors = parameters, sensors
        self._rectified = rectified or parameters.rectified
        self._calibrations: dict[bool, Camera] = {}
        if parameters.calibration:
            self._calibration(self._rectified)
        recognizer = loaded or (previous.recognizer if previous else open_recognizer(parameters))
        if recognizer.settings != parameters.settings:
            recognizer = Recognizer(recognizer.database, parameters.settings)
        limit_threads(parameters.threads)  # also for the libraries that the method has just loaded
        self.recognizer: Recognizer = recognizer
        self.database: Database = recognizer.database
        self.session = Session(recognizer, parameters.session)

    def frame(self, message: Any, info: CameraInfo | None, own_info: bool = False) -> Frame:
        """Of an Image or CompressedImage. `own_info` puts `info` before a calibration file."""
        header = message.header
        frame = Frame(
            partial(decode_frame, message), stamp_ns(header.stamp), frame_id=header.frame_id
        )
        try:
            camera, tf = self._camera(info, own_info), self._sensors.tf.current()
            frame = replace(frame, camera=in_tf_frame(camera, header.frame_id, tf))
        except InputError as error:
            frame = replace(frame, camera_reason=str(error))
        try:
            return replace(frame, base_from_camera=self._mounting(header))
        except TransformError as error:
            reason = f"{frame.mounting_reason}: {error}, and camera_mounting is not set"
            return replace(frame, mounting_reason=reason)

    def answer(self, frame: Frame, by: Callable[[Frame], Step]) -> tuple[Step, bool]:
        """The session's answer, and whether there is none through no fault of the frame."""
        try:
            return self._in_map_frame(by(frame)), False
        except BuildrecError as error:
            reason = f"{error}: call ~/load_database"
        except Exception as error:  # even so, the frame gets a result
            logging.getLogger(__name__).exception("a frame could not be answered")
            reason = f"internal error: {error!r}"
        return Step(frame, Recognition(Status.UNKNOWN, reason=reason)), True

    def _camera(self, info: CameraInfo | None, own_info: bool) -> Camera:
        if self._parameters.calibration and not own_info:
            replayed = info is not None and info.distortion_model == RECTIFIED
            return self._calibration(self._rectified or replayed)
        if info is None:
            raise InputError(
                "the camera is not calibrated: no camera_info has come, and no file is given"
            )
        return Camera.from_info(info, self._parameters.rectified if own_info else self._rectified)

    def _calibration(self, rectified: bool) -> Camera:
        if rectified not in self._calibrations:
            path = Path(self._parameters.calibration).expanduser()
            self._calibrations[rectified] = read_calibration(path, rectified)
        return self._calibrations[rectified]

    def _mounting(self, header: Header) -> Transform:
        given = read_mounting(self._parameters.camera_mounting)
        return given or self._sensors.tf.mounting(self._parameters.base_frame, header)

    def _in_map_frame(self, step: Step) -> Step:
        ours, wanted = self.database.map_frame.frame_id, self._parameters.map_frame
        if ours == wanted or not step.recognition.pose:
            return step
        reason = f"the database is in '{ours}', and map_frame is '{wanted}'"
        return replace(step, base=None, base_reason=reason)


def open_recognizer(parameters: Parameters) -> Recognizer:
    """The slow part of making a pipeline. It may run on any thread."""
    if not parameters.database:
        raise DatabaseError("no database is given: set the parameter `database` to its file")
    path = Path(parameters.database).expanduser()
    if parameters.database == "demo":
        from buildrec_ros.simulation import demo_database

        path = demo_database()
    return Recognizer(path, parameters.settings)
