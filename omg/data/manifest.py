"""A user's own table of clips and ratings."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import pandas as pd
from pydantic import Field

from omg.component import UserPath
from omg.console import note
from omg.data import seconds
from omg.data.copies import copies
from omg.data.corpus import Clip, Corpus, CorpusReader
from omg.data.raters import average_raters
from omg.data.spelling import locate
from omg.data.splits import split_groups, tie_copies
from omg.data.table import Table, read_table
from omg.errors import OmgError

COLUMNS = (
    "path",
    "id",
    "split",
    "group",
    "start",
    "end",
    "time",
    "transcript",
    "recording",
    "rater",
)
# What spreadsheets call the columns `path` and `group`.
FILE_COLUMNS = (
    *("file", "filename", "file name", "file_name", "filepath", "file_path", "clip"),
    *("video", "video file", "video_file", "audio file", "audio_file"),
)
PERSON_COLUMNS = ("speaker", "subject", "participant", "actor", "person")
SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average|median):?", re.IGNORECASE)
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
    window: Annotated[float, Field(ge=1)] = seconds.WINDOW  # for time-stamped ratings

    def read(self, targets: Sequence[str]) -> Corpus:
        table, ratings = read_manifest(self.path, targets)
        rows = pd.DataFrame({"clip": read_clips(table, self.window)})
        for target in targets:
            if target not in table:
                raise OmgError(
                    f"{self.path} has no column '{target}' (it has "
                    f"{', '.join(table.cells.columns)}); add it, or name yours with targets=[...]"
                )
        labels = table.values(targets, rows.index)
        _check_codes(table, labels)
        if ratings is not None:
            ratings = _by_key(ratings, table, rows.index)
        rows["group"] = self._groups(table, rows["clip"])
        if "split" in table:
            rows["split"] = _named_splits(table).to_numpy()
        window = self.window if seconds.is_continuous(rows.index) else None
        if window:
            _check_recordings(table, rows)
            rows, labels = rows[~rows.index.duplicated()], seconds.per_second(labels)
            note(f"{self.path.name} holds time-stamped ratings: predicting a value per second.")
        columns = rows["clip"], self._split(rows, labels), rows["group"], labels
        return Corpus(self.path.name, *columns, window=window, ratings=ratings)

    def _groups(self, table: Table, clips: pd.Series) -> list[str]:
        if "group" in table:
            return table.names("group", required=True).tolist()
        for name in (own + suffix for own in PERSON_COLUMNS for suffix in ("", "_id", " id")):
            # Or one person's clips would lie on both sides of the split.
            if name in table and len(set(table.names(name)) - {""}) > 1:
                note(f"{self.path.name} has no column 'group': its '{name}' stands in.")
                return table.names(name, required=True).tolist()
        # Clips of one recording must not straddle a split.
        if "recording" in table:
            return table.names("recording", required=True).tolist()
        if not seconds.is_continuous(clips.index):
            note(
                f"Note: {self.path.name} has no column 'group'. If a speaker has several clips, "
                "add it, or scores will overstate accuracy on new speakers."
            )
        if "path" not in table:
            return table.text("id").tolist()
        return [os.path.relpath(clip.path, self.path.parent) for clip in clips]

    def _split(self, rows: pd.DataFrame, labels: pd.DataFrame) -> "pd.Series[str]":
        shares, group = {"validation": self.validation_share}, rows["group"]
        if "split" in rows:
            split = rows["split"]
            if (split == "validation").any() or not (split == "train").any():
                return split
            note("The manifest has no validation rows: some training groups are held out instead.")
            pool = split == "train"
        else:
            split = pd.Series("test", index=group.index)
            pool = group.isin(group[labels.notna().any(axis=1)])
            shares |= {"test": self.test_share} if self.test_share else {}
        tied = tie_copies(group[pool], copies(rows["clip"][pool]))
        return split.mask(pool, split_groups(tied, shares, self.split_seed))


def read_manifest(path: Path, targets: Sequence[str]) -> tuple[Table, pd.DataFrame | None]:
    """The table with a row per clip, and each rater's own ratings if it has such."""
    table = with_paths(read_table(path, [*COLUMNS, *FILE_COLUMNS, *targets]))
    return average_raters(without_summary(table), targets)


