"""From an image message to the answer and the base's pose, under one set of parameters."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Header

from buildrec_ros.arrays import Image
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
from buildrec_ros.sources.frames import stamp_ns
from buildrec_ros.sources.tf import TransformError
from buildrec_ros.threads import limit_threads
from buildrec_ros.tracking.frame import Frame, Step
from buildrec_ros.tracking.session import Session
from buildrec_ros.tracking.track import Track
from buildrec_ros.wording import counted


class Pipeline:
    """Making one opens the files that the parameters name, so it may raise BuildrecError.

    `rectified` is what the camera's topic says of its images. It goes on from an earlier `session`.
    """

    def __init__(
        self,
        parameters: Parameters,
        sensors: Sensors,
        rectified: bool,
        recognizer: Recognizer,
        session: Session | None = None,
    ) -> None:
        self._parameters, self._sensors = parameters, sensors
        self._rectified = rectified or parameters.rectified
        self._calibrations: dict[bool, Camera] = {}
        if parameters.calibration:
            self._calibration(self._rectified)
        if recognizer.settings != parameters.settings:
            recognizer = Recognizer(recognizer.database, parameters.settings)
        limit_threads(parameters.threads)  # also for the libraries that the method has just loaded
        self.recognizer: Recognizer = recognizer
        self.database: Database = recognizer.database
        self.session: Session = Session(
            recognizer, parameters.session, session, fast_path=parameters.localize
        )

    @property
    def description(self) -> str:
        database = self.database
        return (
            f"loaded {counted(len(database.landmarks), 'landmark')} "
            f"in {counted(len(database.views), 'view')} "
            f"from {database.path} (method {database.method})"
        )

    def frame(
        self,
        header: Header,
        load: Callable[[], Image],
        info: CameraInfo | None,
        own_info: bool = False,
    ) -> Frame:
        """`own_info` puts `info` before a calibration file."""
        frame = Frame(load, stamp_ns(header.stamp), frame_id=header.frame_id)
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

    def with_sensors(self, frame: Frame) -> Frame:
        """A frame of the robot's own camera, with the odometry and the GPS reading of its time."""
        wait = self._parameters.localize or self._parameters.auto_seed
        odometry = self._sensors.odometry.at(frame.stamp_ns, wait)
        return replace(frame, odometry=odometry, gps=self._sensors.gps(frame.stamp_ns))

    def coast(self, now_ns: int) -> Track:
        odometry = self._sensors.odometry.at(now_ns)
        track = self.session.coast(now_ns, odometry)
        return Track(reason=self._wrong_frame) if self._wrong_frame else track

    def answer(self, frame: Frame, by: Callable[[Frame], Step]) -> tuple[Step, bool]:
        """The session's answer, and whether there is none through no fault of the frame."""
        try:
            return self._in_map_frame(by(frame)), False
        except BuildrecError as error:
            reason = f"{error}: call ~/load_database"
        except Exception as error:  # even so, the frame gets a result
            logging.getLogger(__name__).exception("a frame could not be answered")
            reason = f"internal error: {error!r}"
        result = Recognition(Status.UNKNOWN, reason=reason)
        return Step(frame, result, track=Track(reason=reason)), True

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

    @property
    def _wrong_frame(self) -> str:
        ours, wanted = self.database.map_frame.frame_id, self._parameters.map_frame
        return f"the database is in '{ours}', and map_frame is '{wanted}'" * (ours != wanted)

    def _in_map_frame(self, step: Step) -> Step:
        if not (reason := self._wrong_frame):
            return step
        base_reason = reason if step.recognition.pose else step.base_reason
        return replace(step, base=None, base_reason=base_reason, track=Track(reason=reason))


def open_recognizer(parameters: Parameters) -> Recognizer:
    """The slow part of making a pipeline. It may run on any thread."""
    if not parameters.database:
        raise DatabaseError("no database is given: set the parameter `database` to its file")
    path = Path(parameters.database).expanduser()
    if parameters.database == "demo":
        from buildrec_ros.simulation import demo_database

        path = demo_database()
    return Recognizer(path, parameters.settings)
