"""A fusion method with its weights for every target, applied to tables by key."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from omg.component import build
from omg.fusion.method import Fusion, Predictions

Tables = Mapping[str, pd.DataFrame]  # members' predictions by name, all with the same keys


@dataclass(frozen=True)
class Blend:
    method: Fusion
    weights: dict[str, dict[str, float]]  # by target, then by member

    @classmethod
    def fit(cls, method: Fusion, tables: Tables, models: Mapping[str, str]) -> Self:
        """`models` has each member's model, so that leaving out a model covers all its runs."""
        weights = {}
        for target in next(iter(tables.values())).columns:
            left_out = set(method.leave_out.get(target, ()))
            names = [name for name in tables if not {name, models[name]} & left_out]
            names = names or list(tables)  # an ablation may have kept no other
            values = method.weigh(_columns(tables, names, target))
            weights[target] = dict(zip(names, values.tolist(), strict=True))
        return cls(method, weights)

    def apply(self, tables: Tables) -> pd.DataFrame:
        fused = {
            target: self.method.combine(
                _columns(tables, list(weights), target), np.array(list(weights.values()))
            )
            for target, weights in self.weights.items()
        }
        return pd.DataFrame(fused, index=_key(tables))

    def to_data(self) -> dict[str, Any]:
        return {"fusion": self.method.spec(), "weights": self.weights}

    @classmethod
    def from_data(cls, data: Mapping[str, Any], *, trusted: bool) -> Self:
        return cls(build(Fusion, data["fusion"], "fusion", trusted=trusted), data["weights"])


def _key(tables: Tables) -> pd.Index:
    return next(iter(tables.values())).index


def _columns(tables: Tables, names: Sequence[str], target: str) -> Predictions:
    return np.column_stack([tables[name][target].reindex(_key(tables)) for name in names])
