"""The `omg` command. It imports nothing heavy, so help and mistakes answer at once."""

import os
import signal
import sys

import hydra

import omg
from omg.cli import completion, sweeps
from omg.cli.jobs import job
from omg.cli.mistakes import one_line_errors
from omg.config import arguments
from omg.config.verbs import VERBS, config_name
from omg.errors import OmgError

USAGE = "\n".join(
    [
        "Estimate valence and arousal from video.\n",
        "Usage: omg VERB [KEY=VALUE ...] [--multirun] [--cfg job] [--help]",
        "       omg --version | --completion bash|zsh|fish\n",
        *(f"  {name:<9}{verb.purpose}" for name, verb in VERBS.items()),
        "\nTry: omg run experiment=demo",
    ]
)


def main() -> None:
    verb, *rest = sys.argv[1:] or ["--help"]
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the open run is closed
    try:
        with one_line_errors(verb):
            if verb in ("-h", "--help"):
                print(USAGE)
            elif verb == "--version":
                print(f"omg {omg.__version__}")
            elif verb == "--completion":
                print(completion.script(" ".join(rest)))
            elif verb == "--complete":
                print(*completion.candidates(" ".join(rest)), sep="\n")
            else:
                launch(verb, rest)
    except KeyboardInterrupt:
        print("Interrupted. The same command goes on from here.", file=sys.stderr)
        sys.exit(130)


def launch(verb: str, rest: list[str]) -> None:
    if verb not in VERBS:
        raise OmgError(f"there is no verb '{verb}'; choose from {', '.join(VERBS)}")
    os.environ["HYDRA_FULL_ERROR"] = "1"  # errors come to `main` instead of being printed
    os.environ["OMG_HELP"] = f"omg {verb}: {VERBS[verb].purpose}."
    sys.argv = [f"omg {verb}", *arguments.rewrite(rest)]
    with sweeps.closing(verb):
        hydra.main("pkg://omg.conf", config_name(verb, rest), "1.3")(lambda c: job(verb, c))()
