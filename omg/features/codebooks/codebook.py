"""What a kind of codebook implements."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from omg.component import Component
from omg.features.pooling import Values

Arrays = Mapping[str, Values]

ROWS_PER_WORD = 10  # a smaller sample gets fewer words


class Codebook(Component, ABC):
    """Statistics add up over descriptors, so a clip can stream and windows can share frames."""

    @abstractmethod
    def learn(self, sample: Values, seed: int) -> Arrays: ...

    @abstractmethod
    def statistics(self, arrays: Arrays, descriptors: Values) -> Values:
        """Summed over the descriptors."""

    @abstractmethod
    def width(self, arrays: Arrays) -> int:
        """How many statistics there are."""

    def normalise(self, mean: Values) -> Values:
        """From the statistics per descriptor to the clip's vector."""
        return mean
