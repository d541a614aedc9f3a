"""The few operations over the observations that methods are made of."""

from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from onebit.errors import InputError
from onebit.kernels.sweep import Settings
from onebit.links import Link

ROWS, COLS = AXES = (0, 1)
ONE_SIDED_FROM = 20  # fewer answers can all agree by chance

Array: TypeAlias = NDArray[Any]  # NumPy's, or on a GPU one that works like it


class Engine(Protocol):
    """Holds the observed cells, with a score for each by row and by column.

    Only factors pass in and out. `axis` is `ROWS` or `COLS`. The arrays of `update`, except the
    prior, and of `multiply_and_return` are in the engine's memory, and all others in the host's.
    """

    counts: tuple[NDArray[np.int64], ...]  # the observed cells of each row, and of each column
    has_dissent: bool  # whether any cell has both a yes and a no
    trials: float  # the summed weight of the observations

    def zeros(self, shape: tuple[int, ...]) -> Array:
        """A table for `update`, whose last dimension must be a power of two from 16."""

    def send(self, array: Array) -> Array:
        """An array of the host's in the engine's memory. The two kinds cannot be mixed."""

    def fetch(self, array: Array) -> Array:
        """The reverse."""

    def pick(self, table: Array, lines: NDArray[np.int32]) -> tuple[Array, NDArray[np.int32]]:
        """A table of the host's that holds these lines, and their places in it."""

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


def require_both_answers(answers: int, yeses: int) -> None:
    """Before an engine is built."""
    if answers == 0:
        raise InputError("There is nothing to fit: every value is missing, or has a weight of 0.")
    if answers == yeses >= ONE_SIDED_FROM:
        raise InputError(
            f"All {answers:,} answers are yeses, and noes are needed too: an absent cell "
            "counts as unknown, never as a no. Add the noes. If a sparse matrix was made from a "
            "0/1 array, which drops the zeros, pass the array."
        )
