"""Features of picture and sound: from the cache where it has them, otherwise from the media."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event

import pandas as pd
import torch

from omg.console import progress
from omg.data.corpus import Clip, unit_of
from omg.errors import BrokenMediaError, OmgError
from omg.features.cache import FeatureCache, Outcome
from omg.features.clip_pass import WHOLE, Window, extract_clip
from omg.features.extractor import Extractor
from omg.features.outcomes import NO_MEDIA, Features, Rows
from omg.features.workers import shared_out
from omg.hardware import mixes_precision
from omg.media.recording import Recording

NO_FILE = "there is no such file"


@dataclass
class _Job:
    """What one decoding pass must supply."""

    keys: dict[Window, str] = field(default_factory=dict)
    extractors: dict[Extractor, None] = field(default_factory=dict)


class MediaExtraction:
    def __init__(
        self,
        clips: pd.Series,
        extractors: Iterable[Extractor],
        cache: FeatureCache,
        device: torch.device,
        max_broken: float,
    ) -> None:
        self._clips, self._cache, self._device, self._max_broken = clips, cache, device, max_broken
        self._shelves = {own: cache.shelf(own, mixed=mixes_precision(device)) for own in extractors}
        self._keys = cache.clip_keys(clips) if self._shelves else pd.Series("", clips.index)
        self._broken: dict[str, str] = {}  # never cached: the fault may be the disk's, and pass
        self._lost, self._listed = 0, sum(clip.path is not None for clip in clips)

    def __contains__(self, extractor: Extractor) -> bool:
        return extractor in self._shelves

    def fill(self) -> tuple[int, int]:
        """Extract what the cache lacks. Return how many distinct rows that was, and of how many."""
        if self._shelves:
            for clip in self._clips[self._keys == ""]:
                if clip.path:
                    self._lose(clip, NO_FILE, 1)
        extracted = self._extract(slice(None), lambda shelf, key: not self._cache.has(shelf, key))
        return extracted, len(set(self._keys) - {""})

    def load(self, extractor: Extractor, rows: Rows) -> Features:
        shelf = self._shelves[extractor]
        clips, keys = self._clips.iloc[rows], self._keys.iloc[rows]

        def stored(shelf: Path, key: str) -> Outcome | None:
            return self._broken.get(key) or self._cache.read(shelf, key)

        def outcome(clip: Clip, key: str) -> Outcome:
            if not key:
                return NO_FILE if clip.path else NO_MEDIA
            if (entry := stored(shelf, key)) is None:  # damaged: redo all such rows together
                self._extract(rows, lambda shelf, key: stored(shelf, key) is None)
                if (entry := stored(shelf, key)) is None:
                    raise OmgError(f"{shelf} loses what is written to it; set another cache_dir")
            return entry

        return Features(pd.Series(list(map(outcome, clips, keys)), clips.index, dtype=object))

    def _extract(self, rows: Rows, lacks: Callable[[Path, str], bool]) -> int:
        jobs: dict[Clip, _Job] = defaultdict(_Job)
        # By content, so that copies of a clip are extracted once.
        distinct = dict(zip(self._keys.iloc[rows], self._clips.iloc[rows], strict=True))
        for key, clip in distinct.items():
            if lacking := [e for e, shelf in self._shelves.items() if key and lacks(shelf, key)]:
                job = jobs[Clip(clip.path, clip.start, clip.end)]
                job.keys[clip.window or WHOLE] = key
                job.extractors |= dict.fromkeys(lacking)
        total = sum(len(job.keys) for job in jobs.values())

        def work(clip: Clip, stop: Event) -> str | None:
            """Why the clip cannot be read, if it cannot."""
            job = jobs[clip]

            def deliver(extractor: Extractor, window: Window, outcome: Outcome) -> None:
                self._cache.write(self._shelves[extractor], job.keys[window], outcome)
                if extractor == next(iter(job.extractors)):
                    bar.update()

            assert clip.path
            try:
                recording = Recording(clip.path, clip.start, clip.end)
                extract_clip(recording, job.keys, job.extractors, self._device, deliver, stop)
            except BrokenMediaError as error:
                return str(error)
            return None

        with (
            progress("Extracting", total, unit_of(self._clips)) as bar,
            shared_out(work, list(jobs)) as faults,
        ):
            for (clip, job), fault in zip(jobs.items(), faults, strict=True):
                if fault:
                    self._broken |= dict.fromkeys(job.keys.values(), fault)
                    self._lose(clip, fault, int(self._keys.isin(job.keys.values()).sum()))
        return total

    def _lose(self, clip: Clip, reason: str, rows: int) -> None:
        """Count unreadable rows, so that a wrong folder cannot yield a score."""
        self._lost += rows
        if self._lost > self._max_broken * self._listed:
            raise OmgError(
                f"over {self._max_broken:.0%} of the {self._listed} clips are unreadable, such as "
                f"{clip.path}: {reason}; check the paths and files, or raise max_broken"
            )
