"""The code and the packages behind a run."""

import hashlib
import platform
import re
import subprocess
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, requires, version
from pathlib import Path

import omg
from omg.tracking import names


def tags() -> dict[str, str]:
    where = {names.FOLDER: str(Path.cwd()), **_git(Path.cwd())}
    return {names.VERSION: omg.__version__, names.CODE: code_digest(), **where}


@cache
def packages() -> str:
    """Those that omg names and that are installed, as a constraints file."""
    needs = (need for need in requires(omg.DISTRIBUTION) or () if '"dev"' not in need)
    lines = [f"# Python {platform.python_version()}"]
    for name in sorted({re.split(r"[^\w.-]", need)[0] for need in needs}):
        with suppress(PackageNotFoundError):
            lines.append(f"{name}=={version(name)}")
    return "\n".join(lines) + "\n"


@cache
def code_digest() -> str:
    """Of omg's own source and the packages' versions."""
    files = sorted(Path(omg.__file__).parent.rglob("*.py"))
    source = b"".join(file.read_bytes() for file in files)
    return hashlib.sha256(source + packages().encode()).hexdigest()[:16]


@cache
def _git(folder: Path) -> dict[str, str]:
    """Of the repository that the command starts in, or else of omg's own checkout."""
    checkout = Path(omg.__file__).parents[1]
    for place in [folder, *([checkout] if (checkout / ".git").exists() else [])]:
        command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        with suppress(OSError, subprocess.CalledProcessError):
            done = subprocess.run(command, cwd=place, capture_output=True, text=True, check=True)
            commit, _, dirty = done.stdout.strip().partition("-")
            return {names.COMMIT: commit, "mlflow.source.git.dirty": str(bool(dirty)).lower()}
    return {}
