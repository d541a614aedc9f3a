"""Repetitive values held as their distinct values and small integer codes."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onebit.errors import InputError

_TEXT_TYPE = re.compile(r"(str|(large_)?string(_view)?|category|categorical|dictionary|enum)\b")


class Encoded(NamedTuple):
    """`distinct[codes]` are the values. Per-value work is then done once for each distinct one."""

    distinct: NDArray[Any]
    codes: NDArray[np.integer]

    @classmethod
    def of(cls, values: NDArray[Any]) -> "Encoded":
        """A list of values that can be sorted."""
        return cls(values, np.arange(len(values), dtype=np.int32)).mapped(values)

    @property
    def has_blank(self) -> bool:
        """For sorted text, in which a blank comes first."""
        return "" in self.distinct[:1]

    def take(self, which: Any) -> "Encoded":
        """Index the codes, and forget the values that no longer occur."""
        codes = self.codes[which]
        used = np.zeros(len(self.distinct), bool)
        used[codes] = True
        if used.all():
            return Encoded(self.distinct, codes)
        return Encoded(self.distinct[used], (np.cumsum(used, dtype=np.int32) - 1)[codes])

    def mapped(self, new_values: NDArray[Any]) -> "Encoded":
        """Replace each distinct value, merging those that become equal. The result is sorted."""
        if (new_values[1:] > new_values[:-1]).all():
            return Encoded(new_values, self.codes)
        # Asking for the first places selects the sort that is quick on runs.
        distinct, _, moved = np.unique(new_values, return_index=True, return_inverse=True)
        return Encoded(distinct, moved.astype(np.int32)[self.codes])


def concatenate(parts: Sequence[Encoded]) -> Encoded:
    """Join along the first axis. Equal values merge, and the distinct ones come out sorted."""
    if len(parts) == 1:
        return parts[0].mapped(parts[0].distinct)
    distinct, moved = Encoded.of(np.concatenate([part.distinct for part in parts]))
    tables = np.split(moved, np.cumsum([len(part.distinct) for part in parts[:-1]]))
    codes = [table[part.codes] for table, part in zip(tables, parts, strict=True)]
    return Encoded(distinct, np.concatenate(codes))


def as_array(values: Any) -> NDArray[Any]:
    """Like `np.asarray`, but no item is changed to fit the others, and a masked one is NaN."""
    if isinstance(values, list | tuple) and np.ma.MaskedArray in set(map(type, values)):
        values = np.ma.array(values)
    if isinstance(values, np.ma.MaskedArray):
        if not np.ma.is_masked(values):
            return as_array(values.data)
        exact = values.dtype.kind in "biuf" and not (np.abs(values.data) >= 2.0**53).any()
        filled = values.data.astype(np.promote_types(values.dtype, np.float32) if exact else object)
        filled[values.mask] = np.nan
        return filled
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"The values do not form a table: {error}") from error
    rounded = (
        array.dtype.kind == "f" and isinstance(values, list | tuple) and (abs(array) >= 2**53).any()
    )
    if rounded or (array.dtype.kind == "U" and not isinstance(values, np.ndarray)):
        return np.asarray(values, object)
    if array.dtype.kind == "M":  # nanoseconds would turn into integers
        return array.astype("M8[us]").astype(object)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())


def holds_text(column: Any) -> bool:
    """Whether this is a pandas, Polars or Arrow column of text or categories."""
    if _library(column) not in ("pandas", "polars", "pyarrow"):
        return False
    kind = getattr(column, "type" if _library(column) == "pyarrow" else "dtype", "")
    return bool(_TEXT_TYPE.match(str(kind).lower()))


def _library(column: object) -> str:
    return type(column).__module__.partition(".")[0]


def encode(values: Any) -> Encoded:
    """Encode an array of any shape, or a frame's column. Every missing value becomes `None`."""
    if holds_text(values):  # encoded where it lies, with no Python object for each value
        if _library(values) == "pandas" and getattr(values.dtype, "storage", "") != "pyarrow":
            return _factorized(values, (len(values),))
        from onebit.data.arrow import encode_arrow

        return encode_arrow(values)
    values = as_array(values)
    if values.dtype.kind in "iu" and values.size and int(values.max()) < 2**63:
        low, high = int(values.min()), int(values.max())
        if high - low < min(4 * values.size, 2**31):  # a table of the range is faster than hashing
            codes = (np.subtract(values, low, dtype=np.int64) if low else values).astype(np.int32)
            return Encoded(low + np.arange(high - low + 1), codes).take(...)
    flat = (
        values.ravel() if values.dtype.kind in "iuf" else values.ravel().astype(object, copy=False)
    )
    return _factorized(flat, values.shape)


def _factorized(flat: Any, shape: tuple[int, ...]) -> Encoded:
    import pandas as pd

    codes, found = pd.factorize(flat)
    distinct = as_array(found)
    if codes.min(initial=0) < 0:
        distinct = np.append(distinct.astype(object), np.array([None]))
        codes[codes < 0] = len(distinct) - 1
    return Encoded(distinct, codes.reshape(shape))
