"""Fitting a posterior's weights by maximum likelihood."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from buildrec_ros.arrays import Array
from buildrec_ros.recognition.posterior import Calibration


def fit_calibration(
    cases: Sequence[tuple[Array, int]], penalty: float = 1.0, priors: Array | float = 0.0
) -> Calibration:
    """A case is the candidates' evidence, and the right row or -1. `priors` are in log odds."""
    rows = np.vstack([evidence for evidence, _ in cases])
    case_of = np.repeat(np.arange(len(cases)), [len(evidence) for evidence, _ in cases])
    is_right = np.concatenate([np.arange(len(evidence)) == right for evidence, right in cases])
    offsets = np.broadcast_to(priors, len(cases))[case_of]
    mean, spread = rows.mean(0), rows.std(0) + 1e-9
    design = np.c_[(rows - mean) / spread, np.ones(len(rows))]

    def loss(theta: Array) -> tuple[float, Array]:
        scores, totals = design @ theta + offsets, np.zeros(len(cases))
        np.logaddexp.at(totals, case_of, scores)
        shrunk = penalty * np.r_[theta[:-1], 0]
        gradient = design.T @ (np.exp(scores - totals[case_of]) - is_right) + shrunk
        return totals.sum() - scores[is_right].sum() + shrunk @ theta / 2, gradient

    theta = minimize(loss, np.zeros(design.shape[1]), jac=True, method="L-BFGS-B").x
    weights = theta[:-1] / spread
    return Calibration(weights, float(theta[-1] - weights @ mean))
