"""What every recognition method provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Generic, Protocol, TypeVar

import numpy as np

from buildrec_ros.arrays import Array, Arrays, Image
from buildrec_ros.database.container import Column
from buildrec_ros.database.database import Database
from buildrec_ros.features.local import LocalFeatures


@dataclass(frozen=True)
class Model:
    """What a method derived: `features[i]` from view i of landmark `labels[i]`, and the index.

    `viewpoints` and `in_stretch` are the database's.
    """

    features: Column[Arrays]
    labels: Array
    index: Arrays
    viewpoints: Array | None = None
    in_stretch: Array | None = None


@dataclass(frozen=True)
class Matches:
    """Corresponding pixels of a frame as it was given and of a view as it is stored, n x 2 each.

    `fixed` is a small mask over the view of what belongs to the camera, and so did not count.
    """

    frame_xy: Array
    view_xy: Array
    fixed: Image | None = None


@dataclass(frozen=True)
class Hypothesis:
    """That the frame shows a landmark, on the evidence of its best view.

    `verified` says that this evidence would convince if there were no rival, and `log_odds` how
    far. `evidence` is what the posterior was computed from, for fitting its weights.
    """

    label: int
    view: int
    posterior: float
    verified: bool = False
    matches: Matches | None = None
    evidence: Array | None = None
    log_odds: float | None = None


@dataclass(frozen=True)
class Ranking:
    """One hypothesis for each place worth a mention, best first.

    The posteriors sum to at most one, and the rest is the probability of "unknown". `shortlist`
    holds the labels that stage 1 passed on. `reason` says why nothing could be ranked.
    `features` are the frame's, which the pose stage can use too.
    """

    hypotheses: tuple[Hypothesis, ...] = ()
    shortlist: Array = field(default_factory=lambda: np.zeros(0, int))
    stage_ms: Mapping[str, float] = field(default_factory=dict)
    reason: str = ""
    features: LocalFeatures | None = None


class Ranker(Protocol):
    def __call__(self, image: Image, expected: Sequence[int] = ()) -> Ranking:
        """A method with a shortlist puts the best of the `expected` views on it."""


Options = TypeVar("Options")


class Method(ABC, Generic[Options]):
    """A way to describe views, index them, and rank landmarks for a frame.

    `options_type` is a frozen dataclass of bool, int, float and str fields with defaults, which
    users set with `--set name=value`. Raise `version` whenever `describe` or `index` changes its
    output: files from before are then derived again from their images.
    """

    options_type: type[Options]
    version: ClassVar[int]
    threshold: ClassVar[float]
    """The posterior from which a landmark is accepted by default."""
    mends: ClassVar[bool] = False
    """Whether a small change keeps the index, rather than making it anew."""

    def __init__(self, options: Options) -> None:
        self.options = options

    @abstractmethod
    def describe(self, image: Image) -> Arrays:
        """The features of one view. Called from several threads at once."""

    def describe_key_frame(self, image: Image) -> Arrays:
        """The same for a posed frame of a recording, whose close neighbours share its work."""
        return self.describe(image)

    @abstractmethod
    def index(self, features: Column[Arrays], labels: Array) -> Arrays:
        """Whatever needs all views together."""

    def check(self, features: Column[Arrays]) -> None:
        """Refuse stored features that this machine would describe otherwise."""

    def mend(self, index: Arrays, features: Column[Arrays], moved_to: Array) -> Arrays:
        """The index after a few views were added or removed. A method that `mends` has it.

        The view that was indexed as i is now `moved_to[i]`, or -1. Those after all these are new.
        """
        raise NotImplementedError

    def model(self, database: Database) -> Model:
        """What was derived for a database, with its latest changes."""
        features, index = database.derived("features"), database.index()
        if database.unindexed_views or database.indexed.min() < 0:
            index = self.mend(index, features, database.indexed)
        return Model(features, database.labels, index, database.viewpoints, database.in_stretch)

    @abstractmethod
    def ranker(self, model: Model) -> Ranker:
        """Prepare to answer frames."""
