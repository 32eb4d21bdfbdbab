"""One job, alone or as a trial of a sweep. A launcher may call it in another process."""

import math
import os
import traceback
from contextlib import chdir
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import env_override
from omegaconf import DictConfig, OmegaConf

from omg.cli.mistakes import explain, one_line_errors
from omg.cli.sweeps import Ticket
from omg.component import validate
from omg.config import compose
from omg.config.verbs import VERBS
from omg.console import note
from omg.errors import OmgError, without_credentials
from omg.process import load_for_good, working
from omg.tracking.trials import Trial


def job(verb: str, config: DictConfig) -> float | None:
    """A trial that makes a run returns what Optuna optimises."""
    with working():
        if (ticket := Ticket.received()) is None:
            with one_line_errors(verb):  # an exception would get a line of Hydra's too
                _main(verb, config)
            return None
        environment = {key: os.environ.get(key) or own for key, own in ticket.environment.items()}
        folder = ticket.folder if os.path.isdir(ticket.folder) else "."
        with chdir(folder), env_override(environment):
            hydra = HydraConfig.get()
            if config.get("output") and ticket.varied and ticket.varied != ["output"]:
                unresolved: Any = OmegaConf.to_container(config)
                stem, suffix = os.path.splitext(unresolved["output"])
                config.output = f"{stem}-{hydra.job.num + 1}{suffix}"  # or the last would win
            trial = Trial(ticket.parent or "", hydra.job.num, _varied(hydra, ticket))
            return (_tracked if ticket.parent else _untracked)(verb, config, trial)


def _main(verb: str, config: DictConfig) -> None:
    settings = _settings(config)  # first, so that a mistake does not wait for the imports
    load_for_good(f"omg.workflows.{verb}").main(settings)


def _settings(config: DictConfig) -> Any:
    hydra = HydraConfig.get()
    return validate(VERBS[str(hydra.job.config_name)].settings, compose.resolve(config, hydra))


def _varied(hydra: Any, ticket: Ticket) -> str:
    words: Any = OmegaConf.to_container(hydra.overrides.task)
    varied = (word for word in words if word.partition("=")[0] in ticket.varied)
    return " ".join(word.lstrip("+").replace("'", "") for word in varied)


def _tracked(verb: str, config: DictConfig, trial: Trial) -> float:
    """A failure is recorded and not raised, or a sweeper might drop the trials still to come."""
    from omg.workflows import sweep

    try:
        merit = sweep.attempt(verb, _settings(config), trial)
    except Exception as error:
        trial.error, merit = _report(error, verb, trial), math.nan
    sweep.record(verb, trial)
    # Whichever way the sweeper is told to go, it goes towards better scores.
    return merit if "maximize" in str(HydraConfig.get().sweeper.get("direction")) else -merit


def _untracked(verb: str, config: DictConfig, trial: Trial) -> None:
    try:
        _main(verb, config)
    except Exception as error:
        raise OmgError(f"{trial} failed: {_report(error, verb, trial)}") from None


def _report(error: Exception, verb: str, trial: Trial) -> str:
    if (message := explain(error, verb)) is None:
        note(without_credentials(traceback.format_exc()))
        message = without_credentials(repr(error))
    note(f"error: {trial} failed: {message}")
    return message
