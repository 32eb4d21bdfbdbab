"""Opening the store, starting runs and finding finished ones."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock
from mlflow import MlflowClient, MlflowException
from sqlalchemy.exc import SQLAlchemyError

from omg.errors import OmgError
from omg.evaluation.metrics import Metric
from omg.tracking import location, names
from omg.tracking.active import ActiveRun
from omg.tracking.finished import FinishedRun

BESIDE_STORE = "omg.artifacts_beside_store"  # an experiment's tag: they move with the database


class Store:
    def __init__(self, client: MlflowClient, experiment_id: str, downloads: Path) -> None:
        self._client = client
        self._experiment_id = experiment_id
        self._downloads = downloads

    @contextmanager
    def start(self, kind: str, model: str) -> Iterator[ActiveRun]:
        """A new run, which is closed with a status that tells how the block ended."""
        tags = {names.KIND: kind, names.MODEL: model}
        run_id = self._client.create_run(self._experiment_id, tags=tags, run_name=model).info.run_id
        status = "FAILED"
        try:
            with TemporaryDirectory() as folder:
                run = ActiveRun(self._client, run_id, model, Path(folder))
                yield run
                run.flush()
                self._client.log_artifacts(run_id, folder)
            status = "FINISHED"
        except (KeyboardInterrupt, SystemExit):  # Lightning turns the first into the second
            status = "KILLED"
            raise
        finally:
            self._client.set_terminated(run_id, status)

    def get(self, run_id: str) -> FinishedRun:
        """A run by its id, or `latest`: the last trained or fused run to finish."""
        if run_id == "latest":
            return self.latest("train", "fuse")
        unknown = OmgError(f"the store has no run '{run_id}'; `omg ui` lists the ids")
        if not re.fullmatch(r"\w+", run_id, re.ASCII):
            raise unknown
        try:
            run = self._client.get_run(run_id)
        except MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST":
                raise unknown from error
            raise
        if run.info.status != "FINISHED" or run.data.tags.get(names.KIND) not in ("train", "fuse"):
            raise OmgError(f"run {run_id} is no finished run of omg train or fuse; name another")
        return FinishedRun(self._client, run, self._downloads)

    def latest(self, *kinds: str) -> FinishedRun:
        runs = [run for kind in kinds for run in self._search({names.KIND: kind}, 1)]
        if not runs:
            raise OmgError("the store has no finished run; make one with `omg run` or `omg train`")
        return max(runs, key=lambda run: run.end_time)

    def best_per_model(
        self, data: Mapping[str, str], targets: Sequence[str], metric: Metric
    ) -> list[FinishedRun]:
        """On validation, among the trained runs with these tags. Ties go to the newest."""
        runs = self._search({names.KIND: "train", **data}, 50_000)
        ranked = sorted(runs, key=lambda run: (run.merit(metric, targets), run.end_time))
        best = {run.model: run for run in ranked}
        return [best[model] for model in sorted(best)]

    def _search(self, tags: Mapping[str, str], limit: int) -> list[FinishedRun]:
        """Newest first. Tag values here are our own words and checksums, never users' text."""
        clauses = [f"tags.`{key}` = '{value}'" for key, value in tags.items()]
        found = self._client.search_runs(
            [self._experiment_id],
            " AND ".join(["attributes.status = 'FINISHED'", *clauses]),
            max_results=limit,
            order_by=["attributes.end_time DESC"],
        )
        return [FinishedRun(self._client, run, self._downloads) for run in found]


@contextmanager
def open_store(*, create: bool = True) -> Iterator[Store]:
    """The store at `MLFLOW_TRACKING_URI`, or else in `mlruns/` under the current folder."""
    uri = location.tracking_uri()
    try:
        database = location.sqlite_file(uri)
        if database and not create and not database.exists():
            raise OmgError(
                f"there are no runs in {database.parent}; start in the folder where you trained, "
                "or set MLFLOW_TRACKING_URI"
            )
        with TemporaryDirectory() as downloads:
            yield Store(*_connect(uri, database), Path(downloads))
    except (MlflowException, SQLAlchemyError) as error:
        problem = f"the MLflow store at {uri} failed: {str(error).strip().splitlines()[0]}"
        raise OmgError(location.without_credentials(problem)) from error


def _connect(uri: str, database: Path | None) -> tuple[MlflowClient, str]:
    if database is None:
        client = MlflowClient(uri)
        return client, _experiment(client, None)
    database.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(database.with_suffix(".lock")):  # creating the tables races between processes
        client = MlflowClient(uri)
        return client, _experiment(client, database)


def _experiment(client: MlflowClient, database: Path | None) -> str:
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or "omg"
    artifacts = (database.parent / "artifacts").as_uri() if database else None
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        return client.create_experiment(name, artifacts, {BESIDE_STORE: "true"} if database else {})
    if experiment.lifecycle_stage != "active":
        raise OmgError(f"experiment '{name}' is deleted; restore it, or set MLFLOW_EXPERIMENT_NAME")
    moved = BESIDE_STORE in experiment.tags and experiment.artifact_location != artifacts
    if database and artifacts and moved and (database.parent / "artifacts").is_dir():
        location.follow_move(database, experiment.artifact_location, artifacts)
    return str(experiment.experiment_id)
