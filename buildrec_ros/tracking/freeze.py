"""Telling a frozen camera from a parked robot: a live sensor's noise changes in every frame."""

from collections import deque

import cv2
import numpy as np

from buildrec_ros.arrays import Image

SAMPLES = (96, 72)
REMEMBERED = 8  # a stuck driver may go round its ring of buffers
# Of the pixels that are neither black nor white. Text that is burnt in later, such as a clock,
# changes fewer; JPEG hides a quiet sensor's noise in flat regions, but leaves more.
MIN_CHANGED = 0.02
FROZEN = "the camera is frozen or covered: it repeats an image, with no sensor noise"


class FreezeDetector:
    def __init__(self) -> None:
        self._recent: deque[Image] = deque(maxlen=REMEMBERED)

    def repeats(self, image: Image) -> bool:
        """Whether these pixels have come before."""
        sample = cv2.resize(image, SAMPLES, interpolation=cv2.INTER_NEAREST)
        allowed = MIN_CHANGED * np.count_nonzero((sample > 0) & (sample < 255))
        for old in self._recent:
            if old.shape == sample.shape and np.count_nonzero(old != sample) <= allowed:
                return True
        self._recent.append(sample)
        return False
