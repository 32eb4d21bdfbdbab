"""Predictors to and from a run's `model/` folder, which holds data and no code."""

from collections.abc import Callable, Mapping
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
from omg.predictors.model_file import read_model_file, write_model_file
from omg.predictors.single import Model


def save_model(model: Model, folder: Path) -> None:
    for number, regressor in enumerate(model.regressors.values()):
        (folder / str(number)).mkdir(parents=True)
        regressor.save(folder / str(number))
    model.extractor.save(folder)
    if model.reduction:
        model.reduction.save(folder)
    content = {
        "features": model.extractor.spec(),
        "weights": model.extractor.weights_digest(),
        "reduction": model.reduction and model.reduction.spec(),
        "regressors": {target: regressor.spec() for target, regressor in model.regressors.items()},
        "window": model.window,
    }
    write_model_file(folder, "single", content)


def load_predictor(
    run_id: str, find: Callable[[str], Path], device: torch.device, *, trusted: bool
) -> Model | Ensemble:
    """`find` gives a run's model folder. A fused model names its members' runs, not copies."""
    folder = find(run_id)
    stored = read_model_file(folder)
    if stored["kind"] == "single":
        try:
            return _load_model(stored, folder, device, trusted=trusted)
        except SafetensorError as error:
            raise OmgError(f"a checkpoint in {folder} is damaged; train again") from error
    if None in stored["members"].values():
        raise OmgError(
            "this run fused prediction files, so it has no model for new media; "
            "name another with run=ID"
        )
    blend = Blend.from_data(stored, trusted=trusted)
    members = {
        name: load_predictor(stored["members"][name], find, device, trusted=trusted)
        for name in blend.weights.index
    }
    return Ensemble(members, blend)


def _load_model(
    stored: Mapping[str, Any], folder: Path, device: torch.device, *, trusted: bool
) -> Model:
    extractor = build(Extractor, stored["features"], "features", trusted=trusted).load(folder)
    if extractor.weights_digest() != stored["weights"]:
        raise OmgError(
            "the pretrained weights here are not those that this model was trained on; "
            "restore them, or train again"
        )
    reduction = None
    if stored["reduction"]:
        reduction = build(KernelPca, stored["reduction"], "reduction", trusted=trusted)
        reduction.load(folder)
    regressors = {}
    for number, (target, spec) in enumerate(stored["regressors"].items()):
        regressors[target] = build(Regressor, spec, "regressor", trusted=trusted)
        regressors[target].load(folder / str(number), device)
    return Model(extractor, reduction, regressors, stored["window"])
