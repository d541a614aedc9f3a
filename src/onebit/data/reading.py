"""`read`: a file of answers as `Observations`."""

import os
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onebit.data.cells import Cells, Duplicates, Placed, by_position, long_cells, wide_cells
from onebit.data.coding import Coding, Listed, key_of
from onebit.data.delimited import Table, open_table
from onebit.data.encoded import Encoded
from onebit.data.labels import label_column, label_margin
from onebit.data.layout import Long, Request, Survey, Wide, role_of, shown
from onebit.data.observations import Observations
from onebit.data.sources import Names, listed
from onebit.errors import InputError, require_choice

_TOTALS = {"total", "totals", "grand total", "sum", "mean", "average", "score", "total score"}
_IGNORE_HINT = " If that column holds no answers, name it in `ignore`."


class Reading(NamedTuple):
    """A file's observations, and what is needed to write a table like it."""

    data: Observations
    wide: bool
    corner: str | None  # the header of a wide table's row labels, if it has labels
    header: bool
    columns: str  # which were used, in words


def read(
    path: str | os.PathLike[str],
    row: Names | None = None,
    col: Names | None = None,
    value: Names | None = None,
    weight: str | int | None = None,
    *,
    yes: Listed = None,
    no: Listed = None,
    missing: Listed = None,
    threshold: float | None = None,
    duplicates: Duplicates = "error",
    layout: Literal["long", "wide"] | None = None,
    ignore: Names | None = None,
    header: bool | None = None,
    encoding: str | None = None,
) -> Observations:
    """Read a delimited text file, gzipped if its name ends in .gz.

    A long table has one answer on each line. A wide one has a line for each row, and blanks for
    missing cells. Columns are given by their header, or by their number from 0.

    Args:
        row, col: The column, or columns, that make up each label. A wide table has no `col`.
        value: A long table's column of answers, or a list of a wide table's.
        weight: A long table's column of weights.
        yes, no, missing, threshold, duplicates: As for `Observations`.
        layout, header: Needed only where the file could be read in two ways.
        ignore: Columns to leave out.
        encoding: Needed only for text that is not UTF-8.
    """
    request = Request(
        listed(row), listed(col), listed(value), weight, listed(ignore), layout, header
    )
    coding = Coding.of(yes, no, missing, threshold)
    return read_file(path, request, coding, duplicates, encoding).data


def read_file(
    path: str | os.PathLike[str],
    request: Request,
    coding: Coding,
    duplicates: Duplicates,
    encoding: str | None,
) -> Reading:
    require_choice("layout", request.layout, (None, "long", "wide"))
    with open_table(path, encoding) as table:
        layout = Survey(table, request, coding).layout()
        wide = isinstance(layout, Wide)
        cells = (
            _wide(table, layout, coding)
            if isinstance(layout, Wide)
            else _long(table, layout, coding)
        )
        corner = "/".join(table.sample[0][at] for at in layout.row) if layout.row else None
    if len(cells.answers) == 0:
        raise InputError(f"{table.name} has no answers.")
    data = Observations.from_cells(cells.observed(duplicates))
    return Reading(data, wide, corner, layout.header, _described(table, layout))


def _described(table: Table, layout: Long | Wide) -> str:
    def names(columns: list[int]) -> str:
        return shown([table.sample[0][at] if layout.header else f"#{at}" for at in columns], 3)

    if isinstance(layout, Long):
        return f"row: {names(layout.row)}; col: {names(layout.col)}; value: {names([layout.value])}"
    return f"row: {names(layout.row) or 'by position'}; value: {names(layout.values)}"


def _long(table: Table, layout: Long, coding: Coding) -> Cells:
    used = [*layout.row, *layout.col, layout.value]
    records = body_records([table.column(at) for at in used], header=layout.header)

    def column(at: int) -> Encoded:
        return table.column(at).take(records)

    def line(index: int) -> str:
        return f" (line {table.line_of(int(np.flatnonzero(records)[index])):,} of {table.name})"

    labels = [[column(at) for at in columns] for columns in (layout.row, layout.col)]
    require_labels(table, labels[0] + labels[1], records)
    rows, cols = (label_column(parts, parse=True) for parts in labels)
    weight = None
    if layout.weight is not None:
        texts = column(layout.weight)
        keys = map(key_of, texts.distinct)
        weight = np.array([key if isinstance(key, float) else np.nan for key in keys])[texts.codes]
    return long_cells(rows, cols, column(layout.value), coding, weight, line)


def _wide(table: Table, layout: Wide, coding: Coding) -> Cells:
    fields = table.cells()
    filled = (fields.distinct != "")[fields.codes]
    records = filled.any(axis=1)
    first = int(records.argmax())
    if not layout.row:  # a blank line between others is then a row with no answers
        records[first : len(records) - int(records[::-1].argmax())] = True
    records[first] = not layout.header
    if (
        layout.header
        and layout.row
        and len(table.sample) > 1
        and role_of(table.sample[1][layout.row[0]])
    ):
        second = int(records.argmax())  # pandas can put the rows' name on a line of its own
        records[second] = filled[second, layout.values].any()
    values = [at for at in layout.values if filled[:, at].any() or not layout.header]

    rows: Placed = by_position(int(records.sum()))
    if layout.row:
        parts = [fields.take((records, at)) for at in layout.row]
        require_labels(table, parts, records)
        rows = label_margin(parts, parse=True)
    cols: Placed = by_position(len(values))
    if layout.header:
        names = fields.take((first, values))
        if "" in names.distinct:
            raise InputError(
                f"A column of {table.name} has no header. Name it, or pass `header=False`."
            )
        if len(names.distinct) < len(values):
            twice = names.distinct[np.bincount(names.codes).argmax()]
            raise InputError(
                f"Two columns of {table.name} are headed {twice!r}. Rename one, or `ignore` it by "
                "its number."
            )
        cols = label_margin([names], parse=True)
    for kind, (labels, positions) in ("row", rows), ("column", cols):
        if len(positions) > 1 and str(name := labels[positions[-1]]).lower() in _TOTALS:
            mend = "Delete it" if kind == "row" else f"Pass `ignore=[{name!r}]`"
            raise InputError(
                f"The last {kind}, {name!r}, looks like a summary. {mend}, or rename it."
            )
    return wide_cells(rows, cols, fields.take(np.ix_(records, values)), coding, _IGNORE_HINT)


def body_records(columns: list[Encoded], *, header: bool) -> NDArray[np.bool_]:
    """Which records hold something in these columns, and are not the header."""
    blanks = [column.distinct == "" for column in columns]
    records = np.ones(len(columns[0].codes), bool)
    if all(blank.any() for blank in blanks):
        for blank, column in zip(blanks, columns, strict=True):
            records &= blank[column.codes]
        records = ~records
    records[records.argmax()] = not header
    return records


def require_labels(table: Table, columns: list[Encoded], records: NDArray[np.bool_]) -> None:
    for column in columns:
        if "" in column.distinct:
            record = np.flatnonzero(records)[np.argmax((column.distinct == "")[column.codes])]
            raise InputError(
                f"Line {table.line_of(int(record)):,} of {table.name} has no label. Fill it in, or "
                "delete the line if it is a note or a total."
            )
