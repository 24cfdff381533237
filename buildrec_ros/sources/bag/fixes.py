"""A bag's GPS fixes, and the route that they trace."""

import logging
import math
from bisect import bisect_right
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.database.map_frame import MapFrame
from buildrec_ros.errors import InputError
from buildrec_ros.geometry.geodesy import Geotag
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.sources.bag.reader import Bag
from buildrec_ros.sources.bag.topics import named_topic, topics_of
from buildrec_ros.sources.frames import stamp_ns
from buildrec_ros.sources.gps import MAX_AGE_NS, read_fix

NAV_SAT_FIX = "sensor_msgs/msg/NavSatFix"
MAX_GAP_NS = 5 * 10**9
MAX_SPEED_MPS = 60.0
COURSE_STEP_M = 4.0  # over a shorter way, the receiver's noise would steer
CUSP_DEG, MANOEUVRE_M = 120.0, 30.0


class Fixes:
    """All fixes of the named topic, or else of the bag's receiver. It is false if there is none."""

    def __init__(self, bag: Bag, topic: str = "") -> None:
        by_stamp: dict[int, Geotag] = {}
        self.frame_id = ""
        for record in bag.records(find_gps_topic(bag, topic)):
            with suppress(InputError):
                message = bag.decode(record)
                if fix := read_fix(message):
                    by_stamp[stamp_ns(message.header.stamp) or record.time_ns] = fix
                    self.frame_id = message.header.frame_id
        self._stamps = sorted(by_stamp)
        self._fixes = [by_stamp[stamp] for stamp in self._stamps]

    def __bool__(self) -> bool:
        return bool(self._fixes)

    def reading(self, time_ns: int) -> Geotag | None:
        """The newest fix by then, as the live node would have it."""
        at = bisect_right(self._stamps, time_ns) - 1
        return self._fixes[at] if at >= 0 and time_ns - self._stamps[at] <= MAX_AGE_NS else None

    def geotag(self, time_ns: int, base_from_camera: Transform | None) -> Geotag | None:
        """The position between the fixes around that time. The base heads along their course."""
        at = bisect_right(self._stamps, time_ns) - 1
        if at < 0:
            return None
        position, since_ns = self._positions[at], time_ns - self._stamps[at]
        if self._continues[at]:
            share = since_ns / (self._stamps[at + 1] - self._stamps[at])
            position = position + share * (self._positions[at + 1] - position)
        elif since_ns > MAX_AGE_NS / 10:  # with no fix to follow, the robot may be anywhere ahead
            return None
        axis = base_from_camera.rotation[:, 2] if base_from_camera else (1, 0)
        geotag = self._frame.geotag_of(position, self._courses[at] + math.atan2(axis[1], axis[0]))
        fix = self._fixes[at]
        altitude = geotag.altitude if geotag and fix.altitude is not None else None
        return geotag and replace(geotag, altitude=altitude, error_m=fix.error_m)

    @cached_property
    def _frame(self) -> MapFrame:
        return MapFrame(origin=(self._fixes[0].latitude, self._fixes[0].longitude, 0.0))

    @cached_property
    def _positions(self) -> Array:
        return self._frame.viewpoints_of(np.array([fix.row for fix in self._fixes]))[:, :3]

    @cached_property
    def _continues(self) -> Array:
        """Whether the next fix follows each without a gap or a jump."""
        gaps_ns = np.diff(self._stamps)
        steps_m = np.linalg.norm(np.diff(self._positions[:, :2], axis=0), axis=1)
        reach_m = MAX_SPEED_MPS * gaps_ns / 1e9 + COURSE_STEP_M
        return np.append((gaps_ns <= MAX_GAP_NS) & (steps_m <= reach_m), False)

    @cached_property
    def _courses(self) -> Array:
        """The yaw of the way from each fix on. A parked robot has the one that it leaves in."""
        points = self._positions[:, :2] @ [1, 1j]
        courses, start, course = np.full(len(points), np.nan), 0, np.nan
        for at, point in enumerate(points):
            if abs(point - points[start]) >= COURSE_STEP_M:
                courses[start:at] = course = np.angle(point - points[start])
                start = at
            if not self._continues[at]:
                courses[start : at + 1] = course
                start, course = at + 1, np.nan
        return np.where(_may_be_reversing(points, courses), np.nan, courses)


def _may_be_reversing(points: Array, courses: Array) -> Array:
    """Which fixes lie on a short leg that begins or ends where the course doubles back."""
    cusps = np.flatnonzero(np.cos(np.diff(courses)) < math.cos(math.radians(CUSP_DEG))) + 1
    if not len(cusps):
        return np.zeros(len(points), bool)
    legs = np.split(points, cusps)
    is_short = [abs(leg - leg[0]).max() < MANOEUVRE_M for leg in legs]
    return np.repeat(is_short, [len(leg) for leg in legs])


def find_gps_topic(bag: Bag, name: str) -> list[str]:
    if name:
        return [named_topic(bag, name, [NAV_SAT_FIX], "GPS fixes")]
    topics = topics_of(bag, [NAV_SAT_FIX])
    # Drivers call theirs `fix`. Others are a filter's, or a base station's.
    topics = [topic for topic in topics if topic.endswith("/fix")] or topics
    if len(topics) > 1:
        logging.getLogger(__name__).warning("GPS fixes are taken from %s alone", topics[0])
    return topics[:1]
