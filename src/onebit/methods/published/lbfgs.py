"""Preconditioned L-BFGS.

SciPy's stops where the objective stops falling in its last digit, which leaves gradients near 1e-8.
A duality gap is linear in the gradient and needs more, so this line search then trusts the slope.
"""

from collections import deque
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas

Point: TypeAlias = NDArray[np.float64]

MEMORY = 6
MOST_TRIALS = 25


def minimise(
    evaluate: Callable[[Point], tuple[float, Point]],
    point: Point,
    inverse_curvature: Point,
    *,
    reduction: float,
    most_steps: int,
    rounding: float,
) -> tuple[Point, float]:
    """Step until the gradient has shrunk by `reduction`.

    Coordinates whose `inverse_curvature` is 0 stay fixed. Returns the point, and the further fall
    of the objective that its gradient promises.
    """
    value, gradient = evaluate(point)
    promise = first_promise = np.vdot(gradient, inverse_curvature * gradient) / 2
    pairs: deque[tuple[Point, Point, float]] = deque(maxlen=MEMORY)
    for _ in range(most_steps):
        if promise <= reduction**2 * first_promise:
            break
        direction = _direction(gradient, inverse_curvature, pairs)
        slope = float(np.vdot(gradient, direction))
        found = _search(evaluate, point, direction, value, slope, rounding * abs(value))
        if found is None:
            break
        step, value, new_gradient = found
        turn = new_gradient - gradient
        if (bend := float(np.vdot(step, turn))) > 0:
            pairs.append((step, turn, bend))
        point, gradient = point + step, new_gradient
        promise = np.vdot(gradient, inverse_curvature * gradient) / 2
    return point, float(promise)


def _direction(gradient: Point, scaling: Point, pairs: deque[tuple[Point, Point, float]]) -> Point:
    direction, weights = np.negative(gradient, order="C"), []
    for step, turn, bend in reversed(pairs):
        weights.append(np.vdot(step, direction) / bend)
        _add(direction, -weights[-1], turn)
    direction *= scaling
    if pairs:
        _, turn, bend = pairs[-1]
        direction *= bend / np.vdot(turn, scaling * turn)
    else:
        direction *= 0.5  # both factors move at once, and each would make the whole correction
    for step, turn, bend in pairs:
        _add(direction, weights.pop() - np.vdot(turn, direction) / bend, step)
    return direction


def _add(target: Point, factor: float, source: Point) -> None:
    """In place and with no temporary, which halves the time of `_direction`."""
    blas.daxpy(source.ravel(), target.reshape(-1, copy=False), a=factor)


def _search(
    evaluate: Callable[[Point], tuple[float, Point]],
    point: Point,
    direction: Point,
    value: float,
    slope: float,
    noise: float,
) -> tuple[Point, float, Point] | None:
    """Shorten the step until the objective falls or, if rounding hides that, the slope eases."""
    length = 1.0
    for _ in range(MOST_TRIALS):
        step = length * direction
        with np.errstate(over="ignore", invalid="ignore"):  # such a step is only too long
            new_value, gradient = evaluate(point + step)
        rise = new_value - value
        hidden = abs(rise) < noise
        if np.vdot(gradient, direction) < -0.8 * slope if hidden else rise <= 1e-4 * length * slope:
            return step, new_value, gradient
        parabola = -slope * length / (2 * (rise - slope * length)) if rise > 0 else 0.5
        length *= min(max(parabola, 0.1), 0.5)
    return None
