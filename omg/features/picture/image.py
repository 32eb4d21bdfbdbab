"""What the extractors built on an image network share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import torch
from pydantic import PositiveInt

from omg.component import UserPath
from omg.features.extractor import PictureExtractor
from omg.features.networks import Layer
from omg.features.picture.backbone import Backbone, load_backbone
from omg.features.pooling import Values
from omg.media.frame import Frame


class ImageEncoder(PictureExtractor):
    network: str  # a timm name
    weights: UserPath | None = None  # a file in place of the network's published weights
    size: PositiveInt | None = None  # input side in pixels; None is the network's own
    layer: Layer = "pooled"

    @property
    def backbone(self) -> Backbone:
        return load_backbone(self.network, self.weights)

    def weights_digest(self) -> str:
        classifier = self.backbone.classifier.digest if self.layer == "prob" else ""
        return self.backbone.trunk.digest + classifier

    def packed(self, folder: Path) -> Self:
        network = self.backbone.pack(folder, classifier=self.layer == "prob")
        return self.model_copy(update={"network": network, "weights": None})

    def describe(self, frames: Sequence[Frame], device: torch.device) -> list[Values]:
        """Embed whole frames, each in one pass however many extractors use this network."""
        size = self.backbone.input_size(self.size)
        key = self.backbone, size
        if fresh := [frame for frame in frames if key not in frame.memo]:
            activations = self.backbone.run([frame.pixels((size, size)) for frame in fresh], device)
            for row, frame in enumerate(fresh):
                frame.memo[key] = activations, row
        passes = (frame.memo[key] for frame in frames)
        return [activations[self.layer][row] for activations, row in passes]
