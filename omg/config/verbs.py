"""What each verb is for, and the type of its settings. `omg.workflows` has a module for each."""

from collections.abc import Sequence
from typing import NamedTuple

from omg.config import settings as s


class Verb(NamedTuple):
    purpose: str
    settings: type[s.Settings]
    makes_runs: bool = False  # so that its sweeps get a parent run


VERBS = {
    "run": Verb(
        "Train an experiment's members, fuse them and print the scores", s.RunSettings, True
    ),
    "train": Verb("Train one model", s.TrainSettings, True),
    "fuse": Verb("Fuse trained runs, or files of predictions", s.FuseSettings, True),
    "predict": Verb("Score a file, a folder or a manifest with a run", s.PredictSettings),
    "export": Verb("Write a run's model as a folder that predicts anywhere", s.ExportSettings),
    "ablate": Verb("Score a fused run without each modality, and on each alone", s.AblateSettings),
    "compare": Verb("Say whether one run beats another, with paired intervals", s.CompareSettings),
    "report": Verb("Compare runs in one HTML page, or CSV, Markdown or LaTeX", s.ReportSettings),
    "faces": Verb("Draw a contact sheet of the face crops that a run sees", s.FacesSettings),
    "repeat": Verb("Train a run again from its id, and check its numbers", s.OfRun),
    "score": Verb("Print CCC, PCC and MSE of a predictions file against labels", s.ScoreSettings),
    "extract": Verb("Only fill the feature cache; takes the keys of run or train", s.RunSettings),
    "cache": Verb("Show the feature cache's size, or prune it", s.CacheSettings),
    "ui": Verb("Open MLflow's interface on this store, for this computer only", s.UiSettings),
}


def config_name(verb: str, words: Sequence[str]) -> str:
    if verb != "extract":
        return verb
    return "train" if any(word.startswith(("model=", "features=")) for word in words) else "run"
