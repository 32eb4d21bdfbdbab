"""All extractors on one clip, in one decoding pass."""

from collections.abc import Collection, Iterator
from concurrent.futures import CancelledError
from itertools import islice
from threading import Event

import numpy as np
import torch

from omg.errors import AbsentModalityError
from omg.features.cache import Outcome
from omg.features.extractor import Extractor, PictureExtractor, SoundExtractor, Values, Viewing
from omg.media.frame import Frame
from omg.media.recording import Recording

BATCH_SIZE = {"cpu": 16, "cuda": 64}  # frames


def extract_clip(
    recording: Recording, extractors: Collection[Extractor], device: torch.device, stop: Event
) -> dict[Extractor, Outcome]:
    """Setting `stop` abandons the clip, so that Ctrl-C need not wait for a long one."""
    viewings: dict[Extractor, Viewing] = {
        extractor: extractor.view(recording.timeline, device)
        for extractor in extractors
        if isinstance(extractor, PictureExtractor) and recording.timeline
    }
    rates = {e.sample_rate for e in extractors if isinstance(e, SoundExtractor)}
    frames = recording.play(picture=bool(viewings), sample_rates=rates)
    _show(frames, viewings.values(), BATCH_SIZE[device.type], stop)

    outcomes: dict[Extractor, Outcome] = {}
    for extractor in extractors:
        try:
            values = _finish(extractor, recording, viewings.get(extractor))
            outcomes[extractor] = values if np.isfinite(values).all() else "no finite features"
        except AbsentModalityError as absence:
            outcomes[extractor] = str(absence)
    return outcomes


def _show(
    frames: Iterator[Frame], viewings: Collection[Viewing], batch_size: int, stop: Event
) -> None:
    wanted = (frame for frame in frames if any(viewing.wants(frame) for viewing in viewings))
    while batch := list(islice(wanted, batch_size)):
        if stop.is_set():
            raise CancelledError
        for viewing in viewings:
            if share := [frame for frame in batch if viewing.wants(frame)]:
                viewing.add(share)


def _finish(extractor: Extractor, recording: Recording, viewing: Viewing | None) -> Values:
    if isinstance(extractor, SoundExtractor):
        samples = recording.sound.get(extractor.sample_rate)
        if samples is None or not samples.any():
            raise AbsentModalityError("no sound")
        return extractor.describe(samples)
    if viewing is None:
        raise AbsentModalityError("no picture")
    return viewing.finish()
