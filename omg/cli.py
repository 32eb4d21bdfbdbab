"""The `omg` command. It imports nothing heavy, so help and mistakes answer at once."""

import logging
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from omg.component import validate
from omg.config import arguments, compose, messages, settings
from omg.errors import OmgError
from omg.memory import reuse_freed_memory

VERBS = {
    "run": "Extract features, train an experiment's members, fuse them and print the scores",
    "train": "Train one model",
    "fuse": "Fuse trained runs, or files of predictions",
    "predict": "Score a file, a folder or a manifest with a trained or fused run",
    "compare": "Say whether one run beats another, with paired intervals",
    "extract": "Only fill the feature cache; takes the overrides of run or train",
    "score": "Print CCC, PCC and MSE of a predictions file against labels",
    "ui": "Open MLflow's interface on this store, for this computer only",
}
SETTINGS: dict[str, type[settings.Settings]] = {
    "run": settings.RunSettings,
    "train": settings.TrainSettings,
    "fuse": settings.FuseSettings,
    "predict": settings.PredictSettings,
    "compare": settings.CompareSettings,
    "score": settings.ScoreSettings,
    "ui": settings.UiSettings,
}
USAGE = "\n".join(
    [
        "Estimate valence and arousal from video.\n",
        "Usage: omg VERB [KEY=VALUE ...] [--multirun] [--cfg job] [--help]\n",
        *(f"  {verb:<9}{purpose}" for verb, purpose in VERBS.items()),
        "\nTry: omg run experiment=demo",
    ]
)


def main() -> None:
    verb, *rest = sys.argv[1:] or ["--help"]
    if verb in ("-h", "--help"):
        print(USAGE)
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the open run is closed
    try:
        with _one_line_errors(verb):
            launch(verb, rest)
    except KeyboardInterrupt:
        print("Interrupted. Extracted features are kept.", file=sys.stderr)
        sys.exit(130)


def launch(verb: str, rest: list[str]) -> None:
    if verb not in VERBS:
        raise OmgError(f"there is no verb '{verb}'; choose from {', '.join(VERBS)}")
    config_name = verb
    if verb == "extract":
        one_model = any(word.startswith(("model=", "features=")) for word in rest)
        config_name = "train" if one_model else "run"
    os.environ["HYDRA_FULL_ERROR"] = "1"  # errors come to `main` instead of being printed
    os.environ["OMG_HELP"] = f"omg {verb}: {VERBS[verb]}."
    sys.argv = [f"omg {verb}", *arguments.rewrite(rest)]

    @hydra.main("pkg://omg.conf", config_name, version_base="1.3")
    def job(config: DictConfig) -> None:
        # Hydra adds a line that names the failed job, which only a sweep needs. It also goes on
        # with a sweep after an exception, but not after an exit.
        sweeping = HydraConfig.get().mode == RunMode.MULTIRUN
        with nullcontext() if sweeping else _one_line_errors(verb):
            _work(verb, config_name, config)

    job()


@contextmanager
def _one_line_errors(verb: str) -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:  # some are OSErrors too
        sys.exit(f"error: {messages.explain(error, verb)}")
    except (OmgError, OSError) as error:
        sys.exit(f"error: {error}")


def _work(verb: str, config_name: str, config: DictConfig) -> None:
    """One job. A launcher may call this in another process."""
    checked = validate(SETTINGS[config_name], compose.resolve(config, HydraConfig.get()))
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    # Libraries' advice, about workers, loggers or tokens, is nothing that users can act on.
    logging.disable(logging.WARNING)
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
    reuse_freed_memory()
    import_module(f"omg.workflows.{verb}").main(checked)
