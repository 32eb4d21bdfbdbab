"""One extractor, and a regressor for each target."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import torch
from sklearn.utils import gen_batches

from omg.console import some
from omg.data.corpus import Corpus
from omg.errors import OmgError
from omg.features.extractor import Extractor
from omg.features.outcomes import Features
from omg.models.reduction import KernelPca
from omg.models.regressor import Choice, Examples, Inputs, Regressor, Task

LEAST_ROWS = 2  # of training and of validation: one row has no CCC
BATCH = 512  # rows


@dataclass(frozen=True)
class Model:
    extractor: Extractor
    reduction: KernelPca | None
    regressors: Mapping[str, Regressor]  # by target
    window: float | None = None  # in seconds, if it is for the continuous task

    def __post_init__(self) -> None:
        if self._takes_sequences and (self.reduction or not self.extractor.is_sequence):
            raise OmgError(
                "this regressor needs a sequence, and these features are one vector per clip; "
                "use features=frame_sequence, or another regressor"
            )

    @property
    def targets(self) -> list[str]:
        return list(self.regressors)

    def extractors(self, *, reserves: bool = False) -> list[Extractor]:
        return [self.extractor]

    def obstacle(self, corpus: Corpus, features: Features) -> str | None:
        """Why these clips cannot train this model, if they cannot."""
        for target in self.regressors:
            for split in ("train", "validation"):
                labelled = (corpus.split == split) & corpus.labels[target].notna()
                if (usable := (labelled & features.present).sum()) < LEAST_ROWS:
                    reasons = features.outcomes[labelled & ~features.present].value_counts().index
                    return (
                        f"{usable} of the {labelled.sum()} {split} clips rated for {target} are "
                        f"usable{f' ({some(reasons)})' if len(reasons) else ''}; "
                        f"it needs {LEAST_ROWS} or more"
                    )
        return None

    def fit(
        self,
        corpus: Corpus,
        features: Features,
        seed: int,
        device: torch.device,
        log: Callable[[str, Mapping[str, float], int], None],
    ) -> dict[str, Choice]:
        """Fit each target on the clips that have features and its label."""
        rows = {
            split: (corpus.split == split) & features.present for split in ("train", "validation")
        }
        if self.reduction:
            self.reduction.fit(
                [self._pooled(values) for values in features.outcomes[rows["train"]]]
            )
        inputs = {split: self._inputs(features, rows[split]) for split in rows}

        def examples(target: str, split: str) -> Examples:
            labels = corpus.labels[target][rows[split]].to_numpy()
            return Examples(inputs[split][~np.isnan(labels)], labels[~np.isnan(labels)])

        chosen = {}
        for target, regressor in self.regressors.items():
            train, validation = examples(target, "train"), examples(target, "validation")
            if not np.ptp(train.labels):
                raise OmgError(f"all usable training clips have one {target}; check the labels")
            scale = corpus.scales.get(target, (train.labels.min(), train.labels.max()))
            kind = corpus.window is not None, self.extractor.one_unit or self.reduction is not None
            task = Task(target, scale, train, validation, seed, device, partial(log, target), *kind)
            chosen[target] = regressor.fit(task)
        return chosen

    def predict(self, features: Mapping[Extractor, Features]) -> pd.DataFrame:
        """A row per clip and a column per target, NaN where the clip has no features."""
        keys = next(iter(features.values())).outcomes.index
        predictions = pd.DataFrame(np.nan, keys, list(self.regressors))
        if (own := features.get(self.extractor)) and (rows := own.present).any():
            inputs = self._inputs(own, rows)
            for target, regressor in self.regressors.items():
                predictions.loc[rows, target] = regressor.predict(inputs)
        return predictions

    @property
    def _takes_sequences(self) -> bool:
        return any(regressor.takes_sequences for regressor in self.regressors.values())

    def _pooled(self, values: Inputs) -> Inputs:
        return values if values.ndim == 1 or self._takes_sequences else values.mean(axis=0)

    def _inputs(self, features: Features, rows: "pd.Series[bool]") -> Inputs:
        clips = [self._pooled(values) for values in features.outcomes[rows]]
        if not self.reduction:
            return np.stack(clips)
        batches = (np.stack(clips[batch]) for batch in gen_batches(len(clips), BATCH))
        return np.vstack([self.reduction.transform(batch) for batch in batches])
