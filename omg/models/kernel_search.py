"""Scoring RBF SVRs over feature counts, gamma and C, without computing a kernel twice."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from joblib import Parallel, delayed
from sklearn import config_context
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.svm import SVR
from threadpoolctl import threadpool_limits

from omg.evaluation.metrics import ccc
from omg.models.regressor import Vector


@dataclass(frozen=True)
class Trial:
    count: int
    gamma: float
    C: float
    ccc: float


@dataclass(frozen=True)
class KernelSearch:
    """Inputs have their columns in order of rank, so that each count is a prefix."""

    x: Vector
    y: Vector
    validation_x: Vector
    validation_y: Vector
    epsilon: float

    def run(
        self, counts: Sequence[int], gammas: Sequence[float], costs: Sequence[float], threads: int
    ) -> Iterator[list[Trial]]:
        """The trials of each count and gamma, in that order.

        Squared distances add up over columns, so each count extends the one before. Every gamma
        shares the distances and every C the kernel. libsvm releases the GIL, so threads suffice.
        """
        jobs = (
            delayed(self._try_costs)(distances, count, gamma, sorted(costs))
            for count, distances in self._distances(counts)
            for gamma in gammas
        )
        with threadpool_limits(1):
            yield from Parallel(threads, prefer="threads", return_as="generator", batch_size=1)(
                jobs
            )

    def _distances(self, counts: Sequence[int]) -> Iterator[tuple[int, Vector]]:
        rows = np.vstack([self.x, self.validation_x])
        distances = np.zeros((len(rows), len(self.x)))
        for start, count in pairwise([0, *counts]):
            added = rows[:, start:count], self.x[:, start:count]
            distances = distances + euclidean_distances(*added, squared=True)
            yield count, distances

    def _try_costs(
        self, distances: Vector, count: int, gamma: float, costs: Sequence[float]
    ) -> list[Trial]:
        kernel, validation_kernel = np.split(np.exp(-gamma * distances), [len(self.x)])
        trials = []
        for cost in costs:
            with config_context(assume_finite=True, skip_parameter_validation=True):
                svr = SVR(kernel="precomputed", C=cost, epsilon=self.epsilon).fit(kernel, self.y)
            coefficients = np.zeros(len(self.x))
            coefficients[svr.support_] = svr.dual_coef_[0]
            predicted = validation_kernel @ coefficients + svr.intercept_[0]
            bounded = predicted.clip(self.y.min(), self.y.max())
            trials.append(Trial(count, gamma, cost, ccc(self.validation_y, bounded)))
            if np.abs(coefficients).max() < cost:  # C binds nowhere: a larger one changes nothing
                break
        return trials
