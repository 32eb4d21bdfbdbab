"""Kernel ridge's linear algebra."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve, inv, solve
from sklearn.model_selection import GroupKFold

from omg.models.regressor import Vector, spread_rows

JITTER = 1e-3
FOLDS = 8
MOST_FOLDED_ROWS = 3000  # past this, folds cost much and validation alone is steady enough

Folds = Sequence[NDArray[np.intp]]


def inner_folds(groups: NDArray[np.str_] | None) -> Folds:
    """Training rows to hold out in turn: a few validation speakers alone choose erratically."""
    if groups is None or len(groups) > MOST_FOLDED_ROWS or (count := len(set(groups))) < 3:
        return []
    return [held for _, held in GroupKFold(min(FOLDS, count)).split(groups, groups=groups)]


class Products:
    """Dot products of rows with a basis, from which every kernel follows."""

    def __init__(self, x: Vector, basis: Vector) -> None:
        self._products = x @ basis.T
        self._norms = [np.einsum("ij,ij->i", rows, rows) for rows in (x, basis)]

    def kernel(self, gamma: float) -> Vector:
        """A gamma of 0 stands for the linear kernel."""
        if not gamma:
            return self._products
        distances = self._norms[0][:, None] + self._norms[1] - 2 * self._products
        return np.asarray(np.exp(-gamma * distances))


class System:
    """A kernel of rows with a basis. With a basis of fewer rows, this is Nyström's method."""

    def __init__(self, kernel: Vector, y: Vector, folds: Folds = ()) -> None:
        rows, size = kernel.shape
        self._kernel, self._y, self._folds = kernel, y, folds
        self._penalty = np.eye(size)
        if size < rows:
            self._penalty = kernel[spread_rows(rows, size)] + JITTER * self._penalty
            self._kernel, self._y, self._folds = kernel.T @ kernel, kernel.T @ y, ()

    def solve(self, alpha: float) -> tuple[Vector, Vector]:
        """The basis rows' weights, and each row's output had its fold been left out, if any."""
        matrix = (self._kernel + alpha * self._penalty).T
        if not self._folds:
            return cho_solve(cho_factor(matrix, overwrite_a=True), self._y), self._y[:0]
        # One inverse gives every fold's residuals (An, Liu and Venkatesh 2007).
        inverse = inv(matrix, overwrite_a=True, assume_a="pos")
        weights, outputs = inverse @ self._y, self._y.copy()
        for rows in self._folds:
            outputs[rows] -= solve(inverse[np.ix_(rows, rows)], weights[rows], assume_a="pos")
        return weights, outputs
