"""Features on disk, under keys of everything that decides their values."""

import hashlib
import json
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from omg.atomic import replacing
from omg.console import progress
from omg.data.copies import checksum
from omg.data.corpus import Clip

if TYPE_CHECKING:  # `omg fuse` needs the clips' keys, and should not wait for torch
    from omg.features.extractor import Extractor

Outcome = NDArray[np.float32] | str  # a clip's features, or the reason why it has none

DIGEST_LENGTH = 32


class FeatureCache:
    """A file per row and extractor, so an interrupted job loses only the clips in hand."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def clip_keys(self, clips: pd.Series) -> "pd.Series[str]":
        """Names for the clips' content, so a moved corpus keeps its features. Empty if no file."""
        files = [path for path in {clip.path for clip in clips} if path and path.is_file()]
        content = {}
        with progress("Reading checksums", len(files), "file") as bar:
            for path in files:
                content[path] = self._content(path)
                bar.update()

        def key(clip: Clip) -> str:
            if clip.path not in content:
                return ""
            return digest([content[clip.path], clip.start or 0.0, clip.end, *(clip.window or ())])

        return clips.map(key)

    def shelf(self, extractor: "Extractor", *, mixed: bool = False) -> Path:
        versions = extractor.version, extractor.source.version
        rounding = ["bfloat16"] if mixed and extractor.source.weights_digest() else []
        key = digest([extractor.spec(), versions, extractor.weights_digest(), *rounding])
        return self.root / "features" / f"{type(extractor.source).__name__}-{key}"

    def has(self, shelf: Path, key: str) -> bool:
        return (shelf / f"{key}.npz").exists()

    def read(self, shelf: Path, key: str) -> Outcome | None:
        if (entry := self.read_arrays(shelf, key).get("outcome")) is None:
            return None
        return str(entry) if entry.dtype.kind == "U" else entry

    def write(self, shelf: Path, key: str, outcome: Outcome) -> None:
        self.write_arrays(shelf, key, {"outcome": outcome})

    def read_arrays(self, shelf: Path, key: str) -> dict[str, NDArray[Any]]:
        """Nothing if the entry is absent or damaged, which the zip format's checksum reveals."""
        try:
            with (shelf / f"{key}.npz").open("rb") as file:
                return dict(np.load(file))
        except (OSError, EOFError, ValueError, KeyError, NotImplementedError, BadZipFile):
            return {}

    def write_arrays(self, shelf: Path, key: str, arrays: Mapping[str, Any]) -> None:
        with replacing(shelf / f"{key}.npz") as scratch:
            np.savez(scratch, **arrays)

    def _content(self, path: Path) -> str:
        """A file's checksum, remembered until the file is touched: corpora are slow to read."""
        stat = path.stat()
        state = stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
        return _remembered(self.root, path.absolute(), state)


@lru_cache(1 << 18)  # for a sweep's further trials
def _remembered(root: Path, path: Path, state: tuple[int, ...]) -> str:
    cache, shelf, key = (
        FeatureCache(root),
        root / "checksums",
        digest([str(path.resolve()), *state]),
    )
    if not isinstance(content := cache.read(shelf, key), str):
        cache.write(shelf, key, content := checksum(path))
    return content


def digest(settings: object, *arrays: Any) -> str:
    """A checksum of JSON-like settings and the bytes of any arrays."""
    running = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
    for array in arrays:
        running.update(np.ascontiguousarray(array).data)
    return running.hexdigest()[:DIGEST_LENGTH]
