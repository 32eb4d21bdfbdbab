"""Result tables for the terminal."""

import math
from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from omg.console import print_table
from omg.data.inventory import Inventory
from omg.data.seconds import is_continuous
from omg.evaluation.agreement import agreement
from omg.evaluation.intervals import LEAST_GROUPS, intervals
from omg.evaluation.metrics import MEASURES, Scores, score, score_by_film
from omg.evaluation.results import OUT_OF_FOLD, Results

TITLES = {
    "validation": "Validation (used to choose settings)",
    OUT_OF_FOLD: "Cross-validation (out of fold)",
    "test": "Test",
}

Row = list[str]


def held_out(
    data: Inventory, systems: Mapping[str, Results]
) -> Iterator[tuple[str, pd.DataFrame, dict[str, pd.DataFrame]]]:
    """For each part with labels: its title, the labels, and the predictions of those with any."""
    parts = {name: dict(results.parts(data.split)) for name, results in systems.items()}
    for part, title in TITLES.items():
        if tables := {name: own[part] for name, own in parts.items() if part in own}:
            truth = data.labels.loc[next(iter(tables.values())).index].dropna(how="all")
            if len(truth):
                yield title, truth, {n: table.reindex(truth.index) for n, table in tables.items()}


def print_scores(data: Inventory, systems: Mapping[str, Results]) -> None:
    """The papers' result table, with intervals and coverage, for each held-out part."""
    names = (f"{metric.upper()} {target}" for metric in MEASURES for target in data.labels)
    header = ["Model", *names, "Coverage"]
    for title, truth, tables in held_out(data, systems):
        rows = [[name, *_pooled(truth, table, data.group)] for name, table in tables.items()]
        how = ", all seconds pooled" if is_continuous(truth.index) else ""
        print_table(f"{title}{how}: {data.title}", header, [*rows, *_raters(data, truth.index)])
        print_legend(data.group.loc[truth.index])
        if how:
            rows = [[name, *_by_film(truth, table)] for name, table in tables.items()]
            print_table(f"{title}, mean over films: {data.title}", header, rows)


def print_seeds(data: Inventory, model: str, seeds: Sequence[pd.DataFrame]) -> None:
    rows = []
    for title, truth, tables in held_out(data, {str(n): Results(t) for n, t in enumerate(seeds)}):
        found = ([score(truth[t], table[t]) for table in tables.values()] for t in truth)
        each = (pd.Series([own.ccc for own in scores if own], dtype=float) for scores in found)
        rows.append([title, *(f"{cell(ccc.mean())} ± {cell(ccc.std())}" for ccc in each)])
    header = ["Split", *(f"CCC {target}" for target in data.labels)]
    print_table(f"{model}, mean and deviation over {len(seeds)} seeds: {data.title}", header, rows)


def print_legend(group: "pd.Series[str]") -> None:
    if group.nunique() >= LEAST_GROUPS:
        print(f"\nBrackets are 95% intervals, from resampling {group.nunique()} groups.")


def print_weights(weights: pd.DataFrame) -> None:
    """A row per member and a column per target: NaN if left out, 0 if selection dropped it."""
    rows = [
        [str(name), *(cell(weight, "left out") if weight else "dropped" for weight in row)]
        for name, row in weights.iterrows()
    ]
    print_table("Fusion weights", ["Model", *weights.columns], rows)


def cell(value: float, absent: str = "-") -> str:
    return absent if math.isnan(value) else f"{value:.4f}"


def brackets(interval: tuple[float, float] | None) -> str:
    return " [{:.3f}, {:.3f}]".format(*interval) if interval else ""


def _pooled(truth: pd.DataFrame, predicted: pd.DataFrame, group: "pd.Series[str]") -> Row:
    cells = _cells([score(truth[target], predicted[target]) for target in truth])
    for column, target in enumerate(truth):
        cells[column] += brackets(intervals(truth[target], predicted[target], group).get("ccc"))
    return [*cells, _coverage(predicted)]


def _by_film(truth: pd.DataFrame, predicted: pd.DataFrame) -> Row:
    return [*_cells([score_by_film(truth[t], predicted[t]) for t in truth]), _coverage(predicted)]


def _raters(data: Inventory, keys: pd.Index) -> Iterator[Row]:
    if data.ratings is not None:
        found = [agreement(data.ratings[t][data.ratings.index.isin(keys)]) for t in data.labels]
        for name in dict.fromkeys(name for own in found for name in own):
            yield [f"({name})", *_cells([own.get(name) for own in found]), ""]


def _cells(by_target: list[Scores | None]) -> Row:
    return [cell(getattr(own, metric, math.nan)) for metric in MEASURES for own in by_target]


def _coverage(predicted: pd.DataFrame) -> str:
    return f"{predicted.notna().all(axis=1).sum()}/{len(predicted)}"
