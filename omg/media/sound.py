"""Collecting a clip's sound while it is decoded."""

import numpy as np
from av import AudioFrame, AudioResampler
from numpy.typing import NDArray

Samples = NDArray[np.float32]  # mono, full scale at 1


class Soundtrack:
    """Mono samples at one rate, from frames of any rate, format and channel layout."""

    def __init__(self, sample_rate: int) -> None:
        self.sample_rate = sample_rate
        self._resampler = AudioResampler(format="fltp", rate=sample_rate, frame_size=sample_rate)
        self._pieces: list[Samples] = [np.zeros(0, np.float32)]

    def add(self, frame: AudioFrame | None) -> None:
        # FFmpeg's own downmix would make stereo 3 dB louder than the same sound in mono.
        self._pieces += [
            piece.to_ndarray().mean(axis=0, dtype=np.float32)
            for piece in self._resampler.resample(frame)
        ]

    def finish(self, start: float, end: float) -> Samples:
        """The samples between two times, counted from the first frame added."""
        self.add(None)
        samples = np.concatenate(self._pieces)
        first, last = np.clip(np.array([start, end]) * self.sample_rate, 0, len(samples)).round()
        return samples[int(first) : int(last)]
