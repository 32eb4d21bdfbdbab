"""The paper's two heads."""

from collections.abc import Iterable
from typing import Annotated, ClassVar

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn

from omg.models.neural import NeuralRegressor

Rate = Annotated[float, Field(ge=0, lt=1)]


class Mlp(NeuralRegressor):
    """The head of CNN-Face and CNN-Visual."""

    hidden: PositiveInt = 1024
    dropout: Rate = 0.25
    learning_rate: PositiveFloat = 1.0

    def layers(self, width: int) -> nn.Module:
        return _perceptron(width, self.hidden, self.dropout)

    def optimizers(self, parameters: Iterable[nn.Parameter]) -> OptimizerLRScheduler:
        return torch.optim.Adadelta(parameters, self.learning_rate, rho=0.95)


class Lstm(NeuralRegressor):
    """The head of LSTM-Visual."""

    takes_sequences: ClassVar[bool] = True
    depth: PositiveInt = 3
    hidden: PositiveInt = 512
    dropout: Rate = 0.5
    learning_rate: PositiveFloat = 5e-4
    decay: PositiveFloat = 0.95
    decay_every: PositiveInt = 10  # epochs

    def layers(self, width: int) -> nn.Module:
        between = self.dropout if self.depth > 1 else 0
        lstm = nn.LSTM(width, self.hidden, self.depth, batch_first=True, dropout=between)
        return nn.Sequential(_LastStep(lstm), _perceptron(self.hidden, self.hidden, self.dropout))

    def optimizers(self, parameters: Iterable[nn.Parameter]) -> OptimizerLRScheduler:
        adam = torch.optim.Adam(parameters, self.learning_rate, fused=True)
        return [adam], [torch.optim.lr_scheduler.StepLR(adam, self.decay_every, self.decay)]


class _LastStep(nn.Module):
    def __init__(self, lstm: nn.LSTM) -> None:
        super().__init__()
        self.lstm = lstm

    def forward(self, sequences: Tensor) -> Tensor:
        states: Tensor = self.lstm(sequences)[0]
        return states[:, -1]


def _perceptron(width: int, hidden: int, dropout: float) -> nn.Module:
    return nn.Sequential(
        nn.Dropout(dropout), nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, 1)
    )
