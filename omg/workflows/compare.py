"""`omg compare`: whether one run beats another, on the clips that both predict."""

from collections.abc import Iterator

import pandas as pd

from omg.config.settings import CompareSettings
from omg.console import print_table
from omg.evaluation.intervals import intervals
from omg.evaluation.metrics import MEASURES, score
from omg.evaluation.tables import brackets, cell, held_out, print_legend
from omg.tracking.store import open_store
from omg.workflows.members import from_runs


def main(settings: CompareSettings) -> None:
    with open_store(create=False) as store:
        runs = [store.get(run_id) for run_id in settings.runs]
        data = runs[0].inventory(settings.targets)
        systems = {m.name: m.results for m in from_runs(runs, settings.targets, data, str(runs[0]))}
    header = ["Score", *systems, "Difference", "Better", "Clips"]
    for title, truth, tables in held_out(data, systems):
        if len(tables) == 2 and (rows := list(_rows(truth, tables, data.group))):
            print_table(f"{title}: {data.title}", header, rows)
            print_legend(data.group.loc[truth.index])


def _rows(
    truth: pd.DataFrame, tables: dict[str, pd.DataFrame], group: "pd.Series[str]"
) -> Iterator[list[str]]:
    """The difference is the first run's score less the second's."""
    for target in truth:
        first, second = (table[target] for table in tables.values())
        labels = truth[target][first.notna() & second.notna()].dropna()
        if labels.empty:
            continue
        spans = intervals(labels, first, group, baseline=second)
        for metric in MEASURES:
            a, b = (getattr(score(labels, predicted), metric) for predicted in (first, second))
            low, high = spans.get(metric, (0, 0))
            leader = list(tables)[(a < b) != (metric == "mse")]
            difference = f"{a - b:+.4f}{brackets(spans.get(metric))}"
            verdict = leader if low * high > 0 else "unclear"
            yield [
                f"{metric.upper()} {target}",
                cell(a),
                cell(b),
                difference,
                verdict,
                f"{len(labels)}",
            ]
