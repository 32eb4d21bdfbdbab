"""Features on disk, under keys of everything that decides their values."""

import hashlib
import json
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from omg.atomic import replacing
from omg.console import progress

if TYPE_CHECKING:  # `omg fuse` needs the clips' keys, and should not wait for torch
    from omg.features.extractor import Extractor

Outcome = NDArray[np.float32] | str  # a clip's features, or the reason why it has none

DIGEST_LENGTH = 32


class FeatureCache:
    """A file per clip and extractor, so an interrupted job loses only the clips in hand."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def clip_keys(self, clips: pd.Series) -> "pd.Series[str]":
        """Names for the clips' content, so a moved corpus keeps its features. Empty if no file."""
        files = {clip.path for clip in clips if clip.path and clip.path.is_file()}
        content = {}
        with progress("Reading checksums", len(files), "file") as bar:
            for path in files:
                content[path] = self._content(path)
                bar.update()
        return clips.map(
            lambda c: _digest([content[c.path], c.start or 0.0, c.end]) if c.path in files else ""
        )

    def shelf(self, extractor: "Extractor") -> Path:
        key = _digest([extractor.spec(), extractor.version, extractor.weights_digest()])
        return self.root / "features" / f"{type(extractor).__name__}-{key}"

    def read(self, shelf: Path, clip_key: str) -> Outcome | None:
        """None if the entry is absent or damaged, which the zip format's checksum reveals."""
        try:
            with (shelf / f"{clip_key}.npz").open("rb") as file:
                entry: NDArray[np.float32] = np.load(file)["outcome"]
        except (OSError, EOFError, ValueError, KeyError, NotImplementedError, BadZipFile):
            return None
        return str(entry) if entry.dtype.kind == "U" else entry

    def write(self, shelf: Path, clip_key: str, outcome: Outcome) -> None:
        with replacing(shelf / f"{clip_key}.npz") as scratch:
            np.savez(scratch, outcome=outcome)

    def _content(self, path: Path) -> str:
        """A file's checksum, remembered until the file is touched: corpora are slow to read."""
        stat = path.stat()
        state = [str(path.resolve()), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
        shelf, key = self.root / "checksums", _digest(state)
        if not isinstance(checksum := self.read(shelf, key), str):
            with path.open("rb") as file:
                checksum = hashlib.file_digest(file, "sha256").hexdigest()
            self.write(shelf, key, checksum)
        return checksum


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:DIGEST_LENGTH]
