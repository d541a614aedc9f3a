"""One file's share of a data set: its labels and values, still as text."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from onebit.data.encoded import Encoded
from onebit.data.formats.table import Table
from onebit.data.layout import Long, Wide
from onebit.data.roles import role_of
from onebit.data.times import as_numbers
from onebit.errors import InputError

_TOTALS = {
    *("total", "totals", "grand total", "sum", "mean", "average", "score", "total score"),
    *("summe", "gesamt", "somme", "suma", "totale", "totaal"),
}
_MARGIN = "All"  # pandas's name for both a last row and a last column of totals


class Part(NamedTuple):
    """A long table has labels for each value, and a wide one for each row and each column."""

    name: str
    rows: list[Encoded]  # the columns that make up a label; none if there are no labels
    cols: list[Encoded]
    values: Encoded
    weight: NDArray[np.float64] | None = None
    time: Encoded | None = None
    place: Callable[[int], str] = lambda _index: ""  # of a long table's value, for an error


class Lines:
    """Some columns of a long table, on the lines where any of them holds something."""

    def __init__(self, table: Table, numbers: list[int], *, header: bool) -> None:
        self._table, self._header = table, header
        self._columns = {at: table.column(at, header=header) for at in numbers}
        self._kept = None  # all, which is usual and needs no copy
        if all(column.has_blank for column in self._columns.values()):
            self._kept = np.flatnonzero(np.any(list(map(_filled, self._columns.values())), axis=0))

    def column(self, number: int) -> Encoded:
        column = self._columns.get(number) or self._table.column(number, header=self._header)
        return column if self._kept is None else column.take(self._kept)

    def labels(self, numbers: list[int]) -> list[Encoded]:
        return [_require_labels(self.column(at), self.place) for at in numbers]

    def place(self, index: int) -> str:
        record = index if self._kept is None else int(self._kept[index])
        return self._table.place(record, header=self._header)


def long_part(table: Table, layout: Long) -> Part:
    lines = Lines(table, [*layout.row, *layout.col, layout.value], header=layout.header)
    weight = None
    if layout.weight is not None:
        texts = lines.column(layout.weight)
        weight = as_numbers(texts.distinct)[texts.codes]
    time = None if layout.time is None else lines.column(layout.time)
    labels = lines.labels(layout.row), lines.labels(layout.col)
    values = lines.column(layout.value)
    return Part(table.name, *labels, values, weight, time, lambda at: f" ({lines.place(at)})")


def wide_part(table: Table, layout: Wide) -> Part:
    header, first = layout.header, table.sample[0]
    fields = table.cells(layout.values, header=header)
    labels = [table.column(at, header=header) for at in layout.row]
    filled = _filled(fields)
    answered = np.asarray(filled.any(axis=1))
    ignored = set(range(table.width)).difference(layout.values)
    others = labels or [table.column(at, header=header) for at in ignored]
    kept: NDArray[np.bool_] = answered | np.any(list(map(_filled, others)), axis=0)
    if not labels and kept.any():  # a blank line before others is then a row with no answers
        kept[: len(kept) if table.named else np.flatnonzero(kept)[-1]] = True
    if header and labels and kept.any() and role_of(table.sample[1][layout.row[0]]):
        second = kept.argmax()  # pandas can put the rows' name on a line of its own
        kept[second] = answered[second]
    records = np.flatnonzero(kept)

    def place(index: int) -> str:
        return table.place(int(records[index]), header=header)

    rows, cols = [_require_labels(column.take(records), place) for column in labels], []
    values = fields if kept.all() else fields.take(records)
    if header:
        names = np.array([first[at] for at in layout.values], object)
        used = filled.any(axis=0) | (names != "")
        cols = [Encoded.of(names).take(used)]
        values = values if used.all() else values.take((..., used))
        _require_names(table, cols[0])
    last = {
        kind: side[0].distinct[side[0].codes[-1]]
        for kind, side in (("row", rows), ("column", cols))
        if len(side) == 1 and len(side[0].codes) > 1
    }
    for kind, name in last.items():
        if name.lower() in _TOTALS or list(last.values()) == [_MARGIN] * 2:
            raise _summary_error(table, kind, name)
    return Part(table.name, rows, cols, values)


def _filled(fields: Encoded) -> NDArray[np.bool_]:
    return np.asarray((fields.distinct != "")[fields.codes])


def _require_labels(column: Encoded, place: Callable[[int], str]) -> Encoded:
    if column.has_blank:
        where = place(int(_filled(column).argmin()))
        raise InputError(
            f"{where[0].upper()}{where[1:]} has no label. Fill it in, also under a merged cell, or "
            "delete the line if it is a note, a total or a second header."
        )
    return column


def _require_names(table: Table, names: Encoded) -> None:
    if names.has_blank:
        raise InputError(
            f"A column of {table.name} has no header. Name it, or pass `header=False`."
        )
    if len(names.distinct) < len(names.codes):
        twice = names.distinct[np.bincount(names.codes).argmax()]
        raise InputError(
            f"Two columns of {table.name} are headed {twice!r}. Rename one, or `ignore` it by its "
            "number."
        )


def _summary_error(table: Table, kind: str, name: str) -> InputError:
    mend = "Delete it" if kind == "row" else f"Pass `ignore=[{name!r}]`"
    return InputError(
        f"In {table.name} the last {kind}, {name!r}, looks like a summary. {mend}, or rename it."
    )
