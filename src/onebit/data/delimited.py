"""A delimited text file as a table of trimmed text. DuckDB parses it."""

import csv
import functools
import gzip
import itertools
import os
import re
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import numpy as np

from onebit.data.encoded import Encoded
from onebit.errors import InputError

SAMPLE_RECORDS, SAMPLE_CHARACTERS = 200, 2**20
LONGEST_LINE = 2**22  # characters
SEPARATORS = ("\t", "::", ";", "|", ",", " ")  # on a tie, the one less likely inside a label wins
_END = "\x04"  # added as a last line: DuckDB silently drops all that follows an open quote
_GAPS = re.compile(r'("[^"\n]*")|^ +| +$|( ) +', re.MULTILINE)


class Table:
    """The records of a file, from its header or first answers on. Titles above are left out."""

    def __init__(self, path: Path, encoding: str, copy: Path, database: duckdb.DuckDBPyConnection):
        self.name, self._copy, self._database = str(path), copy, database
        blocks = _text_blocks(path, encoding)
        head = next(blocks, "")
        if "\0" in head:
            raise InputError(f"{path} is not UTF-8 text. Save it as CSV, or pass `encoding`.")
        if head.lstrip().startswith('{"'):
            raise InputError(f"{path} holds JSON. Save it as a delimited table, such as CSV.")
        self._separator = max(SEPARATORS, key=functools.partial(_regularity, head))
        records = list(itertools.islice(_records(head, self._separator), SAMPLE_RECORDS))
        if not records:
            raise InputError(f"{path} is empty.")
        titles = _title_count([fields for _, fields in records])
        self.sample = _with_corner([fields for _, fields in records[titles:]])
        usual = _usual_length(self.sample)
        self.width = max(len(_without_trailing_blanks(f)) for f in self.sample if len(f) == usual)

        # Titles become empty lines, so that line numbers stay true.
        lines = head.split("\n")
        skipped = records[titles][0] - 1
        corner = self._separator * (len(self.sample[0]) - len(records[titles][1]))
        head = "\n" * skipped + ('""' + corner if corner else "") + "\n".join(lines[skipped:])
        self._load(itertools.chain([head], blocks), max(map(len, self.sample)) + 1)
        self.sample = [[*fields, *[""] * self.width][: self.width] for fields in self.sample]
        self._columns: dict[int, Encoded] = {}

    def column(self, number: int) -> Encoded:
        if number not in self._columns:
            self._columns[number] = self._encode(
                f"SELECT c{number} AS text FROM records", f"c{number}"
            )
        return self._columns[number]

    def cells(self) -> Encoded:
        """Every field, as a matrix."""
        spare = ", ".join(f"c{number}" for number in self._spare)
        fields = f"(SELECT * EXCLUDE ({spare}) FROM records)"
        flat = self._encode(
            f"SELECT text FROM {fields} UNPIVOT (text FOR _ IN (COLUMNS(*)))", "cells"
        )
        return Encoded(flat.distinct, flat.codes.reshape(-1, self.width))

    def line_of(self, record: int) -> int:
        """The line of the file on which a record begins."""
        (parsed,) = self._database.execute(
            "SELECT rowid FROM records LIMIT 1 OFFSET ?", [record]
        ).fetchall()[0]
        with self._copy.open(encoding="utf-8") as copy:
            lines = (line.replace("::", ":") for line in copy)
            reader = csv.reader(lines, delimiter=self._separator[0])
            next(itertools.islice(filter(None, reader), parsed, None))
            return reader.line_num

    def _load(self, blocks: Iterator[str], columns: int) -> None:
        quoted = False
        with self._copy.open("w", encoding="utf-8", newline="") as copy:
            for block in blocks:
                quoted |= '"' in block
                copy.write(_GAPS.sub(r"\1\2", block) if self._separator == " " else block)
            copy.write(f"\n{_END}\n")
        self._spare = range(self.width, columns)
        # Short lines are padded with NULL, which no field is, so that they can be told from blanks.
        self._database.execute(
            """CREATE TABLE records AS FROM read_csv(?, columns = ?, delim = ?, parallel = ?,
               max_line_size = ?, auto_detect = false, header = false, quote = '"', escape = '"',
               null_padding = true, nullstr = chr(1))""",
            [
                str(self._copy),
                {f"c{number}": "VARCHAR" for number in range(columns)},
                self._separator,
                not quoted,  # DuckDB cannot pad in parallel if a field may span lines
                LONGEST_LINE,
            ],
        )
        if self._database.execute("DELETE FROM records WHERE c0 = ?", [_END]).fetchall() != [(1,)]:
            raise InputError(
                f'A quote (") in {self.name} is never closed. The file may be cut short.'
            )
        self._check_lengths()

    def _check_lengths(self) -> None:
        """Drop the lines that hold only spaces, and refuse any other of the wrong length."""
        short = f"c{self.width - 1} IS NULL"
        long = " OR ".join(f"trim(c{number}) <> ''" for number in self._spare)
        odd = self._database.execute(f"SELECT rowid, * FROM records WHERE {short} OR {long}")
        blank = 0
        while found := odd.fetchone():
            fields = [field for field in found[1:] if field is not None]
            if "".join(fields).strip():
                raise InputError(
                    f"Line {self.line_of(found[0]):,} of {self.name} has {len(fields)} field(s), "
                    f"not {self.width}: {self._separator.join(fields)[:60]!r}. Mend it, or delete "
                    "it if it is a note. If it is the last, the file may be cut short."
                )
            blank += 1
        if blank:
            self._database.execute(f"DELETE FROM records WHERE {short}")

    def _encode(self, select: str, name: str) -> Encoded:
        run = self._database.execute
        run(f"CREATE TYPE {name}_values AS ENUM (SELECT DISTINCT text FROM ({select}))")
        (texts,) = run(f"SELECT enum_range(NULL::{name}_values)").fetchall()[0]
        codes = run(f"SELECT enum_code(text::{name}_values) AS code FROM ({select})").fetchnumpy()
        raw = Encoded(np.array(texts, object), np.asarray(codes["code"]))
        trimmed = [text.strip() for text in texts]
        return raw if trimmed == texts else raw.mapped(np.array(trimmed, object))


