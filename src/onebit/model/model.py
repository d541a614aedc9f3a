"""The answers that a fit gives."""

from __future__ import annotations

import functools
import html
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from onebit.data.labels import as_labels
from onebit.data.observations import Observations
from onebit.errors import InputError, require_between, require_choice, require_whole
from onebit.kernels.cells import cell_moments, one_cell
from onebit.limits import require_memory, require_threads
from onebit.links import Link
from onebit.model import storage
from onebit.model.axes import Axes, principal_axes
from onebit.model.diagnostics import Diagnostics
from onebit.model.folding import Folding, Replace, describe
from onebit.model.lines import OFFSETS, VARIANCE
from onebit.model.neighbours import most_alike
from onebit.model.questions import information
from onebit.model.ranking import Ranked, Ranking, largest
from onebit.model.side import Side
from onebit.model.summary import Summary

if TYPE_CHECKING:
    from collections.abc import Iterator

    import pandas as pd

Floats: TypeAlias = NDArray[np.float64]
Unknown: TypeAlias = Literal["error", "prior"]

UNKNOWN = "error", "prior"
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
        return int(self.rows.fitted.lines.posterior.shape[2]) - OFFSETS + self.summary.slope_rank

    @property
    def variance_share(self) -> float:
        """The part of a cell's variance that blurs its probability."""
        return self.summary.variance_share

    @property
    def used_features(self) -> dict[str, list[str]]:
        """For "rows" and "cols", the side features that told more than chance would."""
        sides = {"rows": self.rows.fitted.effects, "cols": self.cols.fitted.effects}
        return {name: effects.used if effects else [] for name, effects in sides.items()}

    @functools.cached_property
    def has_posterior(self) -> bool:
        """Whether the method measured its own uncertainty, which `interval` needs."""
        priors = (side.fitted.lines.posterior[-1] for side in (self.rows, self.cols))
        # With no offset and no factor, nothing is in doubt, and only the summary shows the method.
        return self.summary.size_doubt > 0 or any(prior[VARIANCE].any() for prior in priors)

    def predict(self, rows: ArrayLike, cols: ArrayLike, unknown: Unknown = "error") -> Floats:
        """The probability of a yes, for a cell sampled like the observed ones."""
        row = self.rows.locate_one(rows)
        if row and (col := self.cols.locate_one(cols)) and unknown in UNKNOWN:
            probability = self._probability(*one_cell(row[0], row[1], col[0], col[1]))
            return np.array([probability]) if row[2] or col[2] else probability
        return self._probability(*self._moments(rows, cols, unknown))

    def latent(self, rows: ArrayLike, cols: ArrayLike, unknown: Unknown = "error") -> Floats:
        """The value before the link, offsets included."""
        return self._moments(rows, cols, unknown)[0]

    def interval(
        self, rows: ArrayLike, cols: ArrayLike, level: float = 0.95, unknown: Unknown = "error"
    ) -> tuple[Floats, Floats]:
        """A central credible interval for the probability, which always holds `predict`'s."""
        require_between("level", level, 0, 1)
        self._require_posterior("has no intervals")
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
            spread = variance @ col_square + mean**2 @ col_variance if self.has_posterior else 0.0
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

        labels = self.rows.labels.values if rows is None else as_labels(rows).ravel()
        listed = len(labels) * min(k, len(self.cols.labels)) if isinstance(k, int) else 0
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
        require_choice("unknown", unknown, UNKNOWN)
        if threads is not None:
            require_threads(threads)
        posterior, lines = self.rows.locate(rows, use_prior=unknown == "prior")
        ranking = self._ranking(candidates)
        excluded = ranking.excluded(rows, exclude)
        return ranking.best(posterior, lines.ravel(), excluded, int(k), threads)

    def next_questions(
        self,
        row: Any,
        k: int = 1,
        candidates: ArrayLike | None = None,
        *,
        exclude: Observations | None = None,
        unknown: Unknown = "error",
    ) -> pd.DataFrame:
        """The `k` columns whose answers would each tell most about a row, best first.

        The frame has `col`, `probability` and `information`: the expected fall in the row's
        log-loss, summed over all columns. A model holds no answers, so pass those that the row has
        given in `exclude`. The other arguments are as for `top_k`.
        """
        import pandas as pd

        require_whole("k", k, 1)
        require_choice("unknown", unknown, UNKNOWN)
        self._require_posterior("cannot tell what it does not know")
        posterior, lines = self.rows.locate([row], use_prior=unknown == "prior")
        if lines.size != 1:
            raise InputError("Give one row's label.")
        cols = self._ranking(candidates).allowed([row], exclude)
        told = information(posterior[lines.item()], self.cols.posterior[:-1], self.link)[cols]
        best = largest(told, k)
        labels = self.cols.labels.values[cols[best]]
        columns = {"col": labels, "probability": self.predict([row], labels, unknown)}
        return pd.DataFrame(columns | {"information": told[best]}, copy=False)

    def fold_in(
        self,
        new_data: Observations | Any = None,
        replace: Replace = False,
        *,
        row_features: Any = None,
        col_features: Any = None,
        threads: int | None = None,
    ) -> Model:
        """A model that also knows the new rows and columns of `new_data`. The others do not move.

        Args:
            new_data: `Observations`, or anything that `Observations.from_matrix` takes. `None`
                adds labels by their features alone.
            replace: An answer of a known row to a known column is an error, unless this is `True`
                to rescore such rows, or "cols" for the columns. They then rest on `new_data` alone.
            row_features, col_features: For the new labels, if the model was fitted with such.
            threads: One for each core by default.
        """
        sides = [self.rows, self.cols]
        if threads is not None:
            require_threads(threads)
        if row_features is not None or col_features is not None:
            for axis, given in enumerate((row_features, col_features)):
                if given is not None:
                    sides[axis] = describe(sides[axis], given)
        elif new_data is None:
            raise InputError("Give answers, or features, to fold in.")
        if new_data is not None:
            if not isinstance(new_data, Observations):
                new_data = Observations.from_matrix(new_data)
            sides = self._folding.fold(sides, new_data, replace, threads)
        # A copy shares what is cached, all of which is of the fitted lines alone.
        model = object.__new__(Model)
        fields = model.__dict__
        fields |= self.__dict__
        fields["rows"], fields["cols"] = sides
        return model

    def row_table(self, *, standard_errors: bool = True) -> pd.DataFrame:
        """Each row's `offset` and its factors `factor1`, ... on principal axes, by label.

        If the method has a posterior, `offset_se`, `factor1_se`, ... follow.
        """
        return self._table(self.rows, standard_errors)

    def col_table(self, *, standard_errors: bool = True) -> pd.DataFrame:
        """Like `row_table`, for the columns and on the same axes."""
        return self._table(self.cols, standard_errors)

    def similar_rows(self, row: Any, k: int = 10) -> pd.DataFrame:
        """The `k` other rows most like this one, as a frame of `row` and `similarity`.

        That is the correlation of their latent values less offsets, and nearer 0 if one is unsure.
        """
        return most_alike(self.rows, self._axes[0], row, k)

    def similar_cols(self, col: Any, k: int = 10) -> pd.DataFrame:
        """Like `similar_rows`, as a frame of `col` and `similarity`."""
        return most_alike(self.cols, self._axes[1], col, k)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file. If that fails, an earlier file of that name stays whole."""
        storage.write(path, self.rows, self.cols, self.link, self.diagnostics, self.summary)

    def __repr__(self) -> str:
        return (
            f"<onebit.Model {self.shape[0]:,} x {self.shape[1]:,}, rank {self.rank}, {self.link}, "
            f"{self.diagnostics.ending}>"
        )

    def _repr_html_(self) -> str:
        """For a notebook."""
        rows, cols = self.shape
        facts = {
            "shape": f"{rows:,} rows x {cols:,} columns",
            "rank": self.rank,
            "method": self.summary.method or self.link,
            "fit": self.diagnostics.ending,
            "intervals": "yes" if self.has_posterior else "no: a point estimate",
            **{
                f"features of {side}": ", ".join(used)
                for side, used in self.used_features.items()
                if used
            },
        }
        lines = (
            f"<tr><th>{name}</th><td>{html.escape(str(fact))}</td></tr>"
            for name, fact in facts.items()
        )
        return f"<table><caption>onebit.Model</caption>{''.join(lines)}</table>"

    def _probability(self, mean: Floats | float, variance: Floats | float) -> Floats:
        return self.link.probability(mean, self.variance_share * variance)

    def _require_posterior(self, lack: str) -> None:
        if not self.has_posterior:
            raise InputError(
                f"This model is a point estimate with no posterior, so it {lack}. Fit "
                "`onebit.Bayesian()`, the default."
            )

    @functools.cached_property
    def _folding(self) -> Folding:
        return Folding(self.link, self.summary, self.rank, has_posterior=self.has_posterior)

    @functools.cached_property
    def _axes(self) -> tuple[Axes, Axes]:
        return principal_axes(self.rows.fitted.lines, self.cols.fitted.lines, self.rank)

    def _table(self, side: Side, standard_errors: bool) -> pd.DataFrame:
        widening = self.summary.widening, self.summary.size_doubt
        with_errors = standard_errors and self.has_posterior
        return self._axes[side.fitted.axis].table(side.whole, widening if with_errors else None)

    def _ranking(self, candidates: ArrayLike | None) -> Ranking:
        shared = self.cols.whole, self.link, self.variance_share
        if candidates is None:
            return self.cols.remember(Ranking, *shared, None)
        chosen = self.cols.positions(candidates, "Leave it out of `candidates`.")
        return Ranking(*shared, np.unique(chosen))

    def _moments(self, rows: ArrayLike, cols: ArrayLike, unknown: Unknown) -> tuple[Floats, Floats]:
        require_choice("unknown", unknown, UNKNOWN)
        row_posterior, row_lines = self.rows.locate(rows, use_prior=unknown == "prior")
        col_posterior, col_lines = self.cols.locate(cols, use_prior=unknown == "prior")
        if row_lines.shape != col_lines.shape:
            try:
                row_lines, col_lines = map(np.array, np.broadcast_arrays(row_lines, col_lines))
            except ValueError:
                raise InputError(
                    f"Give one column for each row: their shapes are {row_lines.shape} and "
                    f"{col_lines.shape}."
                ) from None
        moments = np.empty((2, row_lines.size))
        cell_moments(row_posterior, col_posterior, row_lines.ravel(), col_lines.ravel(), moments)
        mean, variance = moments.reshape(2, *row_lines.shape)
        return mean, variance


def load(path: str | os.PathLike[str]) -> Model:
    """Read a saved model. Nothing in the file is ever run."""
    return Model(*storage.read(path))
