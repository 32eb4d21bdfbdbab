"""Training a head with Lightning, behind the regressor interface."""

import math
from abc import abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from pydantic import PositiveInt
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import EarlyStopping
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.utils.data import BatchSampler, DataLoader, RandomSampler, TensorDataset

from omg.console import progress
from omg.errors import OmgError
from omg.evaluation.metrics import MEASURES, Metric, Scores
from omg.models.head import Head
from omg.models.regressor import CHECKPOINT, Choice, Examples, Inputs, Regressor, Task, Vector

PREDICTION_BATCH = 256


class NeuralRegressor(Regressor):
    batch_size: PositiveInt = 64
    max_epochs: PositiveInt = 200
    patience: PositiveInt = 20  # epochs without a better validation score
    metric: Metric | None = "ccc"
    standardize: bool = True
    sigmoid_targets: tuple[str, ...] = ("arousal",)  # the others have a linear output
    _head: Head

    @abstractmethod
    def layers(self, width: int) -> nn.Module:
        """From `width` features to (batch, 1)."""

    @abstractmethod
    def optimizers(self, parameters: Iterable[nn.Parameter]) -> OptimizerLRScheduler: ...

    def fit(self, task: Task) -> Choice:
        torch.manual_seed(task.seed)
        head = self._new_head(task.train.inputs.shape[-1])
        head.adapt(task, standardize=self.standardize, squash=task.target in self.sigmoid_targets)
        with progress(f"Training {task.target}, at most", self.max_epochs, "epoch") as bar:
            epochs = _Epochs(task, metric := self.metric_for(task), bar)
            mode = "min" if metric == "mse" else "max"
            stopping = EarlyStopping(f"validation_{metric}", 0, self.patience, mode=mode)
            trainer = Trainer(
                accelerator=task.device.type,
                devices=1 if task.device.index is None else [task.device.index],
                max_epochs=self.max_epochs,
                callbacks=[epochs, stopping],
                plugins=[LightningEnvironment()],  # one process, even inside a cluster's job
                logger=False,
                enable_checkpointing=False,
                enable_progress_bar=False,
                enable_model_summary=False,
                num_sanity_val_steps=0,
            )
            size = self.batch_size
            trainer.fit(head, _batches(task.train, size), _batches(task.validation, size))
        if not epochs.best_state:
            raise OmgError(f"training {task.target} diverged; lower regressor.learning_rate")
        head.load_state_dict(epochs.best_state)
        self._head = head.eval().to(task.device)
        return Choice({"epoch": epochs.best_epoch})

    @torch.inference_mode()
    def predict(self, inputs: Inputs) -> Vector:
        batches = torch.from_numpy(inputs).split(PREDICTION_BATCH)
        outputs = [self._head.predict(batch.to(self._head.device)) for batch in batches]
        return torch.cat(outputs).cpu().double().numpy()

    def save(self, folder: Path) -> None:
        # Copies, because on a GPU an LSTM's weights are views of one buffer.
        state = {name: t.cpu().clone() for name, t in self._head.state_dict().items()}
        save_file(state, folder / CHECKPOINT)

    def load(self, folder: Path, device: torch.device) -> None:
        state = load_file(folder / CHECKPOINT)
        head = self._new_head(len(state["shift"]))
        head.load_state_dict(state)
        self._head = head.eval().to(device)

    def _new_head(self, width: int) -> Head:
        return Head(self.layers(width), width, self.optimizers)


class _Epochs(Callback):
    """Logs the learning curves and keeps the best weights, in memory: pickles on disk are slow."""

    def __init__(self, task: Task, metric: Metric, bar: Any) -> None:
        self.task, self.metric, self.bar = task, metric, bar
        self.best_merit, self.best_epoch = -math.inf, 0
        self.best_state: dict[str, Tensor] = {}

    def on_train_epoch_end(self, trainer: Trainer, head: LightningModule) -> None:
        epoch = trainer.current_epoch + 1
        values = {name: float(value) for name, value in trainer.callback_metrics.items()}
        merit = Scores(*(values[f"validation_{name}"] for name in MEASURES)).merit(self.metric)
        if merit > self.best_merit:
            self.best_merit, self.best_epoch = merit, epoch
            best = values[f"validation_{self.metric}"]
            self.bar.set_postfix_str(f"best {self.metric.upper()} {best:.3f}", refresh=False)
            self.best_state = {name: t.clone() for name, t in head.state_dict().items()}
        self.task.log({f"epoch_{name}": value for name, value in values.items()}, epoch)
        self.bar.update()


def _batches(examples: Examples, size: int) -> DataLoader[tuple[Tensor, ...]]:
    """Shuffled batches, each cut from the tensors in one step rather than row by row."""
    rows = TensorDataset(torch.from_numpy(examples.inputs), torch.tensor(examples.labels).float())
    return DataLoader(rows, batch_size=None, sampler=BatchSampler(RandomSampler(rows), size, False))
