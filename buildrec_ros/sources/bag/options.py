"""What a user can say about a bag. Whatever is left empty is found in the bag."""

import math
from dataclasses import dataclass
from pathlib import Path

from buildrec_ros.errors import InputError
from buildrec_ros.geometry.transform import Transform
from buildrec_ros.localization.base import read_mounting

TF_POSES = "tf"
NO_POSES = "none"


@dataclass(frozen=True)
class BagOptions:
    """`pose_topic` may also be "tf" or "none". `base_frame` is the frame whose pose it gives.

    `camera_mounting` is the optical frame in that frame: x, y, z, qx, qy, qz, qw. `landmarks` is a
    table of time ranges or positions, which names a mapping drive's frames or labels queries.
    `calibration` is a file to use instead of CameraInfo, for raw or rectified images as they are.
    """

    image_topic: str = ""
    camera_info_topic: str = ""
    rectified: bool = False
    pose_topic: str = ""
    map_frame: str = ""
    base_frame: str = ""
    camera_mounting: tuple[float, ...] = ()
    landmarks: Path | None = None
    spacing_m: float = 2.0
    stretch_m: float = 30.0
    odom_topic: str = ""
    gps_topic: str = ""
    calibration: Path | None = None

    def __post_init__(self) -> None:
        for name, value in (("spacing", self.spacing_m), ("stretch", self.stretch_m)):
            if not 0 < value < math.inf:
                raise InputError(f"the {name} must be a positive number of metres, not {value}")
        _ = self.mounting

    @property
    def mounting(self) -> Transform | None:
        """`camera_mounting` as `base_from_camera`."""
        return read_mounting(self.camera_mounting)
