"""The LightningModule that every network regressor trains."""

from collections.abc import Callable, Iterable
from dataclasses import asdict

import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn

from omg.evaluation.metrics import Scores
from omg.models.regressor import Task

Optimizers = Callable[[Iterable[nn.Parameter]], OptimizerLRScheduler]

MOST_DEVIATIONS = 3.0


class Head(LightningModule):
    """Layers between scaled features and the rating scale. Its state dict is the whole model."""

    shift: Tensor
    spread: Tensor
    limit: Tensor
    scale: Tensor
    squash: Tensor

    def __init__(self, layers: nn.Module, width: int, optimizers: Optimizers) -> None:
        super().__init__()
        self.layers = layers
        self._optimizers = optimizers
        self._unit = 1.0
        self._validated: list[Tensor] = []
        self.register_buffer("shift", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))
        self.register_buffer("limit", torch.tensor(torch.inf))
        self.register_buffer("scale", torch.tensor([-1.0, 1.0]))
        self.register_buffer("squash", torch.tensor(False))

    def adapt(self, task: Task, *, standardize: bool, squash: bool) -> None:
        """Take the inputs' and the output's ranges from the training rows."""
        if standardize:
            inputs = torch.from_numpy(task.train.inputs).flatten(end_dim=-2)
            deviation, self.shift = torch.std_mean(inputs, dim=0, correction=0)
            if task.one_unit:
                deviation = deviation.square().mean().sqrt().expand_as(deviation)
            else:  # a unit that is all but dead in training would explode on new clips
                self.limit = torch.tensor(MOST_DEVIATIONS)
            self.spread = deviation.where(deviation > 1e-6 * self.shift.abs(), torch.inf)
        self.scale = torch.tensor(task.scale, dtype=torch.float32)
        self.squash = torch.tensor(squash)
        self._unit = task.unit

    def forward(self, inputs: Tensor) -> Tensor:
        scaled = ((inputs - self.shift) / self.spread).clamp(-self.limit, self.limit)
        output: Tensor = self.layers(scaled)[:, 0]
        share = torch.where(self.squash, output.sigmoid(), (output + 1) / 2)
        return torch.lerp(self.scale[0], self.scale[1], share)

    def predict(self, inputs: Tensor) -> Tensor:
        """Kept on the scale: a linear output leaves it far behind on unfamiliar clips."""
        return self.forward(inputs).clamp(*self.scale)

    def training_step(self, batch: list[Tensor]) -> Tensor:
        inputs, labels = batch
        loss = nn.functional.mse_loss(self(inputs), labels)
        self.log("train_mse", loss, on_step=False, on_epoch=True, batch_size=len(labels))
        return loss / self._unit**2

    def validation_step(self, batch: list[Tensor]) -> None:
        inputs, labels = batch
        self._validated.append(torch.stack([labels, self.predict(inputs)]))

    def on_validation_epoch_end(self) -> None:
        # CCC is not an average over clips, so it cannot be averaged over batches.
        scores = Scores.of(*torch.cat(self._validated, dim=1).cpu())
        self._validated.clear()
        self.log_dict({f"validation_{name}": value for name, value in asdict(scores).items()})

    def configure_optimizers(self) -> OptimizerLRScheduler:
        return self._optimizers(self.parameters())
