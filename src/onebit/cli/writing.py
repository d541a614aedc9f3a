"""Writing a table of labels and probabilities as delimited text or Parquet, in bounded memory.

A completed table can have billions of lines, and the csv module writes a million in a second. So
each label is quoted once, and lines are assembled as arrays of bytes.
"""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from onebit.cli.destination import is_parquet, open_destination

if TYPE_CHECKING:
    import pandas as pd

Fields: TypeAlias = NDArray[np.bytes_]

NUMBER_LENGTH = len("0.123456,")
BATCHES_IN_A_GROUP = 16  # of a Parquet file, whose readers want few and large groups
_FORMULA = re.compile(r"[=+\-@\t\r](?!\d+\.?\d*$)")
_HIGH_DIGITS = np.array([b"0.%03d" % number for number in range(1000)])
_LOW_DIGITS = np.array([b"%03d" % number for number in range(1000)])


class Batch(NamedTuple):
    """Some lines of a `Listing`."""

    positions: Sequence[NDArray[np.integer]]  # in each of its lists of labels
    probabilities: NDArray[np.float64]  # a column for each name left; 0 and 1 are known answers


class Listing(NamedTuple):
    """A table to write: columns of labels, then of probabilities."""

    names: Sequence[object]
    labels: Sequence[NDArray[Any]]
    batches: Iterable[Batch]
    header: bool = True


def write(listing: Listing, output: Path | None) -> None:
    with open_destination(output) as stream:
        if is_parquet(output):
            _write_parquet(listing, stream)
        else:
            stream.writelines(_as_text(listing, _separator(output)))


def write_frame(frame: pd.DataFrame, output: Path | None) -> None:
    """A table that is small enough for pandas, with its index as the first column."""
    frame = frame.reset_index()
    with open_destination(output) as stream:
        if is_parquet(output):
            frame.to_parquet(stream, index=False)
        else:
            for name in frame.columns[[kind.kind == "O" for kind in frame.dtypes]]:
                frame[name] = frame[name].map(_inert, na_action="ignore")
            text = frame.to_csv(
                sep=_separator(output), index=False, float_format="%.6g", lineterminator="\n"
            )
            stream.write(text.encode())


def _separator(output: Path | None) -> str:
    return "\t" if output and output.name.lower().endswith((".tsv", ".tsv.gz")) else ","


def _inert(label: object) -> str:
    """A leading ' keeps a spreadsheet from running a label."""
    text = str(label)
    return "'" + text if _FORMULA.match(text) else text


def _write_parquet(listing: Listing, stream: BinaryIO) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    labels = [pa.array(values) for values in listing.labels]
    names = list(map(str, listing.names))
    names[0] = names[0] or ("" if "row" in names else "row")
    kinds = [column.type for column in labels] + [pa.float64()] * (len(names) - len(labels))
    schema, batches = pa.schema(zip(names, kinds, strict=True)), iter(listing.batches)
    with pq.ParquetWriter(stream, schema, use_dictionary=names[: len(labels)]) as writer:
        while group := list(itertools.islice(batches, BATCHES_IN_A_GROUP)):
            positions = zip(*(batch.positions for batch in group), strict=True)
            named = [
                each.take(np.concatenate(at)) for each, at in zip(labels, positions, strict=True)
            ]
            numbers = np.concatenate([batch.probabilities for batch in group])
            writer.write_table(pa.table([*named, *numbers.T], schema=schema))


def _as_text(listing: Listing, separator: str) -> Iterator[bytes]:
    if listing.header:
        yield b"".join(_label_fields(listing.names, separator))[:-1] + b"\n"
    labels = [_label_fields(values, separator) for values in listing.labels]
    for positions, numbers in listing.batches:
        if len(numbers):
            named = (fields[at] for fields, at in zip(labels, positions, strict=True))
            last = _decimals(numbers[:, -1], "\n")
            yield _lines(*named, _decimals(numbers[:, :-1], separator), last)


def _label_fields(labels: Iterable[object], separator: str) -> Fields:
    """Quoted labels, each with its separator."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=separator, lineterminator="\r\n")
    lengths = [writer.writerow([text, ""]) for text in map(_inert, labels)]
    buffer.seek(0)
    return np.array([buffer.read(length)[:-2].encode() for length in lengths], "S")


def _decimals(probabilities: NDArray[np.float64], ending: str) -> Fields:
    """Six decimals, or a bare 0 or 1."""
    millionths = np.rint(probabilities * 1e6).astype(np.int32, order="C")
    high, low = np.divmod(millionths % 1_000_000, 1000)
    fields = np.strings.add(_HIGH_DIGITS[high], np.strings.add(_LOW_DIGITS, ending.encode())[low])
    for answer in 0, 1:
        fields[probabilities == answer] = f"{answer}{ending}"
    return fields


def _lines(*columns: Fields) -> bytes:
    """Join fields side by side, without the zeros that pad them to one length."""
    parts = [column.view(np.uint8).reshape(len(column), -1) for column in columns if column.size]
    padded = np.hstack(parts)
    return bytes(padded[padded != 0])
