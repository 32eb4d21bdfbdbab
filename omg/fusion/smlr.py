"""The spectral meta-learner for regression (Wu et al. 2016), as Cui et al. 2018 use it."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from omg.fusion.method import Evidence, Fusion, Predictions, Rule, Vector

# Signed weights that cancel to less than this share of their size would amplify noise.
LEAST_SUM = 0.5


class Smlr(Fusion):
    """Weights from the leading eigenvector of the members' covariance. It reads no labels."""

    def fit(self, evidence: Evidence) -> Rule:
        # Pairwise, so that a clip without a face still counts for the other members.
        covariance = pd.DataFrame(evidence.unlabelled).cov().fillna(0).to_numpy()
        values, vectors = np.linalg.eigh(covariance)
        leading = vectors[:, -1] * (values[-1] > 1e-24)  # all constant: no direction leads
        leading *= np.sign(leading.sum()) or np.sign(leading[np.abs(leading).argmax()])
        return Rule(_normalise(leading))

    def combine(self, predictions: Predictions, present: NDArray[np.bool_], rule: Rule) -> Vector:
        weighted = present & (rule.weights != 0)
        used = weighted if weighted.any() else present
        return predictions[:, used] @ _normalise(rule.weights[used])


def _normalise(weights: Vector) -> Vector:
    """The paper's v / sum(v), with an answer where that has none.

    If the sum is small or negative, the negative weights are dropped. If nothing is left, the
    members count equally.
    """
    if weights.sum() < LEAST_SUM * np.abs(weights).sum():
        weights = weights.clip(min=0)
    if weights.sum() < 1e-12:
        weights = np.ones(len(weights))
    return np.asarray(weights / weights.sum())
