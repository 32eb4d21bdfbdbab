"""What a regressor implements. One is fitted per target."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import NDArray

from omg.component import Component

Inputs = NDArray[np.float32]  # (clips, features), or (clips, steps, features) for sequences
Vector = NDArray[np.float64]

CHECKPOINT = "checkpoint.safetensors"


@dataclass(frozen=True)
class Examples:
    inputs: Inputs
    labels: Vector


@dataclass(frozen=True)
class Task:
    """All that fitting may see. Test clips are not in it."""

    target: str
    scale: tuple[float, float]  # the ends of the rating scale
    train: Examples
    validation: Examples
    seed: int
    device: torch.device
    log: Callable[[Mapping[str, float], int], None]  # values at a step of a curve

    @property
    def unit(self) -> float:
        """What counts as 1 on this scale, so that settings suit ratings in any units.

        It is 1 for both of the paper's scales, 0..1 and -1..1.
        """
        low, high = self.scale
        return (high - low) / 2 if low < 0 else high - low


class Regressor(Component, ABC):
    takes_sequences: ClassVar[bool] = False  # if not, it gets each sequence's mean over time

    @abstractmethod
    def fit(self, task: Task) -> Mapping[str, float]:
        """Learn from the training rows, and return the settings chosen on the validation rows."""

    @abstractmethod
    def predict(self, inputs: Inputs) -> Vector:
        """One value per clip, which depends on no other clip."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write what was fitted as plain data, never as a pickle."""

    @abstractmethod
    def load(self, folder: Path, device: torch.device) -> None: ...
