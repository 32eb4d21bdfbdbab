"""Features of picture and sound: from the cache where it has them, otherwise from the media."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import pandas as pd

from omg.console import progress
from omg.data.corpus import Clip, unit_of
from omg.errors import OmgError
from omg.features.cache import Outcome
from omg.features.clip_job import ClipJob, Report
from omg.features.clip_pass import WHOLE, Window
from omg.features.cluster import on_cluster
from omg.features.extractor import Extractor
from omg.features.outcomes import NO_MEDIA, Features, Rows
from omg.features.workers import Workplace, shared_out
from omg.hardware import mixes_precision


class MediaExtraction:
    def __init__(self, clips: pd.Series, extractors: Iterable[Extractor], place: Workplace) -> None:
        self._clips, self._place, self._cache = clips, place, place.cache
        mixed = mixes_precision(place.device)
        self._shelves = {own: self._cache.shelf(own, mixed=mixed) for own in extractors}
        self._keys = self._cache.clip_keys(clips) if self._shelves else pd.Series("", clips.index)
        self._broken: dict[str, str] = {}  # never cached: the fault may be the disk's, and pass
        self._lost, self._listed = 0, sum(clip.path is not None for clip in clips)

    def __contains__(self, extractor: Extractor) -> bool:
        return extractor in self._shelves

    def fill(self) -> tuple[int, int]:
        """Extract what the cache lacks. Return how many distinct rows that was, and of how many."""
        if self._shelves:
            for clip in self._clips[self._keys == ""]:
                if clip.path:
                    self._lose(clip, _why_unopened(clip.path), 1)
        return self._extract(slice(None)), len(set(self._keys) - {""})

    def load(self, extractor: Extractor, rows: Rows) -> Features:
        shelf, clips = self._shelves[extractor], self._clips.iloc[rows]

        def stored(clip: Clip, key: str) -> Outcome | None:
            if not key:
                return _why_unopened(clip.path) if clip.path else NO_MEDIA
            return self._broken.get(key) or self._cache.read(shelf, key)

        for _ in range(2):
            outcomes = list(map(stored, clips, self._keys.iloc[rows]))
            if all(outcome is not None for outcome in outcomes):
                return Features(pd.Series(outcomes, clips.index, dtype=object))
            self._extract(rows)  # entries were damaged, or pruned meanwhile
        raise OmgError(f"{shelf} loses what is written to it; set another cache_dir")

    def _extract(self, rows: Rows) -> int:
        jobs, extracted = self._jobs(rows), 0
        copies = Counter(self._keys if jobs else ())
        with (
            progress("Extracting", sum(len(job.keys) for job in jobs), unit_of(self._clips)) as bar,
            closing(self._carry_out(jobs, bar.update)) as reports,
        ):
            for job, report in reports:
                extracted += report.extracted
                if report.fault:
                    self._broken |= dict.fromkeys(job.keys.values(), report.fault)
                    lost = sum(copies[key] for key in job.keys.values())
                    self._lose(job.clip, report.fault, lost)
        return extracted

    def _jobs(self, rows: Rows) -> list[ClipJob]:
        """One for each stretch of a file that the cache lacks anything of."""
        wanted: dict[Clip, dict[Window, str]] = defaultdict(dict)
        # By content, so that copies of a clip are extracted once.
        for key, clip in dict(
            zip(self._keys.iloc[rows], self._clips.iloc[rows], strict=True)
        ).items():
            known = not key or key in self._broken
            if not known and not all(self._cache.has(s, key) for s in self._shelves.values()):
                wanted[Clip(clip.path, clip.start, clip.end)][clip.window or WHOLE] = key
        place = self._shelves, self._cache, self._place.device
        return [ClipJob(clip, keys, *place) for clip, keys in wanted.items()]

    def _carry_out(
        self, jobs: Sequence[ClipJob], advance: Callable[[int], object]
    ) -> Generator[tuple[ClipJob, Report], None, None]:
        if jobs and self._place.cluster:
            for shelf in self._shelves.values():  # by which a node knows that it shares the cache
                shelf.mkdir(parents=True, exist_ok=True)
            with on_cluster(self._place.cluster, jobs) as reports:
                for job, report in zip(jobs, reports, strict=True):
                    advance(len(job.keys))
                    yield job, report
            return
        for wait in (False, True):  # clips that another process has in hand are left until last
            busy = []
            work = partial(ClipJob.run, wait=wait, tick=partial(advance, 1))
            with shared_out(work, jobs) as reports:
                for job, report in zip(jobs, reports, strict=True):
                    if report.busy:
                        busy.append(job)
                    else:
                        advance(len(job.keys) - report.extracted)
                        yield job, report
            jobs = busy

    def _lose(self, clip: Clip, reason: str, rows: int) -> None:
        """Count unreadable rows, so that a wrong folder cannot yield a score."""
        self._lost += rows
        if self._lost > (share := self._place.max_broken) * self._listed:
            raise OmgError(
                f"over {share:.0%} of the {self._listed} clips are unreadable, such as "
                f"{clip.path}: {reason}; check the paths and files, or raise max_broken"
            )


def _why_unopened(path: Path) -> str:
    if os.path.isfile(path):
        return "you have no permission to read it"
    is_url = any(re.fullmatch(r"[a-z]{3,6}:", part) for part in path.parts)
    return "it is a URL, and only local files are read" if is_url else "there is no such file"
