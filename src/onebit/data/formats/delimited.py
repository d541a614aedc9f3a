"""Delimited text as a `Table`. The separator and any titles are told from the first lines."""

import csv
import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from onebit.data.formats.table import BYTES_PER_FIELD, SAMPLE_RECORDS, Table, sample_size
from onebit.data.formats.text import LONGEST_LINE, Block
from onebit.errors import InputError
from onebit.limits import require_memory_to_read

SEPARATORS = ("\t", "::", ";", "|", ",", " ")  # on a tie, the one less likely inside a label wins
MOST_COLUMNS = 200_000
BLOCK_BYTES_PER_COLUMN = 2**12
BLOCKS_PER_CHECK = 16  # of the memory that the whole file will need
_UNIT = "\x1f"  # stands in for "::", since parsers split at one character
_GAPS = re.compile(r'("[^"\n]*")|^ +| +$|( ) +', re.MULTILINE)
_COLONS = re.compile(r'("[^"\n]*")|::')
_FIELD = r'(?:"(?:[^"]|"")*" *| *(?:[^" {0}\n][^{0}\n]*)?)'


class _Copy(NamedTuple):
    """A temporary copy of the text, with a separator of one character and titles left blank."""

    name: str
    path: Path
    separator: str
    width: int  # without the blanks that trailing separators make

    def records(self) -> Iterator[tuple[int, list[str]]]:
        """Each record and its last line. Short blank lines are no records."""
        with self.path.open(encoding="utf-8", newline="") as file:
            padding = re.compile(f'(?<=") +(?={re.escape(self.separator)}|$)')
            lines = (padding.sub("", line) if '" ' in line else line for line in file)
            reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
            for fields in reader:
                if len(fields) >= self.width or "".join(fields).strip():
                    yield reader.line_num, fields

    def place(self, record: int) -> str:
        """Counting from the second record."""
        return f"line {next(itertools.islice(self.records(), record + 1, None))[0]:,}"


@dataclass
class _Seen:
    """What writing the copy showed. The defaults suit any text."""

    quote: bool = True
    odd_quote: bool = False
    longest_block: int = 4 * LONGEST_LINE  # in bytes


def delimited_table(
    name: str, blocks: Iterator[Block], folder: Path, separator: str | None = None
) -> Table:
    head, done = next(blocks, Block("", 1))
    separator = separator or max(SEPARATORS, key=functools.partial(_regularity, head))
    records = list(itertools.islice(_records(head, separator), SAMPLE_RECORDS))
    if not records:
        raise InputError(f"{name} is empty.")
    titles = _title_count([fields for _, fields in records])
    sample = _with_corner([fields for _, fields in records[titles:]])
    usual = _usual_length(sample)
    width = max(len(_without_trailing_blanks(fields)) for fields in sample if len(fields) == usual)
    if usual > MOST_COLUMNS:
        raise InputError(
            f"{name} has {usual:,} columns, and a text file may have {MOST_COLUMNS:,}. Save it "
            "transposed, or with one answer on each line."
        )

    # Titles become empty lines, so that line numbers stay true.
    first_line, first_fields = records[titles]
    corner = '""' + separator if len(sample[0]) > len(first_fields) else ""
    head = "\n" * (first_line - 1) + corner + head.split("\n", first_line - 1)[-1]
    copy = _Copy(name, folder / "copy", separator.replace("::", _UNIT), width)
    seen = _write(copy, itertools.chain([Block(head, done)], blocks), separator, usual)
    # The quick parser wants every line alike. Python's evens them out, or says which is wrong.
    columns = None if seen.odd_quote else _parse(copy, copy.path, usual, seen)
    columns = columns or _parse(copy, _evened(copy, folder / "even"), width, _Seen())
    if not columns:
        raise InputError(f"Cannot read {name}: a quoted field is too long.")
    sample = [[*fields, *[""] * width][:width] for fields in sample[: sample_size(width)]]
    return Table(name, sample, lambda numbers: [columns[at] for at in numbers], copy.place)


def _write(copy: _Copy, blocks: Iterable[Block], separator: str, length: int) -> _Seen:
    seen, size = _Seen(quote=False, longest_block=0), 0.0
    with copy.path.open("wb") as file:
        for number, (block, done) in enumerate(blocks):
            text = _narrowed(block, separator).encode()
            if number % BLOCKS_PER_CHECK == 0:
                cost = 1 + BYTES_PER_FIELD * length * text.count(b"\n") / max(len(text), 1)
                require_memory_to_read(copy.name, (size + cost * len(text)) / done)
            size += cost * len(text)
            seen.longest_block = max(seen.longest_block, len(text))
            if b'"' in text:
                seen.quote = True
                seen.odd_quote = seen.odd_quote or not _is_well_quoted(text, copy.separator)
            file.write(text)
    return seen


def _is_well_quoted(text: bytes, separator: str) -> bool:
    """Whether each quote that opens a field also ends it. Arrow would pass over a lapse."""
    code = f"\\x{ord(separator):02x}"
    field, ends = _FIELD.format(code), np.array([0, len(text)], np.int64)
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, *map(pa.py_buffer, (ends, text))])
    return bool(pc.match_substring_regex(whole, f"^(?:{field}[{code}\\n])*{field}$")[0].as_py())


