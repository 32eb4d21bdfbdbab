"""What makes a model's folder an MLflow model."""

from pathlib import Path

from mlflow import pyfunc
from mlflow.models import Model


def write_flavor(folder: Path, run_id: str | None = None) -> None:
    """It names no environment: MLflow would look for omg in a package index."""
    model = Model(run_id=run_id)
    pyfunc.add_to_model(model, loader_module="omg.serving")
    model.save(str(folder / "MLmodel"))
