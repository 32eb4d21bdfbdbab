"""C3D (Tran et al. 2015), under the parameter names of OpenMMLab's Sports-1M weights."""

from collections import OrderedDict
from collections.abc import Mapping
from itertools import pairwise

import torch
from torch import Tensor, nn

PUBLISHED = (
    "https://download.openmmlab.com/mmaction/recognition/c3d/"
    "c3d_sports1m_pretrain_20201016-dcc47ddc.pth"
)
STAGES = ((3, 64), (64, 128), (128, 256, 256), (256, 512, 512), (512, 512, 512))  # channels


class C3d(nn.Module):
    """From (blocks, 3, 16, 112, 112) to its named layers. `prob` needs weights that have fc8."""

    def __init__(self, classes: int | None) -> None:
        super().__init__()
        self._trunk: list[str] = []
        for stage, channels in enumerate(STAGES, start=1):
            for letter, (below, above) in zip("ab", pairwise(channels), strict=False):
                layers = OrderedDict(conv=nn.Conv3d(below, above, 3, padding=1), relu=nn.ReLU(True))
                self._extend(f"conv{stage}{letter}", nn.Sequential(layers))
            kernel, padding = (1, 2, 2) if stage == 1 else 2, (0, 1, 1) if stage == 5 else 0
            self._extend(f"pool{stage}", nn.MaxPool3d(kernel, padding=padding))
        self.fc6, self.fc7 = nn.Linear(512 * 4 * 4, 4096), nn.Linear(4096, 4096)
        self.fc8 = nn.Linear(4096, classes) if classes else None

    @classmethod
    def of(cls, state: Mapping[str, Tensor]) -> "C3d":
        with torch.device("meta"):  # skips drawing 78 million random numbers
            network = cls(len(state["fc8.bias"]) if "fc8.bias" in state else None)
        network.load_state_dict(state, assign=True)
        return network.float()

    def forward(self, blocks: Tensor) -> dict[str, Tensor]:
        for name in self._trunk:
            blocks = self.get_submodule(name)(blocks)
        fc6 = self.fc6(blocks.flatten(1)).relu()
        fc7 = self.fc7(fc6).relu()
        layers = {"fc6": fc6, "fc7": fc7, "pooled": fc7}
        return layers | ({"prob": self.fc8(fc7).softmax(1)} if self.fc8 else {})

    def _extend(self, name: str, layer: nn.Module) -> None:
        self.add_module(name, layer)
        self._trunk.append(name)
