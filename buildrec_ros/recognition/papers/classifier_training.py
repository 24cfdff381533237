"""Training the building-or-not classifiers (Sun et al., §4.2) with scikit-learn."""

import warnings
import zlib
from collections.abc import Callable, Iterable
from typing import Any

import cv2
import numpy as np
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

from buildrec_ros.arrays import Array, Image
from buildrec_ros.features.image import resize, shrink, size_of, to_bgr, to_grey
from buildrec_ros.features.papers.lines import WORKING_SIDE_PX, detect_segments
from buildrec_ros.features.papers.scene import scene_features
from buildrec_ros.recognition.papers.classifiers import (
    MAX_DEPTH,
    Classifier,
    Network,
    Trees,
    probabilities,
)

VARIANTS = 8
HIDDEN_UNITS = 128
MIN_UPDATES = 1000
BATCH = 200
LEARNING_RATE = 0.1


def variant_features(image: Image) -> Array:
    """Rows of features: the photograph's, its grey copy's, and those of altered copies."""
    image = to_bgr(shrink(image, 2 * WORKING_SIDE_PX))
    random = np.random.default_rng(zlib.crc32(image.tobytes()))
    altered = (_altered(image, random) for _ in range(VARIANTS - 2))
    variants = (resize(each, WORKING_SIDE_PX) for each in (image, to_grey(image), *altered))
    return np.array([scene_features(small, detect_segments(small)) for small in variants])


def train(kind: str, features: Array, is_building: Array) -> Classifier:
    """Fit to photographs x variants x features. The rarer class is repeated to even the odds."""
    classes = [np.flatnonzero(is_building), np.flatnonzero(~is_building)]
    even = np.concatenate([np.resize(each, max(map(len, classes))) for each in classes])
    return TRAINERS[kind](np.vstack(features[even]), is_building[even].repeat(features.shape[1]))


def held_out(kind: str, features: Array, is_building: Array, folds: Array) -> Array:
    """Each variant's probability, from a classifier that saw nothing of its photograph's fold."""
    found = np.zeros(features.shape[:2])
    for fold in np.unique(folds):
        classifier = train(kind, features[folds != fold], is_building[folds != fold])
        found[folds == fold] = [probabilities(classifier, rows) for rows in features[folds == fold]]
    return found


def _altered(image: Image, random: np.random.Generator) -> Image:
    """As a robot might see it: closer, a little rolled, in other light, and perhaps mirrored."""
    size = size_of(image)
    centre = random.uniform((0.3, 0.2), (0.7, 0.7)) * size
    warp = cv2.getRotationMatrix2D(tuple(centre), random.normal(0, 4), random.uniform(1, 1.6))
    image = cv2.warpAffine(image, warp, size, borderMode=cv2.BORDER_REFLECT)
    gains = 255 * random.uniform(0.6, 1) * random.uniform(0.92, 1, 3)
    tones = np.linspace(0, 1, 256)[:, None, None] ** random.lognormal(0, 0.3) * gains
    image = cv2.LUT(image, tones.astype(np.uint8))
    return cv2.flip(image, 1) if random.random() < 0.5 else image


def _network(rows: Array, labels: Array) -> Network:
    mean, spread = rows.mean(0), rows.std(0) + 0.01
    epochs = max(15, MIN_UPDATES * BATCH // max(len(rows), BATCH))
    fitted = MLPClassifier((HIDDEN_UNITS,), alpha=0.3, max_iter=epochs, random_state=0)
    with warnings.catch_warnings():  # stopping early is the intent
        warnings.simplefilter("ignore", ConvergenceWarning)
        fitted.fit((rows - mean) / spread, labels)
    (hidden, output), (hidden_bias, output_bias) = fitted.coefs_, fitted.intercepts_
    return Network(mean, spread, hidden, hidden_bias, output[:, 0], output_bias)


def _tree(rows: Array, labels: Array) -> Trees:
    """Split by information gain, as C4.5 is. Leaves hold odds with one of each class added."""
    fitted = DecisionTreeClassifier(
        criterion="entropy", max_depth=MAX_DEPTH, min_samples_leaf=0.02, random_state=0
    ).fit(rows, labels)
    leaves, nodes = fitted.apply(rows), fitted.tree_.node_count
    buildings, others = (np.bincount(leaves, side, nodes) + 1 for side in (labels, ~labels))
    return _joined([(fitted.tree_, np.log(buildings / others))])


def _boosted(rows: Array, labels: Array) -> Trees:
    fitted = GradientBoostingClassifier(
        n_estimators=200,
        learning_rate=LEARNING_RATE,
        max_features="sqrt",
        init="zero",
        random_state=0,
    ).fit(rows, labels)
    trees = (stage.tree_ for stage in fitted.estimators_[:, 0])
    return _joined((tree, LEARNING_RATE * tree.value.ravel()) for tree in trees)


def _joined(trees: Iterable[tuple[Any, Array]]) -> Trees:
    """scikit-learn's trees, each with its nodes' values, laid end to end."""
    parts, root = [], 0
    for tree, value in trees:
        children = np.c_[tree.children_left, tree.children_right]
        children = root + np.where(children < 0, np.arange(tree.node_count)[:, None], children)
        parts.append(([root], np.maximum(tree.feature, 0), tree.threshold, children, value))
        root += tree.node_count
    return Trees(*map(np.concatenate, zip(*parts, strict=True)))


TRAINERS: dict[str, Callable[[Array, Array], Classifier]] = {
    "tree": _tree,
    "boosted": _boosted,
    "network": _network,
}
