"""Approximate Bayesian inference for the 1-bit model, with nothing to tune.

    P(yes in cell i, j) = F(a_i s_j + t_i b_j + u_i . v_j)

The offsets a and b have slopes s and t, which lie near 1. Every coordinate of a row or column has a
Gaussian posterior, and a Gaussian prior that is learned from the other rows or columns. A sweep
passes messages from the columns to the rows and back.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from onebit.engines.interface import Engine
from onebit.errors import InputError, require_between, require_choice, require_whole
from onebit.links import Link, Logistic, require_link
from onebit.methods.bayesian.factorisation import Factorisation
from onebit.methods.bayesian.monitor import Monitor
from onebit.methods.bayesian.pattern import constant_features, pattern_features
from onebit.methods.bayesian.rank import RankSearch
from onebit.methods.bayesian.slopes import settle_slopes
from onebit.methods.interface import OFFSET_AXES, Estimate, Method, Offsets, Progress, Reporter
from onebit.model.diagnostics import Diagnostics
from onebit.model.summary import Summary

LARGEST_RANK = 254
MOMENTUM = 0.78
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

    def estimate(self, engine: Engine, rng: np.random.Generator, report: Reporter) -> Estimate:
        state = self._start(engine, rng)
        ranks = RankSearch(state, None if self.rank is None else int(self.rank), rng)
        monitor = Monitor(state, rng)
        last_sound = state.copy()
        history: list[float] = []
        converged = False

        while len(history) < self.max_sweeps and not converged:
            loss = state.sweep(monitor.step)
            if not monitor.accepts(loss):
                state = last_sound.copy()
                engine.forget_scores()
                monitor.restart(state)
                history.append(history[-1] if history else math.log(2))
                continue
            history.append(loss)
            monitor.observe(state)
            report(Progress(len(history), state.rank, loss, self._share_done(monitor.change)))

            rank = state.rank
            if ranks.prune(state, still=monitor.change < self.tol):
                monitor.rebase(state)
            elif ranks.grow(state, monitor.change):
                monitor.restart(state)
            converged = ranks.settled and state.rank == rank
            if monitor.drifting and state.rank == rank:
                state, last_sound = state.extrapolated(last_sound, MOMENTUM), state
            else:
                last_sound = state.copy()

        del state  # finishing needs the memory
        diagnostics = Diagnostics(converged, len(history), history[-1], None, tuple(history))
        return self._finish(last_sound, ranks, diagnostics)

    def _start(self, engine: Engine, rng: np.random.Generator) -> Factorisation:
        """The offsets alone, whose residuals show where the factors lie."""
        shorter_side = min(len(counts) for counts in engine.counts)
        if self.rank is not None and self.rank > shorter_side:
            raise InputError(f"`rank` cannot pass {shorter_side}, the table's shorter side.")
        features = pattern_features(engine, rng) if self.pattern else constant_features(engine)
        state = Factorisation(engine, self.link, self.offsets, features)
        state.sweep(1.0)
        if self.rank is None:  # a slope can add to the rank, and a given rank is kept exactly
            state.release_slopes()
        state.sweep(1.0)
        return state

    def _finish(self, state: Factorisation, ranks: RankSearch, ended: Diagnostics) -> Estimate:
        posteriors = state.posteriors(self.link)
        observed = [side.observed for side in state.sides]
        summary = Summary(
            variance_share=state.variance_share,
            widening=WIDENING,
            size_doubt=SIZE_DOUBT * (state.link.sigma / self.link.sigma) ** 2,
            slope_rank=settle_slopes(posteriors, observed, ranks.least_slope_effect),
        )
        return Estimate(posteriors, self.link, ended, summary)

    def _share_done(self, change: float) -> float:
        """The change falls about geometrically, from near 0.1 to `tol`."""
        return float(np.clip(np.log(max(change, self.tol) / 0.1) / np.log(self.tol / 0.11), 0, 1))
