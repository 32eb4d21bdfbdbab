"""The OMG paper's two heads, and what the others share."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn

from omg.models.neural import NeuralRegressor

Rate = Annotated[float, Field(ge=0, lt=1)]


class Mlp(NeuralRegressor):
    """The head of CNN-Face and CNN-Visual."""

    hidden: PositiveInt = 1024
    dropout: Rate = 0.25
    learning_rate: PositiveFloat = 1.0

    def layers(self, parts: Sequence[int], outputs: int) -> nn.Module:
        return _perceptron(sum(parts), self.hidden, outputs, self.dropout)

    def optimizers(self, layers: nn.Module) -> OptimizerLRScheduler:
        return torch.optim.Adadelta(layers.parameters(), self.learning_rate, rho=0.95)


class Lstm(NeuralRegressor):
    """The head of LSTM-Visual."""

    takes_sequences: ClassVar[bool] = True
    depth: PositiveInt = 3
    hidden: PositiveInt = 512
    dropout: Rate = 0.5
    learning_rate: PositiveFloat = 5e-4
    decay: PositiveFloat = 0.95
    decay_every: PositiveInt = 10  # epochs

    def layers(self, parts: Sequence[int], outputs: int) -> nn.Module:
        between = self.dropout if self.depth > 1 else 0
        lstm = nn.LSTM(sum(parts), self.hidden, self.depth, batch_first=True, dropout=between)
        head = _perceptron(self.hidden, self.hidden, outputs, self.dropout)
        return nn.Sequential(_LastStep(lstm), head)

    def optimizers(self, layers: nn.Module) -> OptimizerLRScheduler:
        adam = torch.optim.Adam(layers.parameters(), self.learning_rate, fused=True)
        return [adam], [torch.optim.lr_scheduler.StepLR(adam, self.decay_every, self.decay)]


class AdamHead(NeuralRegressor):
    hidden: PositiveInt = 256
    dropout: Rate = 0.3
    learning_rate: PositiveFloat = 3e-4
    weight_decay: NonNegativeFloat = 0.1

    def projection(self, width: int) -> nn.Module:
        return nn.Sequential(nn.Dropout(self.dropout), nn.Linear(width, self.hidden), nn.GELU())

    def optimizers(self, layers: nn.Module) -> OptimizerLRScheduler:
        return self.adam([{"params": layers.parameters()}])

    def adam(self, groups: list[dict[str, Any]]) -> OptimizerLRScheduler:
        rate, decay = self.learning_rate, self.weight_decay
        return torch.optim.AdamW(groups, rate, weight_decay=decay, fused=True)


class _LastStep(nn.Module):
    def __init__(self, lstm: nn.LSTM) -> None:
        super().__init__()
        self.lstm = lstm

    def forward(self, sequences: Tensor) -> Tensor:
        states: Tensor = self.lstm(sequences)[0]
        return states[:, -1]


def _perceptron(width: int, hidden: int, outputs: int, dropout: float) -> nn.Module:
    return nn.Sequential(
        nn.Dropout(dropout), nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, outputs)
    )
