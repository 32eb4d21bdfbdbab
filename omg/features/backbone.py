"""Frozen timm networks as image encoders."""

import copy
import hashlib
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
import timm
import torch
from timm.layers import get_spatial_dim

from omg.errors import OmgError
from omg.features.extractor import Values
from omg.media.frame import Pixels

Pooling = Literal["mean", "max"]


class Backbone:
    def __init__(self, network: Any) -> None:
        self.config = network.pretrained_cfg
        digest = hashlib.sha256(repr((self.config["mean"], self.config["std"])).encode())
        for tensor in network.state_dict().values():
            digest.update(tensor.contiguous().numpy())
        self.digest = digest.hexdigest()
        network = network.eval().to(memory_format=torch.channels_last)
        self._networks = {torch.device("cpu"): network}
        self._moving = threading.Lock()

    def input_size(self, wanted: int | None) -> int:
        """The side of the square input: the one wanted, as far as the network allows."""
        if wanted is None or self.config.get("fixed_input_size"):
            return int(self.config["input_size"][-1])
        return max(wanted, int(self.config.get("min_input_size", [0])[-1]))

    @torch.inference_mode()
    def embed(self, images: Sequence[Pixels], device: torch.device) -> list[dict[Pooling, Values]]:
        """Each image's last feature map under both poolings, which share the forward pass."""
        network = self._on(device)
        mean, std = (255 * torch.tensor(self.config[key], device=device) for key in ("mean", "std"))
        batch = (torch.from_numpy(np.stack(images)).to(device) - mean) / std
        maps = network.forward_features(batch.permute(0, 3, 1, 2))
        layout = getattr(network, "output_fmt", "NCHW") if maps.ndim == 4 else "NLC"
        means = network.forward_head(maps, pre_logits=True).cpu().numpy()
        maxima = maps.amax(get_spatial_dim(layout)).cpu().numpy()
        return [{"mean": a, "max": b} for a, b in zip(means, maxima, strict=True)]

    def _on(self, device: torch.device) -> Any:
        with self._moving:
            if device not in self._networks:
                original = self._networks[torch.device("cpu")]
                self._networks[device] = copy.deepcopy(original).to(device)
            return self._networks[device]


@cache
def load_backbone(name: str, weights: Path | None) -> Backbone:
    """A pretrained network by its timm name, with its published weights or those in a file."""
    if ":" not in name and not timm.is_model(name):
        raise OmgError(f"timm has no network '{name}'; try backbone=resnet18.a1_in1k")
    if weights and not weights.is_file():
        raise OmgError(f"there is no file {weights}; check features.weights")
    source = {"file": str(weights)} if weights else None
    try:
        network = timm.create_model(name, True, pretrained_cfg_overlay=source, num_classes=0)
    except Exception as error:  # the hub, urllib, safetensors and torch each have their own
        cause = (str(error).strip() or repr(error)).splitlines()[0]
        raise OmgError(
            f"cannot load the weights of {name} ({cause}); choose another network, such as "
            "backbone=inception_v3.tv_in1k, or name a file with features.weights=FILE"
        ) from error
    return Backbone(network)
