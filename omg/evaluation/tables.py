"""Result tables for the terminal."""

import math
from collections.abc import Mapping

import pandas as pd

from omg.console import print_table
from omg.evaluation.metrics import score

HELD_OUT = {"validation": "Validation (used to choose settings)", "test": "Test"}


def print_scores(
    source: str,
    split: "pd.Series[str]",
    labels: pd.DataFrame,
    predictions: Mapping[str, pd.DataFrame],
) -> None:
    """The paper's Table II, with coverage, for each held-out split that has labels."""
    columns = [(metric, target) for metric in ("ccc", "mse") for target in labels]
    header = ["Model", *(f"{metric.upper()} {target}" for metric, target in columns), "Coverage"]
    for name, title in HELD_OUT.items():
        truth = labels[split == name].dropna(how="all")
        if truth.empty:
            continue
        rows = []
        for model, table in predictions.items():
            predicted = table.reindex(truth.index)
            scores = {target: score(truth[target], predicted[target]) for target in labels}
            cells = [_cell(getattr(scores[t], metric, math.nan)) for metric, t in columns]
            rows.append([model, *cells, f"{predicted.notna().all(axis=1).sum()}/{len(truth)}"])
        print_table(f"{title}: {source}", header, rows)


def print_weights(weights: pd.DataFrame) -> None:
    """A row per member and a column per target, NaN where the member is left out."""
    rows = [[str(name), *(_cell(w, "left out") for w in row)] for name, row in weights.iterrows()]
    print_table("Fusion weights", ["Model", *weights.columns], rows)


def _cell(value: float, absent: str = "-") -> str:
    return absent if math.isnan(value) else f"{value:.4f}"
