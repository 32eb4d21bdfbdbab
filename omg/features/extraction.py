"""Features for many clips: from the cache where it has them, otherwise from the media."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event

import numpy as np
import pandas as pd
import torch

from omg.console import note, progress
from omg.data.corpus import Clip
from omg.errors import BrokenMediaError, OmgError
from omg.features.cache import FeatureCache, Outcome
from omg.features.clip_pass import extract_clip
from omg.features.extractor import Extractor, Values
from omg.media.recording import Recording

MOST_WORKERS = 8  # past this, Python's lock and the frames in memory outweigh the gain
NO_FILE, NOT_DOWNLOADED = "there is no such file", "not downloaded"


@dataclass(frozen=True)
class Features:
    """One extractor's outcome for each clip, by the clips' key."""

    outcomes: pd.Series

    @property
    def present(self) -> "pd.Series[bool]":
        return self.outcomes.map(lambda outcome: not isinstance(outcome, str)).astype(bool)

    @property
    def reasons(self) -> "pd.Series[str]":
        """Why each clip without features has none."""
        return self.outcomes[~self.present]

    def stack(self, rows: "pd.Series[bool]") -> Values:
        return np.stack(self.outcomes[rows].tolist())


def extract(
    clips: pd.Series,
    extractors: Iterable[Extractor],
    cache: FeatureCache,
    device: torch.device,
    max_broken: float = 1.0,
) -> dict[Extractor, Features]:
    """Extract what the cache lacks, stopping if over `max_broken` of the files are unreadable."""
    shelves = {extractor: cache.shelf(extractor) for extractor in extractors}
    losses = _Losses(max_broken, total=sum(clip.path is not None for clip in clips))
    keys = cache.clip_keys(clips)
    outcomes: dict[str, dict[Extractor, Outcome]] = {}
    pending: dict[str, Clip] = {}  # by content, so that copies of a clip are extracted once
    for clip, key in zip(clips, keys, strict=True):
        if not key and clip.path:
            losses.add(clip, NO_FILE)
        elif key and key not in outcomes:
            entries = {extractor: cache.read(shelf, key) for extractor, shelf in shelves.items()}
            outcomes[key] = {e: entry for e, entry in entries.items() if entry is not None}
            if len(outcomes[key]) < len(shelves):
                pending[key] = clip

    def work(key: str, clip: Clip, stop: Event) -> None:
        assert clip.path
        lacking = [extractor for extractor in shelves if extractor not in outcomes[key]]
        recording = Recording(clip.path, clip.start, clip.end)
        for extractor, outcome in extract_clip(recording, lacking, device, stop).items():
            cache.write(shelves[extractor], key, outcome)
            outcomes[key][extractor] = outcome

    with (
        progress("Extracting", len(pending), "clip") as bar,
        _workers(len(pending)) as (pool, stop),
    ):
        jobs = {pool.submit(work, key, clip, stop): key for key, clip in pending.items()}
        for job in as_completed(jobs):
            try:
                job.result()
            except BrokenMediaError as error:  # not cached: the fault may be the disk's, and pass
                outcomes[jobs[job]] = dict.fromkeys(shelves, str(error))
                for clip in clips[keys == jobs[job]]:
                    losses.add(clip, str(error))
            bar.update()
    note(f"Extracted {len(pending)} clips; {len(outcomes) - len(pending)} were in the cache.")

    def column(extractor: Extractor) -> Sequence[Outcome]:
        return [
            outcomes[key][extractor] if key else NO_FILE if clip.path else NOT_DOWNLOADED
            for clip, key in zip(clips, keys, strict=True)
        ]

    return {e: Features(pd.Series(column(e), clips.index, dtype=object)) for e in shelves}


class _Losses:
    """Counts unreadable clips, so that a wrong folder cannot yield a score."""

    def __init__(self, max_share: float, total: int) -> None:
        self.max_share, self.total, self.count = max_share, total, 0

    def add(self, clip: Clip, reason: str) -> None:
        self.count += 1
        if self.count > self.max_share * self.total:
            raise OmgError(
                f"over {self.max_share:.0%} of the {self.total} clips are unreadable, such as "
                f"{clip.path}: {reason}; check the paths and files, or raise max_broken"
            )


@contextmanager
def _workers(jobs: int) -> Iterator[tuple[ThreadPoolExecutor, Event]]:
    """Threads that share out the cores: a clip each keeps them busier than all on one clip."""
    cores = torch.get_num_threads()
    count = max(1, min(jobs, cores, MOST_WORKERS))
    pool = ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(cores // count,))
    stop = Event()
    try:
        yield pool, stop
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)
