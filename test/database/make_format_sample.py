"""Write the rendered sample of today's database format, and a frame to ask it about.

Run it once for each new format version, and keep the earlier samples as they are:
`python test/database/make_format_sample.py`
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2

from buildrec_ros.database.container import FORMAT_VERSION
from buildrec_ros.database.facts import Landmark, MapFrame, Source
from buildrec_ros.mapping.editing import build_database
from buildrec_ros.simulation import OVERCAST, Street

if __name__ == "__main__":
    stem = Path(__file__).with_name(f"format_{FORMAT_VERSION}")
    street = Street(seed=0, known=5, unknown=3)
    camera = street.camera.resized(400, 300)
    photos = [
        replace(
            photo, camera=camera, load=partial(street.render, photo.map_from_camera, camera=camera)
        )
        for photo in list(street.references().photos)[1:4]
    ]
    photos[2] = replace(photos[2], camera=None, map_from_camera=None)
    landmarks = {"bakery": Landmark("bakery", "Bäckerei", (1.0, 2.0, 3.0))}
    frame = MapFrame("site", alignment_error_m=0.02, origin=(47.0, 8.0, 400.0))
    build_database(Source(photos, 3, landmarks, frame), stem.with_suffix(".db"))
    pose = street.view_of(street.known[0], 12, 10)
    cv2.imwrite(
        str(stem.with_suffix(".jpg")), street.render(pose, OVERCAST), [cv2.IMWRITE_JPEG_QUALITY, 80]
    )
    print(f"the frame is taken from {pose.translation.round(2)}")
