"""Where a frame was taken, to some metres, with no calibration."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from buildrec_ros.database.database import Database
from buildrec_ros.localization.result import Place, Pose
from buildrec_ros.recognition.method import Hypothesis
from buildrec_ros.recognition.neighbours import SAME_PLACE_M

VIEW_REACH_M = 10.0  # the standard deviation, on each axis, of a frame about its best view


def places_of(hypotheses: Sequence[Hypothesis], database: Database) -> tuple[Place, ...]:
    """The distinct places of the views that have a position, best first."""
    unknown = max(1 - sum(float(each.posterior) for each in hypotheses), 1e-9)
    places: list[Place] = []
    for each in hypotheses:
        *position, yaw, error_m = database.viewpoints[each.view].tolist()
        if math.isnan(position[0]):
            continue
        probability, log_odds = float(each.posterior), each.log_odds
        for at, better in enumerate(places):  # two buildings in view are still one place
            if math.dist(better.position[:2], position[:2]) < SAME_PLACE_M / 2:
                places[at] = replace(better, probability=better.probability + probability)
                break
        else:
            log_odds = math.log(probability / unknown + 1e-9) if log_odds is None else log_odds
            error_m = math.hypot(error_m, VIEW_REACH_M)
            places.append(Place(np.array(position), yaw, error_m, probability, log_odds, each.view))
    places.sort(key=lambda place: -place.probability)
    return tuple(_on_earth(place, database) for place in places)


def accepted_place(
    places: Sequence[Place], pose: Pose | None, threshold: float, database: Database
) -> Place | None:
    """The best place if it is sure enough, moved to the pose where there is one."""
    if not places:
        return None
    if pose is None:
        return places[0] if places[0].probability >= threshold else None
    position, (x, y, _) = pose.map_from_camera.translation, pose.map_from_camera.rotation[:, 2]
    place = replace(
        places[0],
        position=position,
        yaw=math.atan2(y, x),
        error_m=math.sqrt(np.linalg.eigvalsh(pose.covariance[:2, :2])[-1]),
        probability=max(places[0].probability, min(sum(p.probability for p in places), threshold)),
    )
    return _on_earth(place, database)


def _on_earth(place: Place, database: Database) -> Place:
    if tag := database.map_frame.geotag_of(place.position, place.yaw):
        return replace(place, latitude=tag.latitude, longitude=tag.longitude, heading=tag.heading)
    heading = (90 - math.degrees(place.yaw)) % 360
    return replace(place, heading=None if math.isnan(heading) else heading)
