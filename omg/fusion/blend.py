"""A fusion method with its rule for every target, applied to tables by key."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from omg.component import build
from omg.data.inventory import Inventory
from omg.data.seconds import is_continuous
from omg.errors import OmgError
from omg.fusion.method import Evidence, Fusion, Rule

Tables = Mapping[str, pd.DataFrame]  # members' predictions by name, all with the same keys

LEAST_ROWS = 3  # for a covariance that says anything


@dataclass(frozen=True)
class Blend:
    method: Fusion
    members: dict[str, list[str]]  # by target
    rules: dict[str, Rule]

    @classmethod
    def fit(
        cls, method: Fusion, tables: Tables, models: Mapping[str, str], data: Inventory
    ) -> Self:
        """`models` has each member's model, so that naming a model covers all its runs."""
        members, rules = {}, {}
        for target in next(iter(tables.values())).columns:
            names = [name for name in tables if method.admits(target, {name, models[name]})]
            members[target] = names or list(tables)  # an ablation may have kept no other
            evidence = _evidence(_columns(tables, members[target], target), data, target)
            if method.needs_labels and len(evidence.labels) < LEAST_ROWS:
                raise OmgError(
                    f"{method.name} needs predictions for {LEAST_ROWS} or more validation clips "
                    f"rated for {target}; give those with data=..., or use fusion=smlr"
                )
            rules[target] = method.fit(evidence)
        return cls(method, members, rules)

    @property
    def weights(self) -> pd.DataFrame:
        """A row per member and a column per target, NaN where the member is left out."""
        columns = {t: pd.Series(rule.weights, self.members[t]) for t, rule in self.rules.items()}
        return pd.DataFrame(columns).rename_axis("member")

    def apply(self, tables: Tables) -> pd.DataFrame:
        """Each clip from the members that have it, and NaN if none has."""
        fused = {}
        for target, rule in self.rules.items():
            columns = _columns(tables, self.members[target], target)
            values, present = np.full(len(columns), np.nan), columns.notna().to_numpy()
            for members in np.unique(present[present.any(axis=1)], axis=0):
                rows = (present == members).all(axis=1)
                values[rows] = self.method.combine(columns.to_numpy()[rows], members, rule)
            fused[target] = pd.Series(values, columns.index)
        return pd.DataFrame(fused)

    def to_data(self) -> dict[str, Any]:
        rules = {
            target: {
                "weights": dict(zip(self.members[target], rule.weights.tolist(), strict=True)),
                "arrays": {name: array.tolist() for name, array in rule.arrays.items()},
            }
            for target, rule in self.rules.items()
        }
        return {"fusion": self.method.spec(), "rules": rules}

    @classmethod
    def from_data(cls, data: Mapping[str, Any], *, trusted: bool) -> Self:
        members, rules = {}, {}
        for target, rule in data["rules"].items():
            members[target] = list(rule["weights"])
            arrays = {name: np.array(values) for name, values in rule["arrays"].items()}
            rules[target] = Rule(np.array(list(rule["weights"].values())), arrays)
        return cls(build(Fusion, data["fusion"], "fusion", trusted=trusted), members, rules)


def _columns(tables: Tables, names: Sequence[str], target: str) -> pd.DataFrame:
    keys = next(iter(tables.values())).index
    return pd.DataFrame({name: tables[name][target] for name in names}, index=keys)


def _evidence(columns: pd.DataFrame, data: Inventory, target: str) -> Evidence:
    columns = columns.dropna(how="all")
    split = data.split.loc[columns.index]
    held_out = (columns[split == name] for name in ("test", "validation"))
    unlabelled = next((part for part in held_out if len(part) >= LEAST_ROWS), columns)
    labels = data.labels[target][data.split != "test"].dropna()
    validation = columns[(split == "validation") & columns.index.isin(labels.index)]
    return Evidence(
        list(columns.columns),
        unlabelled.to_numpy(),
        validation.to_numpy(),
        labels.loc[validation.index].to_numpy(),
        data.group.loc[validation.index].to_numpy(str),
        (labels.min(), labels.max()),
        is_continuous(columns.index),
    )
