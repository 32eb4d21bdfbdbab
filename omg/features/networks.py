"""What the frozen image and video networks share."""

import copy
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import torch
from torch import nn

from omg.errors import OmgError
from omg.features.cache import digest

# `pooled` is what the classifier reads, or in VGG the mean of the last feature map. Networks
# without fc6 and fc7 give `pooled` for both, so that one can stand in for another.
Layer = Literal["pooled", "max", "fc6", "fc7", "prob"]


class Frozen:
    """A network in evaluation mode, with a copy for each device that asks."""

    def __init__(self, network: nn.Module, preprocessing: object) -> None:
        self.digest = digest(preprocessing, *network.state_dict().values())
        self._copies = {torch.device("cpu"): network.eval().requires_grad_(False)}
        self._moving = threading.Lock()

    def on(self, device: torch.device) -> Any:
        with self._moving:
            if device not in self._copies:
                self._copies[device] = copy.deepcopy(self._copies[torch.device("cpu")]).to(device)
            return self._copies[device]


@contextmanager
def loading(name: str, weights: Path | None, other: str) -> Iterator[None]:
    """Turn a failure to get weights into advice. `other` is an override that names a network."""
    if weights and not weights.is_file():
        raise OmgError(f"there is no file {weights}; check features.weights")
    try:
        yield
    except Exception as error:  # the hub, urllib, safetensors and torch each have their own
        cause = " ".join((str(error).strip() or repr(error)).split())[:160]
        raise OmgError(
            f"cannot load the weights of {name} ({cause}); choose another network, such as "
            f"{other}, or name a file with features.weights=FILE"
        ) from error
