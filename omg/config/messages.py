"""Hydra's errors, each as one line with its fix."""

import re

from hydra.errors import MissingConfigException, OverrideParseException

from omg.errors import MissingExtraError

PLUGINS = ("joblib", "submitit", "ray", "optuna")  # each is the name of an extra


def explain(error: BaseException, verb: str) -> str:
    text = str(error).strip()
    first = text.splitlines()[0]
    if isinstance(error, MissingConfigException) and error.options:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        extra = name.partition("_")[0]
        if group.startswith("hydra/") and extra in PLUGINS and extra not in str(error.options):
            return str(MissingExtraError(f"{group}={name}", extra))
        return f"there is no {group} '{name}'; choose from {', '.join(error.options)}"
    if isinstance(error, OverrideParseException):
        return f"cannot read the override '{error.override}'; write KEY=VALUE, quoting odd values"
    if first.startswith("Ambiguous value"):
        return f"{first}; add --multirun to sweep, or write a list as [a,b]"
    if match := re.search(r"Could not override '([^'@]+)", text):
        key = match[1]
        if key.startswith("data.") and verb in ("run", "train", "fuse", "extract"):
            return f"this data has no setting {key}; check it, and the reader, as in data=manifest"
        if verb == "run" and re.match(r"model|features|regressor", key):
            return f"`omg run` has no setting {key}; use members=[...] or member.NAME.KEY=VALUE"
        return f"there is no setting {key}; `omg {verb} --help` lists the settings"
    cause = str(error.__cause__ or "").strip().partition("\n")[0]
    return f"{first}: {cause}" if cause and cause != first else first
