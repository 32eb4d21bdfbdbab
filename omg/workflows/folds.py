"""Grouped cross-validation over the training and validation clips."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from omg.config.settings import TrainSettings
from omg.console import note, progress
from omg.data.corpus import Corpus
from omg.data.inventory import Inventory
from omg.data.splits import LEAST_FOLDS, deal_folds
from omg.features.extractor import Extractor
from omg.features.outcomes import Features
from omg.hardware import choose_device
from omg.predictors.fitting import Fitting
from omg.predictors.recipe import Recipe
from omg.workflows.extract import CorpusFeatures


def cross_validate(
    recipe: Recipe,
    settings: TrainSettings,
    corpus: Corpus,
    inventory: Inventory,
    source: CorpusFeatures,
    features: Mapping[Extractor, Features],
) -> pd.DataFrame | None:
    """Each fold's predictions from a model that neither learnt nor chose anything on it."""
    if not settings.folds:
        return None
    pool = corpus.split != "test"
    folds = deal_folds(inventory.tied_groups[pool], settings.folds)
    if (count := folds.nunique()) < settings.folds:
        outcome = (
            f"cross-validating in {count} folds"
            if count >= LEAST_FOLDS
            else "too few to cross-validate"
        )
        note(f"Note: there are {count} groups outside the test split: {outcome}.")
    if count < LEAST_FOLDS:
        return None
    seen = replace(corpus, clips=corpus.clips[pool], labels=corpus.labels[pool])
    parts, device = [], choose_device(settings.device)
    with progress("Cross-validating", count, "fold") as bar:
        for fold in range(count):
            roles = {fold: "test", (fold + 1) % count: "validation"}
            split = folds.map(lambda own, roles=roles: roles.get(own, "train"))
            inner = replace(seen, split=split)
            extractor, own = source.relearn(recipe.extractor, inner, features)
            if obstacle := recipe.on(extractor).obstacle(inner, own):
                note(f"Note: fold {fold + 1} has no predictions: {obstacle}.")
            else:
                fitting = Fitting(recipe.on(extractor), inner, own, device)
                model = fitting.fit()
                if settings.refit:
                    fitting.refit(model)
                parts.append(model.predict(inner.clips[split == "test"], own))
            bar.update()
    return pd.concat(parts).reindex(folds.index) if parts else None
