"""One extractor's features for many clips, where missing is a value."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Features:
    outcomes: pd.Series  # by the clips' key: an array, or the reason why there is none

    @property
    def present(self) -> "pd.Series[bool]":
        return self.outcomes.map(lambda outcome: not isinstance(outcome, str)).astype(bool)

    @property
    def reasons(self) -> "pd.Series[str]":
        return self.outcomes[~self.present]
