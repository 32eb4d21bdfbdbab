"""Several predictors and the weights that combine them."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from omg.features.extraction import Features
from omg.features.extractor import Extractor
from omg.fusion.blend import Blend
from omg.predictors.single import Model


@dataclass(frozen=True)
class Ensemble:
    members: Mapping[str, "Model | Ensemble"]
    blend: Blend

    @property
    def targets(self) -> list[str]:
        return list(self.blend.weights)

    @property
    def extractors(self) -> list[Extractor]:
        return [extractor for member in self.members.values() for extractor in member.extractors]

    def predict(self, features: Mapping[Extractor, Features]) -> pd.DataFrame:
        predictions = {name: member.predict(features) for name, member in self.members.items()}
        return self.blend.apply(predictions)
