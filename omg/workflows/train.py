"""`omg train`: fit one model and log it."""

from collections.abc import Mapping

import pandas as pd

from omg.component import build
from omg.config.settings import TrainSettings
from omg.console import note
from omg.data.corpus import Corpus
from omg.data.inventory import Inventory
from omg.data.table import write_table
from omg.errors import UntrainableError
from omg.evaluation.results import Results
from omg.evaluation.tables import print_scores, print_seeds
from omg.features.extractor import Extractor
from omg.features.outcomes import Features
from omg.hardware import choose_device
from omg.models.reduction import KernelPca
from omg.models.regressor import Regressor
from omg.predictors.fitting import Fitting
from omg.predictors.reader import Reader
from omg.predictors.recipe import Recipe
from omg.predictors.single import Model
from omg.predictors.storage import save_model
from omg.tracking import names
from omg.tracking.store import Store, open_store
from omg.workflows.extract import CorpusFeatures, extractor_of, read_corpus
from omg.workflows.folds import cross_validate


def main(settings: TrainSettings) -> None:
    recipe, (corpus, inventory) = recipe_of(settings), read_corpus(settings)
    recipe = suited(recipe, settings.name, corpus)
    with open_store() as store:
        features = CorpusFeatures(corpus, [recipe.extractor], settings)
        run_id, results = train(store, settings, recipe, corpus, inventory, features)
    print_scores(inventory, {settings.name: results})
    print(f"\nRun {run_id}")


def recipe_of(settings: TrainSettings) -> Recipe:
    regressor = build(Regressor, settings.regressor, "regressor")
    reduction = build(KernelPca, settings.reduction, "reduction") if settings.reduction else None
    needs = regressor.takes_sequences, regressor.takes_gaps
    reader = Reader(extractor_of(settings), reduction, settings.context, *needs)
    seeds = range(settings.seed, settings.seed + settings.repeats)
    return Recipe(reader, regressor, seeds, settings.layers)


def suited(recipe: Recipe, name: str, corpus: Corpus) -> Recipe:
    """The recipe for these clips. What can be refused is refused before the long work starts."""
    clips = corpus.clips[corpus.split == "train"]
    if len(clips) and (reason := recipe.extractor.unsupported(clips)):
        raise UntrainableError(f"cannot train {name}: {reason}")
    recipe = recipe.on(recipe.extractor.suited(clips))
    recipe.regressor.model_copy().meet(recipe.extractor.above)
    return recipe


def train(
    store: Store,
    settings: TrainSettings,
    recipe: Recipe,
    corpus: Corpus,
    inventory: Inventory,
    source: CorpusFeatures,
) -> tuple[str, Results]:
    """Fit the model in a new run; return the run's id and its predictions."""
    extractor, features = source.load(recipe.extractor)
    recipe, device = recipe.on(extractor), choose_device(settings.device)
    if obstacle := recipe.obstacle(corpus, features):
        raise UntrainableError(f"cannot train {settings.name}: {obstacle}")
    with store.start("train", settings.name) as run:
        note(f"Training {settings.name} (run {run.id})")
        run.tags({names.MODALITY: "+".join(extractor.modalities)})
        run.data(inventory)
        run.config(settings.model_dump(mode="json"))

        def log_curve(target: str, values: Mapping[str, float], step: int) -> None:
            run.metrics({f"{name}_{target}": value for name, value in values.items()}, step)

        fitting = Fitting(recipe, corpus, features, device, log_curve)
        model = fitting.fit()
        for target, choice in fitting.choices.items():
            run.params({"chosen": {target: dict(choice.settings)}})
            run.trials(target, choice.trials)
        # Before any refit, so that scores and fusion see rows that the model has not learnt.
        by_seed = [_predict(model, corpus, features, ["validation"])]
        if settings.refit:
            fitting.refit(model)
        by_seed.append(_predict(model, corpus, features, ["train", "test"]))
        save_model(model, run.folder / "model")

        seeds = [pd.concat(parts).loc[corpus.clips.index] for parts in zip(*by_seed, strict=True)]
        folds = cross_validate(recipe, settings, corpus, inventory, source, features)
        results = Results(sum(seeds[1:], seeds[0]) / len(seeds), folds)
        run.predictions(results, inventory)
        if len(seeds) > 1:
            run.seeds(dict(zip(recipe.seeds, seeds, strict=True)), inventory)
            print_seeds(inventory, settings.name, seeds)
        if len(reasons := pd.concat([own.reasons for own in features.values()])):
            write_table(reasons.to_frame("reason"), run.folder / "skipped.csv")
    return run.id, results


def _predict(
    model: Model, corpus: Corpus, features: Mapping[Extractor, Features], splits: list[str]
) -> list[pd.DataFrame]:
    """For each seed. Each split on its own, so that no context crosses between them."""
    parts = [corpus.clips[corpus.split == split] for split in splits]
    return [pd.concat([own.predict(clips, features) for clips in parts]) for own in model.by_seed()]
