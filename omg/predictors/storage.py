"""Predictors to and from a run's `model/` folder, which holds data and no code."""

from collections.abc import Callable
from pathlib import Path

import torch
from safetensors import SafetensorError

from omg.component import build
from omg.errors import OmgError
from omg.features.extractor import Extractor
from omg.fusion.blend import Blend
from omg.models.regressor import Regressor
from omg.predictors.fused import Ensemble
from omg.predictors.model_file import read_model_file, write_model_file
from omg.predictors.single import Model


def save_model(model: Model, folder: Path) -> None:
    targets = {}
    for number, (target, regressor) in enumerate(model.regressors.items()):
        (folder / str(number)).mkdir(parents=True)
        regressor.save(folder / str(number))
        targets[target] = regressor.spec()
    features = {"features": model.extractor.spec(), "weights": model.extractor.weights_digest()}
    write_model_file(folder, "single", features | {"regressors": targets})


def load_predictor(
    run_id: str, find: Callable[[str], Path], device: torch.device, *, trusted: bool
) -> Model | Ensemble:
    """`find` gives a run's model folder. A fused model names its members' runs, not copies."""
    folder = find(run_id)
    stored = read_model_file(folder)
    if stored["kind"] == "fused":
        if None in stored["members"].values():
            raise OmgError(
                "this run fused prediction files, so it has no model for new media; "
                "name another with run=ID"
            )
        members = {
            name: load_predictor(run, find, device, trusted=trusted)
            for name, run in stored["members"].items()
        }
        return Ensemble(members, Blend.from_data(stored, trusted=trusted))

    extractor = build(Extractor, stored["features"], "features", trusted=trusted)
    if extractor.weights_digest() != stored["weights"]:
        raise OmgError(
            "the pretrained weights here are not those that this model was trained on; "
            "restore them, or train again"
        )
    regressors = {}
    for number, (target, spec) in enumerate(stored["regressors"].items()):
        regressors[target] = build(Regressor, spec, "regressor", trusted=trusted)
        try:
            regressors[target].load(folder / str(number), device)
        except SafetensorError as error:
            raise OmgError(f"the checkpoint in {folder} is damaged; train again") from error
    return Model(extractor, regressors)
