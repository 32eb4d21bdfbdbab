"""The launching process's part in a sweep: its parent run, and a ticket for every trial."""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf, open_dict, read_write

from omg.cli.mistakes import one_line_errors
from omg.config.verbs import VERBS
from omg.process import working

TICKET = "OMG_SWEEP"


@dataclass(frozen=True)
class Ticket:
    """What a worker must know, since it may start in another folder or on another machine."""

    folder: str
    varied: list[str]  # the keys that tell trials apart
    parent: str | None = None
    environment: dict[str, str] = field(default_factory=dict)  # without credentials

    def encoded(self) -> str:
        """In letters and digits, which Hydra neither splits nor interpolates."""
        return f"x{json.dumps(asdict(self)).encode().hex()}"

    @classmethod
    def received(cls) -> Self | None:
        text = os.environ.get(TICKET)
        return cls(**json.loads(bytes.fromhex(text[1:]))) if text else None


_launches: list[tuple[str, ExitStack]] = []


@contextmanager
def closing(verb: str) -> Iterator[None]:
    """Ends a sweep that starts inside. Hydra has no callback for one that fails or is stopped."""
    with ExitStack() as stack:
        _launches.append((verb, stack))
        stack.callback(_launches.pop)
        yield


class OpenSweep(Callback):
    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        verb, stack = _launches[-1]
        with one_line_errors(verb), read_write(config.hydra):  # or Hydra would only warn
            searched = config.hydra.sweeper.get("params") or {}
            words = [*(f"{k}={v}" for k, v in searched.items()), *_words(config, "task")]
            parsed = OverridesParser.create().parse_overrides(words)
            varied = [own.get_key_element() for own in parsed if own.is_sweep_override()]
            ticket = Ticket(os.getcwd(), varied)
            if VERBS[verb].makes_runs:
                stack.enter_context(working())
                from omg.workflows.sweep import tracked

                name = f"sweep over {', '.join(key.lstrip('+') for key in varied) or 'nothing'}"
                search = [word for word in _words(config, "hydra") if "sweeper" in word]
                sweep = tracked([verb, "-m", *words, *search], name, force=config.force is True)
                ticket = Ticket(os.getcwd(), varied, *stack.enter_context(sweep))
            config.hydra.overrides.hydra.append(f"+hydra.job.env_set.{TICKET}={ticket.encoded()}")
            _suit_plugins(config)


def _suit_plugins(config: DictConfig) -> None:
    # Seeded, an Optuna search proposes the same trials again, and so resumes.
    if (sampler := config.hydra.sweeper.get("sampler")) and sampler.get("seed", 0) is None:
        sampler.seed = config.get("seed", 0)
    # The Ray launcher would set a size, with which no running cluster can be joined.
    if ray := config.hydra.launcher.get("ray"):
        with open_dict(ray.init):
            ray.init.setdefault("object_store_memory", None)


def _words(config: DictConfig, kind: str) -> list[str]:
    words: Any = OmegaConf.to_container(config.hydra.overrides[kind])
    return list(words)
