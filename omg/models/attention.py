"""Attention pooling over time, alone or on top of an encoder's layers that are tuned with it."""

from collections.abc import Callable, Sequence
from typing import ClassVar

import torch
from pydantic import PositiveFloat, PositiveInt
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn

from omg.models.networks import AdamHead


class Attention(AdamHead):
    """Attentive statistics pooling (Okabe et al. 2018): a weighted mean and deviation of steps."""

    takes_sequences: ClassVar[bool] = True

    def layers(self, parts: Sequence[int], outputs: int) -> nn.Sequential:
        return nn.Sequential(
            self.projection(sum(parts)),
            _AttentivePool(self.hidden),
            nn.Linear(2 * self.hidden, outputs),
        )


class FineTuned(Attention):
    """The features are the encoder's frozen part, from the cache. The blocks above them learn."""

    blocks: PositiveInt = 2
    block_learning_rate: PositiveFloat = 5e-5
    standardize: bool = False  # the blocks expect their layer as it is
    _above: Callable[[int], nn.Module]

    def meet(self, above: Callable[[int], nn.Module]) -> None:
        above(self.blocks)  # so that features which cannot be tuned are refused at once
        self._above = above

    def layers(self, parts: Sequence[int], outputs: int) -> nn.Sequential:
        head = nn.Sequential(nn.LayerNorm(sum(parts)), super().layers(parts, outputs))
        return nn.Sequential(self._above(self.blocks), head)

    def optimizers(self, layers: nn.Module) -> OptimizerLRScheduler:
        blocks, head = ({"params": part.parameters()} for part in layers.children())
        return self.adam([blocks | {"lr": self.block_learning_rate}, head])


class _AttentivePool(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.relevance = nn.Sequential(nn.Linear(width, 64), nn.Tanh(), nn.Linear(64, 1))

    def forward(self, steps: Tensor) -> Tensor:
        weights = self.relevance(steps).softmax(dim=1)
        mean = (weights * steps).sum(dim=1, keepdim=True)
        variance = (weights * (steps - mean).square()).sum(dim=1)
        return torch.hstack([mean[:, 0], (variance + 1e-5).sqrt()])
