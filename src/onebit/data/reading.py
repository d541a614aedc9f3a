"""`read`: one or more files of answers as `Observations`."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from onebit.data.cells import Cells, Duplicates, Placed, by_position, long_cells, wide_cells
from onebit.data.coding import MISSING, Coding, Listed
from onebit.data.encoded import Encoded, concatenate
from onebit.data.formats.opening import Storage, open_table
from onebit.data.formats.table import Table
from onebit.data.labels import label_column, label_margin
from onebit.data.layout import NoAnswersError, Request, Wide, shown
from onebit.data.observations import Observations
from onebit.data.parts import Part, long_part, wide_part
from onebit.data.paths import Paths, find_files, name_of
from onebit.data.plans import Plan
from onebit.data.sources import Names, listed
from onebit.errors import InputError, require_choice

# Fills in what the user left out, if it knows the first file's kind.
Preset: TypeAlias = Callable[[Table, Request, Coding], tuple[Request, Coding]]

_IGNORE_HINT = " If that column holds no answers, name it in `ignore`."


class Reading(NamedTuple):
    """Observations, an account of how they were read, and what a table like theirs needs."""

    data: Observations
    wide: bool
    corner: str | None  # the header of a wide table's row labels, if it has labels
    header: bool
    columns: str  # which were used, in words
    missing: int  # values
    repeats: int  # answers that `duplicates` dropped


def read(
    path: Paths,
    row: Names | None = None,
    col: Names | None = None,
    value: Names | None = None,
    weight: str | int | None = None,
    *,
    time: str | int | None = None,
    yes: Listed = None,
    no: Listed = None,
    missing: Listed = None,
    threshold: float | None = None,
    duplicates: Duplicates = "error",
    layout: Literal["long", "wide"] | None = None,
    ignore: Names | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
) -> Observations:
    """Read delimited text, JSON Lines, Parquet or a spreadsheet.

    A long table has one answer on each line. A wide one has a line for each row, and blanks for
    missing cells. Columns are given by their header, or by their number from 0.

    Args:
        path: A file, a pattern such as "votes/*.csv", a list of those, or "-" for standard input.
            Several files are one data set. Text is unpacked if its name ends in .gz.
        row, col: The column, or columns, that make up each label. A wide table has no `col`.
        value: A long table's column of answers, or a list of a wide table's.
        weight, time: A long table's column of weights, and of numbers or dates.
        yes, no, missing, threshold, duplicates: As for `Observations`.
        layout, header: Needed only where the file could be read in two ways.
        ignore: Columns to leave out.
        encoding: Needed only for text that is not UTF-8.
        sheet: A sheet's name or number, needed only where several hold a table.
    """
    request = Request(
        listed(row), listed(col), listed(value), weight, listed(ignore), layout, header, time
    )
    coding = Coding.of(yes, no, missing, threshold)
    return read_files(find_files(path), request, coding, duplicates, Storage(encoding, sheet)).data


def read_files(
    files: list[Path],
    request: Request,
    coding: Coding,
    duplicates: Duplicates,
    storage: Storage,
    preset: Preset | None = None,
) -> Reading:
    require_choice("layout", request.layout, (None, "long", "wide"))
    parts: list[Part] = []
    passed_over = []
    leader: Plan | None = None  # the first file with answers, which the others follow
    with ExitStack() as open_files:  # an error may need to find a line in any of them
        for path in files:
            table = open_files.enter_context(open_table(path, storage))
            if preset and leader is None:
                request, coding = preset(table, request, coding)
            try:
                plan = Plan.of(table, request, coding, leader)
            except NoAnswersError:
                if len(files) == 1:
                    raise
                passed_over.append(table)
                continue
            leader, layout = leader or plan, plan.layout
            parts.append(
                wide_part(table, layout) if isinstance(layout, Wide) else long_part(table, layout)
            )
            table.release()
        if leader is None:
            raise _no_answers(files)
        for table in passed_over:
            leader.require_header(table)
        cells = _joined(parts, coding)
    if len(cells.answers) == 0:
        raise _no_answers(files)
    answers = int(np.count_nonzero(cells.answers != MISSING))
    data = Observations.from_cells(cells.observed(duplicates))
    layout, missing = leader.layout, sum(part.values.codes.size for part in parts) - answers
    corner = "/".join(leader.first[at] for at in layout.row) if layout.row else None
    wide = isinstance(layout, Wide)
    return Reading(data, wide, corner, layout.header, str(leader), missing, answers - len(data))


def _no_answers(files: list[Path]) -> InputError:
    return InputError(f"There are no answers in {shown(list(map(name_of, files)), 1)}.")


def _joined(parts: list[Part], coding: Coding) -> Cells:
    wide = parts[0].values.codes.ndim == 2
    rows, cols = (
        _placed([getattr(part, side) for part in parts], wide=wide) for side in ("rows", "cols")
    )
    each = []
    for part, row, col in zip(parts, rows, cols, strict=True):
        if wide:
            height, width = part.values.codes.shape
            hint = f" It is in {part.name}." * (len(parts) > 1) + _IGNORE_HINT
            margins = row or by_position(height), col or by_position(width)
            each.append(wide_cells(*margins, part.values, coding, hint))
        elif row and col:
            each.append(
                long_cells(row, col, part.values, coding, part.weight, part.time, part.place)
            )
    coding.require_one_no((part.name, part.values.distinct) for part in parts if len(parts) > 1)
    return Cells.joined(each)


def _placed(files: list[list[Encoded]], *, wide: bool) -> list[Placed | None]:
    """One side's labels over all the files, with each file's positions among them."""
    if not files[0]:
        return [None]
    columns = [concatenate(same) for same in zip(*files, strict=True)]
    labels, positions = (label_margin if wide else label_column)(columns, parse=True)
    ends = np.cumsum([len(own[0].codes) for own in files[:-1]], dtype=np.int64)
    return [(labels, own) for own in np.split(positions, ends)]
