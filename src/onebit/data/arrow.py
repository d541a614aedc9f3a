"""Arrow columns as `Encoded`, without a Python object for each value."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from onebit.data.encoded import Encoded
from onebit.data.labels import MIDNIGHT

SMALLEST_SHARE, MOST_SHARES = 2**19, 8  # of a column, for a thread to hash


def encode_arrow(column: Any, *, as_text: bool = False) -> Encoded:
    """An array's distinct values in order, with `None` for a null. `as_text` spells and trims."""
    if not isinstance(column, pa.Array | pa.ChunkedArray):
        column = column.to_arrow() if hasattr(column, "to_arrow") else pa.array(column)
    if isinstance(column, pa.Array):
        column = pa.chunked_array([column])
    if pa.types.is_dictionary(column.type):  # whose own may hold values that never occur
        column = column.cast(column.type.value_type)
    if pa.types.is_string_view(column.type) or pa.types.is_null(column.type):
        column = column.cast(pa.large_string())
    if len(column) == 0:
        return Encoded(np.zeros(0, object), np.zeros(0, np.int32))
    count = max(1, min(pa.cpu_count(), MOST_SHARES, len(column) // SMALLEST_SHARE))
    cuts = [len(column) * share // count for share in range(count + 1)]
    codes = np.empty(len(column), np.int32)

    def hashed(start: int, stop: int) -> list[Any]:
        return list(pc.dictionary_encode(column[start:stop], null_encoding="encode").chunks)

    def recode(start: int, chunks: list[Any], new_codes: NDArray[np.int32]) -> None:
        for chunk in chunks:
            new_codes.take(_integers(chunk.indices), out=codes[start:][: len(chunk)], mode="clip")
            start += len(chunk)

    with ThreadPoolExecutor(count) as pool:
        each = pool.map if count > 1 else map
        shares = list(each(hashed, cuts, cuts[1:]))
        found = [chunks[0].dictionary for chunks in shares]  # which a share's chunks have in common
        distinct, ranks = _sorted_union(found, as_text=as_text)
        tables = np.split(ranks, np.cumsum(list(map(len, found)))[:-1])
        list(each(recode, cuts, shares, tables))
    return Encoded(np.array(distinct.to_pylist(), object), codes)


def _sorted_union(arrays: list[Any], *, as_text: bool) -> tuple[Any, NDArray[np.int32]]:
    """The distinct values in order, and the place among them of each value of each array."""
    values = pa.concat_arrays(arrays)
    if as_text:
        values = pc.utf8_trim_whitespace(_spelled(values))
    union = pc.dictionary_encode(values, null_encoding="encode")
    distinct = union.dictionary
    # Arrow sorts far faster than Python, whose later sorts then have nothing to do.
    order = pc.array_sort_indices(distinct, null_placement="at_start")
    ranks = np.empty(len(order), np.int32)
    ranks[_integers(order)] = np.arange(len(order))
    return distinct.take(order), ranks[_integers(union.indices)]


def _spelled(values: Any) -> Any:
    """As text. Arrow alone would write a NaN as a word, and a long id with an exponent."""
    if pa.types.is_timestamp(values.type):  # as pandas writes them, so that formats agree
        texts = [None if time is None else str(time) for time in values.to_pylist()]
        if all(text.endswith(MIDNIGHT) for text in texts if text):
            texts = [text and text.removesuffix(MIDNIGHT) for text in texts]
        return pa.array(texts, pa.large_string())
    if not pa.types.is_floating(values.type):
        return values.cast(pa.large_string())
    numbers = values.to_numpy(zero_copy_only=False)
    whole = (np.floor(numbers) == numbers) & (np.abs(numbers.astype(float)) < 2.0**63)
    digits = pa.array(np.where(whole, numbers, 0).astype(np.int64))
    spellings = (each.cast(pa.large_string()) for each in (digits, values))
    return pc.if_else(pa.array(whole, mask=np.isnan(numbers)), *spellings)


def _integers(array: Any) -> NDArray[Any]:
    """A view. Arrow's own `to_numpy` would import pandas, which is slow."""
    return np.from_dlpack(array)
