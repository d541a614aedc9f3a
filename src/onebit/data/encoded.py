"""Repetitive values held as their distinct values and small integer codes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onebit.errors import InputError


class Encoded(NamedTuple):
    """`distinct[codes]` are the values. Per-value work is then done once for each distinct one."""

    distinct: NDArray[Any]
    codes: NDArray[np.integer]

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
        distinct, moved = np.unique(new_values, return_inverse=True)
        return Encoded(distinct, moved.astype(np.int32)[self.codes])


def as_array(values: Any) -> NDArray[Any]:
    """Like `np.asarray`, but no item is changed to fit the others, and a masked one is NaN."""
    if isinstance(values, np.ma.MaskedArray):
        kind = np.float64 if values.dtype.kind in "bf" else object
        return np.asarray(np.ma.filled(values.astype(kind), np.nan))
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


def encode(values: NDArray[Any]) -> Encoded:
    """Encode an array of any shape. Every kind of missing value becomes `None`."""
    if values.dtype.kind in "iu" and values.size and int(values.max()) < 2**63:
        low, high = int(values.min()), int(values.max())
        if high - low < 4 * values.size:  # a table of the range is faster than hashing
            codes = np.subtract(values, low, dtype=np.int64) if low else values
            return Encoded(low + np.arange(high - low + 1), codes).take(...)

    import pandas as pd

    codes, distinct = pd.factorize(
        values.ravel() if values.dtype.kind in "iuf" else values.ravel().astype(object, copy=False)
    )
    if codes.min(initial=0) < 0:
        distinct = np.append(distinct.astype(object), np.array([None]))
        codes[codes < 0] = len(distinct) - 1
    return Encoded(distinct, codes.reshape(values.shape))
