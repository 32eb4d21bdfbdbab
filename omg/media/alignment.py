"""Turning, scaling and moving a face so that its landmarks lie where every other face's do."""

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from omg.media.frame import Pixels

# Eyes, nose and corners of the mouth, as x + iy in shares of the side.
TEMPLATE = np.array([0.29 + 0.35j, 0.71 + 0.35j, 0.5 + 0.58j, 0.33 + 0.8j, 0.67 + 0.8j])


def align(image: Image.Image, landmarks: NDArray[np.float32], size: int) -> Pixels:
    """The face at `size` by `size`, from its five landmarks (x, y)."""
    # In complex numbers a similarity transform is a line, fitted here from template to picture.
    turn, shift = np.polyfit(TEMPLATE * size, landmarks @ np.array([1, 1j]), 1)
    factor = max(1, int(abs(turn)))  # a warp does not smooth, so large faces are shrunk first
    turn, shift = turn / factor, shift / factor
    shift += (turn - 1) * (0.5 + 0.5j)  # OpenCV counts from the first pixel's centre
    matrix = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    pixels = np.asarray(image.reduce(factor))
    warped = cv2.warpAffine(pixels, matrix, (size, size), None, flags, cv2.BORDER_REPLICATE)
    return np.asarray(warped, np.uint8)[..., :3]
