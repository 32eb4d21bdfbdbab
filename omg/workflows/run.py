"""`omg run`: extract, train each member, fuse and report."""

from omg.component import build
from omg.config.settings import RunSettings
from omg.console import note
from omg.errors import UntrainableError
from omg.fusion.method import Fusion
from omg.tracking.store import open_store
from omg.workflows.extract import CorpusFeatures, kept_members, read_corpus
from omg.workflows.fuse import fuse
from omg.workflows.members import from_runs
from omg.workflows.train import recipe_of, suited, train


def main(settings: RunSettings) -> None:
    # Everything that can be refused is refused before the long work starts.
    method = build(Fusion, settings.fusion, "fusion")
    method.check_names([member.name for member in settings.members])
    planned = [(member, recipe_of(member)) for member in kept_members(settings)]
    corpus, inventory = read_corpus(settings)
    recipes, runs, failures = [], [], []
    for member, recipe in planned:
        try:
            recipes.append((member, suited(recipe, member.name, corpus)))
        except UntrainableError as failure:
            failures.append(failure)

    with open_store() as store:
        features = CorpusFeatures(corpus, [recipe.extractor for _, recipe in recipes], settings)
        for member, recipe in recipes:
            try:
                runs.append(store.get(train(store, member, recipe, corpus, inventory, features)[0]))
            except UntrainableError as failure:
                failures.append(failure)
        if not runs:
            raise failures[0]
        for reason in failures:
            note(f"Note: {reason}. The fusion goes on without it.")

        config = settings.model_dump(mode="json") | {"members": [run.model for run in runs]}
        members = from_runs(runs, settings.targets, inventory, inventory.name)
        fuse(store, method, members, inventory, config)
