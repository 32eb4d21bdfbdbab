"""The names of tags and metrics."""

import re

KIND = "omg.kind"
MODEL = "omg.model"
MODALITY = "omg.modality"
MEMBERS = "omg.members"
DATA = "omg.data"
FINGERPRINT = "omg.fingerprint"
SYNTHETIC = "omg.synthetic"
IDENTITY = "omg.identity"  # a checksum of config, data and code
VERSION = "omg.version"
COMMIT = "mlflow.source.git.commit"
CODE = "omg.code"
FOLDER = "omg.folder"  # where the command started, which relative paths count from
COMMAND = "omg.command"  # a sweep's
BEST = "omg.best"  # a sweep's best trial
TRIAL = "omg.trial."  # and its number: how that trial of a sweep ended
ERROR = "omg.error"
PARENT = "mlflow.parentRunId"
SYNTHETIC_SUFFIX = " (synthetic data)"  # of a run's name


def safe(name: str) -> str:
    """A name that MLflow accepts, even if it holds a user's column or file name."""
    return re.sub(r"[^\w.\- ]", "_", name)


def labels(target: str) -> str:
    return safe(f"omg.labels.{target}")


def metric(split: str, measure: str, target: str) -> str:
    return safe(f"{split}_{measure}_{target}")
