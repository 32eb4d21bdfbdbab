"""Several predictors and the rules that combine them."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from omg.features.extractor import Extractor
from omg.features.outcomes import Features
from omg.fusion.blend import Blend
from omg.predictors.single import Model


@dataclass(frozen=True)
class Ensemble:
    members: Mapping[str, "Model | Ensemble"]
    blend: Blend

    @property
    def targets(self) -> list[str]:
        return list(self.blend.rules)

    @property
    def window(self) -> float | None:
        return next(iter(self.members.values())).window

    def extractors(self, *, reserves: bool = False) -> list[Extractor]:
        """Members without weight are reserves: only a clip that lacks another member needs them."""
        weighted = self.blend.weights.fillna(0).any(axis=1)
        names = weighted.index[weighted | reserves]
        return [e for name in names for e in self.members[name].extractors(reserves=reserves)]

    def predict(self, clips: pd.Series, features: Mapping[Extractor, Features]) -> pd.DataFrame:
        return self.blend.apply(
            {n: own.predict(clips, features) for n, own in self.members.items()}
        )
