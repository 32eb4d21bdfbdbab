"""The scikit-learn steps of the paper's audio pipeline that scikit-learn lacks."""

from typing import Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVR

from omg.models.regressor import Vector
from omg.models.selection import Selector


class PercentileClipper(TransformerMixin, BaseEstimator):
    def __init__(self, percentiles: tuple[float, float]) -> None:
        self.percentiles = percentiles

    def fit(self, x: Vector, y: Vector | None = None) -> Self:
        self.limits_ = np.percentile(x, self.percentiles, axis=0)
        return self

    def transform(self, x: Vector) -> Vector:
        return np.clip(x, self.limits_[0], self.limits_[1])


class TopFeatures(TransformerMixin, BaseEstimator):
    """The best `count` columns in order of rank. The count can be changed without a new fit."""

    def __init__(self, selector: Selector, count: int | None = None) -> None:
        self.selector = selector
        self.count = count

    def fit(self, x: Vector, y: Vector) -> Self:
        self.ranking_ = self.selector.rank(x, y)
        return self

    def transform(self, x: Vector) -> Vector:
        return x[:, self.ranking_[: self.count]]


class BoundedSvr(RegressorMixin, BaseEstimator):
    """An RBF SVR clipped to the training labels' range, whose fitted state is public arrays."""

    def __init__(self, C: float = 1.0, gamma: float = 1.0, epsilon: float = 0.1) -> None:
        self.C = C
        self.gamma = gamma
        self.epsilon = epsilon

    def fit(self, x: Vector, y: Vector) -> Self:
        svr = SVR(C=self.C, gamma=self.gamma, epsilon=self.epsilon).fit(x, y)
        self.support_vectors_ = svr.support_vectors_
        self.dual_coef_ = svr.dual_coef_[0]
        self.intercept_ = svr.intercept_
        self.bounds_ = np.array([y.min(), y.max()])
        return self

    def predict(self, x: Vector) -> Vector:
        values = np.full(len(x), self.intercept_[0])
        if len(self.dual_coef_):  # with no label outside the tube, there are no support vectors
            values += rbf_kernel(x, self.support_vectors_, self.gamma) @ self.dual_coef_
        return np.asarray(values.clip(*self.bounds_))
