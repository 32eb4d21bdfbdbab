"""A linear SVR on the members' validation predictions, with sequential backward selection."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import NonNegativeFloat, PositiveFloat
from sklearn.model_selection import GroupKFold, KFold
from sklearn.svm import LinearSVR

from omg.evaluation.metrics import Metric, Scores
from omg.fusion.method import Evidence, Fusion, Predictions, Rule, Vector

FOLDS = 5
Subset = tuple[int, ...]


class Stacking(Fusion):
    """A member that a clip lacks takes the value expected of it, given the others."""

    needs_labels: ClassVar[bool] = True
    metric: Metric | None = None
    select: bool = True
    C: PositiveFloat = 1.0
    epsilon: NonNegativeFloat = 0.1  # in deviations of the labels

    def fit(self, evidence: Evidence) -> Rule:
        raw = pd.DataFrame(evidence.validation)
        means = raw.mean().fillna(evidence.labels.mean()).to_numpy()
        centred = (raw - means).fillna(0).to_numpy()
        moments = {"means": means, "covariance": centred.T @ centred / len(centred)}
        x = evidence.validation.copy()
        for present in np.unique(raw.notna(), axis=0):
            rows = (raw.notna().to_numpy() == present).all(axis=1)
            x[rows] = _complete(x[rows], present, **moments)

        trials = dict(self._backwards(x, evidence))
        metric = self.metric_for(continuous=evidence.continuous)
        kept = list(max(trials, key=lambda subset: (trials[subset].merit(metric), -len(subset))))
        weights, intercept = np.zeros(x.shape[1]), 0.0
        if x.shape[1] == 1:  # nothing to fuse, as in two of the paper's runs
            weights[0] = 1
        else:
            weights[kept], intercept = self._regress(x[:, kept], evidence.labels)
        table = pd.DataFrame(map(asdict, trials.values())).add_prefix("out_of_fold_")
        table.insert(0, "members", [" ".join(evidence.members[m] for m in s) for s in trials])
        line = {"intercept": np.array(intercept), "bounds": np.array(evidence.bounds)}
        return Rule(weights, moments | line, table)

    def combine(self, predictions: Predictions, present: NDArray[np.bool_], rule: Rule) -> Vector:
        selected = present & (rule.weights != 0)
        known = selected if selected.any() else present
        x = _complete(predictions, known, rule.arrays["means"], rule.arrays["covariance"])
        return np.asarray(
            (x @ rule.weights + rule.arrays["intercept"]).clip(*rule.arrays["bounds"])
        )

    def _backwards(self, x: Predictions, evidence: Evidence) -> Iterator[tuple[Subset, Scores]]:
        """Every subset tried on the way from all members down to one, dropping the least missed."""
        metric = self.metric_for(continuous=evidence.continuous)
        y, groups = evidence.labels, len(set(evidence.groups))
        # With a single group, stretches of rows are the next best thing.
        splitter = GroupKFold(min(FOLDS, groups)) if groups > 1 else KFold(min(FOLDS, len(y)))
        folds = list(splitter.split(x, groups=evidence.groups if groups > 1 else None))

        def out_of_fold(subset: Subset) -> Scores:
            columns, predicted = x[:, subset], np.empty(len(y))
            for fitted, held in folds:
                weights, intercept = self._regress(columns[fitted], y[fitted])
                predicted[held] = columns[held] @ weights + intercept
            return Scores.of(y, predicted.clip(*evidence.bounds))

        kept = tuple(range(x.shape[1]))
        yield kept, out_of_fold(kept)
        while self.select and len(kept) > 1:
            smaller = (tuple(member for member in kept if member != out) for out in kept)
            trials = {subset: out_of_fold(subset) for subset in smaller}
            yield from trials.items()
            kept = max(trials, key=lambda subset: trials[subset].merit(metric))

    def _regress(self, x: Predictions, y: Vector) -> tuple[Vector, float]:
        """Members share the labels' unit, so one factor scales both and leaves the weights true."""
        centre, spread = x.mean(axis=0), y.std() or 1.0
        # The squared loss is solved in the primal: exactly, and in milliseconds at any C.
        svr = LinearSVR(
            C=self.C, epsilon=self.epsilon, loss="squared_epsilon_insensitive", dual=False
        )
        svr.fit((x - centre) / spread, (y - y.mean()) / spread)
        return svr.coef_, float(y.mean() + spread * svr.intercept_[0] - centre @ svr.coef_)


def _complete(
    x: Predictions, known: NDArray[np.bool_], means: Vector, covariance: Vector
) -> Predictions:
    """The known members as they are, and the others by their linear regression on those."""
    slopes = np.linalg.pinv(covariance[np.ix_(known, known)], 1e-8) @ covariance[known]
    return np.where(known, x, means + (x[:, known] - means[known]) @ slopes)
