"""The data that every method fits: yes/no answers in labelled cells."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from onebit.data.cells import Cells, Duplicates
from onebit.data.coding import Coding, Listed
from onebit.data.sources import (
    Names,
    array_cells,
    frame_cells,
    is_sparse,
    matrix_cells,
    sparse_cells,
)
from onebit.data.splitting import By, held_out
from onebit.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


class Observations:
    """Yes/no answers in some of the cells of a labelled matrix. They never change.

    With no option the values may be 0/1, -1/+1, true/false, yes/no or y/n, and blank, NA or NaN
    for missing. Every constructor takes these for other values:

    Args:
        yes, no, missing: The values with each meaning. Any other value is an error.
        threshold: For ratings, the lowest that is a yes.
        duplicates: What a repeated cell means. "keep" counts each as a trial, "first" and "last"
            keep one, by `time` if there is any, and "error" refuses.

    Attributes:
        row_labels, col_labels: All the labels, observed or not. `.values` is their array.
        positions: Each observation's place among the row labels, and among the column labels.
        y: 1 for a yes and 0 for a no.
        weight: How many trials each observation counts for, or `None` if all count once.
        time: When each was made, as a number (for dates, seconds since 1970), or `None`.
    """

    def __init__(
        self,
        rows: ArrayLike,
        cols: ArrayLike,
        y: ArrayLike,
        weight: ArrayLike | None = None,
        shape: tuple[int, int] | None = None,
        *,
        time: ArrayLike | None = None,
        yes: Listed = None,
        no: Listed = None,
        missing: Listed = None,
        threshold: float | None = None,
        duplicates: Duplicates = "keep",
    ) -> None:
        """From three lists. `shape=(m, n)` declares the labels 0..m-1 and 0..n-1."""
        coding = Coding.of(yes, no, missing, threshold)
        self._hold(array_cells(rows, cols, y, weight, shape, coding, time).observed(duplicates))

    @classmethod
    def from_matrix(
        cls,
        matrix: Any,
        row: Names | None = None,
        value: Names | None = None,
        *,
        yes: Listed = None,
        no: Listed = None,
        missing: Listed = None,
        threshold: float | None = None,
        duplicates: Duplicates = "error",
    ) -> Self:
        """From an array with NaN, a masked array, a wide frame or a SciPy sparse matrix.

        In a sparse matrix a stored zero is a no, and a cell that is not stored is missing. Of
        a frame's columns, `row` names those with the row labels, and `value` those with answers.
        """
        coding = Coding.of(yes, no, missing, threshold)
        if not is_sparse(matrix) or row is not None or value is not None:
            return cls.from_cells(matrix_cells(matrix, row, value, coding).observed(duplicates))
        return cls.from_cells(sparse_cells(matrix, coding).observed(duplicates))

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        row: Names = "row",
        col: Names = "col",
        value: str | int = "y",
        weight: str | int | None = None,
        *,
        time: str | int | None = None,
        yes: Listed = None,
        no: Listed = None,
        missing: Listed = None,
        threshold: float | None = None,
        duplicates: Duplicates = "error",
    ) -> Self:
        """From a long pandas, Polars or Arrow frame. A label may be made of several columns."""
        coding = Coding.of(yes, no, missing, threshold)
        return cls.from_cells(
            frame_cells(frame, row, col, value, weight, time, coding).observed(duplicates)
        )

    @classmethod
    def from_cells(cls, cells: Cells) -> Self:
        """For onebit's own readers: from cells that are already checked, with none missing."""
        data = cls.__new__(cls)
        data._hold(cells)
        return data

    def _hold(self, cells: Cells) -> None:
        self.cells = cells
        (self.row_labels, self.col_labels), self.positions, self.y, self.weight, self.time = cells
        for array in *self.positions, self.y, self.weight, self.time:
            if array is not None:
                array.flags.writeable = False  # kernels index by these without checks

    def __len__(self) -> int:
        return len(self.y)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.row_labels), len(self.col_labels)

    @property
    def rows(self) -> NDArray[Any]:
        """Each observation's row label."""
        return self.row_labels.values[self.positions[0]]

    @property
    def cols(self) -> NDArray[Any]:
        """Each observation's column label."""
        return self.col_labels.values[self.positions[1]]

    @property
    def trials(self) -> NDArray[np.float64]:
        """The weights, or ones."""
        return np.broadcast_to(1.0, len(self)) if self.weight is None else self.weight

    def to_frame(self) -> pd.DataFrame:
        """A frame with `row`, `col` and `y`, and `weight` and `time` if there are any."""
        import pandas as pd

        columns = {"row": self.rows, "col": self.cols, "y": self.y.astype(np.int64)}
        extras = {"weight": self.weight, "time": self.time}
        return pd.DataFrame(
            columns | {name: each for name, each in extras.items() if each is not None}
        )

    def joined(self, other: Observations, duplicates: Duplicates = "error") -> Self:
        """These answers and then `other`'s, whose labels are matched to these or added."""
        if not isinstance(other, Observations):
            raise InputError(f"`joined` takes Observations, not a {type(other).__name__}.")
        return self.from_cells(self.cells.followed_by(other.cells).observed(duplicates))

    def split(self, test: float = 0.2, seed: int = 0, by: By = "cell") -> tuple[Self, Self]:
        """Hold out a share of the observations, and return (train, test).

        `by` is "cell" for random cells, "row" for whole random rows, or "time" for the latest.
        Both parts keep all the labels. A repeated cell goes whole to one side, and the order of the
        observations makes no difference.
        """
        held = held_out(self.cells, test, seed, by)
        return self.from_cells(self.cells.take(~held)), self.from_cells(self.cells.take(held))

    def __repr__(self) -> str:
        yeses = np.count_nonzero(self.y)
        return (
            f"<onebit.Observations {self.shape[0]:,} x {self.shape[1]:,}: {yeses:,} yes, "
            f"{len(self) - yeses:,} no>"
        )


def as_observations(data: Observations | Any) -> Observations:
    return data if isinstance(data, Observations) else Observations.from_matrix(data)
