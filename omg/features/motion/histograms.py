"""HOG, HOF and MBH of one frame, around points."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from omg.features.motion.flow import Flow, Points
from omg.features.pooling import Values
from omg.media.frame import Pixels

ORIENTATIONS = 8
CELL = 16  # pixels; a patch is 2x2 cells
STILL = 0.4  # the flow up to which a pixel counts for HOF's ninth bin
OFFSET = 0.05
BINS = (ORIENTATIONS, ORIENTATIONS + 1, ORIENTATIONS, ORIENTATIONS)  # HOG, HOF, MBHx, MBHy
WIDTHS = tuple(4 * bins for bins in BINS)

Field = NDArray[np.float32]  # (height, width)


def describe(grey: Pixels, flow: Flow, points: Points) -> Values:
    """(points, 132): each kind's four cells, as the roots of their shares."""
    height, width = grey.shape
    corner = np.clip(points.round() - CELL, 0, [width - 2 * CELL, height - 2 * CELL]).astype(int)
    x, y = np.moveaxis(corner[:, None] + CELL * np.array([(0, 0), (1, 0), (0, 1), (1, 1)]), -1, 0)
    u, v = (np.ascontiguousarray(flow[..., axis]) for axis in (0, 1))
    vectors = _gradient(grey.astype(np.float32)), (u, v), _gradient(u), _gradient(v)
    kinds = []
    for (dx, dy), bins in zip(vectors, BINS, strict=True):
        cells = cv2.boxFilter(_votes(dx, dy, bins), -1, (CELL, CELL), None, (0, 0), False)
        counts = np.maximum(cells[y, x].reshape(len(points), 4 * bins), 0) + OFFSET
        kinds.append(np.sqrt(counts / counts.sum(axis=1, keepdims=True)))
    return np.hstack(kinds)


def _gradient(field: Field) -> tuple[Field, Field]:
    dx, dy = (cv2.Sobel(field, cv2.CV_32F, *order, ksize=1) for order in ((1, 0), (0, 1)))
    return np.asarray(dx, np.float32), np.asarray(dy, np.float32)


def _votes(dx: Field, dy: Field, bins: int) -> Values:
    """(height, width, bins): each pixel's magnitude, split between its two nearest orientations."""
    magnitude, angle = (np.asarray(part, np.float32).ravel() for part in cv2.cartToPolar(dx, dy))
    votes = np.zeros((magnitude.size, bins), np.float32)
    if bins > ORIENTATIONS:
        votes[:, -1] = still = magnitude <= STILL
        magnitude *= ~still
    position = angle * (ORIENTATIONS / (2 * math.pi))
    lower = position.astype(np.int32)
    upper_share = magnitude * (position - lower.astype(np.float32))
    starts, flat = np.arange(0, votes.size, bins), votes.ravel()
    flat[starts + (lower & ORIENTATIONS - 1)] = magnitude - upper_share
    flat[starts + (lower + 1 & ORIENTATIONS - 1)] = upper_share
    return votes.reshape(*dx.shape, bins)
