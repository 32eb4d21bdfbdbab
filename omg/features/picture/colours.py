"""The MediaEval paper's hue-saturation histogram."""

from collections.abc import Iterator, Sequence

import cv2
import torch
from pydantic import PositiveInt

from omg.features.picture.sampling import SampledFrames
from omg.features.pooling import Values
from omg.media.frame import Frame


class HueSaturation(SampledFrames):
    """The share of pixels in each cell: (hues * saturations,), with saturation varying fastest."""

    hues: PositiveInt = 30
    saturations: PositiveInt = 32
    short_side: PositiveInt = 240  # larger pictures are shrunk to this

    def describe(self, frames: Sequence[Frame], device: torch.device) -> Iterator[Values]:
        for frame in frames:
            hsv = cv2.cvtColor(frame.pixels(frame.size(self.short_side)), cv2.COLOR_RGB2HSV)
            levels = [self.hues, self.saturations]
            counts = cv2.calcHist([hsv], [0, 1], None, levels, [0, 180, 0, 256])
            yield (counts / counts.sum()).ravel()
