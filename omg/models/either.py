"""The better of an SVR and a forest, which is what the MediaEval paper fuses for each feature."""

from pathlib import Path

import pandas as pd
import torch

from omg.evaluation.metrics import Scores
from omg.models.regressor import Choice, Inputs, Regressor, Task, Vector


class SvrOrForest(Regressor):
    svr: Regressor
    forest: Regressor
    _kept: str

    def fit(self, task: Task) -> Choice:
        choices = {name: candidate.fit(task) for name, candidate in self._candidates.items()}

        def merit(name: str) -> float:
            predicted = self._candidates[name].predict(task.validation.inputs)
            return Scores.of(task.validation.labels, predicted).merit(self.metric_for(task))

        self._kept = max(choices, key=merit)
        trials = pd.concat({name: c.trials for name, c in choices.items()}, names=["regressor"])
        settings = {"regressor": self._kept, **choices[self._kept].settings}
        trials = trials.reset_index(0).reset_index(drop=True)
        return Choice(settings, trials, choices[self._kept].relevance)

    def refit(self, task: Task) -> None:
        self._candidates[self._kept].refit(task)

    def predict(self, inputs: Inputs) -> Vector:
        return self._candidates[self._kept].predict(inputs)

    def save(self, folder: Path) -> None:
        (folder / self._kept).mkdir()
        self._candidates[self._kept].save(folder / self._kept)

    def load(self, folder: Path, device: torch.device) -> None:
        self._kept = "svr" if (folder / "svr").is_dir() else "forest"
        self._candidates[self._kept].load(folder / self._kept, device)

    @property
    def _candidates(self) -> dict[str, Regressor]:
        return {"svr": self.svr, "forest": self.forest}
