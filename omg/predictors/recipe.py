"""A model before it is fitted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import pandas as pd

from omg.console import some
from omg.data.corpus import Corpus
from omg.features.extractor import Extractor
from omg.features.outcomes import Features
from omg.models.regressor import Regressor
from omg.predictors.reader import Reader

LEAST_ROWS = 2  # of training and of validation: one row has no CCC
SEEN = ("train", "validation")


@dataclass(frozen=True)
class Recipe:
    reader: Reader
    regressor: Regressor  # never fitted itself
    seeds: Sequence[int]
    span: int  # how many neighbouring layers of an encoder are read

    @property
    def extractor(self) -> Extractor:
        return self.reader.extractor

    def on(self, extractor: Extractor) -> Self:
        """With the extractor as the data has shaped it."""
        return replace(self, reader=replace(self.reader, extractor=extractor))

    def obstacle(self, corpus: Corpus, features: Mapping[Extractor, Features]) -> str | None:
        """Why these clips cannot train this model, if they cannot."""
        masks = [features[own].present for own in self.extractor.channels]
        masks.append(self.reader.usable(features))
        for target, split in product(corpus.labels, SEEN):
            labelled = (corpus.split == split) & corpus.labels[target].notna()
            usable = min((labelled & mask).sum() for mask in masks)
            if usable < LEAST_ROWS:
                lacks = pd.concat(
                    [own.of(labelled.index[labelled]).reasons for own in features.values()]
                )
                reasons = lacks.value_counts().index
                return (
                    f"{usable} of the {labelled.sum()} {split} clips rated for {target} are "
                    f"usable{f' ({some(reasons)})' if len(reasons) else ''}; "
                    f"it needs {LEAST_ROWS} or more"
                )
        return None
