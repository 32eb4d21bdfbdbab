"""What an extractor may know of a corpus before it runs: the training clips, without labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from omg.data.corpus import Clip
from omg.features.extraction import Extraction
from omg.features.extractor import Extractor
from omg.features.outcomes import Features
from omg.features.workers import Workplace


@dataclass(frozen=True)
class TrainingClips:
    clips: pd.Series
    targets: Sequence[str]
    place: Workplace

    def draw(self, count: int) -> pd.Series:
        """Up to `count` clips that have media, drawn by checksum so that order plays no part."""
        keys = self.place.cache.clip_keys(self.clips)
        drawn = keys[keys != ""].sort_values().drop_duplicates().index[:count]
        return self.clips.loc[drawn].map(alone)

    def extract(self, clips: pd.Series, extractor: Extractor) -> Features:
        extraction = Extraction(clips, [extractor], replace(self.place, max_broken=1))
        extraction.fill()
        return extraction.load()[extractor]


def alone(clip: Clip) -> Clip:
    """A window as a clip of its own, which does not need its whole film decoded."""
    if clip.window is None:
        return clip
    return replace(clip, start=max(clip.window[0], 0.0), end=clip.window[1], window=None)
