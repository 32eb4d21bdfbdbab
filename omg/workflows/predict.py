"""`omg predict`: score new media with a trained or fused run."""

from omg.config.settings import PredictSettings
from omg.console import note, some
from omg.data.inputs import read_input
from omg.data.keyed import check_output
from omg.data.table import write_table
from omg.errors import OmgError
from omg.features.cache import FeatureCache
from omg.features.extraction import extract
from omg.hardware import choose_device
from omg.predictors.storage import load_predictor
from omg.tracking.store import open_store


def main(settings: PredictSettings) -> None:
    clips = read_input(settings.input)
    device = choose_device(settings.device)
    with open_store(create=False) as store:
        run = store.get(settings.run)
        predictor = load_predictor(
            run.id, lambda run_id: store.get(run_id).folder("model"), device, trusted=settings.trust
        )
    targets = settings.targets or predictor.targets
    if absent := [target for target in targets if target not in predictor.targets]:
        raise OmgError(f"{run} does not predict {absent[0]}; it has {some(predictor.targets, 9)}")
    check_output(settings.output, [settings.input], predictor.targets)
    note(f"Predicting with {run}" + (", trained on synthetic clips" if run.synthetic else ""))

    features = extract(clips, predictor.extractors, FeatureCache(settings.cache_dir), device)
    predictions = predictor.predict(features)[targets]
    reasons: dict[object, dict[str, None]] = {}
    for own in features.values():
        for key, reason in own.reasons.items():
            reasons.setdefault(key, {})[reason] = None
    complete = predictions.notna().all(axis=1)
    if predictions.isna().all(axis=None):
        first = clips.index[0]
        raise OmgError(
            f"no clip can be scored ({first}: {', '.join(reasons[first])}); check input="
        )
    for key in clips.index[clips.index.isin(list(reasons))]:
        outcome = "predicted from the rest" if complete[key] else "no prediction"
        note(f"Note: {key}: {', '.join(reasons[key])}; {outcome}.")
    write_table(predictions, settings.output)
    print(f"Wrote {settings.output}: predictions for {complete.sum()} of {len(clips)} clips")
