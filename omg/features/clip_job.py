"""One clip's share of an extraction, which a thread or another machine can carry out."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from threading import Event

import torch
from filelock import Timeout

from omg.data.corpus import Clip
from omg.errors import BrokenMediaError
from omg.features.cache import FeatureCache, Outcome
from omg.features.clip_pass import Window, extract_clip
from omg.features.extractor import Extractor
from omg.media.recording import Recording


@dataclass(frozen=True)
class Report:
    extracted: int = 0  # rows
    fault: str | None = None  # why the clip cannot be read
    busy: bool = False  # another process was at it


@dataclass(frozen=True)
class ClipJob:
    clip: Clip
    keys: dict[Window, str]
    shelves: dict[Extractor, Path]
    cache: FeatureCache
    device: torch.device

    def lacking(self) -> tuple[list[Window], list[Extractor]]:
        gaps = [
            (window, extractor)
            for window, key in self.keys.items()
            for extractor, shelf in self.shelves.items()
            if not self.cache.has(shelf, key)
        ]
        return sorted({window for window, _ in gaps}), list(dict.fromkeys(e for _, e in gaps))

    def run(self, stop: Event, *, wait: bool, tick: Callable[[], object] = lambda: None) -> Report:
        """Put what the cache lacks into it, in one decoding pass. `tick` follows each row."""
        try:
            with self.cache.lock("clip", min(self.keys.values())).acquire(blocking=wait):
                return self._extract(stop, tick)
        except Timeout:
            return Report(busy=True)

    def _extract(self, stop: Event, tick: Callable[[], object]) -> Report:
        windows, extractors = self.lacking()

        def deliver(extractor: Extractor, window: Window, outcome: Outcome) -> None:
            self.cache.write(self.shelves[extractor], self.keys[window], outcome)
            if extractor == extractors[0]:
                tick()

        assert self.clip.path
        try:
            if windows:
                recording = Recording(self.clip.path, self.clip.start, self.clip.end)
                extract_clip(recording, windows, extractors, self.device, deliver, stop)
        except BrokenMediaError as error:
            return Report(len(windows), str(error))
        return Report(len(windows))
