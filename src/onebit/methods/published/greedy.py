"""Algorithm 1 of Ni and Gu (2016): conditional gradient descent under the box.

X = 0
repeat:
    V = the unit rank-1 matrix with the least <V, grad F(X)>
    l, q = argmin F(l X + q V) over l, q >= 0 with |l X + q V| <= alpha everywhere
    X = l X + q V
"""

from collections.abc import Iterator

import numpy as np

from onebit.engines.interface import COLS, ROWS
from onebit.kernels.memory import LANES
from onebit.methods.published.box import largest_entries
from onebit.methods.published.descent import Iterate, descend
from onebit.methods.published.lanczos import top_singular
from onebit.methods.published.lbfgs import Point
from onebit.methods.published.norms import Penalty
from onebit.methods.published.objective import Objective

CUTS_AT_ONCE, MOST_SCANS = 16, 30
SLACK = 1e-9


def greedy_steps(
    objective: Objective, point: Point, accuracy: float, rng: np.random.Generator
) -> Iterator[Iterate]:
    """Steps without end, from a point in the box. `accuracy` is that of each singular value."""
    while True:
        point = _step(objective, point, steepest_atom(objective, point, accuracy, rng)[1])
        yield Iterate(point, objective.loss(point) + objective.offset_cost(point), 0.0)


def best_offsets(objective: Objective) -> Point:
    """The start: X = 0, or with offsets the best matrix of them alone, shrunk into the box."""
    point = objective.zero()
    if not objective.has_offset.any():
        return point
    point = descend(objective, Penalty(0), point, np.zeros((1, 1)), 1e-4, 200).point
    _, largest = largest_entries(*objective.sides(point), objective.box.alpha, 1)
    return objective.scaled(point, objective.box.alpha / largest) if largest < np.inf else point


def zero_lam(objective: Objective, rng: np.random.Generator) -> float:
    """The least penalty on the nuclear norm that leaves no factor: the gradient's spectral norm."""
    return steepest_atom(objective, best_offsets(objective), 1e-6, rng)[0] or 1.0


def steepest_atom(
    objective: Objective, point: Point, accuracy: float, rng: np.random.Generator
) -> tuple[float, Point]:
    """The top singular value of minus the gradient, and its pair of vectors as one factor."""
    forces = objective.slope(point).forces

    def gram(block: Point) -> Point:
        return objective.across(COLS, objective.across(ROWS, block, forces), forces)

    start = rng.standard_normal((objective.shape[COLS], min(LANES, objective.shape[COLS])))
    top = top_singular(gram, start, lambda value, ceiling: ceiling <= (1 + accuracy) * value)
    value, right = float(top.values[0]), top.vectors[:, :1]
    return value, np.vstack([-objective.across(ROWS, right, forces) / (value or 1), right])


def _step(objective: Objective, point: Point, atom: Point) -> Point:
    """The two-variable problem, by cutting planes: solve, scan the matrix, add the worst cells."""
    from scipy import optimize  # slow to import, and only this solver needs it

    engine, alpha = objective.engine, objective.box.alpha
    (left, right), (atom_left, atom_right) = objective.sides(point), objective.sides(atom)
    unit = np.sqrt(np.prod(objective.shape)) * objective.link.sigma  # makes q about as large as l
    both_right, offset_cost = np.hstack([right, atom_right]), objective.offset_cost(point)

    def loss(sizes: Point) -> tuple[float, Point]:
        both_left = np.hstack([sizes[0] * left, sizes[1] * unit * atom_left])
        value = engine.evaluate(ROWS, both_left, both_right, objective.link) / engine.trials
        pull = objective.across(ROWS, both_right, None)
        along_point = np.vdot(pull[:, :-1], left) + 2 * sizes[0] * offset_cost
        slopes = np.array([along_point, unit * np.vdot(pull[:, -1], atom_left)])
        return value + sizes[0] ** 2 * offset_cost, slopes

    sizes, cuts = np.array([1.0, 0.0]), np.zeros((0, 2))
    for _ in range(MOST_SCANS):
        limits = [optimize.LinearConstraint(cuts / alpha, ub=1)] if len(cuts) else []
        sizes = optimize.minimize(
            loss,
            sizes,
            jac=True,
            method="SLSQP",
            bounds=[(0, None)] * 2,
            constraints=limits,
            tol=1e-11,
        ).x.clip(0)
        moved = np.hstack([objective.scaled(point, sizes[0]), np.sqrt(sizes[1] * unit) * atom])
        if alpha == np.inf:
            return moved
        cells, largest = largest_entries(*objective.sides(moved), alpha, CUTS_AT_ONCE)
        if largest <= alpha * (1 + SLACK):
            break
        rows, cols = np.divmod(cells, objective.shape[COLS])
        parts = np.column_stack(
            [np.vecdot(left[rows], right[cols]), unit * atom_left[rows, 0] * atom_right[cols, 0]]
        )
        cuts = np.vstack([cuts, parts * np.sign(parts @ sizes)[:, None]])
    return objective.scaled(moved, alpha / largest)
