"""`omg extract`, and the first steps of training: read the corpus and get its features."""

from collections.abc import Iterable, Mapping, Sequence

from omg.component import build
from omg.config.settings import Extracting, RunSettings, TrainSettings
from omg.console import note, some
from omg.data.corpus import Corpus, CorpusReader
from omg.data.splits import shared_groups
from omg.features.cache import FeatureCache
from omg.features.extraction import Features, extract
from omg.features.extractor import Extractor
from omg.hardware import choose_device


def main(settings: RunSettings | TrainSettings) -> None:
    members = kept_members(settings) if isinstance(settings, RunSettings) else [settings]
    extractors = [extractor_of(member) for member in members]
    features_of(read_corpus(settings), extractors, settings)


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


def features_of(
    corpus: Corpus, extractors: Iterable[Extractor], settings: Extracting
) -> Mapping[Extractor, Features]:
    cache, device = FeatureCache(settings.cache_dir), choose_device(settings.device)
    features = extract(corpus.clips, extractors, cache, device, settings.max_broken)
    lacking = {
        reason: clips.index
        for own in features.values()
        for reason, clips in own.reasons.groupby(own.reasons)
    }
    for reason, keys in lacking.items():
        note(f"Note: {len(keys)} of {len(corpus.clips)} clips: {reason} ({some(keys)}).")
    return features
