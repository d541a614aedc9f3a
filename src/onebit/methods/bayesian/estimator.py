"""Approximate Bayesian inference for the 1-bit model, with nothing to tune.

    P(yes in cell i, j) = F(a_i s_j + t_i b_j + u_i . v_j)

The offsets a and b have slopes s and t, which lie near 1. Every coordinate of a row or column has a
Gaussian posterior, and a Gaussian prior that is learned from the other rows or columns. A sweep
passes messages from the columns to the rows and back.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from onebit.engines.interface import Array, Engine
from onebit.errors import InputError, require_between, require_choice, require_whole
from onebit.links import Link, Logistic, require_link
from onebit.methods.bayesian.covariates import Covariates, choose_covariates
from onebit.methods.bayesian.factorisation import Factorisation
from onebit.methods.bayesian.loop import sweep_until_settled
from onebit.methods.bayesian.monitor import Monitor
from onebit.methods.bayesian.pattern import pattern_vectors, with_pattern
from onebit.methods.bayesian.rank import RankSearch
from onebit.methods.bayesian.resuming import can_resume, looseness, was_of_these_answers
from onebit.methods.bayesian.slopes import settle_slopes
from onebit.methods.interface import (
    OFFSET_AXES,
    Estimate,
    Hints,
    Method,
    Offsets,
    Reporter,
    Start,
)
from onebit.model.diagnostics import Diagnostics
from onebit.model.lines import MEAN, OFFSETS, VARIANCE
from onebit.model.summary import Summary

LARGEST_RANK = 254
WIDENING, SIZE_DOUBT = 1.06, 0.04  # as in `Summary`, for logits; measured in simulations


@dataclass(frozen=True)
class Bayesian(Method):
    """The default method: it chooses the rank and the shrinkage, and gives intervals.

    Args:
        rank: The number of factors, kept exactly. `None` chooses it.
        link: `Logistic()` or `Probit()`.
        offsets: Which of "rows", "cols", "both" or "none" have an offset of their own.
        pattern: Whether the pattern of observation informs the priors. "auto" and `True` weigh
            each of its features by how much it explains; `False` leaves them out.
        tol: The fit stops when a sweep moves the probabilities by less than this, as a root mean
            square.
        max_sweeps: The fit stops here regardless, with a `ConvergenceWarning`.
    """

    rank: int | None = None
    link: Link = Logistic()
    offsets: Offsets = "both"
    pattern: Literal["auto"] | bool = "auto"
    tol: float = 3.5e-3
    max_sweeps: int = 300

    def __post_init__(self) -> None:
        if self.rank is not None:
            require_whole("rank", self.rank, 0, LARGEST_RANK)
        require_link(self.link)
        require_choice("offsets", self.offsets, OFFSET_AXES)
        require_choice("pattern", self.pattern, ("auto", True, False))
        require_between("tol", self.tol, 0, 1)
        require_whole("max_sweeps", self.max_sweeps, 1)

    def estimate(
        self, engine: Engine, hints: Hints, rng: np.random.Generator, report: Reporter
    ) -> Estimate:
        if (start := hints.start) and can_resume(start, self.rank, self.offsets, repr(self)):
            covariates = choose_covariates(engine, hints.features, start.posteriors, start.answered)
            resumed = self._fit(engine, covariates, start, rng, report)
            if was_of_these_answers(start, resumed.diagnostics):
                return resumed
        # Side features are tested on a fit without them, and if any passes it is done again.
        observed = [counts > 0 for counts in engine.counts]
        plain = self._fit(
            engine, list(map(Covariates, hints.features, observed)), None, rng, report
        )
        covariates = choose_covariates(engine, hints.features, plain.posteriors, observed)
        if any(side.components for side in covariates):
            return self._fit(engine, covariates, None, rng, report)
        return plain

    def _fit(
        self,
        engine: Engine,
        covariates: list[Covariates],
        start: Start | None,
        rng: np.random.Generator,
        report: Reporter,
    ) -> Estimate:
        engine.forget_scores()
        searched = self.pattern and not (start and start.summary.random_pattern)
        vectors = pattern_vectors(engine, rng) if searched else None
        state = self._start(engine, covariates, vectors, start)
        fixed = state.rank if start else self.rank
        ranks = RankSearch(state, None if fixed is None else int(fixed), rng)
        tol = self.tol * (looseness(start) if start else 1)
        monitor = Monitor(state, tol, rng, resumed=start is not None)

        def adjust(state: Factorisation) -> bool:
            if ranks.prune(state, still=monitor.still):
                monitor.rebase(state)
            elif ranks.grow(state, monitor.change):
                monitor.restart(state)
            return ranks.settled

        state, diagnostics = sweep_until_settled(state, monitor, adjust, self.max_sweeps, report)
        estimate = self._finish(state, covariates, ranks, diagnostics, start)
        summary = replace(estimate.summary, random_pattern=bool(self.pattern and not vectors))
        return estimate._replace(summary=summary)

    def _start(
        self,
        engine: Engine,
        covariates: list[Covariates],
        vectors: list[Array] | None,
        start: Start | None,
    ) -> Factorisation:
        """An earlier fit, or else the offsets alone, whose residuals show where the factors lie."""
        shorter_side = min(len(counts) for counts in engine.counts)
        if self.rank is not None and self.rank > shorter_side:
            raise InputError(f"`rank` cannot pass {shorter_side}, the table's shorter side.")
        features = [engine.send(side.features) for side in covariates]
        if self.pattern:
            features = with_pattern(engine, features, vectors)
        state = Factorisation(engine, self.link, self.offsets, features)
        if start:
            state.resume(start)
            return state
        state.sweep(1.0)
        if self.rank is None:  # a slope can add to the rank, and a given rank is kept exactly
            state.release_slopes()
        state.sweep(1.0)
        return state

    def _finish(
        self,
        state: Factorisation,
        covariates: list[Covariates],
        ranks: RankSearch,
        ended: Diagnostics,
        start: Start | None,
    ) -> Estimate:
        state.scale(self.link.sigma / state.link.sigma)  # from logits
        used, sides = OFFSETS + state.rank, list(zip(state.sides, covariates, strict=True))
        tables = [side.finished(used, given.components) for side, given in sides]
        observed = [side.observed for side in state.sides]
        summary = Summary(
            variance_share=(start.summary if start else state).variance_share,
            widening=WIDENING,
            size_doubt=SIZE_DOUBT * (state.link.sigma / self.link.sigma) ** 2,
            slope_rank=settle_slopes(tables, observed, ranks.least_slope_effect),
            dispersion=state.dispersion,
            **Start.age(start, state.engine),
        )
        posteriors, effects = [], []
        for table, (side, given) in zip(tables, sides, strict=True):
            lines, units = np.split(table, [len(side.observed) + 1])
            prior = lines[-1].copy()
            # Of a line with no answers the pattern says nothing, so what it explains is in doubt.
            left = prior[VARIANCE] + side.explained(used, given.components)
            effects.append(given.effects(units[:, MEAN] - prior[MEAN], left))
            lines[np.append(~side.observed, True), VARIANCE] += side.explained(used, 0)
            posteriors.append(lines)
        return Estimate(posteriors, self.link, ended, summary, effects)
