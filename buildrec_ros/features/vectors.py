"""Making descriptors comparable by their dot product, and small to store."""

from functools import cache
from importlib.resources import files

import numpy as np

from buildrec_ros.arrays import Array, Arrays

QUANTUM = 1 / 256


def unit(vectors: Array) -> Array:
    return vectors / np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None]


def quantized(vectors: Array) -> Array:
    return np.rint(vectors / QUANTUM).clip(-127, 127).astype(np.int8)


def restored(stored: Array) -> Array:
    return np.multiply(stored, QUANTUM, dtype=np.float32)


@cache
def shipped_weights(name: str) -> Arrays:
    """The arrays in data/<name>.npz, which a script in benchmarks/ fits."""
    with (files("buildrec_ros") / f"data/{name}.npz").open("rb") as file, np.load(file) as saved:
        return {key: saved[key].astype(np.float32) for key in saved}
