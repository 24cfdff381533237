"""What tells a street from a room or an animal: line clusters, line statistics, texture, colour.

Most parts are square roots of joint histograms, and none changes much in a mirror.
"""

import math

import cv2
import numpy as np

from buildrec_ros.arrays import Array, Image
from buildrec_ros.features.image import size_of, to_bgr, to_grey
from buildrec_ros.features.papers.line_clusters import MAX_LINES, cluster_criteria, line_clusters
from buildrec_ros.features.papers.lines import lengths, midpoints, orientations, spans
from buildrec_ros.features.papers.vanishing import OUTLIER, Vanishing, find_vanishing_points

VERSION = 1  # raise it when the features change: trained models are then refused
PAPER_FEATURES = 2
THUMBNAIL = (64, 48)
NEIGHBOUR_PX = 28
RING = ((0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0), (0, 0))  # clockwise from above

Axis = tuple[Array, int]
"""Each sample's bin, and the number of bins."""


def scene_features(image: Image, segments: Array) -> Array:
    """For an image at the lines' working size. The paper's two criteria come first."""
    vanishing = find_vanishing_points(segments, size_of(image))
    criteria = cluster_criteria(segments, line_clusters(image, segments, vanishing.groups))
    grey = to_grey(image)
    pyramid = [grey, half := cv2.pyrDown(grey), cv2.pyrDown(half)]
    double = cv2.resize(to_bgr(image), (2 * THUMBNAIL[0], 2 * THUMBNAIL[1]))
    shares = [
        *_line_lengths(segments, vanishing),
        _line_pairs(segments),
        *(part for level in pyramid for part in _edge_structure(level)),
        *map(_binary_patterns, pyramid),
        *_colours(double),
    ]
    parts = [np.log1p(criteria), np.sqrt(np.concatenate(shares)), _layout(double[::2, ::2])]
    return np.concatenate(parts).astype(np.float32)


def _line_lengths(segments: Array, vanishing: Vanishing) -> list[Array]:
    """How much line there is by tilt, length, height in the frame and vanishing direction."""
    length, (width, height) = lengths(segments), vanishing.size
    tilt = _bins(np.degrees(np.abs(orientations(segments) - np.pi / 2)), 3, 10, 30, 60, 78, 87)
    extent = _bins(length, 10, 18, 40)
    band = _bins(midpoints(segments)[:, 1] / height, 0.25, 0.5, 0.75)
    direction = (vanishing.groups != OUTLIER) * 2 - (vanishing.groups == vanishing.vertical), 3
    density, share = length * 100 / (width * height), length / (length.sum() + 1)
    return [
        _joint(tilt, extent, weights=density),
        _joint(direction, band, weights=density),
        _joint(direction, extent, weights=share),
        _joint(tilt, weights=share),
    ]


def _line_pairs(segments: Array) -> Array:
    """How neighbouring lines relate: in line, side by side, square, facing, of equal length."""
    segments = segments[np.argsort(-lengths(segments))[:MAX_LINES]].astype(np.float32)
    length, middle = lengths(segments), midpoints(segments)
    tangent = spans(segments) / length[:, None]
    is_near_x, is_near_y = (np.abs(c[:, None] - c) < NEIGHBOUR_PX for c in middle.T)
    longer, shorter = np.nonzero(np.triu(is_near_x & is_near_y, 1))
    (tx, ty), (dx, dy) = tangent[longer].T, (middle[longer] - middle[shorter]).T
    along, across = np.abs(dx * tx + dy * ty), np.abs(dx * ty - dy * tx)
    cosine = (tangent[longer] * tangent[shorter]).sum(1)
    return _joint(
        _bins(cosine, -0.995, -0.94, -0.5, 0.5, 0.94, 0.995),
        (np.select([across < 1.5, along > 2.5], [0, 3], 1 + (across > 6)), 4),
        _bins(np.abs(ty), 0.3, 0.95),
        _bins(length[shorter] / length[longer], 0.75),
        weights=np.full(len(longer), 1 / (len(segments) + 20)),
    )


