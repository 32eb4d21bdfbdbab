"""The plain mean of the members that have a clip."""

import numpy as np
from numpy.typing import NDArray

from omg.fusion.method import Evidence, Fusion, Predictions, Rule, Vector


class Mean(Fusion):
    def fit(self, evidence: Evidence) -> Rule:
        return Rule(np.full(len(evidence.members), 1 / len(evidence.members)))

    def combine(self, predictions: Predictions, present: NDArray[np.bool_], rule: Rule) -> Vector:
        return np.asarray(predictions[:, present].mean(axis=1))
