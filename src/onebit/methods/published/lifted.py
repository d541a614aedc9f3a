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

from onebit.engines.interface import COLS, ROWS
from onebit.kernels.memory import LANES
from onebit.methods.published.certificate import Outside, look_outside, tangent_bound
from onebit.methods.published.descent import FACTORS, Iterate, descend, into_box, penalised, placed
from onebit.methods.published.lbfgs import Point
from onebit.methods.published.norms import Norm
from onebit.methods.published.objective import Objective
from onebit.model.lines import OFFSETS

REDUCTION, MOST_STEPS = 0.1, 40  # of one round's descent
MOST_NEW = LANES - OFFSETS  # so that the first factors share one vector with the offsets
MOST_SHORTENINGS = 10
SLACK = 0.02  # of the gap


def lifted_descent(
    objective: Objective, norm: Norm, point: Point, tol: float, rng: np.random.Generator
) -> Iterator[Iterate]:
    """Rounds without end. `tol` only tells them how finely to work."""
    best_bound, gap = 0.0, 0.1  # no loss is negative
    point = placed(norm, point)
    weights = norm.weights(point[FACTORS], objective.slope(point).gradient[FACTORS], SLACK * gap)

    while True:
        point = descend(objective, norm, point, weights, REDUCTION, MOST_STEPS).point
        factors = point[FACTORS]
        factors[:] = factors @ np.linalg.eigh(factors.T @ (weights * factors)).eigenvectors
        curvature, slope = objective.curvature(point), objective.slope(point)
        weights = norm.weights(factors, slope.gradient[FACTORS], SLACK * gap)
        outside = look_outside(objective, point, slope, weights, tol, rng)
        bound = norm.lower_bound(tangent_bound(objective, point, slope), weights, outside.spectral)
        best_bound = max(best_bound, bound)

        allowed, value = into_box(objective, point, slope.loss)
        value += norm.cost(allowed[FACTORS], objective.shape[ROWS])
        gap = max(value - best_bound, 0) + objective.rounding
        yield Iterate(allowed, value, gap)

        crowding = norm.crowding(factors, curvature[FACTORS], weights)
        before = slope.value + norm.pull_back(factors, factors, slope.gradient[FACTORS])
        rise = (factors * slope.gradient[FACTORS]).sum(axis=0)
        squares = factors**2
        bend = (curvature[FACTORS] * squares).sum(axis=0) + crowding @ squares**2 / 2
        fresh = _new_factors(objective, outside, curvature, crowding)
        # Both steps treat the factors as independent, and overshoot where they share a few cells.
        for length in 0.25 ** np.arange(MOST_SHORTENINGS):
            kept = _resized(factors, length * rise, bend)
            grown = np.hstack([point[:, :OFFSETS], kept, np.sqrt(length) * fresh])
            if penalised(objective, norm, grown)[0] <= before + gap / 10:
                break
        point = grown


def _resized(factors: Point, rise: Point, bend: Point) -> Point:
    """A Newton step on each factor's size, along which descent crawls if the factor is weak.

    Those that it takes below zero are dropped.
    """
    alive = rise < bend
    growth = 1 - np.maximum(rise, -bend)[alive] / np.maximum(bend[alive], 1e-300)
    return np.asarray(factors[:, alive] * np.sqrt(growth))


def _new_factors(
    objective: Objective, outside: Outside, curvature: Point, crowding: Point
) -> Point:
    """Half a Newton step along each pair worth adding, with a cell's curvature as row x column."""
    worth = np.flatnonzero(outside.values > 1)[:MOST_NEW]
    directions = outside.directions[:, worth]
    by_line = [side[:, axis] for axis, side in enumerate(objective.sides(curvature))]
    along = [
        line @ side**2 for line, side in zip(by_line, objective.sides(directions), strict=True)
    ]
    bend = along[ROWS] * along[COLS] / by_line[ROWS].sum() + crowding @ (directions**2) ** 2 / 4
    return np.asarray(directions * np.sqrt((outside.values[worth] - 1) / (2 * bend)))
