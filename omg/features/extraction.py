"""Features for many clips, whether they come from media, from transcripts or from tables."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from omg.data.corpus import unit_of
from omg.features.encoders.text import Text
from omg.features.extractor import Extractor
from omg.features.media_extraction import MediaExtraction
from omg.features.outcomes import Features, Rows
from omg.features.precomputed import FeatureTable
from omg.features.text_extraction import TextExtraction
from omg.features.workers import Workplace


class Extraction:
    """`fill` leaves the features in the cache, so that `load` can take a few rows at a time."""

    def __init__(
        self,
        clips: pd.Series,
        extractors: Iterable[Extractor],
        place: Workplace,
        tables: Sequence[Path] | None = None,
    ) -> None:
        """`tables` replace those of precomputed features."""
        self.unit = unit_of(clips)
        self._extractors = list(dict.fromkeys(extractors))
        self._tables: dict[Extractor, Features] = {}
        self._texts: dict[Extractor, TextExtraction] = {}
        of_media = []
        for extractor in self._extractors:
            if isinstance(extractor, FeatureTable):
                self._tables[extractor] = extractor.look_up(clips.index, tables)
            elif isinstance(extractor, Text):
                self._texts[extractor] = TextExtraction(clips, extractor, place)
            else:
                of_media.append(extractor)
        self._media = MediaExtraction(clips, of_media, place)

    def fill(self) -> dict[str, tuple[int, int]]:
        """Extract what the cache lacks. Return by unit how many that was, and of how many."""
        counts = {self.unit: self._media.fill()}
        for text in self._texts.values():
            counts |= text.fill()
        return {unit: count for unit, count in counts.items() if count[1]}

    def load(
        self, rows: Rows = slice(None), only: Iterable[Extractor] | None = None
    ) -> dict[Extractor, Features]:
        return {extractor: self._load(extractor, rows) for extractor in only or self._extractors}

    def _load(self, extractor: Extractor, rows: Rows) -> Features:
        if extractor in self._tables:
            return Features(self._tables[extractor].outcomes.iloc[rows])
        if extractor in self._texts:
            return self._texts[extractor].load(rows)
        return self._media.load(extractor, rows)