def without_summary(table: Table) -> Table:
    """Last rows that say "Total" or the like, and name no clip."""
    names = table.text("path" if "path" in table or "id" not in table else "id")
    for row, name in names.iloc[:0:-1].items():
        word = name or next(filter(None, table.cells.iloc[-1]), "")
        if not SUMMARY.fullmatch(word):
            break
        note(f"Note: {table.path.name}: row {row} ('{word}') is taken for a summary.")
        table = replace(table, cells=table.cells.iloc[:-1])
    return table


def with_paths(table: Table) -> Table:
    """In a table with neither `path` nor `id`, a column of file names is the path."""
    name = next((name for name in FILE_COLUMNS if name in table), None)
    if name is None or any(key in table for key in ("path", "id", "utterance")):
        return table
    return replace(table, cells=table.cells.rename(columns={name: "path"}))


def read_clips(table: Table, window: float = seconds.WINDOW) -> pd.Series:
    """A clip for each row, by key. Paths are relative to the table, if it has any."""
    key = manifest_key(table)
    paths: list[Path | None] = [None] * len(key)
    if "path" in table:
        written = table.text("path", required=True)
        files = locate(set(written), table.path.parent)
        paths = [files[path] for path in written]
    transcripts = table.text("transcript") if "transcript" in table else [""] * len(paths)
    clips = [
        Clip(path, *times, words or None)
        for path, times, words in zip(paths, read_segments(table), transcripts, strict=True)
    ]
    if seconds.is_continuous(key):
        clips = [seconds.around(clip, at, window) for clip, (_, at) in zip(clips, key, strict=True)]
    elif "recording" in table:
        clips = list(map(_placed, clips, table.names("recording"), table.cells.index))
    elif "path" in table and "start" in table:
        clips = [_placed(clip, str(clip.path), 0) for clip in clips]
    return pd.Series(clips, index=key)


def _placed(clip: Clip, recording: str, row: int) -> Clip:
    """In order of their starts, or without those in the table's."""
    order = row if clip.start is None else clip.start
    return replace(clip, place=(recording, order)) if recording else clip


def _by_key(ratings: pd.DataFrame, table: Table, key: pd.Index) -> pd.DataFrame:
    """In the continuous task, each rater's mean for the second."""
    rows, raters = (ratings.index.get_level_values(level) for level in range(2))
    keyed = ratings.set_axis(key.take(table.cells.index.get_indexer(rows)))
    return keyed.set_index(raters, append=True).pipe(seconds.per_second).droplevel(-1)


def manifest_key(table: Table) -> pd.Index:
    """The `id` column, or else the path as written, with its times if a file has several rows.

    Only time-stamped rows can share a key.
    """
    name: Literal["id", "path"] = "id" if "id" in table else "path"
    names = table.text(name, required=True)
    if seconds.is_timed(table, name):
        return seconds.timed_key(table, names)
    if "path" in table and seconds.is_timed(table, "path"):  # ids that only number the rows
        return seconds.timed_key(table, table.text("path", required=True))
    if name == "id" or names.is_unique or not ("start" in table or "end" in table):
        return table.key(name)
    segments = [
        f"{path}#{start or 0:.10g}-{'' if end is None else f'{end:.10g}'}"
        for path, (start, end) in zip(names, read_segments(table), strict=True)
    ]
    return Table(table.path, table.cells.assign(id=segments), table.delimiter).key("id")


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


def _check_codes(table: Table, labels: pd.DataFrame) -> None:
    """Statistics programs write -99 or 999 for a missing rating."""
    for target, values in labels.set_axis(table.cells.index).items():
        coded = values.abs().isin([99, 999, 9999, 99_999])
        rest = values[~coded]
        far = (values - rest.median()).abs() > 5 * (rest.max() - rest.min())
        for row, value in values[coded & far].items():
            problem = f"{target} {value:g} looks like a code for a missing rating"
            raise table.error(row, f"{problem}; correct it or leave it empty")


def _check_recordings(table: Table, rows: pd.DataFrame) -> None:
    """Windows overlap, so a recording in two splits would be scored on what it trained on."""
    facts = rows.assign(path=[str(clip.path) for clip in rows["clip"]]).drop(columns="clip")
    for column, counts in facts.groupby(level="id").nunique().items():
        for name in counts.index[counts > 1]:
            raise OmgError(
                f"{table.path}: the rows of '{name}' differ in {column}; "
                f"give all rows of a recording the same {column}"
            )
