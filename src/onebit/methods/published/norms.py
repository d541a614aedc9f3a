"""The three ways in which the published methods hold a matrix's size down.

Each is a weight `lam_i` on half the squared length of every line of the factors, since the nuclear
norm of X is the least (|U|^2 + |V|^2) / 2 with X = U V'. A penalty fixes one weight for all lines.
The nuclear ball has one multiplier for all, and the max-norm ball one for each.
"""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from onebit.methods.published.lbfgs import Point


def nuclear_norm(factors: Point, rows: int) -> float:
    left, right = (np.asarray(np.linalg.qr(side, "r")) for side in np.split(factors, [rows]))
    return float(np.linalg.svdvals(left @ right.T).sum())


def _by_line(first: Point, second: Point) -> Point:
    return np.asarray(np.einsum("ij,ij->i", first, second))[:, None]


class Norm(ABC):
    """The optimiser moves free factors, and `place` maps them to allowed ones."""

    @abstractmethod
    def place(self, free: Point) -> Point: ...

    @abstractmethod
    def pull_back(self, free: Point, placed: Point, gradient: Point) -> float:
        """Turn the gradient at `placed` into that at `free`, in place. Returns the value to add."""

    @abstractmethod
    def weights(self, factors: Point, gradient: Point, slack: float) -> Point:
        """End a round, and return each line's `lam_i`, as a column.

        The next round may miss the optimum by `slack`.
        """

    def cost(self, factors: Point, rows: int) -> float:
        """What the matrix adds to the objective."""
        return 0.0

    def crowding(self, factors: Point, curvature: Point, weights: Point) -> Point:
        """How fast each line's weight rises as a new factor takes up half its squared length."""
        return np.zeros(len(factors))

    @abstractmethod
    def lower_bound(self, tangent: float, weights: Point, spectral: float) -> float:
        """A bound on the optimum, given one for X = 0 from the loss's tangent.

        `spectral` is the largest singular value of H with each line divided by sqrt(lam_i).
        """


class Penalty(Norm):
    """lam * nuclear norm, which is known to be at most `most_cost` at the optimum."""

    def __init__(self, lam: float, most_cost: float = np.inf) -> None:
        self.lam, self.most_cost = lam, most_cost

    def place(self, free: Point) -> Point:
        return free

    def pull_back(self, free: Point, placed: Point, gradient: Point) -> float:
        gradient += self.lam * free
        return self.lam / 2 * float(_by_line(free, free).sum())

    def weights(self, factors: Point, gradient: Point, slack: float) -> Point:
        return np.full((len(factors), 1), self.lam)

    def cost(self, factors: Point, rows: int) -> float:
        return self.lam * nuclear_norm(factors, rows)

    def lower_bound(self, tangent: float, weights: Point, spectral: float) -> float:
        # The optimum gains at most `excess` times its own cost, which its objective also bounds.
        excess = max(spectral * float(weights[0, 0]) / self.lam - 1, 0)
        return tangent - excess * min(tangent / (1 + excess), self.most_cost)


class Ball(Norm):
    """A limit on the squared length of each line, or on their sum.

    A limit is held exactly, which keeps a round smooth, until its multiplier turns negative.
    Inside a limit nothing would fix the factors, so they carry a ridge that fades with the gap.
    """

    def __init__(self, limit: float, *, each_line: bool) -> None:
        self.limit, self.each_line = limit, each_line
        self._held: NDArray[np.bool_] = np.ones((1, 1), bool)
        self._ridge = 0.0

    def place(self, free: Point) -> Point:
        return free * self._stretch(free)[0]

    def pull_back(self, free: Point, placed: Point, gradient: Point) -> float:
        stretch, on_edge = self._stretch(free)
        gradient += self._ridge * placed
        gradient -= on_edge * self._summed(gradient, placed) / self.limit * placed
        gradient *= stretch
        return self._ridge / 2 * float(_by_line(placed, placed).sum())

    def weights(self, factors: Point, gradient: Point, slack: float) -> Point:
        squares = self._summed(factors, factors)
        at_limit = squares > (1 - 1e-9) * self.limit
        multipliers = -self._summed(gradient, factors) / self.limit * at_limit
        self._held = (multipliers > self._ridge) | (squares == 0)
        ridge, self._ridge = self._ridge, 2 * slack / (self.limit * len(multipliers))
        return np.broadcast_to(np.maximum(multipliers, ridge or self._ridge), (len(factors), 1))

    def crowding(self, factors: Point, curvature: Point, weights: Point) -> Point:
        if not self.each_line:  # the room comes from all the lines, and none feels it
            return super().crowding(factors, curvature, weights)
        bend = _by_line(curvature + weights, factors**2)
        return np.asarray(self._held * bend / self.limit**2).ravel()

    def lower_bound(self, tangent: float, weights: Point, spectral: float) -> float:
        return tangent - spectral * self.limit / 2 * float(
            weights.sum() if self.each_line else weights[0, 0]
        )

    def _summed(self, first: Point, second: Point) -> Point:
        return (
            _by_line(first, second)
            if self.each_line
            else _by_line(first, second).sum(keepdims=True)
        )

    def _stretch(self, free: Point) -> tuple[Point, NDArray[np.bool_]]:
        squares = self._summed(free, free)
        on_edge = (self._held & (squares > 0)) | (squares > (1 + 1e-13) * self.limit)
        return np.sqrt(self.limit / np.where(on_edge, squares, self.limit)), on_edge
