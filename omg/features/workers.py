"""Where extraction happens. A thread per clip keeps the cores busier than all on one clip."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import repeat
from threading import Event
from typing import TypeVar

import torch
from threadpoolctl import threadpool_limits

from omg.features.cache import FeatureCache

MOST_WORKERS = 8  # past this, Python's lock and the frames in memory outweigh the gain

Job = TypeVar("Job")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Workplace:
    cache: FeatureCache
    device: torch.device
    max_broken: float = 1.0  # the share of unreadable clips past which a job stops
    cluster: str | None = None  # Ray's address; None is this machine


@contextmanager
def shared_out(
    work: Callable[[Job, Event], Result], jobs: Sequence[Job]
) -> Iterator[Iterator[Result]]:
    """The results in order. The event is set when the block ends, so that work in hand can stop."""
    cores, stop = torch.get_num_threads(), Event()
    if (count := min(len(jobs), cores, MOST_WORKERS)) <= 1:
        # In another thread, torch would start a second team of threads that slows both.
        yield map(work, jobs, repeat(stop))
        return
    pool = ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(cores // count,))
    try:
        with threadpool_limits(cores // count, "blas"):
            yield pool.map(work, jobs, repeat(stop))
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)
