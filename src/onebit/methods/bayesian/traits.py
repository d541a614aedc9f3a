"""The default method's sweep, under the model of ideal points and of item response.

    P(yes in cell i, j) = F(b_j + u_i . v_j),   with u_i standard normal

A row has no offset, which would compete with its first trait. The pattern of observation is not
used, so a row's traits do not depend on what it was asked.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from onebit.engines.interface import COLS, ROWS, Array, Engine
from onebit.errors import InputError
from onebit.kernels.sweep import COEFFICIENTS, FREE, PRECISION, SHARE, SQUARED_RESIDUAL
from onebit.links import Link, Logistic, Probit
from onebit.methods.bayesian.beliefs import Beliefs
from onebit.methods.bayesian.factorisation import Factorisation
from onebit.methods.bayesian.loop import sweep_until_settled
from onebit.methods.bayesian.monitor import Monitor
from onebit.methods.interface import Estimate, Hints, Method, Reporter
from onebit.model.lines import MEAN, OFFSETS, VARIANCE
from onebit.model.summary import Summary

START = 0.8, 0.3  # the size and the variance of the traits
VOTE_VARIANCE = 25 / Logistic.blur  # 25 in probits, as is usual
LEAST_ITEM_VARIANCES, MOST_ITEM_VARIANCE = np.array([4.0, 1.0]), 25.0  # offset, and loading


class StandardRows(Beliefs):
    """Held to mean 0 and variance 1, which a prior alone would take thousands of sweeps to do."""

    def learn_prior(self, step: float) -> None:
        traits = np.flatnonzero(self.prior[FREE])
        means, variances = self.posterior[:, :, traits][self.observed].transpose(1, 0, 2)
        centre = means.mean(axis=0, dtype=np.float64)
        spread = (means - centre).T @ (means - centre) + np.diag(variances.sum(axis=0))
        squares, axes = np.linalg.eigh(spread / self.lines)
        self.posterior[:, MEAN, traits] -= centre
        transform(self.posterior, (axes / np.sqrt(squares)) @ axes.T)


class Votes(Beliefs):
    """The first dimension's prior is fixed, since on party-line votes it alone sets the spacing.

    Those of the others are learned. As wide, they would go to pairs who always vote together.
    """

    def learn_prior(self, step: float) -> None:
        later = np.s_[OFFSETS + 1 :]
        learned = (self.sums[SHARE, later] + 1) / (self.sums[SQUARED_RESIDUAL, later] + 1)
        learned = np.sqrt(learned * self.prior[PRECISION, later])
        self.prior[PRECISION] = 1 / VOTE_VARIANCE
        self.prior[PRECISION, later] = np.maximum(learned, 1 / VOTE_VARIANCE)


class Items(Beliefs):
    """With a learned prior that stays wide, or odd items would be made to look like the rest."""

    def learn_prior(self, step: float) -> None:
        super().learn_prior(step)
        precision = self.prior[PRECISION, COLS : OFFSETS + 1]
        precision.clip(1 / MOST_ITEM_VARIANCE, 1 / LEAST_ITEM_VARIANCES, out=precision)


@dataclass(frozen=True)
class Traits(Method):
    """Rows on `dims` uncorrelated scales, strongest first. Rasch's columns share their `v`."""

    model: Literal["votes", "2pl", "rasch"]
    dims: int = 1
    tol: float = 1e-4  # the rows' spacing moves on long after the probabilities seem still
    max_sweeps: int = 2000

    @property
    def link(self) -> Link:
        return Probit() if self.model == "votes" else Logistic()

    def estimate(
        self, engine: Engine, hints: Hints, rng: np.random.Generator, report: Reporter
    ) -> Estimate:
        state = self._start(engine, rng)
        monitor = Monitor(state, self.tol, rng)

        def adjust(state: Factorisation) -> bool:
            _to_principal_axes(state.sides[ROWS], state.sides[COLS], self.dims)
            return monitor.still

        state, diagnostics = sweep_until_settled(state, monitor, adjust, self.max_sweeps, report)
        rows, cols = (side.finished(OFFSETS + self.dims, 0) for side in state.sides)
        if self.model == "rasch":  # whose rows have learned their prior
            centre, deviation = rows[-1, MEAN, OFFSETS], np.sqrt(rows[-1, VARIANCE, OFFSETS])
            rows[:, MEAN, OFFSETS] -= centre
            cols[:, MEAN, COLS] += centre
            transform(rows, np.eye(1) / deviation)
            transform(cols, np.eye(1) * deviation)
        from_logits = self.link.sigma / state.link.sigma
        cols[..., COLS:] *= np.array([[from_logits], [from_logits**2]], np.float32)
        return Estimate((rows, cols), self.link, diagnostics, Summary(dispersion=state.dispersion))

    def _start(self, engine: Engine, rng: np.random.Generator) -> Factorisation:
        constants = [np.ones((len(counts), 1), np.float32) for counts in engine.counts]
        kinds = (
            Beliefs if self.model == "rasch" else StandardRows,
            Votes if self.model == "votes" else Items,
        )
        state = Factorisation(engine, self.link, "cols", constants, kinds)
        state.leave_uncorrected()
        if self.dims >= min(state.observed_shape):
            raise InputError(
                f"This needs {self.dims + 1} rows and {self.dims + 1} columns with answers."
            )
        state.sweep(1.0)
        state.add_factors(self.dims, *START, rng)
        if self.model == "rasch":
            state.sides[ROWS].posterior[:, MEAN, OFFSETS] = 0
            cols = state.sides[COLS]
            cols.posterior[..., OFFSETS], cols.prior[[FREE, COEFFICIENTS], OFFSETS] = (1, 0), (0, 1)
        engine.forget_scores()
        return state


def _to_principal_axes(rows: Beliefs, cols: Beliefs, dims: int) -> None:
    """The priors have no direction, and independent coordinates suit these axes best."""
    if dims > 1:
        loadings = cols.posterior[cols.observed, MEAN, OFFSETS : OFFSETS + dims].astype(np.float64)
        turn = np.linalg.eigh(-loadings.T @ loadings).eigenvectors
        turn *= np.where(turn.diagonal() < 0, -1, 1)  # no flips, which momentum would carry on
        for side in rows, cols:
            transform(side.posterior, turn)


def transform(posterior: Array, matrix: Array) -> None:
    """Multiply the traits by a matrix, in place."""
    traits = posterior[..., OFFSETS : OFFSETS + len(matrix)]
    traits[:, MEAN], traits[:, VARIANCE] = traits[:, MEAN] @ matrix, traits[:, VARIANCE] @ matrix**2
