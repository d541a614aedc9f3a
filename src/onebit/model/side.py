"""The rows of a model, or its columns."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from onebit.data.labels import Labels

OFFSETS = 2  # coordinates that come before the factors


@dataclass(frozen=True, eq=False)
class Side:
    """Labels with their posteriors.

    `posterior` has the shape (labels + 1, 2, OFFSETS + factors): for each line its means, then its
    variances. Rows are (offset, slope, factors) and columns are (slope, offset, factors). The last
    line is the prior, which answers for labels never seen.
    """

    labels: Labels
    posterior: NDArray[np.floating]

    def __post_init__(self) -> None:
        # Kernels index this without checks, and it may have come from a file.
        lines, moments, coordinates = self.posterior.shape
        if (lines, moments) != (len(self.labels) + 1, 2) or coordinates < OFFSETS:
            raise ValueError("the posterior does not match the labels")
        if self.posterior.dtype not in (np.float32, np.float64):
            raise ValueError("the posterior does not hold floating-point numbers")
        if not np.isfinite(self.posterior).all() or (self.posterior[:, 1] < 0).any():
            raise ValueError("the posterior is not finite")
        self.posterior.flags.writeable = False

    @property
    def means(self) -> NDArray[np.float64]:
        return self.posterior[:-1, 0].astype(np.float64)

    @property
    def observed(self) -> NDArray[np.bool_]:
        """The lines that differ from the prior, or all if none does."""
        differs = (self.posterior[:-1] != self.posterior[-1]).any(axis=(1, 2))
        return np.asarray(differs | ~differs.any())

    def lines(self, labels: ArrayLike, kind: str, *, use_prior: bool) -> NDArray[np.int32]:
        """Where in `posterior` each label is. `kind` names this side in an error."""
        found = self.labels.find(labels)
        if found.size and found.min() < 0:
            if not use_prior:
                mend = 'Pass `unknown="prior"` to answer for labels never seen.'
                raise self.labels.unknown(labels, found, kind, mend)
            found[found < 0] = len(self.labels)
        return found
