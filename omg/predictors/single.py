"""A trained model: one kind of features, and the regressors on them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from omg.features.extractor import Extractor
from omg.features.outcomes import Features
from omg.models.regressor import Regressor
from omg.predictors.reader import Part, Reader


@dataclass(frozen=True)
class Branch:
    """A fitted regressor. A target with several, one for each seed, takes their mean."""

    targets: Sequence[str]
    seed: int
    parts: Sequence[Part]
    regressor: Regressor


@dataclass(frozen=True)
class Model:
    reader: Reader
    branches: Sequence[Branch]
    window: float | None = None  # in seconds, if it is for the continuous task

    @property
    def targets(self) -> list[str]:
        return list(dict.fromkeys(target for own in self.branches for target in own.targets))

    def extractors(self, *, reserves: bool = False) -> list[Extractor]:
        return list(self.reader.extractor.channels)

    def by_seed(self) -> list[Self]:
        seeds = dict.fromkeys(branch.seed for branch in self.branches)
        return [replace(self, branches=[b for b in self.branches if b.seed == s]) for s in seeds]

    def predict(self, clips: pd.Series, features: Mapping[Extractor, Features]) -> pd.DataFrame:
        """A row per clip and a column per target, NaN where the clip has no features."""
        predictions = pd.DataFrame(np.nan, clips.index, self.targets)
        if set(self.extractors()) <= set(features) and len(
            rows := self.reader.read(clips, features)
        ):
            outputs = []
            for branch in self.branches:
                output = branch.regressor.predict(self.reader.inputs(rows, branch.parts))
                outputs.append(pd.DataFrame(output, rows.index, list(branch.targets)))
            every = pd.concat(outputs, axis=1)
            for target in self.targets:
                predictions[target] = every[[target]].mean(axis=1)
        return predictions
