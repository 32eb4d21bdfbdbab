"""Following points through the flow of one scale."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from omg.features.motion import histograms
from omg.features.motion.flow import Flow, Points, at
from omg.features.pooling import Values
from omg.media.frame import Pixels

STEPS, SPANS = 15, 3
GRID = 5  # pixels between seeds
QUALITY = 0.001  # of the picture's largest minimum eigenvalue
# In pixels of the finest scale.
STATIC, ERRATIC = math.sqrt(3), 50  # deviations of position
JUMP, JUMP_SHARE = 20, 0.7
CAMERA_ONLY = 1

PARTS = tuple(SPANS * width for width in histograms.WIDTHS)


@dataclass(frozen=True)
class Tracks:
    paths: NDArray[np.float32]  # (tracks, 16, 2), in pixels of the finest scale
    descriptors: Values  # (tracks, 396): HOG, HOF, MBHx, MBHy


class Tracker:
    def __init__(self, zoom: float) -> None:
        """`zoom` takes this scale's pixels to the finest scale's."""
        self._zoom = zoom
        self._age = np.zeros(0, np.intp)
        self._paths = np.zeros((0, STEPS + 1, 2), np.float32)
        self._own_step = np.zeros(0, np.float32)  # the largest, without the camera's motion
        self._sums = np.zeros((0, SPANS, sum(histograms.WIDTHS)), np.float32)

    def step(self, grey: Pixels, flow: Flow, steady_flow: Flow) -> Tracks:
        """Move from `grey` to the next frame. Return the tracks that end there and are kept."""
        self._seed(grey)
        rows, points = np.arange(len(self._age)), self._points
        span = self._age // (STEPS // SPANS)
        self._sums[rows, span] += histograms.describe(grey, steady_flow, points)
        self._own_step = np.maximum(self._own_step, np.hypot(*at(steady_flow, points).T))
        self._age += 1
        self._paths[rows, self._age] = moved = points + at(flow, points)

        inside = ((moved > 0) & (moved < grey.shape[::-1])).all(axis=1)
        ended = np.flatnonzero(inside & (self._age == STEPS))
        paths = self._paths[ended] * np.float32(self._zoom)
        kept = _moves_naturally(paths) & (self._own_step[ended] * self._zoom > CAMERA_ONLY)
        means = self._sums[ended[kept]] / np.float32(STEPS // SPANS)
        kinds = np.split(means, np.cumsum(histograms.WIDTHS)[:-1], axis=2)
        flat = [kind.reshape(len(means), width) for kind, width in zip(kinds, PARTS, strict=True)]

        live = inside & (self._age < STEPS)
        self._age, self._paths = self._age[live], self._paths[live]
        self._own_step, self._sums = self._own_step[live], self._sums[live]
        return Tracks(paths[kept], np.hstack(flat))

    @property
    def _points(self) -> Points:
        return self._paths[np.arange(len(self._age)), self._age]

    def _seed(self, grey: Pixels) -> None:
        """Start a track in each cell that has texture and no live one."""
        texture = cv2.cornerMinEigenVal(grey, 3, ksize=3)
        free = texture[GRID // 2 :: GRID, GRID // 2 :: GRID] > QUALITY * max(texture.max(), 1e-6)
        x, y = np.minimum(self._points // GRID, np.array(free.shape[::-1]) - 1).astype(int).T
        free[y, x] = False
        seeds = np.argwhere(free)[:, ::-1] * GRID + GRID // 2
        self._age, self._paths = _extend(self._age, len(seeds)), _extend(self._paths, len(seeds))
        self._own_step = _extend(self._own_step, len(seeds))
        self._sums = _extend(self._sums, len(seeds))
        self._paths[len(self._paths) - len(seeds) :, 0] = seeds


def _extend(rows: NDArray[Any], count: int) -> NDArray[Any]:
    return np.concatenate([rows, np.zeros((count, *rows.shape[1:]), rows.dtype)])


def _moves_naturally(paths: NDArray[np.float32]) -> NDArray[np.bool_]:
    spread = paths.std(axis=1).max(axis=1)
    steps = np.linalg.norm(np.diff(paths, axis=1), axis=2)
    longest = steps.max(axis=1)
    jumps = (longest > JUMP) & (longest > JUMP_SHARE * steps.sum(axis=1))
    return np.asarray((spread >= STATIC) & (spread <= ERRATIC) & ~jumps)
