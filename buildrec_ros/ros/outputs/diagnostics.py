"""What the node says about itself on /diagnostics."""

import statistics
import time
from collections import Counter, deque

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from buildrec_ros.localization.result import Status
from buildrec_ros.ros.inputs.camera import CameraInput
from buildrec_ros.ros.outputs.localization import Localization
from buildrec_ros.ros.parameters import Parameters
from buildrec_ros.tracking.frame import Step
from buildrec_ros.tracking.freeze import FROZEN
from buildrec_ros.tracking.track import State

WINDOW_S = 5.0
FROZEN_FRAMES = 3  # a driver that pads its frame rate repeats one or two
OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR


class Diagnostics:
    """A part whose level turns to a warning or an error is also written to the log."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._levels: dict[str, tuple[bytes, str]] = {}
        self.restart()

    def restart(self) -> None:
        self._started_s = time.monotonic()
        self._recent: deque[tuple[float, float, float]] = deque()  # when, latency, age
        self._statuses: Counter[Status] = Counter()
        self._problem: tuple[bytes, str] | None = None
        self._frozen_frames = 0  # in a row
        self._pose = OK, "no landmark has been recognized yet"

    def record(self, step: Step, fault: bool, latency_s: float) -> None:
        age_ns = self._node.get_clock().now().nanoseconds - step.frame.stamp_ns
        self._recent.append((time.monotonic(), latency_s * 1e3, age_ns / 1e6))
        self._frozen_frames = self._frozen_frames + 1 if step.frozen else 0
        status = step.recognition.status
        self._statuses[status] += 1
        if fault or status is Status.BAD_IMAGE:
            self._problem = ERROR if fault else WARN, step.recognition.reason
        if step.base:
            self._pose = OK, "the last landmark gave a pose"
        elif status is Status.RECOGNIZED:
            self._pose = WARN, step.base_reason

    def publish(
        self, parameters: Parameters, camera: CameraInput | None, localization: Localization
    ) -> None:
        """`camera` is None while the node is not active."""
        if camera is None:
            parts = [self._status("recognition", WARN, "not active")]
        else:
            pose = self._pose if parameters.estimate_pose else (OK, "switched off")
            parts = [
                self._camera(camera, parameters.camera_timeout_s),
                self._recognition(parameters.database),
                self._status("pose", *pose),
            ]
            if parameters.localize:
                parts.append(self._localization(localization))
        message = DiagnosticArray(status=parts)
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)

    def _camera(self, camera: CameraInput, timeout_s: float) -> DiagnosticStatus:
        topics = camera.image_topics
        published = [topic.topic for topic in topics if topic.publishers]
        names = " or ".join(published or [topic.topic for topic in topics])
        level, text = OK, f"listening to {names}"
        if camera.silent_s > timeout_s:
            cause = "it has a publisher, so frames may be lost" if published else "no publisher"
            level, text = ERROR, f"the camera is silent: no image on {names} ({cause})"
        elif self._frozen_frames >= FROZEN_FRAMES:
            level, text = ERROR, FROZEN
        return self._status(
            "camera",
            level,
            text,
            silent_s=f"{camera.silent_s:.1f}",
            dropped_frames=camera.counts.dropped,
            late_frames=camera.counts.late,
        )

    def _recognition(self, database: str) -> DiagnosticStatus:
        now = time.monotonic()
        while self._recent and self._recent[0][0] < now - WINDOW_S:
            self._recent.popleft()
        _, latencies, ages = zip(*self._recent or [(0, 0, 0)], strict=True)
        (level, text), self._problem = self._problem or (OK, "running"), None
        return self._status(
            "recognition",
            level,
            text,
            database=database,
            rate_hz=f"{len(self._recent) / min(WINDOW_S, now - self._started_s):.1f}",
            latency_ms=f"{statistics.median(latencies):.1f}",
            max_latency_ms=f"{max(latencies):.1f}",
            result_age_ms=f"{statistics.median(ages):.1f}",
            frames=self._statuses.total(),
            **{status.value: self._statuses[status] for status in Status},
        )

    def _localization(self, localization: Localization) -> DiagnosticStatus:
        track = localization.track
        reasons = ": ".join(
            filter(None, (track.state.value, track.reason or track.odometry_reason))
        )
        level = {State.TRACKING: OK, State.COASTING: WARN, State.LOST: ERROR}[track.state]
        if localization.problem:
            level, reasons = ERROR, f"no transform is broadcast: {localization.problem}; {reasons}"
        elif level == OK and track.odometry_reason:
            level = WARN
        return self._status(
            "localization",
            level,
            reasons,
            state=track.state.value,
            probability=f"{track.probability:.4f}",
            error_m=f"{track.pose.covariance.diagonal()[:2].max() ** 0.5:.2f}"
            if track.pose
            else "",
        )

    def _status(self, part: str, level: bytes, text: str, **values: object) -> DiagnosticStatus:
        kind = level, text.partition(":")[0] if level == ERROR else ""
        if level != OK and self._levels.get(part) != kind:
            self._node.get_logger().warning(f"{part}: {text}")
        self._levels[part] = kind
        return DiagnosticStatus(
            level=level,
            name=f"{self._node.get_fully_qualified_name()[1:]}: {part}",
            message=text,
            hardware_id="none",
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
