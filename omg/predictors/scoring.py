"""Running a predictor over new clips, in memory that does not grow with their number or length."""

from collections.abc import Callable, Sequence

import pandas as pd
from sklearn.utils import gen_batches

from omg.features.extraction import Extraction
from omg.features.extractor import Extractor
from omg.predictors.fused import Ensemble
from omg.predictors.single import Model

BATCH = 128  # rows

Reasons = dict[object, dict[str, None]]  # by key, why some or all members had nothing


def predict_clips(
    predictor: Model | Ensemble,
    clips: pd.Series,
    start: Callable[[pd.Series, Sequence[Extractor]], Extraction],
) -> tuple[pd.DataFrame, Reasons]:
    """`start` gives a filled extraction of some clips."""
    predictions, reasons = _predict(predictor, len(clips), start(clips, predictor.extractors()))
    everyone = predictor.extractors(reserves=True)
    if reasons and set(everyone) != set(predictor.extractors()):
        lacking = clips[clips.index.isin(list(reasons))]
        again, reasons = _predict(predictor, len(lacking), start(lacking, everyone))
        predictions.loc[again.index] = again
    return predictions, reasons


def _predict(
    predictor: Model | Ensemble, count: int, extraction: Extraction
) -> tuple[pd.DataFrame, Reasons]:
    parts = []
    reasons: Reasons = {}
    for rows in gen_batches(count, BATCH):
        features = extraction.load(rows)
        parts.append(predictor.predict(features))
        for own in features.values():
            for key, reason in own.reasons.items():
                reasons.setdefault(key, {})[reason] = None
    return pd.concat(parts), reasons
