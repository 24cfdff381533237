"""Model-labelled masks of traffic and of the ground, from linear probes on DINOv2's patches.

The probes learn from rough labels: DETR's boxes, and the road at the bottom of a street's
photographs. DINOv2's patches are alike across an object, so the masks follow its outline.
"""

from collections.abc import Callable, Iterable
from functools import cache

import cv2
import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.datasets import gate_photos
from benchmarks.fit.street_pairs import kept
from benchmarks.fit.traffic import traffic_detector
from benchmarks.streets_data import streets
from buildrec_ros.arrays import Array, Image
from buildrec_ros.features.embedding import HUB_MODEL, Embedder

POSITION_AXES = 12
USUAL_ROWS = 12  # of patches, in a photograph of 4:3
SAMPLED_EVERY = 2
FINE = 8  # steps across a patch, in which boxes are drawn


def _tokens(images: Iterable[Image]) -> list[Array]:
    embedder = Embedder(HUB_MODEL)
    return [embedder.tokens(image).astype(np.float16) for image in images]


@kept
def street_tokens() -> list[Array]:
    return _tokens(map(streets().image, range(len(streets().names))))


@kept
def gate_tokens() -> list[Array]:
    return _tokens(photo.load() for photo in gate_photos()[0])


@kept
def street_boxes() -> dict[int, Array]:
    detect, data = traffic_detector(), streets()
    return {i: detect(data.image(i)) for i in range(0, len(data.names), SAMPLED_EVERY)}


@cache
def labeller() -> Callable[[Array], Array]:
    """From an image's tokens to each patch's chances of traffic and of ground."""
    used = [index for index in street_boxes() if not streets().held_out[index]]
    tokens, axes = [street_tokens()[index] for index in used], _position_axes()

    def placeless(grid: Array) -> Array:
        rows = np.concatenate(grid, dtype=np.float32)
        return rows - rows @ axes.T @ axes

    rows = np.vstack([placeless(each) for each in tokens])
    covered = np.concatenate(
        [_covered(street_boxes()[i], each).ravel() for i, each in zip(used, tokens, strict=True)]
    )
    x, y = np.vstack([_centres(each) for each in tokens]).T
    is_road = (y > 0.75) & (abs(x - 0.5) < 0.25) & (covered == 0)
    probes = [
        LogisticRegression(C=strength, max_iter=300).fit(rows[yes | no], yes[yes | no])
        for yes, no, strength in (
            (covered > 0.6, covered == 0, 1),
            (is_road, (y < 0.45) | (covered > 0.9), 0.05),
        )
    ]
    return lambda grid: np.float32(
        [probe.predict_proba(placeless(grid))[:, 1].reshape(grid.shape[:2]) for probe in probes]
    )


def _position_axes() -> Array:
    """The directions in which a token tells where it lies, in photographs of anything."""
    photos = zip(gate_tokens(), gate_photos()[1], strict=True)
    grids = [each for each, is_building in photos if not is_building and len(each) == USUAL_ROWS]
    usual = np.concatenate(np.mean(grids, 0, np.float32))
    return np.linalg.svd(usual - usual.mean(0), full_matrices=False)[2][:POSITION_AXES]


def _centres(tokens: Array) -> Array:
    """Rows of x and y, as shares of the image's size."""
    return ((np.indices(tokens.shape[:2]).reshape(2, -1).T + 0.5) / tokens.shape[:2])[:, ::-1]


def _covered(boxes: Array, tokens: Array) -> Array:
    """How much of each patch lies in a box. DETR draws the camera's own car around everything."""
    size = tokens.shape[1::-1]
    mask = np.zeros(FINE * np.array(size[::-1]), np.float32)
    for box in boxes[(boxes[:, 2:] - boxes[:, :2] < (0.9, 0.6)).any(1)]:
        corners = (FINE * box.reshape(2, 2) * size).round().astype(int).tolist()
        cv2.rectangle(mask, *corners, 1, cv2.FILLED)
    return cv2.resize(mask, size, interpolation=cv2.INTER_AREA)
