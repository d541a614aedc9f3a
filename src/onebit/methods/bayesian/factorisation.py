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
from onebit.methods.bayesian.beliefs import NARROWEST, Beliefs
from onebit.methods.bayesian.corrections import Correction, corrections
from onebit.methods.interface import OFFSET_AXES, Offsets, Start
from onebit.methods.spectral import spectrum
from onebit.model.lines import OFFSETS

SHAKEN_SWEEPS = 3
VARIANCE_STEP = 0.75  # undamped, nearly separable votes oscillate
LARGEST_START = 2.0  # in standard deviations; on a sparse table singular vectors have huge peaks
SCALE_FADE = 0.97  # the cavity is a little optimistic, and would push the scale up for ever
SHARE_STEP = 3.7  # in Newton steps; where the blur is large, the cavity overstates the echo
LARGEST_NEWTON_STEP, NEWTON_RIDGE = 0.35, 100.0


class Factorisation:
    """The state of a fit. It works in logits whatever the link, so one prior suits all links."""

    def __init__(
        self,
        engine: Engine,
        link: Link,
        offsets: Offsets,
        features: list[Array],
        kinds: tuple[type[Beliefs], type[Beliefs]] = (Beliefs, Beliefs),
    ) -> None:
        self.engine, self.rank, self.dispersion = engine, 0, 1.0
        self._since_growth, self._scale_step, self._pace = 0, 1.0, 0.0
        self._cell_sums = [0.0] * len(sweep.CELL_SUMS)
        self.link = type(link)(sigma=math.sqrt(link.blur / Logistic.blur))
        self.sides = [
            kinds[axis](engine, axis, features[axis], has_offset=axis in OFFSET_AXES[offsets])
            for axis in AXES
        ]
        self.observed_shape = [side.lines for side in self.sides]
        self._corrections = corrections(int(engine.counts[0].sum()), self.observed_shape)

    def leave_uncorrected(self) -> None:
        """Do without the corrections, which trade the model's own posterior for a lower loss."""
        self._corrections, self._scale_step = [Correction(1.0, 1.0, 1.0)] * 2, 0.0

    @property
    def width(self) -> int:
        return int(self.sides[0].prior.shape[1])

    @property
    def shaken(self) -> bool:
        """Whether factors were added so lately that the next sweep's sums will mean little."""
        return self.rank > 0 and self._since_growth < SHAKEN_SWEEPS

    @property
    def variance_share(self) -> float:
        """How much of a cell's variance should blur its prediction, as the cavities show it.

        Where answers are nearly separable, much of it is doubt about a size and not about a sign.
        """
        noise, blur = (self._cell_sums[at] ** 0.5 for at in (sweep.NOISE_BEND, sweep.BLUR_BEND))
        step = max(self._newton_step(sweep.BLUR_SLOPE, sweep.BLUR_BEND), 0)
        return math.exp(-SHARE_STEP * step * blur / (noise + blur + 1e-30))

    def sweep(self, step: float) -> float:
        """Update the rows, then the columns, and return the mean cavity loss."""
        link, loss = self.link, 0.0
        for own, other in self.sides, self.sides[::-1]:
            settings = sweep.Settings(
                *(link.number, link.sigma, link.blur, link.steepening),
                *(*self._corrections[own.axis], self.dispersion),
                *(step, VARIANCE_STEP * step),
            )
            fit = self._cell_sums = own.update(other, settings).tolist()
            loss += fit[sweep.LOSS]
            # Trials that agree more than independent ones would are echoes, and count for less.
            if fit[sweep.CURVATURE] > 0 and not self.shaken:
                excess = fit[sweep.SQUARED_SCORE] / fit[sweep.CURVATURE]
                self.dispersion = max(1.0, self.dispersion * min(max(excess, 0.5), 4.0))
        self._since_growth += 1
        if self.rank and self._since_growth > 1:  # the first sweep's scores were stale
            self._step_scale()
        return loss / (2 * self.engine.trials)

    def resume(self, start: Start) -> None:
        """Go on from an earlier fit."""
        used = start.posteriors[0].shape[2]
        self.rank, self.dispersion = used - OFFSETS, start.summary.dispersion
        self._scale_step = SCALE_FADE**start.diagnostics.iterations
        self._keep(np.arange(OFFSETS), used)
        for side, lines, answered in zip(self.sides, start.posteriors, start.answered, strict=True):
            side.resume(lines, answered)
        self.scale(math.sqrt(start.link.blur / Logistic.blur) / start.link.sigma)

    def release_slopes(self) -> None:
        """Let each line learn how strongly it responds to its partners' offsets."""
        for own, other in self.sides, self.sides[::-1]:
            if other.has_offset:
                own.release_slope()

    def add_factors(
        self, rank: int, size: float, variance: float, rng: np.random.Generator
    ) -> None:
        """Raise the rank, along the directions that the answers' residuals share most."""
        used = OFFSETS + self.rank
        self._keep(np.arange(used), OFFSETS + rank)
        starts = spectrum(self.engine, width_for(rank - self.rank), rng, by_scores=True).vectors
        for side, vectors in zip(self.sides, starts, strict=True):
            standard = vectors[:, : rank - self.rank] * math.sqrt(side.lines)
            means = size * standard.clip(-LARGEST_START, LARGEST_START)
            side.release(slice(used, OFFSETS + rank), means, variance)
        self.rank, self._since_growth = rank, 0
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
        variances = [side.mean_variances(gone) for side in self.sides]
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
        """Roughly, for watching the fit."""
        moments = np.empty((2, len(rows)))
        row_table, rows = self.engine.pick(self.sides[0].posterior, rows)
        col_table, cols = self.engine.pick(self.sides[1].posterior, cols)
        cell_moments(row_table, col_table, rows, cols, moments)
        mean, variance = moments
        return self.link.probability(mean / np.sqrt(1 + Logistic.blur * variance))

    def extrapolated(self, earlier: Self, momentum: float) -> Self:
        """A state further along the way from `earlier`, which is used up."""
        ahead = copy.copy(self)
        pairs = zip(self.sides, earlier.sides, strict=True)
        ahead.sides = [side.extrapolated(before, momentum) for side, before in pairs]
        return ahead

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.sides = [side.copy() for side in self.sides]
        return twin

    def _step_scale(self) -> None:
        """The priors find the overall scale slowly where the blur outweighs the link's noise."""
        noise, blur = (self._cell_sums[at] for at in (sweep.NOISE_BEND, sweep.BLUR_BEND))
        wanted = self._newton_step(sweep.NOISE_SLOPE, sweep.NOISE_BEND) * blur / (noise + blur + 1)
        self._pace = (self._pace + wanted) / 2  # alone, successive steps overshoot each other
        self._scale_step *= SCALE_FADE
        self.scale(math.exp(self._scale_step * self._pace))

    def _newton_step(self, slope: int, bend: int) -> float:
        step = self._cell_sums[slope] / (self._cell_sums[bend] + NEWTON_RIDGE)
        return min(max(step, -LARGEST_NEWTON_STEP), LARGEST_NEWTON_STEP)

    def _keep(self, coordinates: NDArray[np.intp], room: int) -> None:
        for side in self.sides:
            side.keep(coordinates, width_for(room))


def width_for(coordinates: int) -> int:
    """Widths are powers of two, so that few variants of the kernels are ever compiled."""
    return max(NARROWEST, 1 << (coordinates - 1).bit_length())
