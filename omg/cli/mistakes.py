"""Failures that users can put right end in one line, not a traceback."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from hydra.errors import HydraException
from omegaconf.errors import OmegaConfBaseException

from omg.config import messages
from omg.errors import OmgError, without_credentials

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def explain(error: Exception, verb: str) -> str | None:
    """None for a fault in a program, which needs its traceback."""
    if isinstance(error, HydraException | OmegaConfBaseException):  # some are OSErrors too
        return without_credentials(messages.explain(error, verb))
    if any(os.strerror(code) in str(error) for code in NO_ROOM):  # libraries wrap these variously
        where = getattr(error, "filename2", None) or getattr(error, "filename", None) or "a file"
        return f"there is no room to write {where}; free some (`omg cache`), and run this again"
    return without_credentials(str(error)) if isinstance(error, OmgError | OSError) else None


@contextmanager
def one_line_errors(verb: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if message := explain(error, verb):
            sys.exit(f"error: {message}")
        raise
