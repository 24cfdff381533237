"""The k-NN baseline of Sun, Osuntogun and Grundmann, §2: each MSER region votes."""

from dataclasses import dataclass

import faiss
import numpy as np

from buildrec_ros.arrays import Array, Arrays, Image
from buildrec_ros.database.container import Column
from buildrec_ros.features.papers.regions import count_matches, describe_regions
from buildrec_ros.recognition.method import Model
from buildrec_ros.recognition.papers.scored import ScoredMethod, Scorer, Scores, check_range, tally

PRIOR_VOTES = 5  # so that a margin of a few votes counts for little
BLOCK = 2**16  # descriptors that are held as floats at once


@dataclass(frozen=True)
class Options:
    """Each descriptor votes for the commonest landmark among its nearest `neighbours`."""

    neighbours: int = 1

    def __post_init__(self) -> None:
        check_range("neighbours", self.neighbours, 1, 100)


class NearestNeighbours(ScoredMethod[Options]):
    options_type = Options
    version = 1
    calibration_name = "knn"

    def describe(self, image: Image) -> Arrays:
        return describe_regions(image, "mser")

    def index(self, features: Column[Arrays], labels: Array) -> Arrays:
        views = [view["descriptors"] for view in features]
        owners = np.repeat(np.arange(len(views), dtype=np.int32), list(map(len, views)))
        return {"descriptors": np.vstack(views), "owners": owners}

    def scorer(self, model: Model) -> Scorer:
        stored, owners = model.index["descriptors"], model.index["owners"]
        count = min(self.options.neighbours, len(stored))

        def score(frame: Arrays) -> Scores | None:
            ours = frame["descriptors"]
            if not len(ours) or not count:
                return None
            near = owners[_nearest(ours, stored, count)]
            chosen = near[np.arange(len(near)), commonest(model.labels[near])]
            views, votes = tally(chosen, model.labels)
            similarity = np.zeros(len(views))
            similarity[0] = np.log1p(count_matches(frame, model.features[views[0]]))
            return Scores(views, np.log(votes + PRIOR_VOTES), similarity)

        return score


def commonest(labels: Array) -> Array:
    """The first column of each row's commonest value. A tie goes to the earlier."""
    return (labels[:, :, None] == labels[:, None]).sum(2).argmax(1)


def _nearest(ours: Array, stored: Array, count: int) -> Array:
    """An exact search, nearest first."""
    heap = faiss.ResultHeap(len(ours), count)
    for start in range(0, len(stored), BLOCK):
        block = stored[start : start + BLOCK].astype(np.float32)
        distances, rows = faiss.knn(ours.astype(np.float32), block, min(count, len(block)))
        heap.add_result(distances, rows + start)
    heap.finalize()
    return heap.I
