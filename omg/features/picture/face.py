"""The main person's face through an image network."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

import torch
from PIL import Image
from pydantic import Field, PositiveFloat

from omg.config.settings import Modality
from omg.features.extractor import Viewing
from omg.features.picture.image import ImageEncoder
from omg.features.picture.sampling import SampledViewing, evenly
from omg.features.pooling import Mean, Pool, Sighting, Values
from omg.media.faces import areas, crop, face_detector
from omg.media.frame import Frame, Timeline
from omg.media.tracks import FaceTracker


class MeanFace(ImageEncoder):
    """The input of the OMG paper's CNN-Face, over the frames that show the main person.

    The main person is the one whose face covers the most picture, summed over the clip or window.
    """

    frames_per_second: PositiveFloat | None = None  # None is every frame
    min_face: Annotated[float, Field(gt=0, le=1)] = 0.05  # share of the frame's short side

    @property
    def modality(self) -> Modality:
        return "face"

    def view(self, timeline: Timeline, device: torch.device) -> Viewing:
        return _FaceViewing(self, timeline, device)

    def pool(self) -> Pool:
        return _MainPerson()


@dataclass(frozen=True, kw_only=True)
class _Face(Sighting):
    person: int
    area: float  # as a share of the picture


class _FaceViewing(SampledViewing):
    def __init__(self, encoder: MeanFace, timeline: Timeline, device: torch.device) -> None:
        super().__init__(evenly(timeline, encoder.frames_per_second))
        self._encoder, self._device = encoder, device
        self._tracker = FaceTracker(face_detector(device), encoder.min_face)

    def see(self, frames: Sequence[Frame]) -> Iterator[Sighting]:
        backbone = self._encoder.backbone
        crops, owners = [], []
        for frame in frames:
            image = Image.fromarray(frame.pixels())
            for person, box in self._tracker.update(image, frame.time).items():
                crops.append(crop(image, box, backbone.input_size(self._encoder.size)))
                owners.append((frame, person, areas(box[None])[0] / (image.width * image.height)))
        if crops:
            embeddings = backbone.run(crops, self._device)[self._encoder.layer]
            for (frame, person, area), values in zip(owners, embeddings, strict=True):
                yield _Face(frame.time, values, self.weight(frame), person=person, area=area)


class _MainPerson(Pool):
    """Keeps a mean per person, since who the main one is shows only at the end."""

    def __init__(self) -> None:
        self._means: dict[int, Mean] = defaultdict(lambda: Mean("no face"))
        self._presence: dict[int, float] = defaultdict(float)

    def add(self, sighting: Sighting) -> None:
        assert isinstance(sighting, _Face)
        self._means[sighting.person].add(sighting)
        self._presence[sighting.person] += sighting.weight * sighting.area

    def finish(self) -> Values:
        return self._means[max(self._presence, key=self._presence.__getitem__, default=0)].finish()
