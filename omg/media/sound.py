"""A clip's sound, handed on in pieces while it is decoded."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from av import AudioFrame, AudioResampler
from numpy.typing import NDArray

Samples = NDArray[np.float32]  # mono, full scale at 1


@dataclass(frozen=True)
class Sound:
    samples: Samples
    sample_rate: int
    time: float  # of the first sample

    @property
    def until(self) -> float:
        return self.time + len(self.samples) / self.sample_rate

    def between(self, start: float, end: float) -> "Sound":
        edges = (np.array([start, end]) - self.time) * self.sample_rate
        # The offset breaks ties alike in every piece, so that no sample is lost or doubled.
        first, last = np.clip(edges + 1e-3, 0, len(self.samples)).round().astype(int)
        time = self.time + first / self.sample_rate
        return Sound(self.samples[first:last], self.sample_rate, time)


class Soundtrack:
    """Mono samples at one rate, from frames of any rate, format and channel layout."""

    def __init__(self, sample_rate: int, time: float) -> None:
        self._rate, self._start, self._count = sample_rate, time, 0
        self._resampler = AudioResampler(format="fltp", rate=sample_rate, frame_size=sample_rate)

    def add(self, frame: AudioFrame | None) -> Iterator[Sound]:
        """The seconds that this frame completes. None ends the track."""
        for piece in self._resampler.resample(frame):
            # FFmpeg's own downmix would make stereo 3 dB louder than the same sound in mono.
            samples = piece.to_ndarray().mean(axis=0, dtype=np.float32)
            yield Sound(samples, self._rate, self._start + self._count / self._rate)
            self._count += len(samples)
