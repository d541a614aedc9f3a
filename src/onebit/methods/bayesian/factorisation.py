"""The two sides of the Bayesian model together: sweeps, and adding and dropping factors."""

import copy
import math
from typing import Self

import numpy as np
from numpy.typing import NDArray

from onebit.engines.interface import AXES, Array, Engine
from onebit.kernels import sweep
from onebit.kernels.cells import cell_moments
from onebit.links import Link, Logistic
from onebit.methods.bayesian.beliefs import NARROWEST, VARIANCE, Beliefs
from onebit.methods.interface import OFFSET_AXES, Offsets
from onebit.methods.spectral import singular_vectors
from onebit.model.side import OFFSETS

SHAKEN_SWEEPS = 3
VARIANCE_STEP = 0.8  # undamped, nearly separable votes oscillate
# A full table needs the whole correction, and a sparse random one none. But with little of it,
# many short lines let factors grow from noise, each fitting the answers to one partner.
LEAST_CORRECTION = 0.5


class Factorisation:
    """The state of a fit. It works in logits whatever the link, so one prior suits all links."""

    def __init__(self, engine: Engine, link: Link, offsets: Offsets, features: list[Array]) -> None:
        self.engine, self.rank, self.dispersion = engine, 0, 1.0
        self._unsettled = 0
        self.link = type(link)(sigma=math.sqrt(link.blur / Logistic.blur))
        self.sides = [
            Beliefs(engine, axis, features[axis], has_offset=axis in OFFSET_AXES[offsets])
            for axis in AXES
        ]
        self.observed_shape = [int(side.observed.sum()) for side in self.sides]
        density = int(engine.counts[0].sum()) / math.prod(self.observed_shape)
        self.correction = LEAST_CORRECTION + (1 - LEAST_CORRECTION) * density

    @property
    def width(self) -> int:
        return int(self.sides[0].prior.shape[1])

    @property
    def shaken(self) -> bool:
        """Whether factors were added so lately that the next sweep's sums will mean little."""
        return self._unsettled > 0

    def sweep(self, step: float) -> float:
        """Update the rows, then the columns, and return the mean cavity loss."""
        link, loss = self.link, 0.0
        for own, other in self.sides, self.sides[::-1]:
            settings = sweep.Settings(
                *(link.number, link.sigma**2, link.blur),
                *(self.correction, self.dispersion, step, VARIANCE_STEP * step),
            )
            fit = own.update(other, settings).tolist()
            loss += fit[sweep.LOSS]
            # Trials that agree more than independent ones would are echoes, and count for less.
            if fit[sweep.CURVATURE] > 0 and not self.shaken:
                excess = fit[sweep.SQUARED_SCORE] / fit[sweep.CURVATURE]
                self.dispersion = max(1.0, self.dispersion * min(max(excess, 0.5), 4.0))
        self._unsettled = max(self._unsettled - 1, 0)
        return loss / (2 * self.engine.trials)

    def add_factors(
        self, rank: int, size: float, variance: float, rng: np.random.Generator
    ) -> None:
        """Raise the rank, along the directions that the answers' residuals share most."""
        used = OFFSETS + self.rank
        self._keep(np.arange(used), OFFSETS + rank)
        starts = singular_vectors(self.engine, width_for(rank - self.rank), rng, by_scores=True)
        for side, vectors in zip(self.sides, starts, strict=True):
            means = vectors[:, : rank - self.rank] * (size * math.sqrt(side.observed.sum()))
            side.release(slice(used, OFFSETS + rank), means, variance)
        self.rank, self._unsettled = rank, SHAKEN_SWEEPS
        if self.engine.has_dissent:  # the new factors may explain what looked like echoes
            self.dispersion = 1.0

    def evidence(self) -> NDArray[np.float64]:
        """Roughly, the nats by which each factor explains the answers better than noise does."""
        # One side's mean times the other's variation is only an offset, if the model has that.
        (row_effect, row_known), (col_effect, col_known) = (
            self.sides[axis].signal(with_mean=not self.sides[1 - axis].has_offset) for axis in AXES
        )
        # The leading term of the spiked matrix model's free energy, near where a spike appears.
        evidence = np.minimum(row_effect, col_effect) * (row_known + col_known) / 12
        return evidence[OFFSETS : OFFSETS + self.rank]

    def drop_factors(self, dropped: NDArray[np.bool_]) -> None:
        """Remove factors, and shrink the rest to stand in for the noise that their variance was."""
        gone = OFFSETS + np.flatnonzero(dropped)
        variances = [side.posterior[:, VARIANCE, gone].mean(axis=0) for side in self.sides]
        noise = float(variances[0] @ variances[1])
        self.rank -= len(gone)
        self._keep(np.delete(np.arange(OFFSETS + len(dropped)), gone), OFFSETS + self.rank)
        self.scale((1 + Logistic.blur * noise) ** -0.5)

    def scale(self, factor: float) -> None:
        """Multiply every latent value."""
        each = np.full(self.width, math.sqrt(factor))
        each[:OFFSETS] = factor
        for side in self.sides:
            side.stretch(each)

    def probabilities(
        self, rows: NDArray[np.int32], cols: NDArray[np.int32]
    ) -> NDArray[np.float64]:
        moments = np.empty((2, len(rows)))
        cell_moments(self.sides[0].posterior, self.sides[1].posterior, rows, cols, moments)
        return self.link.probability(*moments)

    def extrapolate(self, earlier: Self, momentum: float) -> None:
        for side, before in zip(self.sides, earlier.sides, strict=True):
            side.extrapolate(before, momentum)

    def posteriors(self, link: Link) -> tuple[Array, ...]:
        """Finish: the two posteriors, moved from logits to the scale of the user's link."""
        self.scale(link.sigma / self.link.sigma)
        return tuple(side.with_prior_line(OFFSETS + self.rank) for side in self.sides)

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.sides = [side.copy() for side in self.sides]
        return twin

    def _keep(self, coordinates: NDArray[np.intp], room: int) -> None:
        for side in self.sides:
            side.keep(coordinates, width_for(room))


def width_for(coordinates: int) -> int:
    """Widths are powers of two, so that few variants of the kernels are ever compiled."""
    return max(NARROWEST, 1 << (coordinates - 1).bit_length())
