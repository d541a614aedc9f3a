"""What every format becomes: records of trimmed text, of which the first may be a header."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from onebit.data.arrow import encode_arrow
from onebit.data.encoded import Encoded, concatenate

SAMPLE_RECORDS, SAMPLE_FIELDS = 200, 2**18
# What reading holds at its peak, besides the text: Arrow's offsets, codes, and then the cells.
BYTES_PER_FIELD = 24

Columns: TypeAlias = Callable[[Sequence[int]], list[Any]]  # Arrow columns, by number


class Table:
    """A file's records: the first, which may be a header, and the rest. Titles are left out.

    Args:
        name: What to call the file in a message.
        sample: The first records, all of one length.
        columns: Fetches columns, without the first record.
        place: Says where a record of `columns` is, such as "line 7".
        named: Whether the format says that the first record is a header.
    """

    def __init__(
        self,
        name: str,
        sample: list[list[str]],
        columns: Columns,
        place: Callable[[int], str],
        *,
        named: bool = False,
    ) -> None:
        self.name, self.sample, self.named, self.width = name, sample, named, len(sample[0])
        self._columns, self._place = columns, place
        self._encoded: dict[int, Encoded] = {}

    def place(self, record: int, *, header: bool) -> str:
        """Where a record of `column` or `cells` is."""
        return f"{self._place(record - (not header))} of {self.name}"

    def column(self, number: int, *, header: bool = True) -> Encoded:
        """A column's values. With `header`, the first record is no part of them."""
        if number not in self._encoded:
            self._encoded[number] = _as_text(self._columns([number]))
        distinct, codes = self._whole(self._encoded[number], [number], header)
        return Encoded(distinct, codes[:, 0])

    def cells(self, numbers: Sequence[int], *, header: bool) -> Encoded:
        """Like `column`, as a matrix."""
        return self._whole(_as_text(self._columns(numbers)), numbers, header)

    def release(self) -> None:
        """Free the records. Only `place` works afterwards."""
        del self._columns, self._encoded

    def _whole(self, rest: Encoded, numbers: Sequence[int], header: bool) -> Encoded:
        if header:
            return rest
        first = np.array([self.sample[0][at] for at in numbers], object)
        places = np.searchsorted(rest.distinct, first).astype(np.int32)
        if (places < len(rest.distinct)).all() and (rest.distinct[places] == first).all():
            return Encoded(rest.distinct, np.concatenate([places[None], rest.codes]))  # no recoding
        return concatenate([Encoded(first, np.arange(len(first))[None]), rest])


def named_table(
    name: str, header: list[str], head: list[Any], columns: Columns, place: Callable[[int], str]
) -> Table:
    """A table from a format with named columns, of which `head` holds the first records."""
    distinct, codes = _as_text([column[: sample_size(len(header))] for column in head])
    sample = [[title.strip() for title in header], *distinct[codes].tolist()]
    return Table(name, sample, columns, place, named=True)


def sample_size(width: int) -> int:
    return min(SAMPLE_RECORDS, max(8, SAMPLE_FIELDS // width))


def _as_text(columns: list[Any]) -> Encoded:
    """Columns of one type are encoded together, so a wide table costs no more than a long one."""
    by_type = defaultdict(list)
    for at, column in enumerate(columns):
        by_type[column.type].append(at)
    distinct, codes = concatenate(
        [_alike_as_text([columns[at] for at in group]) for group in by_type.values()]
    )
    if len(by_type) > 1:
        codes = codes[np.argsort(np.concatenate(list(by_type.values())))]
    return Encoded(distinct, codes.T)


def _alike_as_text(columns: list[Any]) -> Encoded:
    kind, shape = columns[0].type, (len(columns), len(columns[0]))
    if pa.types.is_nested(kind):
        return Encoded(np.array(["(a list or a record)"], object), np.zeros(shape, np.int32))
    chunks = [chunk for column in columns for chunk in column.chunks]
    distinct, codes = encode_arrow(pa.chunked_array(chunks, kind), as_text=True)
    if len(distinct) and distinct[0] is None:
        distinct[0] = ""
    return Encoded(distinct, codes.reshape(shape))
