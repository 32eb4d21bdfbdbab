"""Reading a finished run."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from mlflow import MlflowClient
from mlflow.entities import Run

from omg.data.inventory import Inventory
from omg.data.keyed import read_keyed
from omg.errors import OmgError
from omg.evaluation.metrics import MEASURES, Metric, Scores
from omg.evaluation.results import OUT_OF_FOLD, Results
from omg.tracking import names


class FinishedRun:
    def __init__(self, client: MlflowClient, run: Run, downloads: Path) -> None:
        self._client, self._run, self._downloads = client, run, downloads
        self.id: str = run.info.run_id
        self.end_time: int = run.info.end_time
        self.model: str = run.data.tags[names.MODEL]
        self.modalities: list[str] = re.findall(r"\w+", run.data.tags.get(names.MODALITY, ""))
        self.synthetic = names.SYNTHETIC in run.data.tags

    def __str__(self) -> str:
        return f"{self.model} (run {self.id})"

    def merit(self, metric: Metric, targets: Sequence[str]) -> float:
        """On validation, summed over the targets. Higher is better."""
        metrics = self._run.data.metrics
        logged = ([metrics[names.metric("validation", m, t)] for m in MEASURES] for t in targets)
        return sum(Scores(*values).merit(metric) for values in logged)

    def inventory(self, targets: Sequence[str]) -> Inventory:
        tags = self._run.data.tags
        if absent := [target for target in targets if names.labels(target) not in tags]:
            raise OmgError(f"{self} does not predict {absent[0]}; set targets=[...] to its own")
        folder = self.folder("data")
        return Inventory.read(folder, targets, tags[names.DATA], synthetic=self.synthetic)

    def results(self, targets: Sequence[str], keys: pd.Index) -> Results:
        """With rows in the order of `keys`."""
        files = sorted(self.folder("predictions").glob("*.csv"))
        parts = {file.stem: read_keyed(file, targets) for file in files}
        if (folds := parts.pop(OUT_OF_FOLD, None)) is not None:
            folds = folds.loc[keys[keys.isin(folds.index)]]
        return Results(pd.concat(parts.values()).reindex(keys), folds)

    def folder(self, name: str) -> Path:
        """A folder of artifacts on the local disk. Remote ones last while the store is open."""
        if not self._client.list_artifacts(self.id, name):
            raise OmgError(f"{self} has lost its {name}/ artifacts; restore them, or train again")
        target = self._downloads / self.id
        target.mkdir(exist_ok=True)
        local = self._run.info.artifact_uri.startswith("file:")  # MLflow then copies nothing
        return Path(self._client.download_artifacts(self.id, name, None if local else str(target)))
