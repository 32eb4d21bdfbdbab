"""`omg predict`: score new media with a trained or fused run."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from omg.config.settings import PredictSettings
from omg.console import note, some
from omg.data import seconds
from omg.data.corpus import Clip
from omg.data.feature_tables import has_columns
from omg.data.inputs import read_input
from omg.data.keyed import check_output
from omg.data.table import SUFFIXES, write_table
from omg.errors import BrokenMediaError, OmgError
from omg.evaluation.timeline import plot_timeline
from omg.features.cache import FeatureCache
from omg.features.extraction import Extraction
from omg.features.extractor import Extractor
from omg.features.precomputed import FeatureTable
from omg.hardware import choose_device
from omg.media.recording import Recording
from omg.predictors.scoring import Reasons, predict_clips
from omg.predictors.storage import load_predictor
from omg.tracking import names
from omg.tracking.store import open_store
from omg.workflows.extract import fill


def main(settings: PredictSettings) -> None:
    device = choose_device(settings.device)
    with open_store(create=False) as store:
        run = store.get(settings.run)
        predictor = load_predictor(
            run.id, lambda run_id: store.get(run_id).folder("model"), device, trusted=settings.trust
        )
    targets = settings.targets or predictor.targets
    if absent := [target for target in targets if target not in predictor.targets]:
        raise OmgError(f"{run} does not predict {absent[0]}; it has {some(predictor.targets, 9)}")
    check_output(settings.output, [settings.input, *(settings.table or ())], predictor.targets)
    clips = _rows(settings, predictor.window)
    note(f"Predicting with {run}" + (", trained on synthetic clips" if run.synthetic else ""))

    def start(clips: pd.Series, extractors: Sequence[Extractor]) -> Extraction:
        cache, tables = FeatureCache(settings.cache_dir), _tables(settings, extractors)
        return fill(Extraction(clips, extractors, cache, device, tables=tables))

    predictions, reasons = predict_clips(predictor, clips, start)
    predictions = predictions[targets]
    complete = predictions.notna().all(axis=1)
    if predictions.isna().all(axis=None):
        first = clips.index[0]
        raise OmgError(f"no clip can be scored ({some([first])}: {', '.join(reasons[first])})")
    _explain(reasons, complete)
    write_table(predictions, settings.output)
    unit = "seconds" if seconds.is_continuous(clips.index) else "clips"
    print(f"Wrote {settings.output}: predictions for {complete.sum()} of {len(clips)} {unit}")
    if seconds.is_continuous(clips.index):
        print(f"Wrote {_plot(predictions, settings.output)}")


def _rows(settings: PredictSettings, trained_window: float | None) -> pd.Series:
    """The input's clips, or their seconds if the run or the command asks for those."""
    window = trained_window or seconds.WINDOW
    clips = read_input(settings.input, window)
    per_second = trained_window is not None if settings.per_second is None else settings.per_second
    if not per_second or seconds.is_continuous(clips.index):
        return clips
    return seconds.every_second(clips, [_end(clip) for clip in clips], window)


def _end(clip: Clip) -> float:
    """A clip that cannot be read keeps one row, which then gets the reason."""
    try:
        return Recording(clip.path, clip.start, clip.end).until if clip.path else 0
    except BrokenMediaError:
        return 0


def _tables(settings: PredictSettings, extractors: Sequence[Extractor]) -> list[Path]:
    """Never the tables trained on: their ids may name other clips."""
    columns = [c for e in extractors if isinstance(e, FeatureTable) for c in e.columns or ()]
    if settings.table or not columns or settings.input.suffix.lower() not in SUFFIXES:
        return settings.table or []
    return [settings.input] if has_columns(settings.input, columns) else []


def _explain(reasons: Reasons, complete: "pd.Series[bool]") -> None:
    """A line per clip and cause, however many of its seconds share it."""
    rows: dict[tuple[object, str], int] = defaultdict(int)
    for key, done in complete[complete.index.isin(list(reasons))].items():
        outcome = "predicted from the rest" if done else "no prediction"
        name = key[0] if isinstance(key, tuple) else key
        rows[name, f"{', '.join(reasons[key])}; {outcome}"] += 1
    for (name, message), count in rows.items():
        span = f" ({count} s)" if seconds.is_continuous(complete.index) else ""
        note(f"Note: {name}{span}: {message}.")


def _plot(predictions: pd.DataFrame, output: Path) -> Path:
    """One picture beside the table, or a folder of them."""
    films = list(predictions.groupby(level="id", sort=False))
    place = output.with_name(f"{output.stem}_timeline{'.png' if len(films) == 1 else 's'}")
    for number, (name, curves) in enumerate(films, start=1):
        path = place if len(films) == 1 else place / f"{number}-{names.safe(str(name))[-100:]}.png"
        plot_timeline(curves.droplevel("id").sort_index(), str(name), path)
    return place
