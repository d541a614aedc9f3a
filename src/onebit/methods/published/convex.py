"""The four convex estimators. They differ only in their norm and their loss."""

import itertools
import math
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from onebit.engines.interface import Engine
from onebit.links import Linear, Link
from onebit.methods.interface import Estimate, Hints, Progress, Reporter, Start
from onebit.methods.published.base import Published, as_estimate, rank_of
from onebit.methods.published.descent import FACTORS
from onebit.methods.published.greedy import zero_lam
from onebit.methods.published.lbfgs import Point
from onebit.methods.published.lifted import lifted_descent
from onebit.methods.published.norms import Ball, Norm, Penalty
from onebit.methods.published.objective import Objective
from onebit.methods.published.tuning import PATH_ROUNDS, Trial, hold_out, walk
from onebit.model.diagnostics import Diagnostics
from onebit.model.summary import Summary

PATH_LENGTH = 30
SINGLE_TOL = 1e-4
PATH_TOL = 1e-2


@dataclass(frozen=True)
class Convex(Published):
    """Minimises the mean loss with a norm held down, and certifies that by the duality gap."""

    size: ClassVar[str]  # the name of the setting that `None` leaves to be tuned

    @property
    def precision(self) -> type[np.floating]:
        """Single precision takes half the time, and serves a loose gap with no box to settle."""
        loose = self.tol >= SINGLE_TOL and getattr(self, "alpha") is None  # noqa: B009
        return np.float32 if loose else np.float64

    @abstractmethod
    def norm(self, size: float) -> Norm: ...

    @abstractmethod
    def path(self, objective: Objective, rng: np.random.Generator) -> Iterable[float]:
        """Sizes to try, from the one that allows least."""

    def holding(self, size: float, objective: Objective, point: Point) -> Summary:
        """What holds one line in the optimum, and so should hold a new one."""
        return Summary(ridge=float(size) * objective.engine.trials)

    def estimate(
        self, engine: Engine, hints: Hints, rng: np.random.Generator, report: Reporter
    ) -> Estimate:
        objective = self.objective(engine)
        start, earlier = self.resumed(objective, hints)
        size = getattr(self, self.size) or earlier.get(self.size)
        if size is None:
            _, size, start = self._tune(engine, rng, report)
        chosen = {} if getattr(self, self.size) else {self.size: size}
        start = objective.zero() if start is None else start
        rounds = lifted_descent(objective, self.norm(size), start, self.tol, rng)
        (point, value, gap), history = self.run(rounds, report)
        diagnostics = Diagnostics(
            bool(gap <= self.tol), len(history), value, gap, tuple(history), chosen
        )
        summary = (
            Summary() if objective.box.alpha < math.inf else self.holding(size, objective, point)
        )
        summary = replace(summary, **Start.age(hints.start if earlier else None, engine))
        return as_estimate(objective, point, diagnostics, summary)

    def _tune(self, engine: Engine, rng: np.random.Generator, report: Reporter) -> Trial[float]:
        kept, held = hold_out(engine, rng)
        objective = self.objective(kept)

        def attempt(size: float, start: Point) -> Trial[float]:
            rounds = lifted_descent(objective, self.norm(size), start, PATH_TOL, rng)
            for point, value, gap in itertools.islice(rounds, PATH_ROUNDS):
                report(Progress(0, rank_of(point), value, 0))
                if gap < PATH_TOL:
                    break
            return Trial(objective.loss(point, held), size, point)

        return walk(self.path(objective, rng), attempt, objective.zero())

    def _rising_radii(self, unit: float) -> Iterable[float]:
        """`unit` is the radius that a rank-1 matrix of ones needs."""
        entry = min(self.link.sigma, getattr(self, "alpha") or math.inf)  # noqa: B009
        return (unit * entry * 0.1 * 1.4**step for step in range(PATH_LENGTH))


@dataclass(frozen=True)
class NuclearPenalized(Convex):
    """Salmon, Lafond, Klopp and Moulines:

        minimise  mean loss + lam * nuclear norm of X,  with every |X_ij| <= alpha

    `lam=None` is chosen on held-out answers, and `alpha=None` means no bound.
    """

    lam: float | None = None
    alpha: float | None = None

    size = "lam"

    def norm(self, size: float) -> Norm:
        # Shrinking the optimum cannot help, so its cost is at most the mean of -x * loss'(x).
        latent = np.linspace(0, 10 * self.link.sigma, 1001)
        return Penalty(size, 1.001 * float(np.max(-latent * self.link.loss_terms(latent)[1])))

    def path(self, objective: Objective, rng: np.random.Generator) -> Iterable[float]:
        highest = zero_lam(objective, rng)
        return (highest * 0.8**step for step in range(PATH_LENGTH))


@dataclass(frozen=True)
class SquaredLoss(NuclearPenalized):
    """Ordinary matrix completion of the answers as -1 and +1, which the papers compare with:

        minimise  mean (X_ij - y_ij)^2 / 2 + lam * nuclear norm of X

    It predicts `(X_ij + 1) / 2`, clipped.
    """

    link: Link = field(default=Linear(), init=False, repr=False)


@dataclass(frozen=True)
class NuclearConstrained(Convex):
    """Davenport, Plan, van den Berg and Wootters:

        minimise  mean loss,  with the nuclear norm of X <= radius and every |X_ij| <= alpha

    `radius=None` is chosen on held-out answers, and `alpha=None` means no bound.
    """

    radius: float | None = None
    alpha: float | None = None

    size = "radius"

    def norm(self, size: float) -> Norm:
        return Ball(2 * size, each_line=False)

    def holding(self, size: float, objective: Objective, point: Point) -> Summary:
        """The ball's multiplier. If the ball is not reached, nothing holds a line."""
        factors = point[FACTORS]
        if np.vdot(factors, factors) < 0.999 * 2 * size:
            return Summary()
        multiplier = -np.vdot(objective.slope(point).gradient[FACTORS], factors) / (2 * size)
        return Summary(
            ridge=float(multiplier) * objective.engine.trials if multiplier > 0 else None
        )

    def path(self, objective: Objective, rng: np.random.Generator) -> Iterable[float]:
        return self._rising_radii(math.sqrt(math.prod(objective.shape)))


@dataclass(frozen=True)
class MaxNorm(Convex):
    """Cai and Zhou:

        minimise  mean loss,  with X = U V', every squared row norm of U and V <= radius,
                              and every |X_ij| <= alpha

    `radius=None` is chosen on held-out answers, and `alpha=None` means no bound.
    """

    radius: float | None = None
    alpha: float | None = None

    size = "radius"

    def norm(self, size: float) -> Norm:
        return Ball(size, each_line=True)

    def holding(self, size: float, objective: Objective, point: Point) -> Summary:
        return Summary(radius=float(size))

    def path(self, objective: Objective, rng: np.random.Generator) -> Iterable[float]:
        return self._rising_radii(1)
