"""Answers in partitions, which no one process has to hold."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onebit.data.cells import Cells, Duplicates, long_cells
from onebit.data.coding import MISSING, YES, Coding, Listed
from onebit.data.encoded import Encoded, encode
from onebit.data.labels import label_column
from onebit.data.layout import shown
from onebit.data.paths import find_files, folder_keys
from onebit.data.roles import ROLES, role_of
from onebit.data.sources import Names, listed
from onebit.errors import InputError, require_choice

_TIME = re.compile("time|date", re.IGNORECASE)
RECORDS_IN_A_PIECE = 2**22  # of a Parquet file, if its row groups allow


@dataclass(frozen=True)
class Piece:
    """Some row groups of a Parquet file."""

    path: Path
    groups: list[int]


class Partitioned:
    """A long table for `fit(data, client=...)`: a Dask frame, or Parquet that the workers can read.

    Args:
        source: The frame, or a folder, a pattern or a list of Parquet files.
        row, col, value: The columns. Left out, they are those with usual headers such as `user`,
            `item` and `rating`, or else the only three.
        weight, yes, no, missing, threshold, duplicates: As for `Observations.from_frame`.
    """

    def __init__(
        self,
        source: Any,
        row: Names | None = None,
        col: Names | None = None,
        value: str | int | None = None,
        weight: str | int | None = None,
        *,
        yes: Listed = None,
        no: Listed = None,
        missing: Listed = None,
        threshold: float | None = None,
        duplicates: Duplicates = "error",
    ) -> None:
        require_choice("duplicates", duplicates, ("error", "keep", "first", "last"))
        self.duplicates = duplicates
        self.frame = source if is_dask_frame(source) else None
        self.pieces: list[Piece] = []
        if self.frame is None:
            self.pieces, names = _pieces(find_files(source))
        else:
            self.frame = source if source.index.name is None else source.reset_index()
            names = list(self.frame.columns)
        rows, cols, values, weights = _columns(
            names, [listed(each) for each in (row, col, value)], listed(weight)
        )
        self.reader = Reader(rows, cols, values, weights, Coding.of(yes, no, missing, threshold))


def is_dask_frame(source: object) -> bool:
    return hasattr(source, "npartitions") and hasattr(source, "columns")


def _pieces(files: list[Path]) -> tuple[list[Piece], list[str]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    pieces, names = [], None
    for path in files:
        try:
            path.stat()
            metadata = pq.read_metadata(path)
        except FileNotFoundError:
            raise InputError(f"There is no file {path}.") from None
        except (OSError, pa.ArrowException) as error:
            raise InputError(
                f"Workers read only Parquet, and {path} cannot be read as that: {error}. Read any "
                "other table with `onebit.read`."
            ) from error
        if metadata.num_rows == 0:
            continue
        own = list(dict.fromkeys([*metadata.schema.to_arrow_schema().names, *folder_keys(path)]))
        names = names or [name for name in own if not name.startswith("__")]
        if absent := set(names).difference(own):
            raise InputError(f"{path} lacks the column {absent.pop()!r}, which other files have.")
        sizes = [metadata.row_group(at).num_rows for at in range(metadata.num_row_groups)]
        numbers = (np.cumsum(sizes) - sizes) // RECORDS_IN_A_PIECE
        groups = (np.flatnonzero(numbers == number).tolist() for number in np.unique(numbers))
        pieces += [Piece(path.resolve(), each) for each in groups]
    if not names:
        raise InputError("There is nothing to fit: the files hold no records.")
    return pieces, names


def _columns(names: list[Any], given: list[list[Any]], weight: list[Any]) -> list[list[Any]]:
    def known(name: Any) -> Any:
        if name not in names and not (str(name).isdecimal() and int(name) < len(names)):
            raise InputError(f"There is no column {name!r} among {shown(list(map(str, names)))}.")
        return name if name in names else names[int(name)]

    *given, weight = ([known(name) for name in each] for each in (*given, weight))
    free = [name for name in names if not any(name in each for each in (*given, weight))]
    usual = [
        own or [name for name in free if role_of(str(name)) == role]
        for own, role in zip(given, ROLES, strict=True)
    ]
    if all(own or len(each) == 1 for own, each in zip(given, usual, strict=True)):
        return [*usual, weight]
    if len(free) != given.count([]) or any(map(_TIME.search, map(str, free))):
        raise InputError(
            f"Cannot tell what the columns {shown(list(map(str, names)))} are. Name `row`, `col` "
            "and `value`. Workers read only a long table, with one answer in each record."
        )
    return [*(own or [free.pop(0)] for own in given), weight]


class Census(NamedTuple):
    """What some partitions hold, in space that grows only with their labels."""

    labels: tuple[NDArray[Any], ...]  # sorted, for the rows and for the columns
    counts: tuple[NDArray[np.float64], ...]
    values: dict[tuple[Any, ...], str]  # each set of values that a partition has, and one's name
    answers: int  # that have any weight
    yeses: int

    @classmethod
    def of(cls, cells: Cells, values: dict[tuple[Any, ...], str]) -> Census:
        order = [np.argsort(labels.values, kind="stable") for labels in cells.labels]
        sides = list(zip(cells.labels, cells.positions, order, strict=True))
        answers = cells.answers if cells.weight is None else cells.answers[cells.weight > 0]
        return cls(
            tuple(labels.values[at] for labels, _, at in sides),
            tuple(
                np.bincount(places, minlength=len(at))[at].astype(np.float64)
                for _, places, at in sides
            ),
            values,
            int(np.count_nonzero(answers != MISSING)),
            int(np.count_nonzero(answers == YES)),
        )

    @classmethod
    def joined(cls, parts: Sequence[Census]) -> Census:
        labels, counts = [], []
        for axis in 0, 1:
            sides = [part.labels[axis] for part in parts]
            if len({side.dtype for side in sides if len(side)}) > 1:
                raise InputError(
                    "Labels are integers in some partitions and text in others. Make them all text."
                )
            distinct, codes = Encoded.of(
                np.concatenate([side for side in sides if len(side)] or sides)
            )
            labels.append(distinct)
            counts.append(
                np.bincount(codes, np.concatenate([part.counts[axis] for part in parts])).astype(
                    np.float64
                )
            )
        values = functools.reduce(dict.__or__, (part.values for part in parts))
        answers, yeses = (sum(each) for each in zip(*(part[-2:] for part in parts), strict=True))
        return cls(tuple(labels), tuple(counts), values, answers, yeses)


@dataclass(frozen=True)
class Reader:
    """Turns one partition into cells with labels of its own, on a worker."""

    row: list[Any]
    col: list[Any]
    value: list[Any]
    weight: list[Any]
    coding: Coding

    @property
    def columns(self) -> list[Any]:
        return list(dict.fromkeys([*self.row, *self.col, *self.value, *self.weight]))

    def __call__(self, partition: Any) -> tuple[Cells, Census]:
        name, coded = "a partition", encode
        if isinstance(partition, Piece):
            name, partition, coded = str(partition.path), self._read(partition), _as_in_a_file
        try:
            rows, cols = (
                label_column([coded(partition[each]) for each in side])
                for side in (self.row, self.col)
            )
            values = encode(partition[self.value[0]])
            weight = partition[self.weight[0]] if self.weight else None
            cells = long_cells(rows, cols, values, self.coding, weight)
        except InputError as error:
            raise InputError(f"In {name}: {error}") from None
        told = self.coding.threshold is None and len(values.distinct) > 0
        return cells, Census.of(cells, {tuple(values.distinct): name} if told else {})

    def _read(self, piece: Piece) -> Any:
        import pyarrow as pa
        import pyarrow.parquet as pq

        try:
            with pq.ParquetFile(piece.path) as file:
                stored = [name for name in self.columns if name in file.schema_arrow.names]
                table = file.read_row_groups(piece.groups, stored, use_threads=False)
            keys = folder_keys(piece.path)
            return {
                name: table[name]
                if name in stored
                else pa.repeat(pa.scalar(keys[name], pa.string()), len(table))
                for name in self.columns
            }
        except (OSError, pa.ArrowException) as error:
            raise InputError(f"A worker cannot read {piece.path}: {error}.") from error


def _as_in_a_file(values: Any) -> Encoded:
    """Any label but an integer is spelled and trimmed, as `read` does."""
    import pyarrow as pa

    from onebit.data.arrow import encode_arrow

    whole = pa.types.is_integer(values.type) and not values.null_count
    return encode(values) if whole else encode_arrow(values, as_text=True)
