"""The main person's face, set upright, through an image encoder."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import torch
from PIL import Image

from omg.features.encoders.layered import Layered
from omg.features.encoders.vision import HubEncoder, TimmEncoder, image_encoder
from omg.features.picture.face import FaceExtractor
from omg.features.pooling import Mean, Pool, Sighting, Values
from omg.hardware import precision, within_memory
from omg.media.alignment import align
from omg.media.faces import Boxes, face_detector
from omg.media.frame import Pixels


class AlignedFace(Layered, FaceExtractor):
    # In place of steps in time, each patch's mean over time: what the layers above can read.
    patches: bool = False

    @property
    def encoder(self) -> HubEncoder | TimmEncoder:
        return image_encoder(self.network)

    @property
    def is_sequence(self) -> bool:
        return self.patches or super().is_sequence

    @property
    def source(self) -> Self:
        return self if self.patches else self.model_copy(update={"layer": None, "steps": None})

    def cut(self, image: Image.Image, boxes: Boxes, device: torch.device) -> list[Pixels]:
        landmarks = face_detector(device).landmarks(image, boxes)
        return [align(image, points, self.encoder.size) for points in landmarks]

    def embed(self, faces: Sequence[Pixels], device: torch.device) -> Values:
        def layers(batch: Sequence[Pixels]) -> torch.Tensor:
            with precision(device):
                if self.patches:
                    found = self.encoder.tokens(batch, device).hidden_states[self.kept_layers()]
                else:
                    found = self.encoder.layers(batch, device)
            return torch.stack(found, dim=1).float().cpu()

        return within_memory(layers, faces).numpy()

    def encode(self, sighting: Sighting) -> Sighting:
        if self.patches:
            return sighting
        return replace(sighting, values=sighting.values[self.kept_layers(), np.newaxis])

    def person_pool(self) -> Pool:
        return Mean("no face") if self.patches else self.over_time("no face")
