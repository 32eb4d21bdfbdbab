"""Whole frames through an image network: their mean, or a sequence of fixed length."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import torch
from pydantic import PositiveInt

from omg.config.settings import Modality
from omg.errors import AbsentModalityError
from omg.features.extractor import Values, Viewing
from omg.features.image import ImageEncoder, PooledImageEncoder, RunningMean, Sampling
from omg.media.frame import Frame, Timeline


class MeanFrame(PooledImageEncoder):
    """The input of the paper's CNN-Visual: (features,)."""

    modality: ClassVar[Modality] = "frame"

    def view(self, timeline: Timeline, device: torch.device) -> Viewing:
        return _MeanViewing(self, timeline, device)


class FrameSequence(ImageEncoder):
    """The input of the paper's LSTM-Visual: (length, features), evenly spread in time.

    A shorter clip gives every frame, after as many repeats of the first as it lacks.
    """

    modality: ClassVar[Modality] = "frame"
    length: PositiveInt = 20

    @property
    def is_sequence(self) -> bool:
        return True

    def view(self, timeline: Timeline, device: torch.device) -> Viewing:
        return _SequenceViewing(self, timeline, device)


class _MeanViewing(Viewing):
    def __init__(self, encoder: MeanFrame, timeline: Timeline, device: torch.device) -> None:
        self.encoder, self.device = encoder, device
        self.sampling = Sampling(timeline, encoder.frames_per_second)
        self.mean = RunningMean()

    def wants(self, frame: Frame) -> bool:
        return self.sampling.weight(frame) > 0

    def add(self, frames: Sequence[Frame]) -> None:
        embeddings = self.encoder.embed_whole(frames, self.device)
        for frame, values in zip(frames, embeddings, strict=True):
            self.mean.add(values, self.sampling.weight(frame))

    def finish(self) -> Values:
        if not self.mean.weight:
            raise AbsentModalityError("no picture")
        return self.mean.value


class _SequenceViewing(Viewing):
    def __init__(self, encoder: FrameSequence, timeline: Timeline, device: torch.device) -> None:
        self.encoder, self.device = encoder, device
        self.takes_all = timeline.count <= encoder.length
        self.instants = np.linspace(timeline.first, timeline.last, encoder.length)
        self.steps: list[Values] = []

    def repeats(self, frame: Frame) -> int:
        return 1 if self.takes_all else frame.shown_at(self.instants)

    def wants(self, frame: Frame) -> bool:
        return self.repeats(frame) > 0

    def add(self, frames: Sequence[Frame]) -> None:
        embeddings = self.encoder.embed_whole(frames, self.device)
        for frame, values in zip(frames, embeddings, strict=True):
            self.steps += [values] * self.repeats(frame)

    def finish(self) -> Values:
        if not self.steps:
            raise AbsentModalityError("no picture")
        length = self.encoder.length
        return np.stack(([self.steps[0]] * length + self.steps)[-length:])
