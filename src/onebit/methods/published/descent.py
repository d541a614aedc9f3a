"""One round of descent on the factors at a fixed rank, which every published solver repeats."""

import functools
from typing import NamedTuple

import numpy as np

from onebit.limits import require_memory
from onebit.methods.published.lbfgs import MEMORY, Point, minimise
from onebit.methods.published.norms import Norm
from onebit.methods.published.objective import Objective
from onebit.model.lines import OFFSETS

FACTORS = np.s_[:, OFFSETS:]
COPIES = 2 * MEMORY + 12  # of the factors that a descent holds


class Iterate(NamedTuple):
    """A solver's state after a round. The point obeys every constraint."""

    point: Point
    objective: float
    gap: float  # a bound on the objective's excess, or where there is none an estimate of it


class Round(NamedTuple):
    point: Point
    promise: float  # how much more the objective could fall at this rank, roughly


def placed(norm: Norm, free: Point) -> Point:
    return np.hstack([free[:, :OFFSETS], norm.place(free[FACTORS])])


def penalised(objective: Objective, norm: Norm, free: Point) -> tuple[float, Point]:
    """What a round minimises, and its gradient."""
    allowed = placed(norm, free)
    _, value, gradient, _ = objective.slope(allowed)
    return value + norm.pull_back(free[FACTORS], allowed[FACTORS], gradient[FACTORS]), gradient


def descend(
    objective: Objective,
    norm: Norm,
    point: Point,
    weights: Point,
    reduction: float,
    most_steps: int,
) -> Round:
    """`weights` are the lines' `lam_i`, for the preconditioner."""

    require_memory(
        COPIES * point.nbytes,
        f"A fit of rank {point[FACTORS].shape[1]}",
        "Give a larger `lam`, or a smaller `radius` or `rank`.",
    )
    point = placed(norm, point)
    curvature = objective.curvature(point)
    inverse = np.empty_like(point)
    inverse[:, :OFFSETS] = objective.has_offset / (curvature[:, :OFFSETS] + objective.ridge)
    whole = curvature[FACTORS] + weights
    # Far out in a link's tail the curvature vanishes, and would allow a step without end.
    inverse[FACTORS] = 1 / (whole + 1e-2 * whole.mean(axis=0) + 1e-30)
    evaluate = functools.partial(penalised, objective, norm)
    point, promise = minimise(
        evaluate,
        point,
        inverse,
        reduction=reduction,
        most_steps=most_steps,
        rounding=objective.rounding,
    )
    return Round(placed(norm, point), promise)


def into_box(objective: Objective, point: Point, loss: float) -> tuple[Point, float]:
    """End the box's round. Returns the point shrunk to obey it, and that one's loss and ridge."""
    objective.box.update(*objective.sides(point))
    allowed = objective.scaled(point, objective.box.shrink)
    if objective.box.shrink < 1:
        loss = objective.loss(allowed)
    return allowed, loss + objective.offset_cost(allowed)
