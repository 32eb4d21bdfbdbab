"""Finding identical clips, which a split must not part."""

import hashlib
from collections import Counter
from pathlib import Path

import pandas as pd

from omg.data.corpus import Clip


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def copies(clips: pd.Series) -> "pd.Series[str]":
    """A name that identical clips share. Only files of equal size are read."""
    sizes = {p: p.stat().st_size for p in {clip.path for clip in clips} if p and p.is_file()}
    counts = Counter(sizes.values())
    names = {path: checksum(path) if counts[size] > 1 else path for path, size in sizes.items()}

    def name(clip: Clip) -> str:
        return f"{names[clip.path]} {clip.start or 0} {clip.end}" if clip.path in names else ""

    return clips.map(name)
