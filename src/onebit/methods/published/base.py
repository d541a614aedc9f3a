"""What the published methods share: their settings, running a solver, and its result."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass

import numpy as np

from onebit.engines.interface import Engine
from onebit.errors import InputError, require_between, require_choice, require_whole
from onebit.links import Link, Logistic, require_link
from onebit.methods.interface import (
    OFFSET_AXES,
    Estimate,
    Hints,
    Method,
    Offsets,
    Progress,
    Reporter,
)
from onebit.methods.published.descent import FACTORS, Iterate
from onebit.methods.published.lbfgs import Point
from onebit.methods.published.objective import Objective
from onebit.model.diagnostics import Diagnostics
from onebit.model.lines import MEAN, OFFSETS
from onebit.model.summary import Summary

MOST_GROWTH = 1.25  # of the data, for a chosen setting to be kept


@dataclass(frozen=True)
class Published(Method):
    """Settings that every published method takes, by keyword.

    Args:
        link: `Logistic()` or `Probit()`.
        offsets: Which of "rows", "cols", "both" or "none" have an offset. The papers have none.
            Offsets add their squares, over `2 * observations * sigma**2`, to the objective.
        tol: The duality gap at which a convex method stops.
        max_rounds: The fit stops here regardless, with a `ConvergenceWarning`.
    """

    _: KW_ONLY
    link: Link = Logistic()
    offsets: Offsets = "none"
    tol: float = 1e-4
    max_rounds: int = 300

    def __post_init__(self) -> None:
        if self.link != type(self).link:
            require_link(self.link)
        require_choice("offsets", self.offsets, OFFSET_AXES)
        require_between("tol", self.tol, 0, 1)
        require_whole("max_rounds", self.max_rounds, 1)
        for name in "lam", "radius", "alpha":
            if getattr(self, name, None) is not None:
                require_between(name, getattr(self, name), 0)

    @property
    def precision(self) -> type[np.floating]:
        return np.float64

    def objective(self, engine: Engine) -> Objective:
        return Objective(engine, self.link, self.offsets, getattr(self, "alpha"))  # noqa: B009

    def resumed(self, objective: Objective, hints: Hints) -> tuple[Point | None, dict[str, float]]:
        """An earlier model's point, and the settings that it chose if they still hold."""
        if any(features is not None for features in hints.features):
            raise InputError("Only the default method, Bayesian, takes side features.")
        if (start := hints.start) is None:
            return None, {}
        if start.has_posterior:
            raise InputError("A published method can only `start` from another's model.")
        point = np.vstack([side[:-1, MEAN] for side in start.posteriors])
        offsets = np.where(objective.has_offset, point[:, :OFFSETS], objective.zero())
        point = np.hstack([offsets, point[FACTORS]])
        same = start.summary.method == repr(self) and start.growth <= MOST_GROWTH
        point = objective.scaled(point, self.link.sigma / start.link.sigma)
        return point, start.diagnostics.chosen if same else {}

    def run(self, rounds: Iterator[Iterate], report: Reporter) -> tuple[Iterate, list[float]]:
        """The first round within `tol`, or else the nearest, and the objectives up to it."""
        best, history = None, []
        for current in itertools.islice(rounds, self.max_rounds):
            history.append(current.objective)
            best = current if best is None or current.gap <= best.gap else best
            done = math.log(min(max(best.gap, self.tol), 1)) / math.log(self.tol)
            report(Progress(len(history), rank_of(current.point), current.objective, done))
            if current.gap <= self.tol:
                break
        assert best is not None
        return best, history


def rank_of(point: Point) -> int:
    return int(point.shape[1]) - OFFSETS


def as_estimate(
    objective: Objective, point: Point, diagnostics: Diagnostics, summary: Summary
) -> Estimate:
    """A posterior with no variance. A label never seen has no offset and no factors."""
    posteriors = []
    for axis, side in enumerate(objective.sides(_compressed(objective, point))):
        posterior = np.zeros((len(side) + 1, 2, side.shape[1]))
        posterior[:-1, 0], posterior[-1, 0, 1 - axis] = side, 1
        posteriors.append(posterior)
    return Estimate(tuple(posteriors), objective.link, diagnostics, summary)


def _compressed(objective: Objective, point: Point) -> Point:
    """The same matrix with no more factors than its shorter side, which a solver can pass."""
    if rank_of(point) <= min(objective.shape):
        return point
    left, right = objective.sides(point[FACTORS])
    shorter = min(left, right, key=len)
    return np.hstack([point[:, :OFFSETS], point[FACTORS] @ np.linalg.qr(shorter.T).Q])
