"""One extractor, and a regressor for each target."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import torch

from omg.console import some
from omg.data.corpus import Corpus
from omg.errors import OmgError
from omg.features.extraction import Features
from omg.features.extractor import Extractor
from omg.models.regressor import Examples, Inputs, Regressor, Task

LEAST_ROWS = 2  # of training and of validation: one row has no CCC


@dataclass(frozen=True)
class Model:
    extractor: Extractor
    regressors: Mapping[str, Regressor]  # by target

    def __post_init__(self) -> None:
        for regressor in self.regressors.values():
            if regressor.takes_sequences and not self.extractor.is_sequence:
                raise OmgError(
                    f"{type(regressor).__name__} needs a sequence, and these features are one "
                    "vector per clip; use features=frame_sequence, or another regressor"
                )

    @property
    def targets(self) -> list[str]:
        return list(self.regressors)

    @property
    def extractors(self) -> list[Extractor]:
        return [self.extractor]

    def obstacle(self, corpus: Corpus, features: Mapping[Extractor, Features]) -> str | None:
        """Why these clips cannot train this model, if they cannot."""
        own = features[self.extractor]
        for target in self.regressors:
            for split in ("train", "validation"):
                labelled = (corpus.split == split) & corpus.labels[target].notna()
                if (usable := (labelled & own.present).sum()) < LEAST_ROWS:
                    reasons = own.outcomes[labelled & ~own.present].value_counts().index
                    return (
                        f"{usable} of the {labelled.sum()} {split} clips rated for {target} are "
                        f"usable{f' ({some(reasons)})' if len(reasons) else ''}; "
                        f"it needs {LEAST_ROWS} or more"
                    )
        return None

    def fit(
        self,
        corpus: Corpus,
        features: Mapping[Extractor, Features],
        seed: int,
        device: torch.device,
        log: Callable[[str, Mapping[str, float], int], None],
    ) -> dict[str, Mapping[str, float]]:
        """Fit each target on the clips that have features and its label; return what was chosen."""
        own = features[self.extractor]

        def examples(target: str, split: str) -> Examples:
            rows = (corpus.split == split) & corpus.labels[target].notna() & own.present
            return Examples(self._inputs(target, own, rows), corpus.labels[target][rows].to_numpy())

        chosen = {}
        for target, regressor in self.regressors.items():
            train, validation = examples(target, "train"), examples(target, "validation")
            if not np.ptp(train.labels):
                raise OmgError(
                    f"every usable training clip has the same {target}; check the labels"
                )
            scale = corpus.scales.get(target, (train.labels.min(), train.labels.max()))
            task = Task(target, scale, train, validation, seed, device, partial(log, target))
            chosen[target] = regressor.fit(task)
        return chosen

    def predict(self, features: Mapping[Extractor, Features]) -> pd.DataFrame:
        """A row per clip and a column per target, NaN where the clip has no features."""
        own = features[self.extractor]
        predictions = pd.DataFrame(np.nan, own.outcomes.index, list(self.regressors))
        if (rows := own.present).any():
            for target, regressor in self.regressors.items():
                predictions.loc[rows, target] = regressor.predict(self._inputs(target, own, rows))
        return predictions

    def _inputs(self, target: str, features: Features, rows: "pd.Series[bool]") -> Inputs:
        inputs = features.stack(rows)
        pool = self.extractor.is_sequence and not self.regressors[target].takes_sequences
        return inputs.mean(axis=1) if pool else inputs
