"""Checksums of all that decides a run's numbers, so that finished work is not done again."""

from collections.abc import Sequence
from typing import TYPE_CHECKING
from uuid import uuid4

from omg.component import foreign_code, foreign_names
from omg.config.settings import TrainSettings
from omg.data.copies import checksum
from omg.data.corpus import Corpus
from omg.data.inventory import Inventory
from omg.features.cache import digest
from omg.tracking.provenance import code_digest

if TYPE_CHECKING:  # `omg fuse` should not wait for torch
    from omg.features.extractor import Extractor

# Where things lie and how the work is launched. The data and the device count by what they are.
PLACES = {"data", "cache_dir", "device", "ray", "force"}


def of_data(data: Inventory, corpus: Corpus | None = None) -> str:
    columns = [own.tolist() for own in (data.split.index, data.split, data.media, data.group)]
    numbers = [own.to_numpy(float) for own in (data.labels, data.ratings) if own is not None]
    if corpus:
        columns += [[(c.transcript, c.place) for c in corpus.clips], [corpus.scales, corpus.window]]
    return digest(repr(columns), *numbers)


def of_training(settings: TrainSettings, data: str, extractor: "Extractor", device: str) -> str:
    tables = [path for channel in extractor.channels for path in channel.tables]
    inputs = [extractor.weights_digest(), *(checksum(path) for path in tables if path.is_file())]
    return of_job(settings.model_dump(mode="json", exclude=PLACES), [data, device, *inputs])


def of_job(config: dict[str, object], inputs: Sequence[object]) -> str:
    """Code whose source cannot be read, as in a notebook, is never the same twice."""
    own = foreign_code(config)
    unknown = [uuid4().hex] if len(own) < len(list(foreign_names(config))) else []
    return digest([config, inputs, code_digest(), own, unknown])