@contextmanager
def open_table(path: str | os.PathLike[str], encoding: str | None) -> Iterator[Table]:
    with tempfile.TemporaryDirectory(prefix="onebit-") as folder:
        try:
            with duckdb.connect(config={"temp_directory": folder}) as database:
                database.execute("SET enable_progress_bar = false")
                yield Table(Path(path), encoding or "utf-8-sig", Path(folder, "copy.csv"), database)
        except (duckdb.Error, csv.Error) as error:
            cause = str(error).removeprefix("Invalid Input Error: ").split("Possible")[0]
            raise InputError(f"Cannot read {path}. {' '.join(cause.split())[:400]}") from error


def _text_blocks(path: Path, encoding: str) -> Iterator[str]:
    """Whole lines with one kind of ending. Given a mixture, DuckDB fails or loses characters."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(
            path, "rt", encoding=encoding
        ) as file:
            while block := file.read(SAMPLE_CHARACTERS):
                rest = file.readline(LONGEST_LINE)
                if len(rest) == LONGEST_LINE:
                    raise InputError(
                        f"A line of {path} is longer than {LONGEST_LINE:,} characters."
                    )
                yield block + rest
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding.removesuffix('-sig').upper()} text. If it is a table, save "
            'it as CSV, or pass its `encoding`, such as "cp1252" or "utf-16".'
        ) from error
    except (OSError, EOFError, zlib.error, LookupError) as error:
        raise InputError(
            f"Cannot read {path}: {getattr(error, 'strerror', None) or error}."
        ) from error


def _records(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The records that are not blank, each with the number of its first line."""
    if separator == " ":
        text = _GAPS.sub(r"\1\2", text)
    text = text.replace(separator, "\x1f" if len(separator) > 1 else separator)
    lines = (line + "\n" for line in text.split("\n"))
    reader = csv.reader(
        lines, delimiter="\x1f" if len(separator) > 1 else separator, skipinitialspace=True
    )
    line = 1
    for fields in reader:
        if "".join(fields).strip():
            yield line, [field.strip() for field in fields]
        line = reader.line_num + 1


def _regularity(text: str, separator: str) -> float:
    """The share of the first records that the separator cuts into equally many fields."""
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
            # Padded like the rest, it could also be a row with no answers: one word is a label.
            return words and usual > 1 and (len(records[at]) < usual or " " in fields[0])
        return words and len(records[at]) < usual - 1 and " " in "".join(fields)

    return next((at for at in range(len(records) - 1) if not is_title(at)), len(records) - 1)


def _with_corner(records: list[list[str]]) -> list[list[str]]:
    """R writes no header for the column of row names. Supply the blank."""
    first, *body = records
    if body and all(len(fields) == len(first) + 1 for fields in body) and any(f[-1] for f in body):
        return [["", *first], *body]
    return records
