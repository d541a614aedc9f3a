"""Maximum likelihood at a fixed rank, after Ni and Gu (2016)."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from onebit.engines.interface import Engine
from onebit.errors import InputError, require_between, require_choice, require_whole
from onebit.methods.interface import Estimate, Hints, Progress, Reporter, Start
from onebit.methods.published.base import Published, as_estimate, rank_of
from onebit.methods.published.descent import FACTORS, Iterate, descend, into_box
from onebit.methods.published.greedy import best_offsets, greedy_steps, steepest_atom, zero_lam
from onebit.methods.published.lbfgs import Point
from onebit.methods.published.norms import Penalty
from onebit.methods.published.objective import Objective
from onebit.methods.published.tuning import PATH_ROUNDS, Trial, hold_out, walk
from onebit.model.diagnostics import Diagnostics
from onebit.model.lines import OFFSETS
from onebit.model.summary import Summary

RANKS = (1, 2, 3, 4, 5, 7, 10, 14, 20, 28, 40, 56)  # tried in turn if none is given
RANK_PATIENCE = 2, 5  # as for `walk`
RIDGE_STEP, RIDGE_STEPS = 0.75, 20
SEED = 0.3  # the length of a revived factor
EXACT, ROUGH = 1e-6, 0.1  # the accuracy of a singular value: for Algorithm 1, and for a start


@dataclass(frozen=True)
class RankConstrained(Published):
    """Ni and Gu:

        minimise  mean loss + ridge * (|U|^2 + |V|^2) / 2,
                  with X = U V' of the given rank and every |X_ij| <= alpha

    The problem is not convex, so there is no certificate.

    Args:
        rank: `None` is chosen on held-out answers.
        alpha: `None` means no bound.
        solver: "greedy" is the paper's Algorithm 1, which has no ridge. "refined" starts from its
            result and descends on the factors to a local optimum.
        ridge: `None` is chosen on held-out answers. 0 gives the paper's problem (2.4).
        steps: How many steps the greedy solver takes, each adding a factor. By default, `rank`.
    """

    rank: int | None = None
    alpha: float | None = None
    solver: Literal["refined", "greedy"] = "refined"
    ridge: float | None = None
    steps: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("solver", self.solver, ("refined", "greedy"))
        for name in "rank", "steps":
            if getattr(self, name) is not None:
                require_whole(name, getattr(self, name), 1)
        if self.ridge not in (None, 0):
            require_between("ridge", self.ridge, 0)
        if self.ridge and self.solver == "greedy":
            raise InputError('Algorithm 1 has no `ridge`. Leave it out, or use `solver="refined"`.')
        if self.steps and self.solver == "refined":
            raise InputError('`steps` needs `solver="greedy"`.')

    def estimate(
        self, engine: Engine, hints: Hints, rng: np.random.Generator, report: Reporter
    ) -> Estimate:
        objective = self.objective(engine)
        if self.rank is not None and self.rank > min(objective.shape):
            raise InputError(
                f"`rank` cannot pass {min(objective.shape)}, the table's shorter side."
            )
        start, earlier = self.resumed(objective, hints)
        if self.solver == "greedy":
            if start is not None:
                raise InputError(
                    'Algorithm 1 has no `start`. Leave it out, or use `solver="refined"`.'
                )
            return as_estimate(objective, *self._greedy(objective, rng, report), Summary())
        point, diagnostics = self._refined(objective, start, earlier, rng, report)
        ridge = float(diagnostics.chosen.get("ridge", self.ridge or 0)) * engine.trials
        summary = Summary(
            ridge=ridge if ridge and self.alpha is None else None,
            **Start.age(hints.start if earlier else None, engine),
        )
        return as_estimate(objective, point, diagnostics, summary)

    def _greedy(
        self, objective: Objective, rng: np.random.Generator, report: Reporter
    ) -> tuple[Point, Diagnostics]:
        steps = self.steps or self.rank
        chosen: dict[str, float] = {}
        if steps is None:
            kept, held = hold_out(objective.engine, rng)
            smaller = self.objective(kept)

            def attempt(rank: int, start: Point) -> Trial[int]:
                point = next(greedy_steps(smaller, start, EXACT, rng)).point
                return Trial(smaller.loss(point, held), rank, point)

            ranks = range(1, min(*objective.shape, RANKS[-1]) + 1)
            steps = walk(ranks, attempt, best_offsets(smaller), *RANK_PATIENCE).setting
            chosen["rank"] = steps
        history: list[float] = []
        point = best_offsets(objective)
        for point, value, _ in itertools.islice(greedy_steps(objective, point, EXACT, rng), steps):  # noqa: B020
            history.append(value)
            report(Progress(len(history), rank_of(point), value, len(history) / steps))
        return point, Diagnostics(True, steps, history[-1], None, tuple(history), chosen)

    def _refined(
        self,
        objective: Objective,
        start: Point | None,
        earlier: dict[str, float],
        rng: np.random.Generator,
        report: Reporter,
    ) -> tuple[Point, Diagnostics]:
        rank, ridge = earlier.get("rank", self.rank), earlier.get("ridge", self.ridge)
        if rank is None or ridge is None:
            _, (rank, ridge), start = self._tune(objective.engine, rng, report)
        elif start is None or rank_of(start) != rank:
            start = _grown(objective, best_offsets(objective), int(rank), rng)
        settings = {"rank": rank, "ridge": ridge}
        chosen = {name: value for name, value in settings.items() if getattr(self, name) is None}
        (point, value, gap), history = self.run(_refinement(objective, ridge, start, rng), report)
        return point, Diagnostics(
            bool(gap <= self.tol), len(history), value, None, tuple(history), chosen
        )

    def _tune(
        self, engine: Engine, rng: np.random.Generator, report: Reporter
    ) -> Trial[tuple[int, float]]:
        """Raise the rank while that helps. At each, walk the ridge down from near the last best."""
        kept, held = hold_out(engine, rng)
        objective = self.objective(kept)
        ridge = zero_lam(objective, rng) * RIDGE_STEP**2 if self.ridge is None else self.ridge

        def with_ridge(setting: tuple[int, float], start: Point) -> Trial[tuple[int, float]]:
            *_, (point, value, _) = itertools.islice(
                _refinement(objective, setting[1], start, rng), PATH_ROUNDS
            )
            report(Progress(0, setting[0], value, 0))
            return Trial(objective.loss(point, held), setting, point)

        def with_rank(setting: tuple[int, float], start: Point) -> Trial[tuple[int, float]]:
            nonlocal ridge
            rank = setting[0]
            powers = range(-1, RIDGE_STEPS) if self.ridge is None else [0]
            path = ((rank, ridge * RIDGE_STEP**power) for power in powers)
            best = walk(path, with_ridge, _grown(objective, start, rank, rng))
            ridge = best.setting[1]
            return best

        ranks = (
            [self.rank] if self.rank else [rank for rank in RANKS if rank <= min(objective.shape)]
        )
        return walk(
            ((rank, ridge) for rank in ranks), with_rank, best_offsets(objective), *RANK_PATIENCE
        )


def _grown(objective: Objective, point: Point, rank: int, rng: np.random.Generator) -> Point:
    steps = greedy_steps(objective, point, ROUGH, rng)
    while rank_of(point) < rank:
        point = next(steps).point
    return point


def _refinement(
    objective: Objective, ridge: float, point: Point, rng: np.random.Generator
) -> Iterator[Iterate]:
    """Rounds without end. Their `gap` is the last one's progress, with what is still promised."""
    penalty, weights, last = Penalty(ridge), np.full((1, 1), ridge), math.inf
    while True:
        dead = OFFSETS + np.flatnonzero(~point[FACTORS].any(axis=0))
        point, promise = descend(objective, penalty, point, weights, 0.1, 40)
        loss = objective.loss(point)
        allowed, value = into_box(objective, point, loss)
        shrinking = abs(value - loss - objective.offset_cost(point))
        value += ridge / 2 * float(np.sum(allowed[FACTORS] ** 2))
        gap, last = abs(last - value) + promise + shrinking, value
        if len(dead):  # the box can stop a greedy step at zero, which is a saddle
            pull, atom = steepest_atom(objective, point, ROUGH, rng)
            if pull > ridge:
                point[:, dead[:1]], gap = SEED * math.sqrt(objective.link.sigma) * atom, math.inf
        yield Iterate(allowed, value, gap)
