"""Features as one DataFrame, for the Python API."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from omg.config.settings import TrainSettings
from omg.data.inputs import read_input
from omg.data.seconds import WINDOW
from omg.errors import OmgError
from omg.features.extraction import Extraction
from omg.features.extractor import Extractor
from omg.features.outcomes import Features
from omg.workflows.corpus import read_corpus
from omg.workflows.extract import CorpusFeatures, extractor_of, fill, workplace


def work(settings: TrainSettings, source: Path | None) -> pd.DataFrame:
    extractor = extractor_of(settings)
    if source is None:
        corpus = read_corpus(settings)[0]
        extractor = extractor.suited(corpus.clips)
        features = CorpusFeatures(corpus, [extractor], settings).load(extractor)[1]
    elif any(type(own).prepare is not Extractor.prepare for own in extractor.channels):
        raise OmgError("these features depend on training clips; give data=... in place of source")
    else:
        clips = read_input(source, WINDOW)
        channels = extractor.suited(clips).channels
        place = replace(workplace(settings), max_broken=1)  # no score can come of it
        features = fill(Extraction(clips, channels, place)).load()
    frames = [
        _frame(channel, own, f"{channel.modality}_" if len(features) > 1 else "")
        for channel, own in features.items()
    ]
    table = pd.concat(frames, axis=1)
    table.attrs["reasons"] = {k: v for own in features.values() for k, v in own.reasons.items()}
    return table


def _frame(extractor: Extractor, features: Features, prefix: str) -> pd.DataFrame:
    if (arrays := features.outcomes[features.present]).empty:
        raise OmgError(f"no clip has {extractor.modality} features ({features.reasons.iloc[0]})")
    values = np.stack(arrays.tolist())
    axes = ["layer"] * extractor.is_layered + ["step"] * extractor.is_sequence
    places = [
        [f"{axis}{n}_" for n in range(size)]
        for axis, size in zip(axes, values.shape[1:-1], strict=True)
    ]
    names = ["".join(own) for own in product([prefix], *places, extractor.names(values.shape[-1]))]
    table = pd.DataFrame(values.reshape(len(values), -1), arrays.index, names)
    return table.reindex(features.outcomes.index)
