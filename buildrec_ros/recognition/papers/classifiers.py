"""Trained building-or-not classifiers as plain arrays, which answer without scikit-learn."""

import io
import zlib
from dataclasses import asdict, dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from buildrec_ros.arrays import Array
from buildrec_ros.database.atomic import replacing
from buildrec_ros.errors import InputError
from buildrec_ros.features.papers import scene

MAX_DEPTH = 12
MAX_FILE_BYTES = 64 * 2**20


@dataclass(frozen=True)
class Network:
    """One hidden layer of rectified units over standardised features."""

    mean: Array
    spread: Array
    hidden_weights: Array
    hidden_bias: Array
    output_weights: Array
    output_bias: Array

    def log_odds(self, features: Array) -> Array:
        """For each row of features, the log odds of a building."""
        hidden = (features - self.mean) / self.spread @ self.hidden_weights + self.hidden_bias
        return np.maximum(hidden, 0) @ self.output_weights + self.output_bias


@dataclass(frozen=True)
class Trees:
    """Decision trees whose leaves' values add up. A leaf has itself as both `children`."""

    roots: Array
    feature: Array
    threshold: Array
    children: Array
    value: Array

    def log_odds(self, features: Array) -> Array:
        """For each row of features, the log odds of a building."""
        nodes = np.tile(self.roots, (len(features), 1))
        for _ in range(MAX_DEPTH):
            goes_right = (
                np.take_along_axis(features, self.feature[nodes], 1) > self.threshold[nodes]
            )
            nodes = self.children[nodes, goes_right.astype(int)]
        return self.value[nodes].sum(1)


Classifier = Network | Trees


def probabilities(classifier: Classifier, features: Array) -> Array:
    """For each row of features, the probability of a building."""
    return np.exp(-np.logaddexp(0, -classifier.log_odds(features)))


def save_classifier(classifier: Classifier, path: Path) -> None:
    with replacing(path) as file:
        np.savez_compressed(file, scene_version=scene.VERSION, **asdict(classifier))


def load_classifier(path: Path) -> Classifier:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is past a model's limit of {MAX_FILE_BYTES // 2**20} MiB")
    try:
        arrays = dict(np.lib.npyio.NpzFile(io.BytesIO(path.read_bytes())))
        if arrays.pop("scene_version") != scene.VERSION:
            raise InputError(f"model {path} was trained by another release: train it again")
        return Trees(**arrays) if "roots" in arrays else Network(**arrays)
    except (BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError):
        raise InputError(f"{path} is damaged, or not a model from classify --train") from None
