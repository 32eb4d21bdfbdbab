"""How the process is set up for a job, by the command and the Python API alike."""

import ctypes
import gc
import logging
import os
import platform
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from types import ModuleType

# The numbers of mallopt(3)'s parameters, and their values.
MALLOC = {
    -1: 512 << 20,  # M_TRIM_THRESHOLD: free bytes that are kept
    -2: 64 << 20,  # M_TOP_PAD: the size of a worker thread's heap, which is then kept too
    -3: 256 << 20,  # M_MMAP_THRESHOLD: smaller blocks come from those
}


@contextmanager
def working() -> Iterator[None]:
    """Libraries' advice, about workers, loggers or tokens, is nothing that users can act on."""
    reuse_freed_memory()
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action=None if sys.warnoptions else "ignore"):
            yield
    finally:
        logging.disable(level)


@cache
def load_for_good(module: str) -> ModuleType:
    """Import it, and spare the garbage collector the libraries' million objects from then on."""
    gc.disable()
    try:
        return import_module(module)
    finally:
        gc.freeze()
        gc.enable()


def turn_off_telemetry() -> None:
    """The libraries read these when they are imported, and child processes inherit them."""
    os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"


def reuse_freed_memory() -> None:
    """glibc hands each large array back to the kernel, which can halve a network's speed."""
    if platform.libc_ver()[0] == "glibc":
        for parameter, value in MALLOC.items():
            ctypes.CDLL(None).mallopt(parameter, value)
