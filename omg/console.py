"""What the terminal shows. Results go to stdout, notes and progress to stderr."""

import sys
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NoReturn

from tqdm import tqdm


def note(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


def progress(description: str, total: int, unit: str) -> "tqdm[NoReturn]":
    """A bar with the time left. In a log file it updates rarely, and only for long work."""
    pause = 0.1 if sys.stderr.isatty() else 15.0
    return tqdm(
        desc=description, total=total, unit=unit, leave=False, mininterval=pause, delay=pause
    )


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print an aligned table that is also valid Markdown."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    print(f"\n{title}\n")
    for row in (header, ["-" * width for width in widths], *rows):
        print("| " + " | ".join(map(str.ljust, row, widths)) + " |")
    sys.stdout.flush()


def some(items: Iterable[object], limit: int = 3) -> str:
    """The first few items, for a one-line message."""
    shown = [
        "/".join(map(str, item)) if isinstance(item, tuple) else str(item)
        for item in islice(items, limit + 1)
    ]
    return ", ".join(shown[:limit]) + (", ..." if len(shown) > limit else "")
