"""`omg train`: fit one model and log it."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from omg.component import build
from omg.config.settings import TrainSettings
from omg.console import note
from omg.data.corpus import Corpus
from omg.data.inventory import Inventory
from omg.data.table import write_table
from omg.errors import UntrainableError
from omg.evaluation.tables import print_scores
from omg.features.cache import FeatureCache
from omg.hardware import choose_device
from omg.models.reduction import KernelPca
from omg.models.regressor import Regressor
from omg.predictors.single import Model
from omg.predictors.storage import save_model
from omg.tracking import names
from omg.tracking.store import Store, open_store
from omg.workflows.extract import CorpusFeatures, extractor_of, read_corpus


def main(settings: TrainSettings) -> None:
    model, corpus = model_of(settings), read_corpus(settings)
    with open_store() as store:
        features = CorpusFeatures(corpus, [model.extractor], settings)
        inventory = Inventory.of(corpus, FeatureCache(settings.cache_dir).clip_keys(corpus.clips))
        run_id, predictions = train(store, settings, model, corpus, inventory, features)
    print_scores(inventory.title, corpus.split, corpus.labels, {settings.name: predictions})
    print(f"\nRun {run_id}")


def model_of(settings: TrainSettings) -> Model:
    regressors = {t: build(Regressor, settings.regressor, "regressor") for t in settings.targets}
    reduction = build(KernelPca, settings.reduction, "reduction") if settings.reduction else None
    return Model(extractor_of(settings), reduction, regressors)


def train(
    store: Store,
    settings: TrainSettings,
    model: Model,
    corpus: Corpus,
    inventory: Inventory,
    source: CorpusFeatures,
) -> tuple[str, pd.DataFrame]:
    """Fit the model in a new run; return the run's id and its predictions for every clip."""
    extractor, features = source.load(model.extractor)
    model = replace(model, extractor=extractor, window=corpus.window)
    if obstacle := model.obstacle(corpus, features):
        raise UntrainableError(f"cannot train {settings.name}: {obstacle}")
    with store.start("train", settings.name) as run:
        note(f"Training {settings.name} (run {run.id})")
        run.tags({names.MODALITY: extractor.modality})
        run.data(inventory)
        run.config(settings.model_dump(mode="json"))

        def log_curve(target: str, values: Mapping[str, float], step: int) -> None:
            run.metrics({f"{name}_{target}": value for name, value in values.items()}, step)

        device = choose_device(settings.device)
        for target, choice in model.fit(corpus, features, settings.seed, device, log_curve).items():
            run.params({"chosen": {target: dict(choice.settings)}})
            run.trials(target, choice.trials)
        save_model(model, run.folder / "model")
        predictions = model.predict({extractor: features})
        run.predictions(predictions, inventory)
        if len(features.reasons):
            write_table(features.reasons.to_frame("reason"), run.folder / "skipped.csv")
    return run.id, predictions
