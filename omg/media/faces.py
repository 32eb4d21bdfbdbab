"""Finding faces with MTCNN (Zhang et al. 2016)."""

from functools import cache

import numpy as np
import torch
from facenet_pytorch import MTCNN
from numpy.typing import NDArray
from PIL import Image
from torchvision.ops import box_iou, nms

from omg.media.frame import Pixels

Boxes = NDArray[np.float32]  # (faces, 4): left, top, right, bottom in pixels

SMALLEST_FACE = 20  # pixels, in the picture that MTCNN searches
# A new face needs more proof than a followed one: textures often score up to 0.95.
FOUND, STILL_THERE = 0.97, 0.9
LAST_STAGE_SIZE = 48


class FaceDetector:
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.mtcnn = MTCNN(
            min_face_size=SMALLEST_FACE, thresholds=[0.6, 0.7, FOUND], device=device
        ).eval()

    def search(self, image: Image.Image, min_face: float) -> Boxes:
        """Every face taller than the share `min_face` of the picture's short side."""
        scale = min(1.0, SMALLEST_FACE / (min_face * min(image.size)))
        small = image.resize((round(image.width * scale), round(image.height * scale)))
        boxes = (
            self.mtcnn.detect(small.convert("RGB"))[0] if min(small.size) > SMALLEST_FACE else None
        )
        if boxes is None:
            return np.zeros((0, 4), np.float32)
        return self.follow(image, np.asarray(boxes / scale, np.float32))

    def follow(self, image: Image.Image, boxes: Boxes) -> Boxes:
        """Move boxes onto the faces near them, and drop those that hold none.

        This runs MTCNN's last stage alone, which costs a small fraction of a search.
        """
        if not len(boxes):
            return boxes
        windows = inside(image, square(boxes))
        offsets, _, scores = self._last_stage(image, windows)
        sides = np.tile(windows[:, 2:] - windows[:, :2], 2)
        moved = torch.from_numpy(inside(image, windows + offsets.numpy() * sides))
        sure = (scores[:, 1] >= STILL_THERE) & (moved[:, 2:] - moved[:, :2] > 4).all(dim=1)
        distinct = nms(moved[sure], scores[sure, 1], iou_threshold=0.3)
        return np.asarray(moved[sure][distinct].numpy(), np.float32)

    def landmarks(self, image: Image.Image, boxes: Boxes) -> NDArray[np.float32]:
        """(faces, 5, 2): x and y of the eyes, the nose and the corners of the mouth."""
        windows = inside(image, square(boxes))
        shares = self._last_stage(image, windows)[1].view(-1, 2, 5).mT.numpy()
        corners, sides = windows[:, None, :2], (windows[:, 2:] - windows[:, :2])[:, None]
        return np.asarray(corners + shares * sides, np.float32)

    @torch.inference_mode()
    def _last_stage(self, image: Image.Image, windows: Boxes) -> list[torch.Tensor]:
        crops = torch.from_numpy(np.stack([crop(image, w, LAST_STAGE_SIZE) for w in windows]))
        inputs = (crops.to(self.device).permute(0, 3, 1, 2) - 127.5) / 128
        return [output.cpu() for output in self.mtcnn.onet(inputs)]


@cache
def face_detector(device: torch.device) -> FaceDetector:
    return FaceDetector(device)


def square(boxes: Boxes, grow: float = 1.0) -> Boxes:
    """Squares about the same centres, `grow` times the boxes' longer sides."""
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    halves = grow * (boxes[:, 2:] - boxes[:, :2]).max(axis=1, keepdims=True) / 2
    return np.hstack([centres - halves, centres + halves])


def areas(boxes: Boxes) -> NDArray[np.float32]:
    return np.asarray((boxes[:, 2:] - boxes[:, :2]).prod(axis=1))


def overlaps(first: Boxes, second: Boxes) -> NDArray[np.float32]:
    """Intersection over union of every pair."""
    return np.asarray(box_iou(torch.from_numpy(first), torch.from_numpy(second)).numpy())


def inside(image: Image.Image, boxes: Boxes) -> Boxes:
    """Cut boxes off at the picture's edges. Padding instead makes MTCNN lose close-ups."""
    return np.clip(boxes, 0, np.tile(np.array(image.size, np.float32), 2))


def crop(image: Image.Image, box: NDArray[np.float32], size: int) -> Pixels:
    """The box at `size` by `size`.

    Edges stay fractional: rounding them would turn float noise into whole-pixel jumps.
    """
    edges = tuple(inside(image, box).tolist())
    return np.asarray(image.resize((size, size), Image.Resampling.BILINEAR, edges))[..., :3]
