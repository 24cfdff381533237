"""Finding small patches of one image in another, to a fraction of a pixel."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from buildrec_ros.arrays import Array, Image
from buildrec_ros.features.image import to_grey

RADIUS = 5
LEVELS = 4
BOTH_STRIDES = 2, 1
ITERATIONS = (3, 2)  # at full size, and coarser
MIN_CORRELATION = 0.8
MAX_ZOOM = 5.0
NOISE_FLOOR_PX = 0.05
CORRELATED_PIXELS = 4  # smoothing leaves about one independent residual in this many

Pyramid = list[Array]
_EYE, _SIGNS = np.eye(2), np.array([[1.0, -1.0], [-1.0, 1.0]])


@dataclass(frozen=True)
class Tracks:
    """Patch `index[i]` lies at `xy[i]`, with the 2 x 2 `covariance_px[i]`.

    `zoom[i]` is the ratio of its two sizes, larger over smaller. `tried` holds the index of every
    patch that should have been in sight.
    """

    index: Array
    xy: Array
    covariance_px: Array
    zoom: Array
    tried: Array


def pyramid(image: Image) -> Pyramid:
    """Smoothed grey values, halved from level to level."""
    levels: list[Array] = [to_grey(image)]
    while len(levels) < LEVELS:
        levels.append(cv2.pyrDown(levels[-1]))
    return [cv2.GaussianBlur(levels[0], (3, 3), 0.7), *levels[1:]]


def track(
    source: Pyramid,
    target: Pyramid,
    source_xy: Array,
    guess_xy: Array,
    warps: Array,
    strides: tuple[int, ...] = BOTH_STRIDES,
) -> Tracks:
    """Inverse compositional Lucas-Kanade, blind to gain and offset, from within 2.5 `strides`.

    `warps[i]` is the 2 x 2 matrix that takes steps in the source to steps in the target.
    """
    area, tried = determinants(warps), trackable(source, target, source_xy, guess_xy, warps)
    if not len(tried):
        return Tracks(tried, np.zeros((0, 2)), np.zeros((0, 2, 2)), np.zeros(0), tried)
    # A patch is laid out in whichever image shows it smaller.
    zoom = np.sqrt(np.maximum(area[tried], 1))[:, None, None]
    source_steps, target_steps = inverses(warps[tried]) * zoom, _EYE * zoom
    origins, xy = source_xy[tried], guess_xy[tried]
    for stride in strides:
        basis, spread = _template(Patches(source, stride * source_steps, RADIUS + 1).at(origins))
        patches, unit = Patches(target, stride * target_steps, RADIUS), stride * zoom[:, 0]
        for _ in range(ITERATIONS[stride > 1]):
            patch = patches.at(xy)
            response = np.einsum("inp,np->ni", basis, patch)
            step = np.einsum("nij,nj->ni", spread, response[:, 1:])
            step /= np.maximum(response[:, :1], 1e-3)
            xy = xy - np.minimum(np.maximum(step, -1.5), 1.5) * unit
    patch -= _means(patch)
    correlation = response[:, 0] / (np.sqrt(np.einsum("np,np->n", patch, patch)) + 1e-3)
    noise = np.maximum(1 - correlation**2, 0) * (CORRELATED_PIXELS / patch.shape[1])
    covariance = (noise[:, None, None] * spread + NOISE_FLOOR_PX**2 * _EYE) * zoom**2
    found = (correlation > MIN_CORRELATION) & (np.hypot(*step.T) < 0.25) & _inside(xy, target[0])
    ratio = np.sqrt(np.exp(np.abs(np.log(area[tried[found]]))))
    return Tracks(tried[found], xy[found], covariance[found], ratio, tried)


def trackable(
    source: Pyramid, target: Pyramid, source_xy: Array, guess_xy: Array, warps: Array
) -> Array:
    """The indices of the patches that lie in both images, at sizes that can be compared."""
    area, inside = determinants(warps), _inside(source_xy, source[0]) & _inside(guess_xy, target[0])
    return np.flatnonzero(inside & (area > MAX_ZOOM**-2) & (area < MAX_ZOOM**2))


def local_warps(source_xy: Array, target_xy: Array) -> Array:
    """The `warps` of mostly correct matches, each from an affine fit to the matches around it."""
    source, target = source_xy - source_xy.mean(0), target_xy - target_xy.mean(0)
    weights = nearness(source, source, 0.3 * source.std()) ** 2
    np.fill_diagonal(weights, 0)
    design = np.column_stack([source, np.ones(len(source))])
    products = (design[:, :, None] * np.column_stack([design, target])[:, None]).reshape(-1, 15)
    trust = np.ones((len(source), 1))
    for _ in range(3):
        sums = (weights @ (trust * products).astype(np.float32)).reshape(-1, 3, 5)
        affine = np.linalg.solve(sums[:, :, :3] + 1e-3 * np.eye(3), sums[:, :, 3:])
        misfit = np.linalg.norm((design[:, None] @ affine)[:, 0] - target, axis=1, keepdims=True)
        trust = 1 / (1 + (misfit / (2 * np.median(misfit) + 1)) ** 2) ** 2
    return affine[:, :2].swapaxes(1, 2)


def nearness(a: Array, b: Array, radius: float) -> Array:
    """Weights for all pairs of points: one where they coincide, and a half at `radius`."""
    a, b = ((points - b.mean(0)) / (radius + 1e-9) for points in (a, b))
    ours = np.column_stack([a, 1 + np.square(a).sum(1), np.ones(len(a))]).astype(np.float32)
    theirs = np.vstack([-2 * b.T, np.ones(len(b)), np.square(b).sum(1)]).astype(np.float32)
    weights = ours @ theirs  # one more than the squared distances
    return np.reciprocal(weights, out=weights)


def median(values: Array) -> float:
    """The upper median, at a tenth of the cost of NumPy's for a few values."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def determinants(matrices: Array) -> Array:
    return matrices[:, 0, 0] * matrices[:, 1, 1] - matrices[:, 0, 1] * matrices[:, 1, 0]


