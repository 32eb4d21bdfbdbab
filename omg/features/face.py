"""The main person's face through an image network."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated, ClassVar

import torch
from PIL import Image
from pydantic import Field

from omg.config.settings import Modality
from omg.errors import AbsentModalityError
from omg.features.extractor import Values, Viewing
from omg.features.image import PooledImageEncoder, RunningMean, Sampling
from omg.media.faces import areas, crop, face_detector
from omg.media.frame import Frame, Timeline
from omg.media.tracks import FaceTracker


class MeanFace(PooledImageEncoder):
    """The input of the paper's CNN-Face: (features,), over the frames that show the main person.

    The main person is the one whose face covers the most picture, summed over the clip.
    """

    modality: ClassVar[Modality] = "face"
    min_face: Annotated[float, Field(gt=0, le=1)] = 0.05  # share of the frame's short side

    def view(self, timeline: Timeline, device: torch.device) -> Viewing:
        return _FaceViewing(self, timeline, device)


class _FaceViewing(Viewing):
    """Keeps a mean per person, since who the main one is shows only at the end."""

    def __init__(self, encoder: MeanFace, timeline: Timeline, device: torch.device) -> None:
        self.encoder, self.device = encoder, device
        self.sampling = Sampling(timeline, encoder.frames_per_second)
        self.tracker = FaceTracker(face_detector(device), encoder.min_face)
        self.means: dict[int, RunningMean] = defaultdict(RunningMean)
        self.presence: dict[int, float] = defaultdict(float)

    def wants(self, frame: Frame) -> bool:
        return self.sampling.weight(frame) > 0

    def add(self, frames: Sequence[Frame]) -> None:
        size = self.encoder.backbone.input_size(self.encoder.size)
        crops, owners = [], []
        for frame in frames:
            image, weight = Image.fromarray(frame.pixels()), self.sampling.weight(frame)
            for person, box in self.tracker.update(image, frame.time).items():
                self.presence[person] += weight * areas(box[None])[0] / (image.width * image.height)
                crops.append(crop(image, box, size))
                owners.append((person, weight))
        if crops:
            embeddings = self.encoder.backbone.embed(crops, self.device)
            for (person, weight), embedding in zip(owners, embeddings, strict=True):
                self.means[person].add(embedding[self.encoder.pooling], weight)

    def finish(self) -> Values:
        if not self.presence:
            raise AbsentModalityError("no face")
        return self.means[max(self.presence, key=self.presence.__getitem__)].value
