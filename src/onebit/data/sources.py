"""Cells from what a program holds: arrays, matrices and frames."""

import sys
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from onebit.data.cells import Cells, Placed, by_position, long_cells, wide_cells
from onebit.data.coding import Coding
from onebit.data.encoded import as_array, encode
from onebit.data.labels import Labels, label_column, label_margin
from onebit.errors import InputError
from onebit.limits import require_memory, require_shape

Names: TypeAlias = str | int | Sequence[str | int]


def array_cells(
    rows: ArrayLike,
    cols: ArrayLike,
    y: ArrayLike,
    weight: ArrayLike | None,
    shape: tuple[int, int] | None,
    coding: Coding,
) -> Cells:
    rows, cols, y = as_array(rows), as_array(cols), as_array(y)
    if not rows.shape == cols.shape == y.shape == (y.size,):
        raise InputError(
            f"`rows`, `cols` and `y` must be lists of one length, but their shapes are "
            f"{rows.shape}, {cols.shape} and {y.shape}."
        )
    if shape is None:
        placed = [label_column([encode(labels)]) for labels in (rows, cols)]
    else:
        require_shape(shape)
        placed = [_declared(rows, shape[0], "row"), _declared(cols, shape[1], "column")]
    return long_cells(placed[0], placed[1], y, coding, weight)


def matrix_cells(matrix: Any, coding: Coding) -> Cells:
    if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(matrix):
        if matrix.format in ("dia", "bsr"):
            raise InputError("This sparse format cannot tell a no from a blank. Use COO or CSR.")
        stored = matrix.tocoo()
        return array_cells(stored.row, stored.col, stored.data, None, stored.shape, coding)
    values = as_array(matrix)
    if values.ndim != 2:
        raise InputError(
            f"Expected a matrix or a wide frame, not a {type(matrix).__name__} with {values.ndim} "
            "dimensions. Use `onebit.read` for a file, and `onebit.Observations` for three lists."
        )
    margins = getattr(matrix, "index", None), _column_names(matrix)
    rows, cols = (
        by_position(size)
        if names is None or callable(names)
        else label_margin([encode(as_array(names))])
        for names, size in zip(margins, values.shape, strict=True)
    )
    return wide_cells(rows, cols, values, coding)


def frame_cells(
    frame: Any, row: Names, col: Names, value: str | int, weight: str | int | None, coding: Coding
) -> Cells:
    known = _column_names(frame)
    if known is None:
        raise InputError(f"Expected a pandas, Polars or Arrow frame, not a {type(frame).__name__}.")

    def column(name: str | int) -> NDArray[Any]:
        if list(known).count(name) != 1:
            raise InputError(
                f"The frame needs exactly one column named {name!r}. It has {list(known)[:20]}: "
                "choose with `row`, `col` and `value`."
            )
        return as_array(frame[name])

    rows, cols = (
        label_column([encode(column(name)) for name in listed(names) or [""]])
        for names in (row, col)
    )
    return long_cells(rows, cols, column(value), coding, None if weight is None else column(weight))


def listed(names: Names | None) -> list[str | int]:
    return [] if names is None else [names] if isinstance(names, str | int) else list(names)


def _column_names(frame: Any) -> Any:
    return frame.column_names if hasattr(frame, "column_names") else getattr(frame, "columns", None)


def _declared(given: NDArray[Any], size: int, kind: str) -> Placed:
    """Labels that `shape` has declared to be 0 to size - 1."""
    require_memory(8.0 * size, f"Labelling {size:,} {kind}s", "Leave `shape` out.")
    labels = Labels(np.arange(size))
    if given.dtype.kind in "iu" and given.min(initial=0) >= 0 and given.max(initial=0) < size:
        return labels, given.astype(np.int32)
    positions = labels.find(given)
    if -1 in positions:
        raise InputError(
            f"With `shape`, {kind} labels are the integers 0 to {size - 1:,}, but one is "
            f"{given.item(positions.argmin())!r}. Enlarge `shape`, or leave it out."
        )
    return labels, positions