def _edge_structure(grey: Image) -> list[Array]:
    """The structure tensor: how strong, upright and diagonal the edges about each place are."""
    gx, gy = cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1)
    xx, yy, xy = (cv2.pyrDown(cv2.pyrDown(product)) for product in (gx * gx, gy * gy, gx * gy))
    energy = xx + yy + 1
    strength, band = _bins(energy / energy.mean(), 0.05, 0.3, 1.5), _thirds(energy)
    shape = _bins((xx - yy) / energy, -0.8, -0.4, 0.4, 0.8), _bins(np.abs(xy) / energy, 0.2)
    return [_joint(*shape, strength), _joint(band, strength), _joint(band, *shape)]


def _pattern_bins() -> Array:
    """A bin for each uniform local binary pattern with its mirror image, and one for the rest."""
    codes, shifts = np.arange(256), np.arange(8)
    bits = codes[:, None] >> shifts & 1
    mirrored = (bits[:, -shifts] << shifts).sum(1)
    is_uniform = (bits != np.roll(bits, 1, 1)).sum(1) <= 2
    return np.unique(np.where(is_uniform, np.minimum(codes, mirrored), 256), return_inverse=True)[1]


PATTERN_BINS = _pattern_bins()


def _binary_patterns(grey: Image) -> Array:
    centre = np.minimum(grey[1:-1, 1:-1], 253) + np.uint8(2)  # less than that is noise
    codes, (height, width) = np.zeros_like(centre), centre.shape
    for bit, (y, x) in enumerate(RING):
        codes += (grey[y : y + height, x : x + width] > centre).view(np.uint8) * np.uint8(1 << bit)
    counts = cv2.calcHist([codes], [0], None, [256], [0, 256]).ravel()
    return np.bincount(PATTERN_BINS, counts) / codes.size


def _colours(double: Image) -> list[Array]:
    """Colour and light by height and roughness: smooth sky is not a smooth ceiling."""
    grey = to_grey(double)
    edges = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    hue, saturation, value = cv2.cvtColor(double[::2, ::2], cv2.COLOR_BGR2HSV).transpose(2, 0, 1)
    has_hue = saturation.astype(int) * value >= 10 * 255
    # Grey, then red, orange, yellow, green, blue and purple.
    colour = has_hue * (1 + _bins((hue + 10) % 180, 18, 28, 42, 90, 140)[0]), 7
    band, roughness = _thirds(hue), _bins(edges[::2, ::2], 5, 14, 40)
    return [
        _joint(band, colour, roughness),
        _joint(band, colour, _bins(saturation, 90)),
        _joint(band, _bins(grey[::2, ::2] / (grey.mean() + 1), 0.5, 0.9, 1.2, 1.5), roughness),
        _joint(band, _bins(value, 43, 85, 128, 171, 213)),
        _joint(colour, _bins(value, 85, 171)),
    ]


def _layout(thumbnail: Image) -> Array:
    """Each cell's colour against the mean, and its spread, on a 4 x 4 grid folded left to right."""
    lab = cv2.cvtColor(thumbnail, cv2.COLOR_BGR2Lab).astype(np.float32)
    cells = lab.reshape(4, THUMBNAIL[1] // 4, 4, THUMBNAIL[0] // 4, 3)
    offsets = (cells.mean((1, 3)) - lab.mean((0, 1))) / 32
    grid = np.concatenate([offsets, np.log1p(cells.std((1, 3)))], axis=2)
    return (grid[:, :2] + grid[:, :1:-1]).ravel()


def _bins(values: Array, *edges: float) -> Axis:
    return np.digitize(values, edges), len(edges) + 1


def _thirds(plane: Array) -> Axis:
    return (np.arange(len(plane)) * 3 // len(plane))[:, None], 3


def _joint(*axes: Axis, weights: Array | None = None) -> Array:
    """The flattened joint histogram: the samples' summed weights or, without any, their shares."""
    bins, sizes = zip(*axes, strict=True)
    cells = np.ravel_multi_index(bins, sizes).ravel()
    totals = np.bincount(cells, weights, math.prod(sizes))
    return totals / len(cells) if weights is None else totals
