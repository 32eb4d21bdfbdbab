"""Result tables for the terminal."""

import math
from collections.abc import Mapping
from itertools import product

import pandas as pd

from omg.console import print_table
from omg.evaluation.metrics import MEASURES, score, score_by_film

HELD_OUT = {"validation": "Validation (used to choose settings)", "test": "Test"}


def print_scores(
    source: str,
    split: "pd.Series[str]",
    labels: pd.DataFrame,
    predictions: Mapping[str, pd.DataFrame],
) -> None:
    """The papers' result table, with coverage, for each held-out split that has labels."""
    columns = [(metric, target) for metric in MEASURES for target in labels]
    header = ["Model", *(f"{metric.upper()} {target}" for metric, target in columns), "Coverage"]
    ways = {"": score}
    if "time" in labels.index.names:
        ways = {", all seconds pooled": score, ", mean over films": score_by_film}
    for (name, title), (how, scorer) in product(HELD_OUT.items(), ways.items()):
        truth = labels[split == name].dropna(how="all")
        if truth.empty:
            continue
        rows = []
        for model, table in predictions.items():
            predicted = table.reindex(truth.index)
            scores = {target: scorer(truth[target], predicted[target]) for target in labels}
            cells = [_cell(getattr(scores[t], metric, math.nan)) for metric, t in columns]
            rows.append([model, *cells, f"{predicted.notna().all(axis=1).sum()}/{len(truth)}"])
        print_table(f"{title}{how}: {source}", header, rows)


def print_weights(weights: pd.DataFrame) -> None:
    """A row per member and a column per target: NaN if left out, 0 if selection dropped it."""
    rows = [
        [str(name), *(_cell(weight, "left out") if weight else "dropped" for weight in row)]
        for name, row in weights.iterrows()
    ]
    print_table("Fusion weights", ["Model", *weights.columns], rows)


def _cell(value: float, absent: str = "-") -> str:
    return absent if math.isnan(value) else f"{value:.4f}"
