"""The spectral meta-learner for regression (Wu et al. 2016), as Cui et al. 2018 use it."""

import numpy as np
import pandas as pd

from omg.fusion.method import Fusion, Predictions, Vector

# Signed weights that cancel to less than this share of their size would amplify noise.
LEAST_SUM = 0.5


class Smlr(Fusion):
    """Weights from the leading eigenvector of the members' covariance. It reads no labels."""

    def weigh(self, predictions: Predictions) -> Vector:
        # Pairwise, so that a clip without a face still counts for the other members.
        covariance = pd.DataFrame(predictions).cov().fillna(0).to_numpy()
        values, vectors = np.linalg.eigh(covariance)
        leading = vectors[:, -1] * (values[-1] > 1e-24)  # all constant: no direction leads
        leading *= np.sign(leading.sum()) or np.sign(leading[np.abs(leading).argmax()])
        return _normalise(leading, np.ones(len(leading), bool))

    def combine(self, predictions: Predictions, weights: Vector) -> Vector:
        present = ~np.isnan(predictions)
        fused = np.full(len(predictions), np.nan)
        for members in np.unique(present[present.any(axis=1)], axis=0):
            rows = (present == members).all(axis=1)
            fused[rows] = np.nan_to_num(predictions[rows]) @ _normalise(weights, members)
        return fused


def _normalise(weights: Vector, members: np.ndarray) -> Vector:
    """The paper's v / sum(v) over some members, with an answer where that has none.

    If the sum is small or negative, the negative weights are dropped. If nothing is left, the
    members count equally.
    """
    weights = weights * members
    if weights.sum() < LEAST_SUM * np.abs(weights).sum():
        weights = weights.clip(min=0)
    if weights.sum() < 1e-12:
        weights = members.astype(float)
    return np.asarray(weights / weights.sum())