def inverses(matrices: Array) -> Array:
    """Of n x 2 x 2 matrices, many times faster than LAPACK does it."""
    adjugates = matrices[:, ::-1, ::-1].swapaxes(1, 2) * _SIGNS
    return adjugates / determinants(matrices)[:, None, None]


def _template(samples: Array) -> tuple[Array, Array]:
    """The unit patches and their two gradients, and the inverse of the gradients' Gram matrix."""
    side = 2 * RADIUS + 3
    wide = samples.reshape(-1, side, side)
    parts = np.empty((3, len(wide), side - 2, side - 2), np.float32)
    parts[0] = wide[:, 1:-1, 1:-1]
    np.subtract(wide[:, 1:-1, 2:], wide[:, 1:-1, :-2], out=parts[1])
    np.subtract(wide[:, 2:, 1:-1], wide[:, :-2, 1:-1], out=parts[2])
    basis = parts.reshape(3, len(wide), -1)
    basis -= _means(basis)
    patch, gradients = basis[0], basis[1:]
    scale = 1 / (np.sqrt(np.einsum("np,np->n", patch, patch))[:, None] + 1e-3)
    patch *= scale
    gradients *= scale / 2
    gradients -= np.einsum("inp,np->in", gradients, patch)[:, :, None] * patch
    gram = np.einsum("inp,jnp->nij", gradients, gradients).astype(float)
    return basis, inverses(gram + 1e-4 * _EYE)


def _means(patches: Array) -> Array:
    return np.asarray(np.einsum("...p->...", patches)[..., None] / np.float32(patches.shape[-1]))


class Patches:
    """Square patches whose unit steps are the columns of `steps`, from the fitting level."""

    def __init__(self, levels: Pyramid, steps: Array, radius: int) -> None:
        level = min(max(int(np.log2(median(determinants(steps))) / 2 + 0.25), 0), LEVELS - 1)
        self._image, self._scale = levels[level], 0.5**level
        by_axis = np.ascontiguousarray(self._scale * steps.swapaxes(0, 1), np.float32)
        self._offsets = by_axis @ _square(radius)

    def at(self, xy: Array) -> Array:
        x, y = self._offsets + (self._scale * xy.T[:, :, None]).astype(np.float32)
        samples = cv2.remap(self._image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return samples.astype(np.float32)


@cache
def _square(radius: int) -> Array:
    side = np.s_[-radius : radius + 1]
    return np.mgrid[side, side][::-1].reshape(2, -1).astype(np.float32)


def _inside(xy: Array, image: Array) -> Array:
    height, width = image.shape
    return (
        (np.minimum(*xy.T) >= RADIUS)
        & (xy[:, 0] < width - RADIUS - 1)
        & (xy[:, 1] < height - RADIUS - 1)
    )
