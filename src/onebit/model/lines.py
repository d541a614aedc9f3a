"""Rows, or columns, with their posteriors."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from onebit.data.features import Feature, Features, feature_matrix
from onebit.data.labels import Labels

OFFSETS = 2  # coordinates that come before the factors
MEAN, VARIANCE = range(2)


class Lines:
    """Labels with their posteriors. Nothing changes them once a model holds them.

    Attributes:
        posterior: Of the shape (labels + 1, 2, OFFSETS + factors): for each line its means, then
            its variances. Rows are (offset, slope, factors) and columns are (slope, offset,
            factors). The last line is the prior, which answers for labels never seen.
        answered: Whether each line rests on any answer.
    """

    def __init__(
        self, labels: Labels, posterior: NDArray[np.floating], answered: NDArray[np.bool_]
    ) -> None:
        self.labels, self.posterior, self.answered = labels, posterior, answered
        posterior.setflags(False)  # type: ignore[call-arg]  # read-only; a keyword is slow

    @property
    def means(self) -> NDArray[np.float64]:
        return self.posterior[:-1, MEAN].astype(np.float64)

    def prior_lines(self, count: int) -> NDArray[np.floating]:
        """A new posterior for so many lines, of which nothing is known."""
        return self._one_line.copy() if count == 1 else self.posterior[-1:].repeat(count + 1, 0)

    @functools.cached_property
    def _one_line(self) -> NDArray[np.floating]:
        return self.posterior[-1:].repeat(2, 0)

    def checked(self) -> "Lines":
        """Kernels index these without checks, and they may have come from a file."""
        lines, moments, coordinates = self.posterior.shape
        if (lines, moments) != (len(self.labels) + 1, 2) or coordinates < OFFSETS:
            raise ValueError("the posterior does not match the labels")
        if self.answered.shape != (len(self.labels),) or self.answered.dtype != bool:
            raise ValueError("the marks of answered lines do not match the labels")
        if self.posterior.dtype not in (np.float32, np.float64):
            raise ValueError("the posterior does not hold floating-point numbers")
        if not np.isfinite(self.posterior).all() or (self.posterior[:, VARIANCE] < 0).any():
            raise ValueError("the posterior is not finite")
        return self

    def take(self, places: NDArray[Any]) -> "Lines":
        labels = Labels(self.labels.values[places])
        return Lines(labels, self.posterior[np.append(places, -1)], self.answered[places])

    def only(self, labels: ArrayLike) -> "Lines":
        places = self.labels.find(labels)
        return self.take(np.unique(places[places >= 0]))

    def updated(self, newer: "Lines") -> "Lines":
        """With `newer`'s lines in place of those of the same label, and its others at the end."""
        labels, places = self.labels.extended(newer.labels)
        sources = np.arange(len(labels) + 1).clip(max=len(self.labels))
        posterior = self.posterior[sources]
        answered = np.append(self.answered, False)[sources[:-1]]
        posterior[places], answered[places] = newer.posterior[:-1], newer.answered
        return Lines(labels, posterior, answered)


def merged(layers: Sequence[Lines]) -> Lines:
    """Later layers are smaller, so they are joined first."""
    return functools.reduce(lambda newer, older: older.updated(newer), reversed(layers))


@dataclass(frozen=True, eq=False)
class FeatureEffects:
    """What side features say of a line with no answers.

    Attributes:
        table: What each column of the features' matrix adds to the prior's means, what is added
            to them all, and the variances that are left.
    """

    features: list[Feature]
    table: NDArray[np.floating]

    def __post_init__(self) -> None:
        columns = sum(len(feature.centre) for feature in self.features)
        if self.table.shape[:-1] != (columns + 2,) or not np.isfinite(self.table).all():
            raise ValueError("the features do not match their effects")

    @property
    def used(self) -> list[str]:
        names = [feature.name for feature in self.features for _ in feature.centre]
        return list(dict.fromkeys(itertools.compress(names, map(np.any, self.table))))

    def lines(self, given: Features, prior: NDArray[np.floating]) -> Lines:
        matrix = feature_matrix(self.features, given.frame)
        posterior = np.tile(prior, (len(matrix) + 1, 1, 1))
        told = np.flatnonzero(matrix.any(axis=1))
        posterior[told, MEAN] += (matrix @ self.table[:-2] + self.table[-2])[told]
        posterior[told, VARIANCE] = self.table[-1]
        return Lines(given.labels, posterior, np.zeros(len(matrix), bool))
