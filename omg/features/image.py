"""What the extractors built on an image network share."""

from collections.abc import Sequence

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt

from omg.component import UserPath
from omg.features.backbone import Backbone, Pooling, load_backbone
from omg.features.extractor import PictureExtractor, Values
from omg.media.frame import Frame, Instants, Timeline


class ImageEncoder(PictureExtractor):
    network: str  # a timm name
    weights: UserPath | None = None  # a file in place of the network's published weights
    size: PositiveInt | None = None  # input side in pixels; None is the network's own
    pooling: Pooling = "mean"  # over the positions of the last feature map

    @property
    def backbone(self) -> Backbone:
        return load_backbone(self.network, self.weights)

    def weights_digest(self) -> str:
        return self.backbone.digest

    def embed_whole(self, frames: Sequence[Frame], device: torch.device) -> list[Values]:
        """Embed whole frames, each once however many extractors use this network."""
        size = self.backbone.input_size(self.size)
        key = self.backbone, size
        if fresh := [frame for frame in frames if key not in frame.memo]:
            images = [frame.pixels((size, size)) for frame in fresh]
            for frame, embedding in zip(fresh, self.backbone.embed(images, device), strict=True):
                frame.memo[key] = embedding
        return [frame.memo[key][self.pooling] for frame in frames]


class PooledImageEncoder(ImageEncoder):
    frames_per_second: PositiveFloat | None = None  # None is every frame


class Sampling:
    """How much each frame counts in a mean over time. Zero leaves it out."""

    def __init__(self, timeline: Timeline, frames_per_second: float | None) -> None:
        self._instants: Instants | None = None
        if frames_per_second:
            # The middles of equal spans: even a very short clip gets one, and not its first frame.
            count = max(1, round(timeline.duration * frames_per_second + 0.01))
            self._instants = timeline.first + (np.arange(count) + 0.5) * timeline.duration / count

    def weight(self, frame: Frame) -> int:
        return 1 if self._instants is None else frame.shown_at(self._instants)


class RunningMean:
    def __init__(self) -> None:
        self._sum = np.zeros(())
        self.weight = 0

    def add(self, values: Values, weight: int) -> None:
        self._sum = self._sum + weight * values.astype(np.float64)
        self.weight += weight

    @property
    def value(self) -> Values:
        return (self._sum / self.weight).astype(np.float32)
