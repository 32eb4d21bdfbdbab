"""Tables of labels or predictions, which are joined by key and never by position."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from omg.data import liris, omg, seconds
from omg.data.manifest import manifest_key, with_paths
from omg.data.raters import average_raters
from omg.data.table import Table, read_table
from omg.errors import OmgError


def read_keyed(path: Path, targets: Sequence[str]) -> pd.DataFrame:
    """A column per target, keyed as a manifest is, or as OMG's or LIRIS-ACCEDE's own files are."""
    if path.is_file() and liris.is_mediaeval(path):
        return liris.mediaeval_labels(path, targets)
    table = read_table(path, ["id", "path", "name", *omg.KEY, *targets])
    if "name" in table and all(f"{t}Value" in table and t not in table for t in targets):
        return liris.ranking_labels(table, targets)
    table = average_raters(with_paths(table), targets)[0]
    key = table_key(table)
    if absent := [target for target in targets if target not in table]:
        raise OmgError(f"{path} has no column '{absent[0]}'; add it, or set targets=[...]")
    values = table.values(targets, key)
    return seconds.per_second(values) if seconds.is_continuous(key) else values


def table_key(table: Table) -> pd.Index:
    if "id" in table or "path" in table:
        return manifest_key(table)
    if all(column in table for column in omg.KEY):
        return table.key(*omg.KEY)
    raise OmgError(f"{table.path} has no key; add a column 'id', or 'video' and 'utterance'")


def check_output(path: Path, inputs: Iterable[Path], targets: Sequence[str]) -> None:
    """Refuse, before the work starts, an output that would replace anything but predictions."""
    if path.is_dir() or path.suffix.lower() != ".csv":
        raise OmgError(f"{path} is no name for a CSV file; set output=NAME.csv")
    if not path.exists():
        return
    if any(source.exists() and path.samefile(source) for source in inputs):
        raise OmgError(f"{path} is also an input; set output= to another file")
    with path.open(encoding="utf-8", errors="replace") as file:
        header = next(csv.reader([file.readline(10_000)]), [])
    if not set(header) <= {*seconds.KEY, *omg.KEY, *targets}:
        raise OmgError(f"{path} exists and holds other data; set output= to another file")
