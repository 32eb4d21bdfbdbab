"""A user's own table of clips and ratings."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import pandas as pd
from pydantic import Field

from omg.component import UserPath
from omg.console import note
from omg.data.corpus import Clip, Corpus, CorpusReader
from omg.data.splits import split_groups
from omg.data.table import Table, read_table
from omg.errors import OmgError

COLUMNS = ("path", "id", "split", "group", "start", "end", "transcript")
SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "val", "valid", "dev", "devel", "development"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}


class Manifest(CorpusReader):
    path: UserPath
    split_seed: int = 0
    validation_share: Annotated[float, Field(gt=0, le=0.5)] = 0.15
    test_share: Annotated[float, Field(ge=0, lt=0.5)] = 0.15

    def read(self, targets: Sequence[str]) -> Corpus:
        table = read_table(self.path, [*COLUMNS, *targets])
        clips = read_clips(table)
        for target in targets:
            if target not in table:
                raise OmgError(
                    f"{self.path} has no column '{target}' (it has "
                    f"{', '.join(table.cells.columns)}); add it, or name yours with targets=[...]"
                )
        labels = table.values(targets, clips.index)
        if "group" in table:
            group = table.text("group", required=True).set_axis(clips.index)
        else:  # segments of one recording must not straddle a split
            group = clips.map(lambda clip: os.path.relpath(clip.path, self.path.parent))
        return Corpus(self.path.name, clips, self._split(table, group, labels), group, labels)

    def _split(
        self, table: Table, group: "pd.Series[str]", labels: pd.DataFrame
    ) -> "pd.Series[str]":
        shares = {"validation": self.validation_share}
        if "split" in table:
            split = _named_splits(table).set_axis(group.index)
            if (split == "validation").any() or not (split == "train").any():
                return split
            note("The manifest has no validation rows: some training groups are held out instead.")
            pool = split == "train"
        else:
            split = pd.Series("test", index=group.index)
            pool = group.isin(group[labels.notna().any(axis=1)])
            shares |= {"test": self.test_share} if self.test_share else {}
        return split.mask(pool, split_groups(group[pool], shares, self.split_seed))


def read_clips(table: Table) -> pd.Series:
    """The clips of a manifest by id. Paths are relative to the table."""
    paths = table.text("path", required=True)
    transcripts = table.text("transcript") if "transcript" in table else [""] * len(paths)
    clips = [
        Clip(table.path.parent / Path(path.replace("\\", "/")).expanduser(), *times, words or None)
        for path, times, words in zip(paths, read_segments(table), transcripts, strict=True)
    ]
    return pd.Series(clips, index=manifest_key(table))


def manifest_key(table: Table) -> pd.Index:
    """The `id` column, or else the path as written, with its times if a file has several rows."""
    if "id" in table:
        return table.key("id")
    paths = table.text("path", required=True)
    if paths.is_unique or not ("start" in table or "end" in table):
        return table.key("path")
    names = [
        f"{path}#{start or 0:.10g}-{'' if end is None else f'{end:.10g}'}"
        for path, (start, end) in zip(paths, read_segments(table), strict=True)
    ]
    return Table(table.path, table.cells.assign(id=names), table.delimiter).key("id")


def read_segments(table: Table) -> list[tuple[float | None, float | None]]:
    """Each row's `start` and `end` in seconds, None where it gives none."""
    blank = pd.Series(float("nan"), index=table.cells.index)
    start, end = (table.numbers(c, clock=True) if c in table else blank for c in ("start", "end"))
    if (wrong := (start < 0) | (end <= start.fillna(0))).any():
        problem = f"start {start[wrong].iloc[0]:g} and end {end[wrong].iloc[0]:g} are no segment"
        raise table.error(wrong.idxmax(), f"{problem}; give seconds from 0, with end after start")
    return [
        (None if pd.isna(first) else first, None if pd.isna(last) else last)
        for first, last in zip(start, end, strict=True)
    ]


def _named_splits(table: Table) -> "pd.Series[str]":
    written = table.text("split", required=True)
    split = written.str.lower().map(SPLIT_NAMES)
    for row, name in written[split.isna()].items():
        raise table.error(row, f"unknown split '{name}'; use train, validation or test")
    return split