def _parse(copy: _Copy, path: Path, length: int, seen: _Seen) -> list[Any] | None:
    """The columns past the first record, if all records have this length and no spare field."""
    names = list(map(str, range(length)))
    # Room for any line, and for enough lines to make each column pay.
    block = max(2 * seen.longest_block, min(BLOCK_BYTES_PER_COLUMN * length, 2**25))
    try:
        with pa.OSFile(str(path)) as file:
            table = pyarrow.csv.read_csv(
                file,
                pyarrow.csv.ReadOptions(
                    column_names=names,
                    block_size=block,
                    use_threads=file.size() > block,
                ),
                pyarrow.csv.ParseOptions(delimiter=copy.separator, newlines_in_values=seen.quote),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), check_utf8=False
                ),
            )
    except pa.ArrowInvalid:
        return None
    columns = table.slice(1).columns
    spare = (
        text.strip() for column in columns[copy.width :] for text in column.unique().to_pylist()
    )
    return None if any(spare) else columns[: copy.width]


def _evened(copy: _Copy, path: Path) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=copy.separator)
        whole = 0
        try:
            for line, fields in copy.records():
                if len(fields) < copy.width or "".join(fields[copy.width :]).strip():
                    shown = copy.separator.replace(_UNIT, "::").join(fields)[:60]
                    raise InputError(
                        f"Line {line:,} of {copy.name} has {len(fields)} field(s), not "
                        f"{copy.width}: {shown!r}. Mend it, or delete it if it is a note. If it "
                        "is the last, the file may be cut short."
                    )
                writer.writerow(fields[: copy.width])
                whole = line
        except csv.Error:
            raise InputError(
                f'A quote (") on or after line {whole + 1:,} of {copy.name} is never closed, or '
                'has text after it. Mend it, or write a quote that belongs to a label as "" '
                "within quotes. If it is on the last line, the file may be cut short."
            ) from None
    return path


def _narrowed(text: str, separator: str) -> str:
    """The text with one character between fields."""
    if separator == " ":
        return _GAPS.sub(r"\1\2", text)
    if separator == "::" and '"' in text:
        return _COLONS.sub(lambda match: match[1] or _UNIT, text)
    return text.replace("::", _UNIT) if separator == "::" else text


def _records(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The records that are not blank, each with the number of its first line."""
    lines = (line + "\n" for line in _narrowed(text, separator).split("\n"))
    reader = csv.reader(lines, delimiter=separator.replace("::", _UNIT), skipinitialspace=True)
    line = 1
    for fields in reader:
        if "".join(fields).strip():
            yield line, [field.strip() for field in fields]
        line = reader.line_num + 1


def _regularity(text: str, separator: str) -> float:
    """The share of the first records that the separator cuts into equally many fields."""
    if separator not in text:
        return 0
    try:
        records = itertools.islice(_records(text, separator), SAMPLE_RECORDS)
        lengths = Counter(len(fields) for _, fields in records)
    except csv.Error:  # a whole line as one field passes the module's limit
        return 0
    most = max((count for length, count in lengths.items() if length > 1), default=0)
    # Labels and titles are full of spaces, so a space must win clearly.
    return most / max(lengths.total(), 1) * (0.5 if separator == " " else 1)


def _without_trailing_blanks(fields: list[str]) -> list[str]:
    return fields[: max(at for at, field in enumerate(fields) if field) + 1]


def _usual_length(records: list[list[str]]) -> int:
    return Counter(map(len, reversed(records))).most_common(1)[0][0]


def _title_count(records: list[list[str]]) -> int:
    """How many of the first records are words above the table."""
    usual = _usual_length(records)

    def is_title(at: int) -> bool:
        fields = _without_trailing_blanks(records[at])
        if fields[0].startswith(("# ", "sep=")) and len(records[at]) != usual:
            return True
        words = any(character.isalpha() for character in fields[0])
        if len(fields) == 1:
            # Padded like the rest, one word could also be a row with no answers.
            unlike_a_row = len(records[at]) < usual or " " in fields[0]
            return words and usual > 1 and (unlike_a_row or _names_columns(records[at + 1 :]))
        return words and len(records[at]) < usual - 1 and " " in "".join(fields)

    return next((at for at in range(len(records) - 1) if not is_title(at)), len(records) - 1)


def _names_columns(records: list[list[str]]) -> bool:
    """Whether the first record is distinct words that are no values of the others."""
    first, *body = records
    names = set(_without_trailing_blanks(first)[1:])
    worded = all(any(map(str.isalpha, name)) for name in names)
    return len(names) > 1 and worded and bool(body) and names.isdisjoint(_values(body))


def _values(records: list[list[str]]) -> set[str]:
    return {field for fields in records for field in fields[1:]}


def _with_corner(records: list[list[str]]) -> list[list[str]]:
    """R writes no header for the column of row names. Supply the blank."""
    first, *body = records
    if body and all(len(fields) == len(first) + 1 for fields in body) and any(f[-1] for f in body):
        values = _values(body)
        if first[0] in values or not values.issuperset(first[1:]):  # or it is a row cut short
            return [["", *first], *body]
    return records
