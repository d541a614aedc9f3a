"""The answers that a fit gives."""

from __future__ import annotations

import functools
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from onebit.errors import InputError, require_between, require_choice, require_whole
from onebit.kernels.cells import cell_moments
from onebit.limits import require_memory, require_threads
from onebit.links import Link
from onebit.model import storage
from onebit.model.axes import principal_axes
from onebit.model.diagnostics import Diagnostics
from onebit.model.ranking import Ranked, Ranking
from onebit.model.side import OFFSETS, Side
from onebit.model.summary import Summary

if TYPE_CHECKING:
    from collections.abc import Iterator

    import pandas as pd

    from onebit.data.observations import Observations

Floats: TypeAlias = NDArray[np.float64]
Unknown: TypeAlias = Literal["error", "prior"]

BLOCK_CELLS = 2**17
BYTES_PER_LISTED = 64


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A fitted matrix. It never changes, and holds no training data.

    Cells are asked for by label, never by position. `rows` and `cols` are broadcast against each
    other, so one row may go with many columns. A label never seen is an error, unless
    `unknown="prior"` asks for the answer of a row or column of which nothing is known.
    """

    rows: Side
    cols: Side
    link: Link
    diagnostics: Diagnostics
    summary: Summary

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows.labels), len(self.cols.labels)

    @property
    def rank(self) -> int:
        """The number of factors, not counting the offsets."""
        return int(self.rows.posterior.shape[2]) - OFFSETS + self.summary.slope_rank

    @property
    def variance_share(self) -> float:
        """The part of a cell's variance that blurs its probability."""
        return self.summary.variance_share

    @functools.cached_property
    def has_posterior(self) -> bool:
        """Whether the method measured its own uncertainty, which `interval` needs."""
        return bool(self.rows.posterior[-1, 1].any() or self.cols.posterior[-1, 1].any())

    def predict(self, rows: ArrayLike, cols: ArrayLike, unknown: Unknown = "error") -> Floats:
        """The probability of a yes, for a cell sampled like the observed ones."""
        return self._probability(*self._moments(rows, cols, unknown))

    def latent(self, rows: ArrayLike, cols: ArrayLike, unknown: Unknown = "error") -> Floats:
        """The value before the link, offsets included."""
        return self._moments(rows, cols, unknown)[0]

    def interval(
        self, rows: ArrayLike, cols: ArrayLike, level: float = 0.95, unknown: Unknown = "error"
    ) -> tuple[Floats, Floats]:
        """A central credible interval for the probability, which always holds `predict`'s."""
        require_between("level", level, 0, 1)
        if not self.has_posterior:
            raise InputError(
                "This model is a point estimate with no posterior, so it has no intervals. Fit "
                "`onebit.Bayesian()`, the default, for them."
            )
        mean, variance = self._moments(rows, cols, unknown)
        widening = self.summary.widening + self.summary.size_doubt * mean**2
        reach = special.ndtri((1 + level) / 2) * np.sqrt(widening * variance)
        expected = self._probability(mean, variance)
        return (
            np.minimum(self.link.probability(mean - reach), expected),
            np.maximum(self.link.probability(mean + reach), expected),
        )

    def complete(self) -> pd.DataFrame:
        """The probability of every cell, observed or not, as a labelled frame."""
        import pandas as pd

        require_memory(
            8 * self.shape[0] * self.shape[1],
            f"The whole {self.shape[0]:,} x {self.shape[1]:,} matrix",
            "Ask `predict` for the cells that you need, or go through `blocks`.",
        )
        matrix = np.empty(self.shape)
        for rows, block in self.blocks():
            matrix[rows] = block
        return pd.DataFrame(matrix, self.rows.labels.values, self.cols.labels.values, copy=False)

    def blocks(self) -> Iterator[tuple[slice, Floats]]:
        """The whole matrix in bounded memory: a few rows' positions, and their probabilities."""
        col_mean, col_variance = self.cols.posterior[:-1].astype(np.float64).transpose(1, 2, 0)
        col_square = col_mean**2 + col_variance
        height = max(1, BLOCK_CELLS // self.shape[1])
        for first in range(0, self.shape[0], height):
            rows = slice(first, min(first + height, self.shape[0]))
            mean, variance = self.rows.posterior[rows].astype(np.float64).transpose(1, 0, 2)
            spread = variance @ col_square + mean**2 @ col_variance
            yield rows, self._probability(mean @ col_mean, spread)

    def top_k(
        self,
        rows: ArrayLike | None = None,
        k: int = 10,
        candidates: ArrayLike | None = None,
        *,
        exclude: Observations | None,
        unknown: Unknown = "error",
        threads: int | None = None,
    ) -> pd.DataFrame:
        """Each row's `k` most likely columns, as a frame of `row`, `col` and `probability`.

        Args:
            rows: Their labels; all by default. They keep this order.
            k: A row with fewer columns left gets a shorter list.
            candidates: The labels of the columns to choose from; all by default.
            exclude: Cells never to list, yes or no: usually the training data, which a model does
                not hold. `None` lists any.
            unknown: "prior" gives a row never seen the list of a row of which nothing is known.
            threads: One for each core by default.
        """
        import pandas as pd

        labels = (
            self.rows.labels.values if rows is None else self.rows.labels.as_labels(rows).ravel()
        )
        listed = len(labels) * min(k, self.shape[1]) if isinstance(k, int) else 0
        require_memory(BYTES_PER_LISTED * listed, f"Listing {listed:,} cells", "Ask for fewer.")
        parts = self.ranked(labels, k, candidates, exclude, unknown, threads)
        at, cols, probability = map(np.concatenate, zip(*parts, strict=True))
        columns = {"row": labels[at], "col": self.cols.labels.values[cols]}
        return pd.DataFrame(columns | {"probability": probability}, copy=False)

    def ranked(
        self,
        rows: ArrayLike,
        k: int,
        candidates: ArrayLike | None,
        exclude: Observations | None,
        unknown: Unknown,
        threads: int | None,
    ) -> Iterator[Ranked]:
        """`top_k` in bounded memory, by positions. Bad input is refused before the first part."""
        require_whole("k", k, 1)
        require_choice("unknown", unknown, ("error", "prior"))
        if threads is not None:
            require_threads(threads)
        lines = self.rows.lines(rows, "row", use_prior=unknown == "prior").ravel()
        chosen = np.arange(self.shape[1], dtype=np.int32)
        if candidates is not None:
            chosen = self.cols.labels.find(candidates)
            if chosen.size and chosen.min() < 0:
                raise self.cols.labels.unknown(
                    candidates, chosen, "column", "Leave it out of `candidates`."
                )
        ranking = Ranking((self.rows, self.cols), self.link, self.variance_share, np.unique(chosen))
        return ranking.best(lines, ranking.excluded(rows, exclude), int(k), threads)

    def row_table(self) -> pd.DataFrame:
        """Each row's `offset` and its factors `factor1`, ... on principal axes, by label."""
        return _table(self.rows, principal_axes(self.rows, self.cols, self.rank)[0])

    def col_table(self) -> pd.DataFrame:
        """Each column's `offset` and its factors, on the same axes as `row_table`."""
        return _table(self.cols, principal_axes(self.rows, self.cols, self.rank)[1])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file. If that fails, an earlier file of that name stays whole."""
        storage.write(path, self.rows, self.cols, self.link, self.diagnostics, self.summary)

    def __repr__(self) -> str:
        ending = "converged" if self.diagnostics.converged else "NOT converged"
        return (
            f"<onebit.Model {self.shape[0]:,} x {self.shape[1]:,}, rank {self.rank}, {self.link}, "
            f"{ending} after {self.diagnostics.iterations} iterations>"
        )

    def _probability(self, mean: Floats, variance: Floats) -> Floats:
        return self.link.probability(mean, self.variance_share * variance)

    def _moments(self, rows: ArrayLike, cols: ArrayLike, unknown: Unknown) -> tuple[Floats, Floats]:
        require_choice("unknown", unknown, ("error", "prior"))
        row_lines = self.rows.lines(rows, "row", use_prior=unknown == "prior")
        col_lines = self.cols.lines(cols, "column", use_prior=unknown == "prior")
        if row_lines.shape != col_lines.shape:
            try:
                row_lines, col_lines = map(np.array, np.broadcast_arrays(row_lines, col_lines))
            except ValueError:
                raise InputError(
                    f"Give one column for each row: their shapes are {row_lines.shape} and "
                    f"{col_lines.shape}."
                ) from None
        moments = np.empty((2, row_lines.size))
        posteriors = self.rows.posterior, self.cols.posterior
        cell_moments(*posteriors, row_lines.ravel(), col_lines.ravel(), moments)
        mean, variance = moments.reshape(2, *row_lines.shape)
        return mean, variance


def load(path: str | os.PathLike[str]) -> Model:
    """Read a saved model. Nothing in the file is ever run."""
    return Model(*storage.read(path))


def _table(side: Side, values: Floats) -> pd.DataFrame:
    import pandas as pd

    names = ["offset", *(f"factor{number}" for number in range(1, values.shape[1]))]
    return pd.DataFrame(values, side.labels.values, names)
