"""`omg extract`, and the first steps of training: read the corpus and get its features."""

from collections.abc import Iterable, Sequence

from omg.component import build
from omg.config.settings import Extracting, RunSettings, TrainSettings
from omg.console import note, some
from omg.data.corpus import Corpus, CorpusReader
from omg.data.splits import shared_groups
from omg.features.cache import FeatureCache
from omg.features.extraction import Extraction
from omg.features.extractor import Extractor
from omg.features.outcomes import Features
from omg.features.training import TrainingClips
from omg.hardware import choose_device


def main(settings: RunSettings | TrainSettings) -> None:
    members = kept_members(settings) if isinstance(settings, RunSettings) else [settings]
    extractors = [extractor_of(member) for member in members]
    corpus = CorpusFeatures(read_corpus(settings), extractors, settings)
    for extractor in dict.fromkeys(extractors):
        corpus.load(extractor)  # which says what the clips lack


def extractor_of(settings: TrainSettings) -> Extractor:
    return build(Extractor, settings.features, "features")


def kept_members(settings: RunSettings) -> Sequence[TrainSettings]:
    """The experiment's members after the ablation."""
    modalities = [extractor_of(member).modality for member in settings.members]
    kept = settings.ablate(modalities)
    return [m for m, modality in zip(settings.members, modalities, strict=True) if modality in kept]


def read_corpus(settings: Extracting) -> Corpus:
    corpus = build(CorpusReader, settings.data, "data").read(settings.targets)
    for overlap in shared_groups(corpus.split, corpus.group):
        note(f"Note: {overlap}.")
    return corpus


def fill(extraction: Extraction) -> Extraction:
    extracted, total = extraction.fill()
    if total:
        unit = extraction.unit
        note(f"Extracted {extracted} {unit}s; {total - extracted} were in the cache.")
    return extraction


class CorpusFeatures:
    """Extracts for all members in one pass, then holds one member's features at a time."""

    def __init__(
        self, corpus: Corpus, extractors: Iterable[Extractor], settings: Extracting
    ) -> None:
        cache, device = FeatureCache(settings.cache_dir), choose_device(settings.device)
        extractors = dict.fromkeys(extractors)
        for extractor in extractors:
            extractor.weights_digest()  # missing weights stop the job before any long work
        training = TrainingClips(
            corpus.clips[corpus.split == "train"], settings.targets, cache, device
        )
        self._prepared = {extractor: extractor.prepare(training) for extractor in extractors}
        self._extraction = fill(
            Extraction(corpus.clips, self._prepared.values(), cache, device, settings.max_broken)
        )
        self._told: set[str] = set()

    def load(self, extractor: Extractor) -> tuple[Extractor, Features]:
        """The extractor with what it took from the training clips, and its features."""
        prepared = self._prepared[extractor]
        features = self._extraction.load(only=prepared)[prepared]
        for reason, clips in features.reasons.groupby(features.reasons):
            if str(reason) not in self._told:
                self._told.add(str(reason))
                count = f"{len(clips)} of {len(features.outcomes)} {self._extraction.unit}s"
                note(f"Note: {count}: {reason} ({some(clips.index)}).")
        return prepared, features
