"""From the evidence for each candidate to probabilities that include "unknown"."""

import json
from dataclasses import dataclass
from importlib.resources import files

import numpy as np

from buildrec_ros.arrays import Array


@dataclass(frozen=True)
class Calibration:
    """A linear score for each candidate: the log odds of that landmark against "unknown"."""

    weights: Array
    bias: float

    @classmethod
    def shipped(cls, name: str) -> "Calibration":
        """The weights in data/posterior_<name>.json, which a script in benchmarks/ fits."""
        fields = json.loads((files("buildrec_ros") / f"data/posterior_{name}.json").read_text())
        return cls(np.array(fields["weights"]), fields["bias"])

    def to_json(self) -> str:
        fields = {"weights": self.weights.round(4).tolist(), "bias": round(self.bias, 4)}
        return json.dumps(fields) + "\n"

    def log_odds(self, evidence: Array) -> Array:
        """One score for each row of evidence."""
        return evidence @ self.weights + self.bias


def posteriors(log_odds: Array) -> Array:
    """Each candidate's probability. What is missing from one is the probability of "unknown"."""
    return np.exp(log_odds - np.logaddexp.reduce(log_odds, initial=0.0))
