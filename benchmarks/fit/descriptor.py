"""Fit the network that turns a blob's histograms into its descriptor. This script needs torch.

It learns to pair the same blob on two days, in two thirds of the districts of `streets`, and in two
relit and slanted copies of one of gate's photographs. None shows a building of city, pose or walk.
"""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import torch
from numpy.random import Generator
from scipy.spatial import KDTree
from torch.nn.functional import cross_entropy, normalize

from benchmarks.datasets import SHIPPED, gate_photos
from benchmarks.fit.relighting import relit
from benchmarks.fit.street_pairs import kept, lasting_pairs, street_blobs
from buildrec_ros.arrays import Array, Arrays, Image
from buildrec_ros.features.image import size_of
from buildrec_ros.features.keypoints import LEVEL_STEP, find_blobs
from buildrec_ros.features.local import equalized_pyramid, working_copy
from buildrec_ros.features.patches import CELLS, DIRECTIONS, Gradients
from buildrec_ros.threads import serial_algebra

PAIRS_OF_BUILDING, PAIRS_OF_OTHER = 4, 1
BLOBS = 1500
SAME_PLACE_PX, SAME_SIZE_LEVELS = 2.5, 0.9
HIDDEN, DIMENSIONS = 128, 64
STEPS, BATCH = 12_000, 512
REAL_SHARE = 0.2  # more did worse on other streets, since only easy real pairs can be found
INPUT_GAIN, SHARPNESS = 20, 24


def altered_blobs(image: Image, clutter: Image, random: Generator) -> tuple[Array, Array, Array]:
    """An altered copy's histograms, with their places and levels in the original."""
    size, centre = size_of(image), np.divide(size_of(image), 2)
    stretch, lean, slope = random.normal(0, (0.17, 0.1, 0.22))
    slant = np.array([[np.exp(stretch), lean], [slope, np.exp(-stretch)]])
    slant *= np.exp(random.uniform(-0.25, 0.25))
    affine = np.c_[slant, centre - slant @ centre]
    copy = relit(image, clutter, random)
    levels = equalized_pyramid(cv2.warpAffine(copy, affine, size, borderMode=cv2.BORDER_REFLECT))
    shares, level_of, _ = find_blobs(levels, BLOBS)
    xy = (shares * size - 0.5 - affine[:, 2]) @ np.linalg.inv(slant).T
    histograms = Gradients.of(levels, roll=0).histograms(shares, level_of)
    return histograms, xy, level_of - np.log2(np.linalg.det(slant))


def pairs_of(image: Image, clutter: list[Image], random: Generator) -> Array:
    """The two histograms of each blob that is found in two altered copies."""
    (first, xy, level), (second, other_xy, other_level) = (
        altered_blobs(image, clutter[i], random) for i in random.integers(len(clutter), size=2)
    )
    if len(other_xy) < 3:
        return np.zeros((0, 2, first.shape[1]), np.float32)
    distance, near = KDTree(other_xy).query(xy, 3)
    misfit = np.hypot(
        distance / (SAME_PLACE_PX * LEVEL_STEP ** level[:, None]),
        (other_level[near] - level[:, None]) / SAME_SIZE_LEVELS,
    )
    partner, same = near[np.arange(len(near)), misfit.argmin(1)], misfit.min(1) < 1
    return np.stack([first[same], second[partner[same]]], 1)


@kept
def altered_pairs() -> Array:
    photos, is_building = gate_photos()
    images = [working_copy(photo.load()) for photo in photos]
    chosen = np.repeat(range(len(images)), np.where(is_building, PAIRS_OF_BUILDING, PAIRS_OF_OTHER))
    randoms = np.random.default_rng(0).spawn(len(chosen))
    with ThreadPoolExecutor(cv2.getNumThreads()) as pool:
        pairs = pool.map(lambda i, r: pairs_of(images[i], images, r), chosen, randoms)
        return np.vstack(list(pairs), dtype=np.float16)


def real_pairs() -> Array:
    blobs = street_blobs()
    return np.vstack(
        [
            np.stack([blobs[a].histograms[rows[:, 0]], blobs[b].histograms[rows[:, 1]]], 1)
            for (a, b), rows in lasting_pairs().items()
        ]
    )


def with_mirrored(pairs: Array) -> Array:
    by_sheet = np.arange(pairs.shape[2]).reshape(2, CELLS, CELLS, -1)
    bins = np.dstack(by_sheet)[:, ::-1, DIRECTIONS // 2 - np.arange(DIRECTIONS)]
    mirrored = np.ravel(np.dsplit(bins, 2))
    return np.vstack([pairs, pairs[..., mirrored]])


def fit(real: Array, altered: Array) -> Arrays:
    """Minimise the loss of picking each blob's partner out of a batch."""
    torch.manual_seed(0)
    mean, width = real[::20].mean((0, 1), np.float32), real.shape[2]
    random, real_count = np.random.default_rng(0), round(REAL_SHARE * BATCH)
    direct, up = torch.nn.Linear(width, DIMENSIONS, bias=False), torch.nn.Linear(width, HIDDEN)
    down = torch.nn.Linear(HIDDEN, DIMENSIONS)
    parameters = list(torch.nn.ModuleList([direct, up, down]).parameters())
    optimizer = torch.optim.AdamW(parameters, weight_decay=0.4, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, STEPS, pct_start=0.1)
    partners = torch.arange(BATCH)
    for _ in range(STEPS):
        pairs = [random.choice(real, real_count), random.choice(altered, BATCH - real_count)]
        batch = (torch.from_numpy(np.vstack(pairs)).float() - torch.from_numpy(mean)) * INPUT_GAIN
        first, second = normalize(direct(batch) + down(up(batch).relu()), dim=-1).unbind(1)
        scores = SHARPNESS * first @ second.T
        optimizer.zero_grad()
        (cross_entropy(scores, partners) + cross_entropy(scores.T, partners)).backward()
        optimizer.step()
        schedule.step()
    return folded(mean, *(each.detach().numpy().T for each in parameters))


def folded(
    mean: Array, direct: Array, up: Array, up_bias: Array, down: Array, bias: Array
) -> Arrays:
    """The same network with fewer steps to run, since relu(x - floor) is max(x, floor) - floor."""
    direct, up = INPUT_GAIN * direct, INPUT_GAIN * up
    floor = mean @ up - up_bias
    bias = bias - mean @ direct - floor @ down
    return {"direct": direct, "to_hidden": up, "floor": floor, "from_hidden": down, "bias": bias}


if __name__ == "__main__":
    with serial_algebra:
        kinds = with_mirrored(real_pairs()), with_mirrored(altered_pairs())
    weights = fit(*kinds)
    np.savez(
        SHIPPED / "descriptor.npz", **{k: v.astype(np.float32, "C") for k, v in weights.items()}
    )
