"""The few operations over the observations that methods are made of."""

from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from onebit.kernels.sweep import Settings

ROWS, COLS = AXES = (0, 1)

Array: TypeAlias = NDArray[Any]  # in the engine's memory


class Engine(Protocol):
    """Holds the observed cells, and one score for each. Only factors pass in and out.

    `axis` is `ROWS` or `COLS`. A table's last dimension is a power of two, 16 or more.
    """

    counts: tuple[NDArray[np.int64], ...]  # the observed cells of each row, and of each column
    trials: float  # the summed weight of the observations

    def zeros(self, shape: tuple[int, ...]) -> Array:
        """A float32 table that the other operations accept."""

    def update(
        self, axis: int, own: Array, other: Array, features: Array, prior: Array, settings: Settings
    ) -> tuple[float, NDArray[np.float64]]:
        """Update one side's posterior in place, and the scores, as `kernels.sweep` describes.

        Returns the summed loss, and the sums over lines from which the prior is learned.
        """

    def multiply(self, axis: int, dense: Array, *, by_scores: bool) -> Array:
        """The sparse matrix of the scores, or of a 1 for each observed cell, times `dense`.

        The result has a line for each line of `axis`.
        """

    def forget_scores(self) -> None:
        """Set every score to zero."""
