"""What the cache holds, and removing what has gone unused."""

import re
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

# `cache_dir` may be a folder with other things in it, so only what is named as omg names it counts.
HEX = "[0-9a-f]{32}"
FOLDERS = {"features": rf"\w+-{HEX}", "checkpoints": HEX, "demo": r"v\d+-\d+x\d+"}
FILES = {"checksums": rf"\.?{HEX}\.npz", "codebooks": rf"\.?{HEX}\.npz"}
DAY = 86_400


@dataclass(frozen=True)
class Holding:
    name: str
    paths: list[Path]
    files: int
    size: int  # in bytes
    idle: float  # days since it was last used

    @classmethod
    def of(cls, root: Path, name: str, paths: list[Path]) -> "Holding":
        files = [file for path in paths for file in (path, *path.rglob("*")) if file.is_file()]
        idle = (time.time() - (root / name).stat().st_mtime) / DAY
        return cls(name, paths, len(files), sum(file.stat().st_size for file in files), idle)

    def remove(self) -> None:
        for path in self.paths:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)


def holdings(root: Path) -> list[Holding]:
    """The most recently used first."""

    def ours(kind: str, pattern: str) -> list[Path]:
        return [path for path in root.glob(f"{kind}/*") if re.fullmatch(pattern, path.name)]

    found = [
        Holding.of(root, f"{k}/{p.name}", [p]) for k, name in FOLDERS.items() for p in ours(k, name)
    ]
    found += [Holding.of(root, k, paths) for k, name in FILES.items() if (paths := ours(k, name))]
    return sorted(found, key=lambda holding: holding.idle)
