"""Fit the network that tells what lasts. This script needs torch and transformers.

It learns from two thirds of the districts of `streets`, and from gate's photographs.
"""

from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import nn

from benchmarks.datasets import SHIPPED, gate_photos
from benchmarks.fit import street_pairs
from benchmarks.fit.masks import gate_tokens, labeller, street_tokens
from benchmarks.fit.street_pairs import STRONG_BLOBS, Blobs, Pairs
from benchmarks.streets_data import streets
from buildrec_ros.arrays import Array, Arrays
from buildrec_ros.features.image import size_of
from buildrec_ros.features.lasting import CELL_PX, DILATIONS, standardized
from buildrec_ros.threads import serial_algebra

WIDTHS = 1, 16, 32, 48
CROP = 144, 112
GRID = CROP[0] // CELL_PX, CROP[1] // CELL_PX
STEPS, BATCH = 16_000, 24
LOSS_WEIGHTS = 1.0, 2.0, 2.0, 1.0  # matches, confuses, traffic, ground


@dataclass(frozen=True)
class Example:
    """For each blob, whether it matches and whether it confuses. None is not known.

    `masks` are those of traffic and of the ground.
    """

    blobs: Blobs
    matches: Array | None
    confuses: Array | None
    masks: Array


def examples() -> list[Example]:
    blobs, photos = street_pairs.street_blobs(), gate_photos()[0]

    def marked(pairs: Pairs) -> dict[int, Array]:
        marks: dict[int, Array] = {}
        for both, rows in pairs.items():
            for index, column in zip(both, rows.T, strict=True):
                marks.setdefault(index, np.zeros(len(blobs[index].levels), bool))[column] = True
        return marks

    matches, confuses = marked(street_pairs.lasting_pairs()), marked(street_pairs.confusing_pairs())
    return [
        Example(
            blobs[i],
            matches.get(i),
            confuses.get(i, np.zeros(len(blobs[i].levels), bool)),
            labeller()(street_tokens()[i]),
        )
        for i in np.flatnonzero(~streets().held_out).tolist()
    ] + [
        Example(street_pairs.blobs_of(photo.load()), None, None, labeller()(tokens))
        for photo, tokens in zip(photos, gate_tokens(), strict=True)
    ]


def cropped(example: Example, random: Generator) -> tuple[Array, Array, Array]:
    """An altered crop, and for each question and cell the count of yeses and of all answers."""
    grey, size = example.blobs.grey, np.array(size_of(example.blobs.grey))
    zoom = max(np.exp(random.uniform(-0.2, 0.55)) / 2**0.5, CROP[1] / size[1])
    affine = np.c_[zoom * np.eye(2), -random.random(2) * np.maximum(zoom * size - CROP, 0)]
    if random.random() < 0.5:
        affine[0] = [0, 0, CROP[0] - 1] - affine[0]

    def warped(image: Array) -> Array:
        return cv2.warpAffine(cv2.resize(image, size), affine, CROP, borderMode=cv2.BORDER_REFLECT)

    crop = standardized(255 * (warped(grey) / np.float32(255)) ** random.lognormal(0, 0.2))

    def moved(shares: Array) -> Array:
        return (shares * size) @ affine[:, :2].T + affine[:, 2]

    cells = np.floor(moved(example.blobs.shares) / CELL_PX).astype(int)
    inside = ((cells >= 0) & (cells < GRID)).all(1)
    cell, everyone = cells[inside] @ [1, GRID[0]], np.ones(len(cells))

    def count(marks: Array) -> Array:
        return np.bincount(cell, marks[inside], np.prod(GRID)).reshape(GRID[::-1])

    yes, answers = np.zeros((2, len(LOSS_WEIGHTS), *GRID[::-1]), np.float32)
    if example.matches is not None:
        yes[0], answers[0] = count(example.matches), count(everyone)
    if example.confuses is not None:
        yes[1], answers[1] = count(example.confuses), count(np.arange(len(cells)) < STRONG_BLOBS)
    answers[2:] = 1 + 0.3 * count(everyone)
    masks = [cv2.resize(warped(each), GRID, interpolation=cv2.INTER_AREA) for each in example.masks]
    yes[2:] = answers[2:] * masks
    return crop[None] * np.float32(random.uniform(0.8, 1.2)), yes, answers


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        shapes = [(a, b, 4, 2, 1, 1) for a, b in pairwise(WIDTHS)]
        shapes += [(WIDTHS[-1], WIDTHS[-1], 3, 1, dilation, dilation) for dilation in DILATIONS]
        self.layers = nn.ModuleList(
            nn.Sequential(nn.Conv2d(*shape, bias=False), nn.BatchNorm2d(shape[1]), nn.ReLU())
            for shape in shapes
        )
        self.head = nn.Conv2d(WIDTHS[-1], len(LOSS_WEIGHTS), 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        for number, layer in enumerate(self.layers, 1):
            x = layer(x) if number < len(WIDTHS) else x + layer(x)
        return self.head(x)

    def weights(self) -> Arrays:
        """With the normalisation folded into the kernels."""
        tensors = {"head": self.head.weight[:, :, 0, 0].T, "head_bias": self.head.bias}
        for number, (convolution, normalisation, _) in enumerate(self.eval().layers):
            fused = nn.utils.fuse_conv_bn_eval(convolution, normalisation)
            tensors[f"kernel{number}"] = fused.weight.permute(2, 3, 1, 0)
            tensors[f"bias{number}"] = fused.bias
        return {
            name: np.array(t.detach().numpy(), np.float16, order="C") for name, t in tensors.items()
        }


def fit(known: list[Example]) -> Arrays:
    """Minimise the binomial loss of each cell's counts."""
    torch.manual_seed(0)
    random, network = np.random.default_rng(0), Network().to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 8e-3, STEPS, pct_start=0.15)
    for chosen in random.choice(len(known), (STEPS, BATCH)):
        batch = zip(*(cropped(known[i], random) for i in chosen), strict=True)
        crops, yes, answers = (torch.from_numpy(np.float32(part)) for part in batch)
        with torch.autocast("cpu"):
            log_odds = network(crops.contiguous(memory_format=torch.channels_last)).float()
        losses = (answers * nn.functional.softplus(log_odds) - yes * log_odds).sum((0, 2, 3))
        optimizer.zero_grad()
        (losses / (answers.sum((0, 2, 3)) + 1) @ torch.tensor(LOSS_WEIGHTS)).backward()
        optimizer.step()
        schedule.step()
    return network.weights()


if __name__ == "__main__":
    np.savez(SHIPPED / "lasting.npz", **fit(serial_algebra(examples)()))
