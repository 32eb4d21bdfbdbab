"""Whole frames through an image network: their mean, or a sequence of fixed length."""

import numpy as np
from pydantic import PositiveInt

from omg.errors import AbsentModalityError
from omg.features.picture.image import ImageEncoder
from omg.features.picture.sampling import FrameExtractor, SampledFrames, evenly
from omg.features.pooling import Pool, Sighting, Values
from omg.media.frame import Instants, Timeline


class MeanFrame(ImageEncoder, SampledFrames):
    """The input of the OMG paper's CNN-Visual, and the MediaEval paper's CNN features."""


class FrameSequence(ImageEncoder, FrameExtractor):
    """The input of the OMG paper's LSTM-Visual: (length, features), evenly spread in time.

    A shorter clip gives every frame, after as many repeats of the first as it lacks.
    """

    length: PositiveInt = 20

    @property
    def is_sequence(self) -> bool:
        return True

    def instants(self, timeline: Timeline) -> Instants | None:
        if timeline.window:
            return evenly(timeline, self.length / timeline.window)
        if timeline.steps(timeline.duration) <= self.length:
            return None
        return np.linspace(timeline.first, timeline.until - timeline.step, self.length)

    def pool(self) -> Pool:
        return _Steps(self.length)


class _Steps(Pool):
    def __init__(self, length: int) -> None:
        self._length = length
        self._steps: list[Values] = []

    def add(self, sighting: Sighting) -> None:
        self._steps += [sighting.values] * sighting.weight

    def finish(self) -> Values:
        if not self._steps:
            raise AbsentModalityError("no picture")
        return np.stack(([self._steps[0]] * self._length + self._steps)[-self._length :])
