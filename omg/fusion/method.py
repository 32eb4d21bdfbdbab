"""What a fusion method implements."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from pydantic.alias_generators import to_snake

from omg.component import Component, OneOrMore
from omg.errors import OmgError

Predictions = NDArray[np.float64]  # (clips, members) for one target, NaN where a member has none
Vector = NDArray[np.float64]

CNN_VISUAL = ("frame_mlp", "cnn_visual")  # left out by default, so they need not be there


class Fusion(Component, ABC):
    """Weights are estimated once and stored, since one new clip has no covariance."""

    leave_out: dict[str, Annotated[tuple[str, ...], OneOrMore]] = Field(default_factory=dict)

    @property
    def name(self) -> str:
        return to_snake(type(self).__name__)

    def check_names(self, members: Collection[str]) -> None:
        """Refuse to leave out a member that is not there, which is most likely a slip."""
        named = {name for names in self.leave_out.values() for name in names}
        if strangers := named - {*members, *CNN_VISUAL}:
            raise OmgError(
                f"fusion.leave_out names {min(strangers)}, which is no member; "
                f"choose from {', '.join(dict.fromkeys(members))}"
            )

    @abstractmethod
    def weigh(self, predictions: Predictions) -> Vector:
        """A weight per member."""

    @abstractmethod
    def combine(self, predictions: Predictions, weights: Vector) -> Vector:
        """A value per clip from the members that have one, and NaN if none has."""
