"""Short rendered drives, as a robot with drifting wheels and a receiver would record them."""

from functools import cache

import cv2
import numpy as np
from bag_support import Recording, planar

from buildrec_ros.simulation import BASE_FROM_CAMERA, CAMERA, Street, drive

STREET = Street(seed=0, known=5, unknown=3)
SMALL = CAMERA.resized(400, 300)
STEP_M = 1.5


@cache
def passing(start_m, frames, lane=0):
    """Each frame's pixels and `map_from_base`."""
    bases = [shot.map_from_base for shot in drive(STREET, start_m, frames, STEP_M, seed=lane)]
    return [(seen_from(base), base) for base in bases]


def seen_from(base):
    pixels = STREET.render(base @ BASE_FROM_CAMERA)
    return cv2.resize(pixels, SMALL.size, interpolation=cv2.INTER_AREA)


def true_centres(frames):
    return np.array([(base @ BASE_FROM_CAMERA).translation for _, base in frames])


def record(*parts, wheels=True):
    """A frame a second. Between parts the robot is carried, and its wheels show no step."""
    bag, odometry, time_s = Recording().mounted(BASE_FROM_CAMERA).info(0, SMALL), planar(0), 0
    for part in parts:
        for (_, before), (pixels, base) in zip([part[0], *part], part, strict=False):
            odometry = odometry @ before.inverse() @ base @ planar(0.01, 0, 0.005)
            bag.image(time_s, pixels=pixels)
            if wheels:
                bag.odometry(time_s, odometry)
            time_s += 1
    return bag


def centres(photos):
    return np.array([photo.map_from_camera.translation for photo in photos])


def shape_error(found, truth):
    """The worst error of a distance between two of the places."""
    apart = [np.linalg.norm(each[:, None] - each, axis=2) for each in (found, truth)]
    return np.abs(apart[0] - apart[1]).max()
