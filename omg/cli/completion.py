"""Shell completion: verbs from here, and their keys and values from Hydra."""

import io
from contextlib import redirect_stdout, suppress

from hydra import initialize_config_module
from hydra._internal.core_plugins.bash_completion import BashCompletion
from hydra.core.global_hydra import GlobalHydra
from hydra.core.utils import env_override

from omg.config.verbs import VERBS, config_name
from omg.errors import OmgError

# Bash takes `=` for the end of a word, so it wants only what follows.
SCRIPTS = {
    "bash": """\
_omg() {
  mapfile -t COMPREPLY < <(omg --complete "${COMP_LINE:0:COMP_POINT}" |
    sed '/^$/d; s/^[^=]*=\\(.\\)/\\1/')
  [[ ${COMPREPLY[0]} == *[=./] ]] && compopt -o nospace 2>/dev/null
}
complete -o default -F _omg omg""",
    "zsh": """\
_omg() {
  local -a found=(${(f)"$(omg --complete "$LBUFFER")"})
  if (( $#found )); then compadd -S '' -- $found; else compset -P '*='; _files; fi
}
compdef _omg omg""",
    "fish": "complete -c omg -a '(omg --complete (commandline -cp))'",
}


def script(shell: str) -> str:
    if shell not in SCRIPTS:
        raise OmgError(f"name the shell: omg --completion {'|'.join(SCRIPTS)}")
    return SCRIPTS[shell]


def candidates(line: str) -> list[str]:
    """For the last word of a command line. None leaves it to the shell's file names."""
    _, verb, *words = line.split(" ") if " " in line else ["omg", ""]
    if not words:
        return [name for name in VERBS if name.startswith(verb)]
    # Only groups bear on which keys there are, and other words may be unfinished or sweeps.
    with (
        initialize_config_module("omg.conf", version_base="1.3"),
        redirect_stdout(io.StringIO()) as answer,
        suppress(Exception),  # a prompt is no place for an error
    ):
        loader = GlobalHydra.instance().config_loader()
        groups = {f"{group}=" for group in loader.list_groups("")}
        chosen = [w for w in words[:-1] if w.startswith(tuple(groups)) and "," not in w]
        with env_override({"COMP_LINE": " ".join(["omg", *chosen, words[-1]])}):
            BashCompletion(loader).query(config_name(verb, words))
    key, is_value, _ = words[-1].partition("=")
    found = answer.getvalue().split() if not is_value or f"{key}=" in groups else []
    return [word for word in found if not word.startswith("hydra") or words[-1].startswith("h")]
