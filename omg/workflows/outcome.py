"""What training and fusing come to."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from omg.console import Sheet, show
from omg.data.inventory import Inventory
from omg.evaluation.results import Results
from omg.evaluation.tables import score_sheets, weights_sheet


@dataclass(frozen=True)
class Outcome:
    run_id: str
    data: Inventory
    systems: Mapping[str, Results]  # any members, and then the run's own
    weights: pd.DataFrame | None = None

    @property
    def results(self) -> Results:
        return list(self.systems.values())[-1]

    def show(self, *beside: Sheet) -> None:
        if self.weights is not None:
            show(weights_sheet(self.weights))
        show(*score_sheets(self.data, self.systems), *beside)
        print(f"\nRun {self.run_id}")
