"""One head on several modalities' features, which predicts from whichever a clip has."""

from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import Tensor, nn

from omg.models.networks import AdamHead, Rate


class Multimodal(AdamHead):
    takes_gaps: ClassVar[bool] = True
    modality_dropout: Rate = 0.3  # how often training hides a modality; one always stays

    def layers(self, parts: Sequence[int], outputs: int) -> nn.Module:
        projections = [self.projection(width) for width in parts]
        return nn.Sequential(
            _MaskedMean(parts, projections, self.modality_dropout),
            self.projection(self.hidden),
            nn.Linear(self.hidden, outputs),
        )


class _MaskedMean(nn.Module):
    """The mean of the projections of the parts that are there. An absent part is all NaN."""

    def __init__(self, parts: Sequence[int], projections: list[nn.Module], dropout: float) -> None:
        super().__init__()
        self.parts, self.projections, self.dropout = (
            list(parts),
            nn.ModuleList(projections),
            dropout,
        )

    def forward(self, inputs: Tensor) -> Tensor:
        parts = inputs.split_with_sizes(self.parts, dim=1)
        present = torch.stack([~part.isnan().any(dim=1) for part in parts], dim=1)
        if self.training:
            lots = torch.rand(present.shape, device=inputs.device).where(present, -1)
            present = (lots >= self.dropout) | (lots == lots.amax(dim=1, keepdim=True))
        pairs = zip(self.projections, parts, strict=True)
        projected = torch.stack([project(part.nan_to_num()) for project, part in pairs], dim=1)
        return (projected * present[..., None]).sum(dim=1) / present.sum(dim=1, keepdim=True)
