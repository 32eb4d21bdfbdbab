"""Names and paths that people typed in another way, where only one thing can be meant."""

import os
import re
import unicodedata
from collections.abc import Collection
from functools import cache
from itertools import takewhile
from pathlib import Path, PurePosixPath

import pandas as pd

DRIVE = re.compile(r"[A-Za-z]:/|//")


def folded(name: str) -> str:
    """Without letter case, spacing, the coding of accents and the slant of slashes."""
    plain = unicodedata.normalize("NFKC", name).casefold().replace("\\", "/")
    return " ".join(plain.split())


def respelled(keys: pd.Index, known: pd.Index) -> pd.Index:
    """Each key as `known` spells it. Keys of one table that differ only so stay apart."""
    if keys.names != known.names or (strange := keys[~keys.isin(known)].unique()).empty:
        return keys
    own, other = (_by_folded(names) for names in (strange, known[~known.isin(keys)].unique()))
    better = {
        own[name][0]: other[name][0]
        for name in own
        if len(own[name]) == len(other.get(name, ())) == 1
    }
    return (
        pd.Index([better.get(key, key) for key in keys]).set_names(keys.names) if better else keys
    )


def locate(written: Collection[str], folder: Path) -> dict[str, Path]:
    """The files that a table in `folder` names, also if it was written on Windows or macOS."""

    @cache
    def entries(parent: Path) -> dict[object, list[object]]:
        return _by_folded(
            os.listdir(parent) if os.access(parent, os.R_OK) and parent.is_dir() else ()
        )

    @cache
    def existing(path: Path) -> Path:
        if os.path.exists(path) or path == path.parent:
            return path
        names = entries(parent := existing(path.parent)).get(folded(path.name), [])
        return parent / (str(names[0]) if len(names) == 1 else path.name)

    paths = {text: text.replace("\\", "/") for text in written}
    abroad = {
        t: PurePosixPath(p).parts
        for t, p in paths.items()
        if DRIVE.match(p) and not os.path.exists(p)
    }
    # All lose the same leading folders, so that files of one name in two folders stay apart.
    folders = zip(*(parts[:-1] for parts in abroad.values()), strict=False)
    for cut, _ in enumerate(takewhile(lambda own: len(set(own)) == 1, folders), start=1):
        tails = {text: "/".join(parts[cut:]) for text, parts in abroad.items()}
        if any(os.path.exists(existing(folder / tail)) for tail in tails.values()):
            paths |= tails
            break
    return {text: existing(folder / os.path.expanduser(path)) for text, path in paths.items()}


def _by_folded(keys: Collection[object]) -> dict[object, list[object]]:
    groups: dict[object, list[object]] = {}
    for key in keys:
        name = (
            tuple(folded(str(part)) for part in key) if isinstance(key, tuple) else folded(str(key))
        )
        groups.setdefault(name, []).append(key)
    return groups
