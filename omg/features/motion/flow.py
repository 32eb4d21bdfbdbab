"""Optical flow at every scale, and the camera's share of it."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from omg.media.frame import Pixels

Flow = NDArray[np.float32]  # (height, width, 2): the step in x and y
Points = NDArray[np.float32]  # (points, 2): x and y

FACTOR, MOST_SCALES, SMALLEST_SIDE = math.sqrt(2), 8, 32
LEAST_MATCHES, LEAST_INLIERS = 50, 25
CORNERS, KEYPOINTS = 1000, 500
MATCH_REACH = 25  # pixels that a keypoint may move between frames


def pyramid(grey: Pixels) -> list[Pixels]:
    """From the picture itself downwards. Empty if it is too small to track in."""
    scales: list[Pixels] = []
    while len(scales) < MOST_SCALES:
        height, width = (round(side / FACTOR ** len(scales)) for side in grey.shape)
        if min(height, width) < SMALLEST_SIDE:
            break
        scaled = cv2.resize(grey, (width, height), interpolation=cv2.INTER_AREA)
        scales.append(np.asarray(scaled, np.uint8))
    return scales


def flows(before: Sequence[Pixels], after: Sequence[Pixels]) -> list[Flow]:
    """Farneback's flow for each scale, each starting from that of the coarser one."""
    found: list[Flow] = []
    flow = np.zeros((*before[-1].shape, 2), np.float32)
    flags = cv2.OPTFLOW_FARNEBACK_GAUSSIAN | cv2.OPTFLOW_USE_INITIAL_FLOW
    for first, second in zip(before[::-1], after[::-1], strict=True):
        guess = cv2.resize(flow, first.shape[::-1]) * np.float32(len(first) / len(flow))
        raw = cv2.calcOpticalFlowFarneback(first, second, guess, 0.5, 0, 10, 2, 7, 1.5, flags)
        flow = np.asarray(
            cv2.merge([cv2.medianBlur(axis, 5) for axis in cv2.split(raw)]), np.float32
        )
        found.append(flow)
    return found[::-1]


def at(field: NDArray[np.float32], points: Points) -> NDArray[np.float32]:
    """A field's values at the pixels nearest to the points."""
    x, y = np.clip(points.round(), 0, np.array(field.shape[1::-1]) - 1).astype(np.intp).T
    return np.asarray(field[y, x])


class View:
    """One frame, with what is needed to compare it with the one before and the one after."""

    def __init__(self, grey: Pixels, background: Pixels | None) -> None:
        """`background` is zero where people are, whose movement is not the camera's."""
        self.scales, self.background = pyramid(grey), background
        keypoints, self.signatures = cv2.ORB.create(KEYPOINTS).detectAndCompute(grey, background)
        self.keypoints = np.array([point.pt for point in keypoints], np.float32).reshape(-1, 2)


def steadied(before: View, after: View, flow: Flow) -> Pixels | None:
    """`after` as if the camera had stood still, or None where its motion cannot be told."""
    grey = before.scales[0]
    found = cv2.goodFeaturesToTrack(grey, CORNERS, 0.001, 3, mask=before.background)
    corners = np.zeros((0, 2), np.float32) if found is None else found.reshape(-1, 2)
    sources, targets = _matches(before, after)
    sources = np.vstack([sources, corners])
    targets = np.vstack([targets, corners + at(flow, np.asarray(corners, np.float32))])
    if len(sources) < LEAST_MATCHES:
        return None
    homography, inliers = cv2.findHomography(sources, targets, cv2.RANSAC, 1.0)
    if homography is None or inliers.sum() < LEAST_INLIERS:
        return None
    # What has left the picture keeps its old pixels, so that the edge shows no motion.
    flags, border = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, cv2.BORDER_TRANSPARENT
    size = grey.shape[::-1]
    warped = cv2.warpPerspective(after.scales[0], homography, size, grey.copy(), flags, border)
    return np.asarray(warped, np.uint8)


def _matches(before: View, after: View) -> tuple[Points, Points]:
    if not (len(before.keypoints) and len(after.keypoints)):
        return before.keypoints[:0], after.keypoints[:0]
    matcher = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True)
    matches = matcher.match(before.signatures, after.signatures)
    sources = before.keypoints[[match.queryIdx for match in matches]]
    targets = after.keypoints[[match.trainIdx for match in matches]]
    near = np.abs(sources - targets).max(axis=1) < MATCH_REACH
    return sources[near], targets[near]
