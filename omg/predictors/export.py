"""A stored model with everything that it names, in one folder."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from omg.errors import OmgError
from omg.predictors.model_file import HERE, member_runs, read_model_file, write_model_file
from omg.predictors.storage import load_extractor

MEMBERS, NETWORKS = "members", "networks"


def export_model(
    source: Path, find: Callable[[str], Path], root: Path, *, weights: bool, trusted: bool
) -> None:
    """Members lie in `members/RUN`, and pretrained networks, once each, in `networks/`."""
    waiting = [(source, root)]
    while waiting:
        source, target = waiting.pop()
        if target.exists():
            continue
        for link in filter(Path.is_symlink, source.rglob("*")):  # it could name any local file
            raise OmgError(f"{link} is a link, which no stored model holds; restore it")
        shutil.copytree(source, target, copy_function=shutil.copyfile)
        stored = read_model_file(source)
        waiting += [(find(run), root / MEMBERS / run) for run in member_runs(stored).values()]
        if weights and stored["kind"] == "single":
            packed = load_extractor(stored, source, trusted=trusted).packed(root / NETWORKS)
            way = f"{HERE}/{Path(os.path.relpath(root, target)).as_posix()}"
            features = _replaced(packed.spec(), str(root), way)
            write_model_file(target, "single", stored | {"features": features})


def _replaced(value: Any, old: str, new: str) -> Any:
    if isinstance(value, dict):
        return {key: _replaced(own, old, new) for key, own in value.items()}
    return value.replace(old, new) if isinstance(value, str) else value
