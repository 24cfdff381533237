"""From the evidence for each candidate to probabilities that include "unknown"."""

import json
from collections.abc import Sequence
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


def fit_calibration(cases: Sequence[tuple[Array, int]], penalty: float = 1.0) -> Calibration:
    """Maximise the likelihood of cases: the candidates' evidence, and the right row or -1."""
    from scipy.optimize import minimize  # only fitting needs it, and it is slow to import

    rows = np.vstack([evidence for evidence, _ in cases])
    case_of = np.repeat(np.arange(len(cases)), [len(evidence) for evidence, _ in cases])
    is_right = np.concatenate([np.arange(len(evidence)) == right for evidence, right in cases])
    mean, spread = rows.mean(0), rows.std(0) + 1e-9
    design = np.c_[(rows - mean) / spread, np.ones(len(rows))]

    def loss(theta: Array) -> tuple[float, Array]:
        scores, totals = design @ theta, np.zeros(len(cases))
        np.logaddexp.at(totals, case_of, scores)
        shrunk = penalty * np.r_[theta[:-1], 0]
        gradient = design.T @ (np.exp(scores - totals[case_of]) - is_right) + shrunk
        return totals.sum() - scores[is_right].sum() + shrunk @ theta / 2, gradient

    theta = minimize(loss, np.zeros(design.shape[1]), jac=True, method="L-BFGS-B").x
    weights = theta[:-1] / spread
    return Calibration(weights, float(theta[-1] - weights @ mean))
