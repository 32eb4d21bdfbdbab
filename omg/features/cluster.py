"""Extraction on a Ray cluster whose nodes all see the media and the cache at the same paths."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import Event
from typing import Any

import torch

from omg.errors import MissingExtraError, OmgError
from omg.features.clip_job import ClipJob, Report
from omg.hardware import choose_device, mixes_precision
from omg.process import working

AHEAD = 2000  # clips that are submitted before the first of them must be done
RETRIES = 3  # of a clip whose worker dies
GPU_SHARE = 0.25  # one worker's decoding cannot keep a card busy


@contextmanager
def on_cluster(address: str, jobs: Sequence[ClipJob]) -> Iterator[Iterator[Report]]:
    """The jobs' reports in order. What is unfinished when the block ends is cancelled."""
    ray = _connect(address)
    gpus = GPU_SHARE if jobs[0].device.type == "cuda" else 0
    task = ray.remote(num_cpus=1, num_gpus=gpus, max_retries=RETRIES)(_run)
    pending: deque[Any] = deque()

    def reports() -> Iterator[Report]:
        for job in jobs:
            pending.append(task.remote(job))
            if len(pending) > AHEAD:
                yield ray.get(pending.popleft())
        while pending:
            yield ray.get(pending.popleft())

    try:
        yield reports()
    except ray.exceptions.RayError as error:
        cause = str(getattr(error, "cause", error)).strip().splitlines()[0]
        raise OmgError(f"extraction on the Ray cluster failed: {cause}") from error
    finally:
        for unfinished in pending:
            ray.cancel(unfinished)


def _connect(address: str) -> Any:
    try:
        import ray
    except ModuleNotFoundError as error:
        raise MissingExtraError("Ray", "ray") from error
    try:
        ray.init(address, ignore_reinit_error=True, log_to_driver=False)
    except ray.exceptions.AuthenticationError as error:
        raise OmgError("the Ray cluster wants its token; set RAY_AUTH_TOKEN") from error
    except (ConnectionError, ValueError) as error:
        raise OmgError(f"no Ray cluster answers at '{address}'; start one, or drop ray=") from error
    return ray


def _run(job: ClipJob) -> Report:
    """On a worker, which keeps its networks loaded from one clip to the next."""
    with working():
        torch.set_num_threads(1)
        mixed = mixes_precision(choose_device(job.device.type))
        if not all(shelf.is_dir() for shelf in job.shelves.values()):
            raise OmgError(f"a node does not see {job.cache.root}; set cache_dir= to a shared one")
        if any(job.cache.shelf(own, mixed=mixed) != shelf for own, shelf in job.shelves.items()):
            raise OmgError("a node has other code, weights or GPUs than this one; make them alike")
        return job.run(Event(), wait=True)
