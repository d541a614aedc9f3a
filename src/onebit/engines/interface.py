"""The few operations over the observations that methods are made of."""

from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from onebit.kernels.sweep import Settings
from onebit.links import Link

ROWS, COLS = AXES = (0, 1)

Array: TypeAlias = NDArray[Any]  # in the engine's memory


class Engine(Protocol):
    """Holds the observed cells, with a score for each by row and by column.

    Only factors pass in and out. `axis` is `ROWS` or `COLS`.
    """

    counts: tuple[NDArray[np.int64], ...]  # the observed cells of each row, and of each column
    has_dissent: bool  # whether any cell has both a yes and a no
    trials: float  # the summed weight of the observations

    def zeros(self, shape: tuple[int, ...]) -> Array:
        """A table for `update`, whose last dimension must be a power of two from 16."""

    def update(
        self, axis: int, own: Array, other: Array, features: Array, prior: Array, settings: Settings
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Update one side's posterior in place, and the scores, as `kernels.sweep` describes.

        Returns the sums over cells, and those over lines from which the prior is learned.
        """

    def evaluate(
        self, axis: int, own: Array, other: Array, link: Link, *, curvatures: bool = False
    ) -> float:
        """The summed loss of `own @ other.T`, where `own` has a line for each line of `axis`.

        That axis's scores become minus the loss's derivatives, or if asked its second derivatives.
        """

    def multiply(self, axis: int, dense: Array) -> Array:
        """The sparse matrix of `axis`'s scores times `dense`."""

    def multiply_and_return(
        self, axis: int, dense: Array, weights: Array, *, by_scores: bool
    ) -> tuple[Array, Array]:
        """`P = weights[:, None] * (A @ dense)` and `A.T @ P`, in one pass over the cells.

        `A` holds `axis`'s scores, or a 1 for each observed cell. `dense` is as wide as a table.
        """

    def split(self, share: float, seed: int) -> tuple["Engine", "Engine"]:
        """Engines over the observations that are kept, and over a share that is held out."""

    def forget_scores(self) -> None:
        """Set every score to zero."""
