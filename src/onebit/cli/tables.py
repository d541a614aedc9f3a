"""Results as delimited text.

A completed table can have billions of lines, and the csv module writes a million in a second. So
each label is quoted once, and lines are assembled as arrays of bytes.
"""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from onebit.data.encoded import Encoded
from onebit.data.reading import Reading
from onebit.model.model import Model

Fields: TypeAlias = NDArray[np.bytes_]

LINES_AT_ONCE = 2**16
NUMBER_LENGTH = len("0.123456,")
_FORMULA = re.compile(r"[=+\-@\t\r](?!\d+\.?\d*$)")
_HIGH_DIGITS = np.array([b"0.%03d" % number for number in range(1000)])
_LOW_DIGITS = np.array([b"%03d" % number for number in range(1000)])


def separator_for(output: Path | None) -> str:
    return "\t" if output and output.name.lower().endswith((".tsv", ".tsv.gz")) else ","


class Completion:
    """The missing cells of a long table, or a whole wide table with its blanks filled."""

    def __init__(self, source: Reading, separator: str) -> None:
        self._source, self._separator, data = source, separator, source.data
        self._rows = _label_fields(data.row_labels.values, separator)
        self._cols = _label_fields(data.col_labels.values, separator)
        keys = data.positions[0].astype(np.int64) * data.shape[1] + data.positions[1]
        self._observed, first = np.unique(keys, return_index=True)
        self._answers = data.y[first]
        self.cells = math.prod(data.shape) - len(self._observed)
        label_length = sum(np.strings.str_len(side).mean() for side in (self._rows, self._cols))
        self.size = int(self.cells * (NUMBER_LENGTH + (0 if source.wide else label_length)))

    def parts(self, model: Model) -> Iterator[tuple[float, bytes]]:
        """The text in pieces, each with the share of the whole that it completes."""
        yield 0, self._header()
        height, width = model.shape
        for rows, block in model.blocks():
            held = slice(*np.searchsorted(self._observed, [rows.start * width, rows.stop * width]))
            observed = self._observed[held] - rows.start * width
            if self._source.wide:
                yield (
                    rows.stop / height,
                    self._wide_lines(rows, block, observed, self._answers[held]),
                )
            else:
                missing = np.delete(np.arange(block.size), observed)
                at_row, at_col = np.divmod(missing, width)
                labels = self._rows[rows][at_row], self._cols[at_col]
                yield rows.stop / height, _lines(*labels, _decimals(block.take(missing), "\n"))

    def _header(self) -> bytes:
        if not self._source.wide:
            return _heading(["row", "col", "probability"], self._separator)
        corner = [] if self._source.corner is None else [self._source.corner]
        names = [*corner, *self._source.data.col_labels.values]
        return _heading(names, self._separator) if self._source.header else b""

    def _wide_lines(
        self,
        rows: slice,
        block: NDArray[np.float64],
        observed: NDArray[np.int64],
        answers: NDArray[np.int8],
    ) -> bytes:
        fields = _decimals(block, self._separator)
        fields.put(
            observed, np.array([f"{answer}{self._separator}" for answer in (0, 1)], "S")[answers]
        )
        fields[:, -1] = np.strings.replace(fields[:, -1], self._separator.encode(), b"\n")
        return _lines(fields) if self._source.corner is None else _lines(self._rows[rows], fields)


def listed_cells(
    rows: Encoded, cols: Encoded, numbers: dict[str, NDArray[np.float64]], separator: str
) -> Iterator[bytes]:
    yield _heading(["row", "col", *numbers], separator)
    labels = [(_label_fields(side.distinct, separator), side.codes) for side in (rows, cols)]
    endings = [separator] * (len(numbers) - 1) + ["\n"]
    for start in range(0, len(rows.codes), LINES_AT_ONCE):
        part = slice(start, start + LINES_AT_ONCE)
        decimals = map(_decimals, (column[part] for column in numbers.values()), endings)
        yield _lines(*(fields[codes[part]] for fields, codes in labels), *decimals)


def score_table(results: dict[str, dict[str, float]]) -> str:
    names = list(next(iter(results.values())))
    lines = [["method", *names]] + [
        [
            method,
            *(
                str(value) if isinstance(value, int) else f"{value:.4f}"
                for value in scores.values()
            ),
        ]
        for method, scores in results.items()
    ]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    return "\n".join(
        "  ".join([line[0].ljust(first), *map(str.rjust, line[1:], widths)]) for line in lines
    )


def _label_fields(labels: Iterable[object], separator: str) -> Fields:
    """Quoted labels, each with its separator. A leading ' keeps a spreadsheet from running one."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=separator, lineterminator="\r\n")
    texts = ("'" + text if _FORMULA.match(text) else text for text in map(str, labels))
    lengths = [writer.writerow([text, ""]) for text in texts]
    buffer.seek(0)
    return np.array([buffer.read(length)[:-2].encode() for length in lengths], "S")


def _heading(names: Iterable[object], separator: str) -> bytes:
    return b"".join(_label_fields(names, separator))[:-1] + b"\n"


def _decimals(probabilities: NDArray[np.float64], ending: str) -> Fields:
    """Six decimals. Never 0 or 1, which in a wide table are the observed answers."""
    millionths = np.clip(np.rint(probabilities * 1e6), 1, 999_999).astype(np.int32)
    high, low = np.divmod(millionths, 1000)
    return np.strings.add(_HIGH_DIGITS[high], np.strings.add(_LOW_DIGITS, ending.encode())[low])


def _lines(*columns: Fields) -> bytes:
    """Join fields side by side, without the zeros that pad them to one length."""
    if len(columns[0]) == 0:
        return b""
    padded = np.hstack([column.view(np.uint8).reshape(len(column), -1) for column in columns])
    return bytes(padded[padded != 0])
