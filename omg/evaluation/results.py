"""A system's predictions, as the parts that are scored."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from omg.data.corpus import SPLITS

OUT_OF_FOLD = "out_of_fold"


@dataclass(frozen=True)
class Results:
    predictions: pd.DataFrame  # of every split
    out_of_fold: pd.DataFrame | None = None  # of the training and validation clips

    def parts(self, split: "pd.Series[str]") -> Iterator[tuple[str, pd.DataFrame]]:
        """Each split that has rows, by its name, and the out-of-fold rows."""
        split = split.loc[self.predictions.index]
        for name in SPLITS:
            if (split == name).any():
                yield name, self.predictions[split == name]
        if self.out_of_fold is not None:
            yield OUT_OF_FOLD, self.out_of_fold
