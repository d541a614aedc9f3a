"""A bound on how far a point is from the optimum of a convex method, and the factors that it lacks.

By convexity the loss lies above its tangent at X. So for any multipliers W of the box, with
H = G + W, every allowed matrix costs at least

    F(X) - <G, X> - alpha * sum |W| + min over X' of (<H, X'> + the cost of X')

and the last term needs only the largest singular value of H, with its lines weighted by the norm.
"""

from typing import NamedTuple

import numpy as np

from onebit.engines.interface import AXES, COLS, ROWS
from onebit.kernels.memory import LANES
from onebit.methods.published.descent import FACTORS
from onebit.methods.published.lanczos import top_singular
from onebit.methods.published.lbfgs import Point
from onebit.methods.published.objective import Objective, Slope
from onebit.model.lines import OFFSETS

SETTLED = 0.1


class Outside(NamedTuple):
    """The singular pairs of the weighted H that lie outside the span of the factors."""

    values: Point
    directions: Point  # new factors, scaled so that each descends by its value at a cost of 1
    spectral: float  # a bound on the largest singular value of the whole weighted H


def tangent_bound(objective: Objective, point: Point, slope: Slope) -> float:
    """The bound above, with the offsets at their best and the factors of X' at zero."""
    offsets = point[:, :OFFSETS] * objective.has_offset
    line_sums = slope.gradient[:, :OFFSETS] - objective.ridge * offsets
    tilt = np.vdot(slope.gradient[FACTORS], point[FACTORS]) / 2 + np.vdot(line_sums, offsets)
    bound = slope.loss - tilt - np.vdot(line_sums, line_sums) / (2 * objective.ridge)
    if slope.forces is not None:  # `tilt` is <H, X>, so give <W, X> back
        left, right = objective.sides(point)
        pressure = objective.box.alpha * np.abs(slope.forces.data).sum()
        bound += np.vdot(left, slope.forces @ right) - pressure
    return float(bound)


def look_outside(
    objective: Objective,
    point: Point,
    slope: Slope,
    weights: Point,
    tol: float,
    rng: np.random.Generator,
) -> Outside:
    """Search H where the factors do not reach.

    On their span H has as many singular values of 1 as there are factors. That cluster would stall
    Lanczos, so the span is dealt with exactly, and the two parts are joined by the bound
    |[[A, B], [C, D]]| <= |[[|A|, |B|], [|C|, |D|]]|.
    """
    scales = objective.sides(weights**-0.5)
    spans = [np.linalg.qr(side).Q for side in objective.sides(point[FACTORS] * weights**0.5)]

    def across(axis: int, dense: Point) -> Point:
        return scales[axis] * objective.across(axis, scales[1 - axis] * dense, slope.forces)

    def beyond(axis: int, dense: Point) -> Point:
        return np.asarray(dense - spans[axis] @ (spans[axis].T @ dense))

    images = [across(axis, spans[1 - axis]) for axis in AXES]
    # A factor far from its value of 1 would loosen the bound, and hide a direction worth adding.
    row_turn, values, col_turn = np.linalg.svd(spans[ROWS].T @ images[ROWS], full_matrices=False)
    settled = np.abs(values - 1) < SETTLED
    turns = row_turn[:, settled], col_turn.T[:, settled]
    spans = [span @ turn for span, turn in zip(spans, turns, strict=True)]
    leaks = [_largest(beyond(axis, images[axis] @ turns[1 - axis])) for axis in AXES]

    def enough(value: float, ceiling: float) -> bool:
        """Finer than the span's own error would not tighten the bound, but new factors need aim."""
        return ceiling - value < max(0.1 * (value - 1), 0.8 * (1 - value), tol / 2, *leaks)

    short = ROWS if objective.shape[ROWS] < objective.shape[COLS] else COLS
    long = 1 - short
    width = min(LANES, objective.shape[short])
    start = beyond(short, rng.standard_normal((objective.shape[short], width)))
    spectrum = top_singular(
        lambda block: beyond(
            short, across(short, beyond(long, across(long, beyond(short, block))))
        ),
        start,
        enough,
    )
    partners = beyond(long, across(long, beyond(short, spectrum.vectors)))
    pair = {short: spectrum.vectors, long: -partners / np.maximum(spectrum.values, 1e-30)}
    directions = np.vstack([scales[axis] * pair[axis] for axis in AXES])
    sizes = [[values[settled].max(initial=0), leaks[COLS]], [leaks[ROWS], spectrum.ceiling]]
    return Outside(spectrum.values, directions, _largest(np.array(sizes)))


def _largest(matrix: Point) -> float:
    return float(np.sqrt(np.linalg.eigvalsh(matrix.T @ matrix).max(initial=0)))
