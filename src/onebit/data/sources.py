"""Cells from what a program holds: arrays, matrices and frames."""

import sys
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from onebit.data.cells import Cells, Placed, by_position, long_cells, wide_cells
from onebit.data.coding import Coding
from onebit.data.encoded import Encoded, as_array, encode, holds_text
from onebit.data.labels import Labels, label_column, label_margin
from onebit.data.roles import refuse_labels_as_ratings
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
    time: ArrayLike | None = None,
) -> Cells:
    lists: list[Any] = [each if holds_text(each) else as_array(each) for each in (rows, cols, y)]
    shapes = [(len(each),) if holds_text(each) else each.shape for each in lists]
    if len(set(shapes)) > 1 or len(shapes[0]) != 1:
        raise InputError(
            f"`rows`, `cols` and `y` must be lists of one length, but their shapes are "
            f"{shapes[0]}, {shapes[1]} and {shapes[2]}."
        )
    if shape is None:
        placed = [label_column([encode(labels)]) for labels in lists[:2]]
    else:
        require_shape(shape)
        placed = list(map(_declared, map(as_array, lists[:2]), shape, ("row", "column")))
    return long_cells(placed[0], placed[1], _values(lists[2]), coding, weight, time)


def sparse_cells(matrix: Any, coding: Coding) -> Cells:
    if matrix.format in ("dia", "bsr"):
        raise InputError("This sparse format cannot tell a no from a blank. Use COO or CSR.")
    stored = matrix.tocoo(copy=False)
    return array_cells(stored.row, stored.col, stored.data, None, stored.shape, coding)


def is_sparse(matrix: object) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(matrix)


def matrix_cells(matrix: Any, row: Names | None, value: Names | None, coding: Coding) -> Cells:
    """`row` and `value` choose among the columns of a frame."""
    index = getattr(matrix, "index", None)
    parts = [] if index is None or callable(index) else [index]
    if row is not None or value is not None:
        known = _require_columns(matrix, listed(row) + listed(value))
        parts = [matrix[name] for name in listed(row)] or parts
        kept = listed(value) or [name for name in known if name not in listed(row)]
        matrix = matrix.select(kept) if hasattr(matrix, "column_names") else matrix[kept]
    values = as_array(matrix)
    if values.ndim != 2:
        raise InputError(
            f"Expected a matrix or a wide frame, not a {type(matrix).__name__} with {values.ndim} "
            "dimensions. Use `onebit.read` for a file, and `onebit.Observations` for three lists."
        )
    names = _column_names(matrix)
    rows = label_margin(list(map(encode, parts))) if parts else by_position(len(values))
    if names is None:
        return wide_cells(rows, by_position(values.shape[1]), values, coding)
    if coding.threshold is not None and value is None:
        refuse_labels_as_ratings(names)
    hint = " If that column holds labels, name it in `row`; or list the others in `value`."
    return wide_cells(rows, label_margin([encode(names)]), values, coding, hint)


def frame_cells(
    frame: Any,
    row: Names,
    col: Names,
    value: str | int,
    weight: str | int | None,
    time: str | int | None,
    coding: Coding,
) -> Cells:
    sides = [listed(names) or [""] for names in (row, col)]
    _require_columns(frame, [*sides[0], *sides[1], value, *listed(weight), *listed(time)])
    rows, cols = (label_column([encode(frame[name]) for name in names]) for names in sides)
    weights, times = (None if name is None else frame[name] for name in (weight, time))
    return long_cells(rows, cols, _values(frame[value]), coding, weights, times)


def listed(names: Names | None) -> list[str | int]:
    return [] if names is None else [names] if isinstance(names, str | int) else list(names)


def _values(given: Any) -> NDArray[Any] | Encoded:
    return encode(given) if holds_text(given) else as_array(given)


def _require_columns(frame: Any, wanted: list[str | int]) -> list[Any]:
    """Refuse a name that the frame does not have exactly once, and return all of its names."""
    names = _column_names(frame)
    if names is None:
        raise InputError(f"Expected a pandas, Polars or Arrow frame, not a {type(frame).__name__}.")
    known = list(names)
    counts = Counter(known)
    for name in wanted:
        if not isinstance(name, Hashable) or counts[name] != 1:
            raise InputError(
                f"The frame needs exactly one column named {name!r}. It has {known[:20]}: choose "
                "with `row`, `col` and `value`."
            )
    return known


def _column_names(frame: Any) -> Any:
    if type(frame).__name__ == "LazyFrame":
        raise InputError("A lazy frame holds no data yet. Call its `collect()` first.")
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
