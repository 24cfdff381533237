"""The vocabulary tree of Sun, Osuntogun and Grundmann, §3.3, after Nistér and Stewénius."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_matrix, csr_matrix

from buildrec_ros.arrays import Array, Arrays, Image
from buildrec_ros.database.container import Column
from buildrec_ros.errors import InputError
from buildrec_ros.features.papers.regions import DETECTORS, count_matches, describe_regions
from buildrec_ros.recognition.method import Model
from buildrec_ros.recognition.papers.kmeans_tree import KMeansTree
from buildrec_ros.recognition.papers.scored import (
    CANDIDATES,
    ScoredMethod,
    Scorer,
    Scores,
    best_views,
    check_range,
)

TRAINING_DESCRIPTORS = 1_000_000
SCORE_FLOOR = 0.01


@dataclass(frozen=True)
class Options:
    """Clusters are divided until `depth`, or until they hold at most `leaf_size` descriptors.

    A `depth` of 0 sets no limit. The best `rerank` landmarks are ordered again by their matches.
    """

    regions: str = "sift"
    branching: int = 32
    depth: int = 6
    leaf_size: int = 1
    entropy: bool = True
    rerank: int = 5

    def __post_init__(self) -> None:
        if self.regions not in DETECTORS:
            raise InputError(
                f"option regions takes one of {', '.join(DETECTORS)}, not '{self.regions}'"
            )
        check_range("branching", self.branching, 2, 256)
        check_range("depth", self.depth, 0, 64)
        check_range("leaf_size", self.leaf_size, 1, TRAINING_DESCRIPTORS)
        check_range("rerank", self.rerank, 1, CANDIDATES)


class VocabularyTree(ScoredMethod[Options]):
    options_type = Options
    version = 1

    @property
    def calibration_name(self) -> str:
        return f"vocabulary-tree-{self.options.regions}"

    def describe(self, image: Image) -> Arrays:
        return describe_regions(image, self.options.regions)

    def index(self, features: Column[Arrays], labels: Array) -> Arrays:
        options, share = self.options, TRAINING_DESCRIPTORS // len(features)
        random = np.random.default_rng(0)
        sample = np.vstack([random.permutation(v["descriptors"])[:share].copy() for v in features])
        tree = KMeansTree.grow(
            sample, options.branching, options.depth or np.inf, options.leaf_size
        )
        passes = [tree.passes(view["descriptors"]) for view in features]
        nodes = np.concatenate([nodes for nodes, _ in passes])
        weights = np.ones(len(tree.centres), np.float32)
        if options.entropy:
            weights = entropy_weights(np.bincount(nodes, minlength=len(weights)), len(features))
        values = np.concatenate([unit_vector(counts, weights[nodes]) for nodes, counts in passes])
        starts = np.cumsum([0] + [len(nodes) for nodes, _ in passes])
        inverted = csr_matrix((values, nodes, starts), (len(features), len(weights))).tocsc()
        inverted.eliminate_zeros()
        return vars(tree) | {
            "weights": weights,
            "values": inverted.data,
            "views": inverted.indices,
            "starts": inverted.indptr,
        }

    def scorer(self, model: Model) -> Scorer:
        index, weights, rerank = model.index, model.index["weights"], self.options.rerank
        tree = KMeansTree(index["centres"], index["half_norms"], index["first"])
        shape = (len(model.labels), len(weights))
        inverted = csc_matrix((index["values"], index["views"], index["starts"]), shape)

        def score(frame: Arrays) -> Scores | None:
            nodes, counts = tree.passes(frame["descriptors"])
            if not len(nodes):
                return None
            # For unit vectors, the highest product is the least distance.
            products = inverted[:, nodes] @ unit_vector(counts, weights[nodes])
            views = best_views(products, model.labels)
            strength, similarity = np.log(products[views] + SCORE_FLOOR), np.zeros(len(views))
            for i, view in enumerate(views[:rerank]):
                similarity[i] = np.log1p(count_matches(frame, model.features[view]))
            order = np.argsort(-strength - similarity, kind="stable")
            return Scores(views[order], strength[order], similarity[order])

        return score


def entropy_weights(views_through: Array, view_count: int) -> Array:
    """ln(N / N_i) for a node that N_i of the N views pass through."""
    return np.log(view_count / np.maximum(views_through, 1)).astype(np.float32)


def unit_vector(counts: Array, weights: Array) -> Array:
    """An image's vector. Unlike the paper it takes each count's root, as windows repeat."""
    vector = np.sqrt(counts, dtype=np.float32) * weights
    return vector / (np.linalg.norm(vector) or 1)
