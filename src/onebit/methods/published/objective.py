"""The smooth part of every published method: the mean loss, the offsets' ridge, and the box.

A point is one array with a line for each row and then for each column. Rows are (a, 1, u) and
columns are (1, b, v), so the matrix is X = rows @ columns.T.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from onebit.engines.interface import AXES, COLS, ROWS, Engine
from onebit.links import Link
from onebit.methods.interface import OFFSET_AXES, Offsets
from onebit.methods.published.box import Box
from onebit.methods.published.lbfgs import Point
from onebit.model.lines import OFFSETS

ROUNDING = {4: 2e-6, 8: 1e-13}  # of the mean loss, by the bytes in the engine's numbers


class Slope(NamedTuple):
    """The objective at a point. H is its derivative in X: the loss's G plus the box's forces W."""

    loss: float  # F(X)
    value: float  # with the ridge and the box's penalty
    gradient: Point
    forces: sparse.csr_array | None  # W


class Objective:
    def __init__(self, engine: Engine, link: Link, offsets: Offsets, alpha: float | None) -> None:
        self.engine, self.link = engine, link
        self.shape = len(engine.counts[ROWS]), len(engine.counts[COLS])
        self.rounding = ROUNDING[engine.zeros((1,)).itemsize]
        self._sides = slice(0, self.shape[0]), slice(self.shape[0], None)
        # An all-yes column has no best offset, so offsets have a standard normal prior.
        self.ridge = 1 / (engine.trials * link.sigma**2)
        self.has_offset = np.zeros((sum(self.shape), OFFSETS), bool)
        for axis in OFFSET_AXES[offsets]:
            self.has_offset[self._sides[axis], axis] = True
        self.box = Box(alpha, self.shape, link.loss_terms(0.0)[2] / engine.counts[ROWS].sum())

    def zero(self) -> Point:
        point = np.zeros((sum(self.shape), OFFSETS))
        for axis in AXES:
            point[self._sides[axis], 1 - axis] = 1
        return point

    def sides(self, lines: Point) -> tuple[Point, Point]:
        return lines[self._sides[ROWS]], lines[self._sides[COLS]]

    def scaled(self, point: Point, factor: float) -> Point:
        """The point of `factor * X`."""
        offsets = np.where(self.has_offset, factor, 1) * point[:, :OFFSETS]
        return np.hstack([offsets, np.sqrt(factor) * point[:, OFFSETS:]])

    def loss(self, point: Point, engine: Engine | None = None) -> float:
        """The mean loss, on another engine's observations if one is given."""
        engine = engine or self.engine
        return engine.evaluate(ROWS, *self.sides(point), self.link) / engine.trials

    def offset_cost(self, point: Point) -> float:
        offsets = point[:, :OFFSETS][self.has_offset]
        return self.ridge / 2 * float(offsets @ offsets)

    def slope(self, point: Point) -> Slope:
        """Also leaves the engine's scores at this point, for `across`."""
        left, right = self.sides(point)
        loss = self.loss(point)
        self.engine.evaluate(COLS, right, left, self.link)
        penalty, forces = self.box.forces(left, right) if self.box else (0.0, None)
        gradient = np.vstack([self.across(ROWS, right, forces), self.across(COLS, left, forces)])
        gradient[:, :OFFSETS] += self.ridge * point[:, :OFFSETS]
        gradient[:, :OFFSETS] *= self.has_offset
        return Slope(loss, loss + self.offset_cost(point) + penalty, gradient, forces)

    def across(self, axis: int, dense: Point, forces: sparse.csr_array | None) -> Point:
        """H times `dense` for the rows, or H' times it for the columns."""
        product = self.engine.multiply(axis, dense) * np.float64(-1 / self.engine.trials)
        if forces is not None:
            product += (forces.T if axis == COLS else forces) @ dense
        return product

    def curvature(self, point: Point) -> Point:
        """The diagonal of the second derivative. At a line's constant 1 it is unused."""
        sides, parts = self.sides(point), []
        for axis in AXES:
            own, other = sides[axis], sides[1 - axis]
            self.engine.evaluate(axis, own, other, self.link, curvatures=True)
            parts.append(self.engine.multiply(axis, other**2) / np.float64(self.engine.trials))
        if self.box:
            pressing = self.box.forces(*sides)[1].astype(bool) * self.box.stiffness
            parts[ROWS] += pressing @ sides[COLS] ** 2
            parts[COLS] += pressing.T @ sides[ROWS] ** 2
        return np.vstack(parts)
