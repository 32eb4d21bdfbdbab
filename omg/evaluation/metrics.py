"""Agreement between labels and predictions, over a whole split at once."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray


def ccc(truth: ArrayLike, predicted: ArrayLike) -> float:
    """Lin's concordance, with population moments. Constant predictions give 0."""
    y, p = _floats(truth), _floats(predicted)
    if not (np.ptp(y) and np.ptp(p)):
        return 0.0
    return float(2 * _covariance(y, p) / (y.var() + p.var() + (y.mean() - p.mean()) ** 2))


def pcc(truth: ArrayLike, predicted: ArrayLike) -> float:
    """Pearson's correlation. Constant predictions give 0."""
    y, p = _floats(truth), _floats(predicted)
    if not (np.ptp(y) and np.ptp(p)):
        return 0.0
    return float(_covariance(y, p) / (y.std() * p.std()))


def mse(truth: ArrayLike, predicted: ArrayLike) -> float:
    return float(np.mean((_floats(truth) - _floats(predicted)) ** 2))


@dataclass(frozen=True)
class Scores:
    ccc: float
    pcc: float
    mse: float


def score(truth: "pd.Series[float]", predicted: "pd.Series[float]") -> Scores | None:
    """Scores on the keys that have both values, or None if there are no such keys."""
    y, p = truth.dropna().align(predicted.dropna(), join="inner")
    return Scores(ccc(y, p), pcc(y, p), mse(y, p)) if len(y) else None


def _floats(values: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(values, np.float64)


def _covariance(y: NDArray[np.float64], p: NDArray[np.float64]) -> float:
    return float(np.mean((y - y.mean()) * (p - p.mean())))
