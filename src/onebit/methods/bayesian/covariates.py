"""The user's side features: which of them tell anything, and those as `Beliefs` wants them."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import special

from onebit.engines.interface import AXES, Array, Engine
from onebit.model.lines import MEAN

Matrix: TypeAlias = NDArray[np.float32]

MOST_COMPONENTS, LINES_PER_COMPONENT = 256, 4
# Benjamini and Hochberg's rates: for using any feature at all, and then for using each.
FALSE_ALARM, FALSE_DISCOVERY = 0.01, 0.3
LEADING_AXES = 3


class Covariates:
    """The principal components of some of one side's features, over the lines with answers."""

    def __init__(
        self,
        given: Matrix | None,
        observed: NDArray[np.bool_],
        chosen: NDArray[np.bool_] | None = None,
    ) -> None:
        self.features: Array = np.ones((len(observed), 1), np.float32)
        self._width = None if given is None else given.shape[1]
        self._centre = np.zeros(self._width or 0, np.float32)
        self._whitening = np.zeros((self._width or 0, 0), np.float32)
        if given is None or chosen is None or not chosen.any():
            return
        self._centre[:] = given[observed].mean(axis=0, dtype=np.float64)
        centred = (given[:, chosen] - self._centre[chosen]) * observed[:, None]
        squares, vectors = np.linalg.eigh((centred.T @ centred).astype(float) / observed.sum())
        kept = np.flatnonzero(squares > 1e-4 * squares.max())[::-1]
        kept = kept[: min(MOST_COMPONENTS, observed.sum() // LINES_PER_COMPONENT)]
        self._whitening = np.zeros((len(chosen), len(kept)), np.float32)
        self._whitening[chosen] = vectors[:, kept] / np.sqrt(squares[kept])
        self.features = np.hstack([self.features, centred @ self._whitening[chosen]])

    @property
    def components(self) -> int:
        return int(self._whitening.shape[1])

    def effects(self, coefficients: Array, variance: Array) -> Matrix | None:
        """The table of `FeatureEffects`, from the components' coefficients."""
        if self._width is None:
            return None
        by_column = self._whitening @ coefficients
        return np.vstack([by_column, -self._centre @ by_column, variance], dtype=np.float32)


def choose_covariates(
    engine: Engine,
    given: Sequence[Matrix | None],
    posteriors: Sequence[Array],
    answered: Sequence[NDArray[np.bool_]],
) -> list[Covariates]:
    """For each side, the features that are informative of an earlier fit's answered lines."""

    def choose(axis: int) -> Covariates:
        features, observed = given[axis], engine.counts[axis] > 0
        if features is None:
            return Covariates(None, observed)
        known = observed & answered[axis]
        means = posteriors[axis][:-1][known, MEAN]
        return Covariates(features, observed, _informative(features[known], means, axis))

    return list(map(choose, AXES))


def _informative(given: Matrix, means: Array, offset: int) -> NDArray[np.bool_]:
    """The features that go with the lines' fitted means more closely than chance would have it.

    Shrinkage alone leaves some of every noisy feature, and that harms the lines with no answers.
    """
    given, means = given - given.mean(axis=0), means - means.mean(axis=0, dtype=np.float64)
    vectors, sizes, _ = np.linalg.svd(means, full_matrices=False)
    targets = np.column_stack([means[:, offset], vectors[:, sizes > 1e-4 * sizes[0]]])
    # Each line's own term measures the noise, so that a few odd lines cannot make a discovery.
    squares = (given.T @ targets) ** 2 / (given.T**2 @ targets**2 + 1e-300)
    groups = squares[:, :1], squares[:, 1 : 1 + LEADING_AXES], squares[:, 1:]
    tests = [special.chdtrc(max(group.shape[1], 1), group.sum(axis=1)) for group in groups]
    chances = len(tests) * np.min(tests, axis=0)
    rising = np.sort(chances)
    rates = rising * len(rising) / np.arange(1, len(rising) + 1)
    if not (rates < FALSE_ALARM).any():
        return np.zeros(len(chances), bool)
    return np.asarray(chances <= rising[rates < FALSE_DISCOVERY].max())
