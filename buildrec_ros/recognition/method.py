"""What every recognition method provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Generic, TypeVar

import numpy as np

from buildrec_ros.arrays import Array, Arrays, Image
from buildrec_ros.database.container import Column
from buildrec_ros.database.database import Database


@dataclass(frozen=True)
class Model:
    """What a method derived: `features[i]` from view i of landmark `labels[i]`, and the index."""

    features: Column[Arrays]
    labels: Array
    index: Arrays


@dataclass(frozen=True)
class Matches:
    """Corresponding pixels of a frame as it was given and of a view as it is stored, n x 2 each."""

    frame_xy: Array
    view_xy: Array


@dataclass(frozen=True)
class Hypothesis:
    """That the frame shows a landmark, on the evidence of its best view.

    `verified` says that this evidence would convince if there were no rival. `evidence` is what
    the posterior was computed from, for fitting its weights.
    """

    label: int
    view: int
    posterior: float
    verified: bool = False
    matches: Matches | None = None
    evidence: Array | None = None


@dataclass(frozen=True)
class Ranking:
    """One hypothesis for each landmark worth a mention, best first.

    The posteriors sum to at most one, and the rest is the probability of "unknown". `shortlist`
    holds the labels that stage 1 passed on. `reason` says why nothing could be ranked.
    """

    hypotheses: tuple[Hypothesis, ...] = ()
    shortlist: Array = field(default_factory=lambda: np.zeros(0, int))
    stage_ms: Mapping[str, float] = field(default_factory=dict)
    reason: str = ""


Ranker = Callable[[Image], Ranking]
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

    @abstractmethod
    def index(self, features: Column[Arrays], labels: Array) -> Arrays:
        """Whatever needs all views together."""

    def check(self, features: Column[Arrays]) -> None:
        """Refuse stored features that this machine would describe otherwise."""

    def mend(self, index: Arrays, features: Column[Arrays], places: Array) -> Arrays:
        """The index after a few views were added or removed. A method that `mends` has it.

        The view that was indexed as i is now `places[i]`, or -1, and those after all these are new.
        """
        raise NotImplementedError

    def model(self, database: Database) -> Model:
        """What was derived for a database, with its latest changes."""
        features, index = database.derived("features"), database.index()
        if database.unindexed_views or database.indexed.min() < 0:
            index = self.mend(index, features, database.indexed)
        return Model(features, database.labels, index)

    @abstractmethod
    def ranker(self, model: Model) -> Ranker:
        """Prepare to answer frames."""
