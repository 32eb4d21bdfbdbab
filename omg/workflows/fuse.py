"""`omg fuse`: weigh members' predictions and log the result as a run."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from omg.component import build
from omg.config.settings import FuseSettings
from omg.console import note
from omg.data.inventory import Inventory
from omg.data.keyed import check_output
from omg.data.table import write_table
from omg.errors import OmgError
from omg.evaluation.results import Results
from omg.evaluation.tables import print_scores, print_weights
from omg.fusion.blend import Blend, cross_fit
from omg.fusion.method import Fusion
from omg.predictors.model_file import write_model_file
from omg.tracking import names
from omg.tracking.store import Store, open_store
from omg.workflows.members import Member, gather


def main(settings: FuseSettings) -> None:
    method = build(Fusion, settings.fusion, "fusion")
    if settings.runs and settings.files:
        raise OmgError("runs= and files= are both set; give one of them")
    if settings.output:
        check_output(settings.output, settings.files or [], settings.targets)
    with open_store(create=bool(settings.files)) as store:
        members, data = gather(store, settings, method)
        method.check_names([name for member in members for name in (member.name, member.model)])
        members = settings.ablate(members, lambda member: member.modalities)
        fused = fuse(store, method, members, data, settings.model_dump(mode="json"))
    if settings.output:
        # Files hold the rows that their owner wants; runs hold every split.
        splits = data.split.loc[fused.index]
        last = "test" if (splits == "test").any() else "validation"
        write_table(fused if settings.files else fused[splits == last], settings.output)
        print(f"Wrote {settings.output}")


def fuse(
    store: Store,
    method: Fusion,
    members: Sequence[Member],
    data: Inventory,
    config: Mapping[str, Any],
) -> pd.DataFrame:
    """Log the fusion, print its tables and return its predictions."""
    systems = {member.name: member.results for member in members}
    tables = {name: results.predictions for name, results in systems.items()}
    folds = {name: r.out_of_fold for name, r in systems.items() if r.out_of_fold is not None}
    folds = folds if len(folds) == len(tables) else {}
    models = {member.name: member.model for member in members}
    blend = Blend.fit(method, tables, models, data, folds)
    if blend.method != method:
        note(f"Note: no validation clips are rated, so the fusion is {blend.method.name}.")
    method = blend.method
    fused = Results(blend.apply(tables), cross_fit(method, folds, models, data) if folds else None)
    weights = blend.weights.reindex(list(tables))
    run_ids = {member.name: member.run_id for member in members}

    with store.start("fuse", method.name) as run:
        run.data(data)
        run.config(config)
        if tracked := {name: run_id for name, run_id in run_ids.items() if run_id}:
            run.params({"member": tracked})
            run.tags({names.MEMBERS: ",".join(tracked.values())})
        for target, rule in blend.rules.items():
            shares = weights[target].dropna()
            run.metrics({f"weight_{name}_{target}": share for name, share in shares.items()})
            run.trials(target, rule.trials)
        write_table(weights, run.folder / "weights.csv")
        write_model_file(run.folder / "model", "fused", {"members": run_ids, **blend.to_data()})
        run.predictions(fused, data)

    print_weights(weights)
    label = f"{method.name} (fused)" if method.name in tables else method.name
    print_scores(data, systems | {label: fused})
    print(f"\nRun {run.id}")
    return fused.predictions
