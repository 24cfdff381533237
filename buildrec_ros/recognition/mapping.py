"""What pose estimation derives from the views at build time."""

from collections.abc import Iterator

from buildrec_ros.arrays import Array, Arrays, Image
from buildrec_ros.database.container import Column
from buildrec_ros.database.facts import View

MAPPING_VERSION = 1


def pose_features(view: View, image: Image) -> Arrays:
    """The `pose_features` row of one view. Called from several threads at once."""
    return {}


def triangulate(
    views: Column[View],
    labels: Array,
    features: Column[Arrays],
    images: Column[Image] | None = None,
) -> Iterator[Arrays]:
    """The `points` row of each view, in order."""
    return ({} for _ in range(len(views)))
