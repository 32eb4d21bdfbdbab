"""What an extractor implements."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import PositiveInt

from omg.component import Component
from omg.config.settings import Modality
from omg.media.frame import Frame, Timeline
from omg.media.sound import Samples

Values = NDArray[np.float32]  # finite; (features,) or (steps, features), alike for every clip


class Extractor(Component, ABC):
    """Its output depends on the media and its settings alone, which is why it can be cached.

    A clip that holds nothing for it raises `AbsentModalityError`.
    """

    modality: ClassVar[Modality]
    version: ClassVar[int] = 1  # raise it when the same settings come to give other values

    def weights_digest(self) -> str:
        """A checksum of the pretrained weights in use, if any."""
        return ""

    @property
    def is_sequence(self) -> bool:
        return False


class SoundExtractor(Extractor):
    modality: ClassVar[Modality] = "audio"
    sample_rate: PositiveInt

    @abstractmethod
    def describe(self, samples: Samples) -> Values: ...


class Viewing(ABC):
    """One extractor's pass over one clip. Frames stream by, so memory does not grow with it."""

    @abstractmethod
    def wants(self, frame: Frame) -> bool: ...

    @abstractmethod
    def add(self, frames: Sequence[Frame]) -> None:
        """Take the next batch of wanted frames."""

    @abstractmethod
    def finish(self) -> Values: ...


class PictureExtractor(Extractor):
    @abstractmethod
    def view(self, timeline: Timeline, device: torch.device) -> Viewing: ...
