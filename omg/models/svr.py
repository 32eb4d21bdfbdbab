"""The paper's audio regressor: clip, scale, rank, then an SVR on the best features."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from safetensors.numpy import load_file, save_file
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler

from omg.component import OneOrMore
from omg.console import progress
from omg.models.kernel_search import KernelSearch, Trial
from omg.models.regressor import CHECKPOINT, Inputs, Regressor, Task, Vector
from omg.models.selection import RReliefF, Selector
from omg.models.steps import BoundedSvr, PercentileClipper, TopFeatures

Grid = Annotated[tuple[PositiveFloat, ...], OneOrMore, Field(min_length=1)]
POWERS_OF_TWO = (0.25, 0.5, 1.0, 2.0, 4.0)
# What predicting needs. Arrays outlive scikit-learn's versions, which its own objects do not.
STORED = (
    *("clip.limits_", "scale.scale_", "scale.min_", "select.ranking_", "select.count"),
    *("svr.gamma", "svr.support_vectors_", "svr.dual_coef_", "svr.intercept_", "svr.bounds_"),
)


class Svr(Regressor):
    clip_percentile: Annotated[float, Field(ge=0, lt=50)] = 2.0  # at each end
    selector: Selector = RReliefF()
    most_counts: PositiveInt = 100  # with more features than this, counts are spaced by ratio
    C: Grid = POWERS_OF_TWO
    gamma: Grid = POWERS_OF_TWO
    epsilon: NonNegativeFloat = 0.1
    _pipeline: Pipeline

    def fit(self, task: Task) -> Mapping[str, float]:
        pipeline = self._new_pipeline()
        x, y = task.train.inputs.astype(np.float64), task.train.labels
        ranked = pipeline[:-1].fit_transform(x, y)
        validation = pipeline[:-1].transform(task.validation.inputs.astype(np.float64))
        # Scaling C and epsilon by the unit is the same as dividing the labels by it.
        epsilon = self.epsilon * task.unit
        best = self._search(
            KernelSearch(ranked, y, validation, task.validation.labels, epsilon), task
        )
        pipeline.set_params(
            select__count=best.count, svr__C=best.C, svr__gamma=best.gamma, svr__epsilon=epsilon
        )
        pipeline["svr"].fit(ranked[:, : best.count], y)
        self._pipeline = pipeline
        return {"features": best.count, "C": best.C / task.unit, "gamma": best.gamma}

    def _search(self, search: KernelSearch, task: Task) -> Trial:
        """The best trial by validation CCC; among equals, the one with the fewest features."""
        width = search.x.shape[1]
        spaced = np.geomspace(width, 1, self.most_counts).round()
        counts = range(1, width + 1) if width <= self.most_counts else sorted(set(map(int, spaced)))
        costs = [cost * task.unit for cost in self.C]
        by_count: dict[int, Trial] = {}
        with progress(f"Tuning {task.target}", len(counts) * len(self.gamma), "kernel") as bar:
            for trials in search.run(counts, self.gamma, costs, torch.get_num_threads()):
                for trial in trials:
                    if trial.count not in by_count or trial.ccc > by_count[trial.count].ccc:
                        by_count[trial.count] = trial
                bar.update()
        for count, trial in by_count.items():
            task.log({"features_validation_ccc": trial.ccc}, count)
        return max(by_count.values(), key=lambda trial: trial.ccc)

    def predict(self, inputs: Inputs) -> Vector:
        return np.asarray(self._pipeline.predict(inputs.astype(np.float64)))

    def save(self, folder: Path) -> None:
        arrays = {}
        for name in STORED:
            step, attribute = name.split(".")
            arrays[name] = np.array(getattr(self._pipeline[step], attribute), order="C")
        save_file(arrays, folder / CHECKPOINT)

    def load(self, folder: Path, device: torch.device) -> None:
        self._pipeline = self._new_pipeline()
        arrays = load_file(folder / CHECKPOINT)
        for name in STORED:
            step, attribute = name.split(".")
            setattr(self._pipeline[step], attribute, arrays[name][()])

    def _new_pipeline(self) -> Pipeline:
        return Pipeline(
            [
                ("clip", PercentileClipper((self.clip_percentile, 100 - self.clip_percentile))),
                ("scale", MinMaxScaler()),
                ("select", TopFeatures(self.selector)),
                ("svr", BoundedSvr()),
            ]
        )
