"""Scoring SVRs over feature counts, kernels, epsilon and C, without computing a kernel twice."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
from joblib import Parallel, delayed
from sklearn import config_context
from sklearn.svm import SVR
from threadpoolctl import threadpool_limits

from omg.evaluation.metrics import Scores
from omg.models.kernels import kernel_of
from omg.models.regressor import Vector

# `cut short` ran out of iterations. Larger Cs would need more still, and are `skipped`.
Status = Literal["fitted", "cut short", "skipped"]


@dataclass(frozen=True)
class Trial:
    count: int
    gamma: float  # 0 is the linear kernel
    epsilon: float
    C: float
    status: Status
    scores: Scores | None


@dataclass(frozen=True)
class KernelSearch:
    """Inputs have their columns in order of rank, so that each count is a prefix."""

    x: Vector
    y: Vector
    validation_x: Vector
    validation_y: Vector
    costs: Sequence[float]
    max_iter: int  # a bound on time that, unlike a clock, gives the same result on any machine

    def run(
        self,
        counts: Sequence[int],
        gammas: Sequence[float],
        epsilons: Sequence[float],
        threads: int,
    ) -> Iterator[list[Trial]]:
        """The trials of each count, gamma and epsilon, in that order.

        libsvm releases the GIL, so threads suffice, and they share each kernel's memory.
        """
        jobs = (
            delayed(self._climb)(kernel, count, gamma, epsilon)
            for count, gamma, kernel in self._kernels(counts, gammas, threads)
            for epsilon in epsilons
        )
        pool = Parallel(threads, prefer="threads", return_as="generator", batch_size=1)
        with threadpool_limits(1):
            yield from pool(jobs)

    def _kernels(
        self, counts: Sequence[int], gammas: Sequence[float], threads: int
    ) -> Iterator[tuple[int, float, Vector]]:
        """Of training and then validation rows. Products add up, so each count extends the last."""
        rows = np.vstack([self.x, self.validation_x])
        products, norms = np.zeros((len(rows), len(self.x))), np.zeros(len(rows))
        for start, count in pairwise([0, *counts]):
            added = rows[:, start:count]
            with threadpool_limits(threads if len(counts) == 1 else 1):
                products = products + added @ added[: len(self.x)].T
            norms = norms + np.square(added).sum(axis=1)
            for gamma in gammas:
                yield count, gamma, kernel_of(products, norms, norms[: len(self.x)], gamma=gamma)

    def _climb(self, kernels: Vector, count: int, gamma: float, epsilon: float) -> list[Trial]:
        """From the smallest C upwards."""
        kernel, validation_kernel = np.split(kernels, [len(self.x)])
        trials: list[Trial] = []
        status: Status = "fitted"
        scores, binds = None, True
        for cost in sorted(self.costs):
            if status != "fitted":
                status, scores = "skipped", None
            elif binds:  # once C binds no coefficient, every larger C gives this same model
                svr = SVR(kernel="precomputed", C=cost, epsilon=epsilon, max_iter=self.max_iter)
                with config_context(assume_finite=True, skip_parameter_validation=True):
                    svr.fit(kernel, self.y)
                coefficients = np.zeros(len(self.x))
                coefficients[svr.support_] = svr.dual_coef_[0]
                predicted = validation_kernel @ coefficients + svr.intercept_[0]
                scores = Scores.of(self.validation_y, predicted.clip(self.y.min(), self.y.max()))
                status = "cut short" if svr.fit_status_ else "fitted"
                binds = bool(np.abs(coefficients).max() >= cost)
            trials.append(Trial(count, gamma, epsilon, cost, status, scores))
        return trials
