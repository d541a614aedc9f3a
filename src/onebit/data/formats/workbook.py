"""A spreadsheet's sheet as delimited text, so that titles and blank rows are treated alike."""

import csv
import datetime
import functools
import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import python_calamine as calamine

from onebit.data.formats.text import BLOCK_CHARACTERS, Block
from onebit.errors import InputError
from onebit.limits import require_memory_to_read

SEPARATOR = "\t"
BYTES_PER_CELL = 100  # calamine holds the whole rectangle, and Python a list of it
_LAST_CELL = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]+)(\d+)"')


def sheet_blocks(path: Path, sheet: str | int | None) -> Iterator[Block]:
    path.open("rb").close()  # for the system's own words on a file that cannot be opened
    try:
        _require_memory(path)
        with calamine.load_workbook(path) as workbook:
            chosen = _choose(path, workbook, sheet)
            rows: Sequence[Sequence[object]] = chosen.to_python(
                skip_empty_area=False, preserve_errors=True
            )
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} is not a spreadsheet, or is damaged or locked: {error}. If it is text, end "
            "its name in .csv."
        ) from error
    margin = chosen.start[1] if chosen.start else 0  # blank rows stay, to keep the numbering
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=SEPARATOR, lineterminator="\n")
    for done, row in enumerate(rows, 1):
        writer.writerow(map(_text, row[margin:]))
        if buffer.tell() >= BLOCK_CHARACTERS or done == len(rows):
            yield Block(buffer.getvalue(), done / len(rows))
            buffer.seek(0)
            buffer.truncate()


def _choose(
    path: Path, workbook: calamine.CalamineWorkbook, sheet: str | int | None
) -> calamine.CalamineSheet:
    names = workbook.sheet_names
    load = functools.partial(workbook.get_sheet_by_name, load_merged_cells=False)
    if sheet in names:
        return load(str(sheet))
    if str(sheet).isdecimal() and int(str(sheet)) < len(names):
        return load(names[int(str(sheet))])
    if sheet is None:
        visible = calamine.SheetVisibleEnum.Visible, calamine.SheetTypeEnum.WorkSheet
        shown = [
            each.name for each in workbook.sheets_metadata if (each.visible, each.typ) == visible
        ]
        # A single column is a page of notes.
        filled = [each for each in map(load, shown) if each.width > 1]
        if len(filled) == 1:
            return filled[0]
        if not filled:
            raise InputError(f"{path} holds no table.")
    raise InputError(f"{path} has the sheets {names}. Name one in `sheet`.")


def _require_memory(path: Path) -> None:
    """One stray cell far from the table makes a vast rectangle, and calamine would abort."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            with archive.open(member) as part:
                last = _LAST_CELL.search(part.read(4096))
            if last:
                width = sum(26**at * (letter - 64) for at, letter in enumerate(last[1][::-1]))
                name = f"{path}, which has a cell as far out as {(last[1] + last[2]).decode()},"
                require_memory_to_read(name, BYTES_PER_CELL * width * int(last[2]))


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    return value.value if isinstance(value, calamine.CellError) else str(value)
