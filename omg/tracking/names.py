"""The names of tags and metrics."""

import re

KIND = "omg.kind"
MODEL = "omg.model"
MODALITY = "omg.modality"
MEMBERS = "omg.members"
DATA = "omg.data"
FINGERPRINT = "omg.fingerprint"
SYNTHETIC = "omg.synthetic"


def safe(name: str) -> str:
    """A name that MLflow accepts, even if it holds a user's column or file name."""
    return re.sub(r"[^\w.\- ]", "_", name)


def labels(target: str) -> str:
    return safe(f"omg.labels.{target}")


def metric(split: str, measure: str, target: str) -> str:
    return safe(f"{split}_{measure}_{target}")
