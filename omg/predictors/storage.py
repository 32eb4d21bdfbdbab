"""Predictors to and from a run's `model/` folder, which holds data and no code."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError

from omg.component import build
from omg.errors import OmgError
from omg.features.extractor import Extractor
from omg.fusion.blend import Blend
from omg.models.reduction import KernelPca
from omg.models.regressor import Regressor
from omg.predictors.fused import Ensemble
from omg.predictors.model_file import member_runs, read_model_file, write_model_file
from omg.predictors.reader import Part, Reader
from omg.predictors.single import Branch, Model


def save_model(model: Model, folder: Path) -> None:
    reader, branches = model.reader, []
    for number, branch in enumerate(model.branches):
        (folder / str(number)).mkdir(parents=True)
        branch.regressor.save(folder / str(number))
        parts = [asdict(part) for part in branch.parts]
        branches.append({"targets": branch.targets, "seed": branch.seed, "parts": parts})
    reader.extractor.save(folder)
    if reader.reduction:
        reader.reduction.save(folder)
    content = {
        "features": reader.extractor.spec(),
        "weights": reader.extractor.weights_digest(),
        "reduction": reader.reduction and reader.reduction.spec(),
        "context": reader.context,
        "regressor": model.branches[0].regressor.spec(),
        "branches": branches,
        "window": model.window,
    }
    write_model_file(folder, "single", content)


def load_predictor(
    folder: Path, find: Callable[[str], Path], device: torch.device, *, trusted: bool
) -> Model | Ensemble:
    """`find` gives a run's model folder. A fused model names its members' runs, not copies."""
    stored = read_model_file(folder)
    if stored["kind"] == "single":
        try:
            return _load_model(stored, folder, device, trusted=trusted)
        except SafetensorError as error:
            raise OmgError(
                f"a checkpoint in {folder} is damaged; restore it, or train again"
            ) from error
    runs, blend = member_runs(stored), Blend.from_data(stored, trusted=trusted)
    members = {
        name: load_predictor(find(runs[name]), find, device, trusted=trusted)
        for name in blend.weights.index
    }
    return Ensemble(members, blend)


def load_extractor(stored: Mapping[str, Any], folder: Path, *, trusted: bool) -> Extractor:
    extractor = build(Extractor, stored["features"], "features", trusted=trusted).load(folder)
    if extractor.weights_digest() != stored["weights"]:
        raise OmgError(
            "the pretrained weights here are not those that this model was trained on; "
            "restore them, or train again"
        )
    return extractor


def _load_model(
    stored: Mapping[str, Any], folder: Path, device: torch.device, *, trusted: bool
) -> Model:
    extractor = load_extractor(stored, folder, trusted=trusted)
    reduction = None
    if stored["reduction"]:
        reduction = build(KernelPca, stored["reduction"], "reduction", trusted=trusted)
        reduction.load(folder)
    branches = []
    for number, own in enumerate(stored["branches"]):
        regressor = build(Regressor, stored["regressor"], "regressor", trusted=trusted)
        regressor.meet(extractor.above)
        regressor.load(folder / str(number), device)
        parts = [Part(**part) for part in own["parts"]]
        branches.append(Branch(own["targets"], own["seed"], parts, regressor))
    needs = regressor.takes_sequences, regressor.takes_gaps
    return Model(
        Reader(extractor, reduction, stored["context"], *needs), branches, stored["window"]
    )
