"""Making descriptors comparable by their dot product, and small to store."""

from functools import cache
from importlib.resources import files

import numpy as np

from buildrec_ros.arrays import Array, Arrays

QUANTUM = 1 / 256
HALF_BYTE_STEP = 0.34  # standard deviations, which loses least of a normal distribution
_HALF_BYTES = (np.c_[np.divmod(np.arange(256), 16)] - 7.5).astype(np.float32)


def unit(vectors: Array) -> Array:
    return vectors / np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None]


def quantized(vectors: Array) -> Array:
    return np.rint(vectors / QUANTUM).clip(-127, 127).astype(np.int8)


def restored(stored: Array) -> Array:
    return np.multiply(stored, QUANTUM, dtype=np.float32)


def packed(vectors: Array) -> Array:
    """Unit vectors in four bits a number, which keeps their dot products to about 0.015."""
    steps = np.floor(vectors * (vectors.shape[1] ** 0.5 / HALF_BYTE_STEP)).clip(-8, 7) + 8
    return (16 * steps[:, ::2] + steps[:, 1::2]).astype(np.uint8)


def unpacked(stored: Array) -> Array:
    return unit(_HALF_BYTES.take(stored, 0).reshape(len(stored), 2 * stored.shape[1]))


@cache
def shipped_weights(name: str) -> Arrays:
    """The arrays in data/<name>.npz, which a script in benchmarks/ fits."""
    with (files("buildrec_ros") / f"data/{name}.npz").open("rb") as file, np.load(file) as saved:
        return {key: saved[key].astype(np.float32) for key in saved}
