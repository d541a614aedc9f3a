"""The solver of the convex methods: lifted descent on a growing set of factors.

    repeat:
        descend on the factors, and update the box's multipliers
        rotate the factors to their principal axes, and drop those that are shrinking to nothing
        bound the duality gap, and stop if it is small
        add the singular pairs of the gradient that are worth more than they cost

A local optimum over the factors with no such pair left is the global optimum of the convex problem.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from onebit.engines.interface import COLS, ROWS
from onebit.methods.published.certificate import Outside, look_outside, tangent_bound
from onebit.methods.published.descent import FACTORS, Iterate, descend, into_box, placed
from onebit.methods.published.lbfgs import Point
from onebit.methods.published.norms import Norm
from onebit.methods.published.objective import Objective
from onebit.model.side import OFFSETS

REDUCTION, MOST_STEPS = 0.1, 40  # of one round's descent
ROUNDING = 1e-13  # of the sums behind the gap


def lifted_descent(
    objective: Objective, norm: Norm, point: Point, tol: float, rng: np.random.Generator
) -> Iterator[Iterate]:
    """Rounds without end. `tol` only tells them how finely to work."""
    best_bound, gap = 0.0, 1.0  # no loss is negative
    point = placed(norm, point)
    weights = _floored(norm.weights(point[FACTORS], objective.slope(point).gradient[FACTORS]), gap)

    def enough(value: float, ceiling: float) -> bool:
        return ceiling - value < max(abs(value - 1), tol) / 2

    while True:
        point = descend(objective, norm, point, weights, REDUCTION, MOST_STEPS).point
        factors = point[FACTORS]
        factors[:] = factors @ np.linalg.eigh(factors.T @ (weights * factors)).eigenvectors
        curvature, slope = objective.curvature(point), objective.slope(point)
        weights = _floored(norm.weights(factors, slope.gradient[FACTORS]), gap)
        outside = look_outside(objective, point, slope, weights, enough, rng)
        bound = norm.lower_bound(tangent_bound(objective, point, slope), weights, outside.spectral)
        best_bound = max(best_bound, bound)

        allowed, value = into_box(objective, point, slope.loss)
        value += norm.cost(allowed[FACTORS], objective.shape[ROWS])
        gap = max(value - best_bound, 0) + ROUNDING
        yield Iterate(allowed, value, gap)

        alive = _alive(factors, slope.gradient[FACTORS], curvature[FACTORS], weights)
        fresh = _new_factors(objective, outside, curvature)
        point = np.hstack([point[:, :OFFSETS], factors[:, alive], fresh])


def _floored(weights: Point, gap: float) -> Point:
    """Any positive weights give a true bound. A floor this low costs it a tenth of the gap."""
    return np.maximum(weights, (weights.mean() or 1e-9) * min(gap / 10, 1e-2))


def _alive(factors: Point, gradient: Point, curvature: Point, weights: Point) -> NDArray[np.bool_]:
    """Which factors a Newton step on their own size would leave above zero."""
    rise = (factors * (weights * factors + gradient)).sum(axis=0)
    return np.asarray(rise < (curvature * factors**2).sum(axis=0))


def _new_factors(objective: Objective, outside: Outside, curvature: Point) -> Point:
    """Half a Newton step along each pair worth adding, with a cell's curvature as row x column."""
    worth = outside.values > 1
    directions = outside.directions[:, worth]
    by_line = [side[:, axis] for axis, side in enumerate(objective.sides(curvature))]
    along = [
        line @ side**2 for line, side in zip(by_line, objective.sides(directions), strict=True)
    ]
    steps = (outside.values[worth] - 1) * by_line[ROWS].sum() / (2 * along[ROWS] * along[COLS])
    return np.asarray(directions * np.sqrt(steps))
