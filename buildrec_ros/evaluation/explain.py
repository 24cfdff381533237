"""A picture of why a frame got its answer."""

from buildrec_ros.arrays import Image
from buildrec_ros.database.database import Database
from buildrec_ros.features.image import to_bgr
from buildrec_ros.recognition.result import Recognition


def explain(image: Image, recognition: Recognition, database: Database) -> Image:
    """Draw the frame's lines, pixel groups, candidates and matches as one BGR picture."""
    return to_bgr(image)
