"""One side of the Bayesian model: each line's posterior, and the prior that the lines share."""

import copy
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from onebit.engines.interface import Array, Engine
from onebit.kernels import sweep
from onebit.kernels.memory import aligned_zeros
from onebit.kernels.sweep import COEFFICIENTS, FREE, PRECISION
from onebit.model.lines import MEAN, VARIANCE

NARROWEST = 16

# A gamma prior on each precision, worth half a line with a variance of 0.16.
PRIOR_LINES, PRIOR_SQUARES = 0.5, 0.08
LEAST_PRECISION = 0.01  # separable answers would widen the prior for ever
LEVEL_STEP = 0.5
SLOPE_VARIANCE = 0.02  # at the start
MEAN_PRECISION = 5.0  # of the prior on the lines' common mean
# A feature's coefficient is held towards zero as if by this many lines.
FIRST_RIDGE, LEAST_RIDGE = 150.0, 20.0
STRICTNESS = 2.0  # a feature fades unless it explains this many times what chance would
PRECISION_STEP, RIDGE_STEP = 0.75, 0.2  # of MacKay's update, on the log scale


class Beliefs:
    """The rows, or the columns. A line is a vector: an offset, a slope and the factors.

    Rows are (offset, slope, factors) and columns are (slope, offset, factors), so that one dot
    product gives a latent value. Coordinates that are not `FREE` never change; such a slope is 1.
    Over the observed lines the features are uncorrelated, and each has a mean square of 1.
    """

    def __init__(self, engine: Engine, axis: int, features: Array, *, has_offset: bool) -> None:
        self.engine, self.axis, self.features = engine, axis, features
        self.has_offset = has_offset
        self.observed = engine.counts[axis] > 0
        self.lines = int(self.observed.sum())
        self.ridge = np.full((features.shape[1], 1), FIRST_RIDGE)  # the constant's is not used
        self.sums = np.zeros((0, NARROWEST))
        self.posterior = engine.zeros((len(features), 2, NARROWEST))
        self.prior = aligned_zeros((COEFFICIENTS + features.shape[1], NARROWEST))
        self.prior[PRECISION] = 1
        self.posterior[:, MEAN, 1 - axis] = self.prior[COEFFICIENTS, 1 - axis] = 1
        if has_offset:
            self.release(slice(axis, axis + 1), 0.0, 1.0)

    def release_slope(self) -> None:
        """Let the slopes be learned."""
        slope = 1 - self.axis
        self.release(slice(slope, slope + 1), 1.0, SLOPE_VARIANCE)
        self.prior[PRECISION, slope] = 1 / SLOPE_VARIANCE

    def release(self, coordinates: slice, means: ArrayLike, variance: float) -> None:
        """Let unused coordinates be learned, from this start."""
        self.prior[FREE, coordinates] = 1
        self.posterior[:, MEAN, coordinates] = means
        self.posterior[:, VARIANCE, coordinates] = variance

    def mean_variances(self, coordinates: NDArray[np.intp]) -> Array:
        """Over the observed lines."""
        variances = self.posterior[:, VARIANCE][:, self.engine.send(coordinates)]
        return self.engine.fetch(variances[self.engine.send(self.observed)].mean(axis=0))

    def update(self, other: Self, settings: sweep.Settings) -> NDArray[np.float64]:
        """Half a sweep: the posteriors, then the prior. Returns the sums over cells."""
        fit, self.sums = self.engine.update(
            self.axis, self.posterior, other.posterior, self.features, self.prior, settings
        )
        if not np.isfinite(self.sums).all():
            return fit * np.nan
        self.learn_prior(settings.mean_step)
        return fit

    def learn_prior(self, step: float) -> None:
        """Regress the means on the features, and move the precisions towards MacKay's estimate."""
        share, by_feature = self.sums[sweep.SHARE], self.sums[sweep.RESIDUAL_BY_FEATURE :]
        precision, coefficients = self.prior[PRECISION], self.prior[COEFFICIENTS:]
        ridge = self.ridge.repeat(len(precision), axis=1)
        ridge[0] = MEAN_PRECISION / precision
        pull = by_feature - ridge * coefficients
        pull[0, 1 - self.axis] += ridge[0, 1 - self.axis]  # the slopes' mean is held towards 1
        pull *= self.prior[FREE]
        shift = pull / (self.lines + ridge)
        coefficients += shift
        if self.has_offset:
            # Where lines say little, regression alone is slow to find the overall rate. So all the
            # offsets also move together with their prior, by part of a Newton step.
            stiffness = share + self.sums[sweep.SIGNAL] / precision + ridge[0]
            level = step * LEVEL_STEP * pull[0, self.axis] / stiffness[self.axis]
            self.prior[COEFFICIENTS, self.axis] += level
            self.posterior[:, MEAN, self.axis] += level

        explained = (shift * (2 * by_feature - self.lines * shift)).sum(axis=0)
        squares = np.maximum(self.sums[sweep.SQUARED_RESIDUAL] - explained, 0)
        target = (share + PRIOR_LINES) / (squares + PRIOR_SQUARES)
        learned = np.maximum(precision * (target / precision) ** PRECISION_STEP, LEAST_PRECISION)
        np.copyto(precision, learned, where=self.prior[FREE] > 0)

        if len(ridge) > 1:
            self._learn_ridges(share / (share + ridge), precision * coefficients**2, RIDGE_STEP)

    def _learn_ridges(self, determined: Array, sizes: Array, step: float) -> None:
        """MacKay's step for each feature's ridge switches off those that explain nothing."""
        wanted = STRICTNESS * determined.sum(axis=1) / (sizes.sum(axis=1) + 1e-12)
        stepped = self.ridge * (wanted[:, None] / self.ridge) ** step
        self.ridge = np.minimum(np.maximum(stepped, LEAST_RIDGE), 1e9)

    def signal(self, *, with_mean: bool) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """For each coordinate: its squared effect on the answers, and how much of it is known.

        What the features explain counts. So does the lines' common mean, if asked.
        """
        precision, share = self.prior[PRECISION], self.sums[sweep.SHARE]
        coefficients = self.prior[COEFFICIENTS + (not with_mean) :]
        explained = precision * (coefficients**2).sum(axis=0)
        own = self.sums[sweep.SIGNAL] / precision
        known = self.sums[sweep.SQUARED_SHARE] / np.maximum(share, 1e-30)
        return own + explained * (share + own), (known + explained) / (1 + explained)

    def extrapolated(self, earlier: Self, momentum: float) -> Self:
        """With the means and the prior carried on, in the direction that they came from.

        It takes over `earlier`'s memory, since on a large table fresh memory is slow.
        """
        weights = np.zeros(self.posterior.shape[1:], np.float32)
        weights[MEAN] = -momentum
        ahead = copy.copy(self)
        ahead.posterior, ahead.prior = earlier.posterior, earlier.prior
        ahead.posterior -= self.posterior
        ahead.posterior *= self.engine.send(weights)
        ahead.posterior += self.posterior
        ahead.prior[COEFFICIENTS:] = (self.prior + momentum * (self.prior - earlier.prior))[
            COEFFICIENTS:
        ]
        ratio = self.prior[PRECISION] / earlier.prior[PRECISION]
        ahead.prior[PRECISION] = self.prior[PRECISION] * ratio**momentum
        return ahead

    def stretch(self, factors: NDArray[np.float64]) -> None:
        """Multiply each free coordinate by its factor, in the posterior and the prior alike."""
        factors = np.where(self.prior[FREE] > 0, factors, 1).astype(np.float32)
        factors[1 - self.axis] = 1  # the slope, whose partner is stretched in its place
        self.posterior *= self.engine.send(np.array([factors, factors**2]))
        self.prior[PRECISION] /= factors**2
        self.prior[COEFFICIENTS:] *= factors

    def keep(self, coordinates: NDArray[np.intp], width: int) -> None:
        """Move these coordinates to the front of tables of a new width, and drop the rest."""

        # A product with this is quicker than indexing, and needs no table in between.
        choice = np.zeros((self.prior.shape[1], width), np.float32)
        choice[coordinates, np.arange(len(coordinates))] = 1

        lines, self.posterior = self.posterior, self.engine.zeros((len(self.posterior), 2, width))
        moved = self.posterior.reshape(-1, width)
        lines.reshape(-1, len(choice)).dot(self.engine.send(choice), out=moved)
        self.prior = self.prior @ choice
        self.prior[PRECISION, len(coordinates) :] = 1

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.posterior, twin.prior = self.engine.zeros(self.posterior.shape), self.prior.copy()
        twin.posterior[:] = self.posterior
        return twin

    def resume(self, lines: NDArray[np.floating], answered: NDArray[np.bool_]) -> None:
        """Take over an earlier fit's lines, and find the prior under which they were fitted."""
        used, free = lines.shape[2], lines[-1, VARIANCE] > 0
        self.posterior[..., :used], self.prior[FREE, :used] = self.engine.send(lines[:-1]), free
        known = self.observed & answered
        means, features = lines[:-1][known, MEAN], self.engine.fetch(self.features)[known]
        gram, products = features.T @ features, features.T @ means
        variance = lines[:-1][known, VARIANCE].mean(axis=0)
        self.ridge[:] = LEAST_RIDGE
        for _ in range(2):  # the first fit shows how much each feature is worth
            fitted = np.linalg.solve(gram + np.diag(np.append(0, self.ridge[1:])), products)
            spread = ((means - features @ fitted.astype(np.float32)) ** 2).mean(axis=0) + variance
            share = len(means) * (1 - variance[free] / spread[free])
            sizes = fitted[:, free] ** 2 / spread[free]
            self._learn_ridges(share / (share + self.ridge), sizes, 1)
        np.copyto(self.prior[COEFFICIENTS:, :used], fitted, where=free)
        np.divide(1, spread, out=self.prior[PRECISION, :used], where=free)

    def finished(self, used: int, components: int) -> NDArray[np.float32]:
        """The first `used` coordinates, and then the prior, which empty lines get too.

        More lines follow it: the prior at one unit of each of the first `components` features.
        """
        prior, lines = self.prior[:, :used], len(self.observed)
        result = np.empty((lines + 1 + components, 2, used), np.float32)
        result[:lines] = self.engine.fetch(self.posterior[..., :used])
        empty = np.append(~self.observed, np.ones(1 + components, bool))
        result[empty] = prior[COEFFICIENTS], prior[FREE] / prior[PRECISION]
        result[lines + 1 :, MEAN] += prior[COEFFICIENTS + 1 :][:components]
        return result

    def explained(self, used: int, first: int) -> NDArray[np.float32]:
        """The variance of each coordinate that the features after the `first` account for."""
        return np.asarray((self.prior[COEFFICIENTS + 1 + first :, :used] ** 2).sum(axis=0))
