"""Making descriptors comparable by their dot product, and small to store."""

from functools import cache
from importlib.resources import files

import numpy as np

from buildrec_ros.arrays import Array

QUANTUM = 1 / 256


def unit(vectors: Array) -> Array:
    return vectors / np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None]


def whiten(rows: Array, name: str) -> Array:
    """Unit vectors, by the named projection that benchmarks/fit_whitening.py fits."""
    mean, projection = _shipped(name)
    return unit((rows - mean) @ projection)


def quantized(vectors: Array) -> Array:
    return np.rint(vectors / QUANTUM).clip(-127, 127).astype(np.int8)


def restored(stored: Array) -> Array:
    return np.multiply(stored, QUANTUM, dtype=np.float32)


@cache
def _shipped(name: str) -> tuple[Array, Array]:
    path = files("buildrec_ros") / f"data/whitening_{name}.npz"
    with path.open("rb") as file, np.load(file) as saved:
        return saved["mean"], saved["projection"].astype(np.float32)
