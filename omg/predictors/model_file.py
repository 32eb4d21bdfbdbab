"""`model.json`, which describes a stored model. It needs no torch, so fusing starts quickly."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from omg.errors import OmgError

FORMAT = 1
NAME = "model.json"


def write_model_file(
    folder: Path, kind: Literal["single", "fused"], content: Mapping[str, Any]
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / NAME).write_text(json.dumps({"format": FORMAT, "kind": kind, **content}, indent=2))


def read_model_file(folder: Path) -> dict[str, Any]:
    try:
        stored: dict[str, Any] = json.loads((folder / NAME).read_bytes())
    except ValueError as error:
        raise OmgError(f"{folder / NAME} is damaged; restore it, or train again") from error
    if stored["format"] > FORMAT:
        raise OmgError(f"this model has format {stored['format']}, from a later omg; upgrade omg")
    return stored
