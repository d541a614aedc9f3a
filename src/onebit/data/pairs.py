"""Files of what to ask a model for: cells, with two labels on each line, or lists of labels."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onebit.data.coding import key_of
from onebit.data.encoded import Encoded
from onebit.data.formats.opening import Storage, open_table
from onebit.data.formats.table import Table
from onebit.data.formats.text import text_blocks
from onebit.data.labels import Labels, label_column
from onebit.data.layout import Name, column_number, numbered
from onebit.data.parts import Lines
from onebit.data.paths import name_of
from onebit.data.roles import role_of
from onebit.errors import InputError


def read_pairs(
    path: Path,
    known: tuple[Labels, Labels],
    names: tuple[list[Name], list[Name]],
    header: bool | None,
    storage: Storage,
) -> list[Encoded]:
    """The rows and the columns, as the file spells them. `known` helps to recognise a header."""
    with open_table(path, storage) as table:
        meant = numbered(names[0] + names[1], table, header, long=True)
        names = meant[: len(names[0])], meant[len(names[0]) :]
        numbers = _label_columns(table, names)
        if header is None:
            named = table.named or any(name in table.sample[0] for name in names[0] + names[1])
            header = named or _has_header(table, [found[0] for found in numbers], known)
        lines = Lines(table, numbers[0] + numbers[1], header=header)
        sides = [lines.labels(found) for found in numbers]
    return [_labels(parts, labels) for parts, labels in zip(sides, known, strict=True)]


def read_list(path: Path, known: Labels, encoding: str | None) -> NDArray[Any]:
    """The labels of a text file that has one on each line, in their order."""
    lines = (line for block in text_blocks(path, encoding) for line in block.text.split("\n"))
    texts = np.array([text for text in map(str.strip, lines) if text], object)
    if len(texts) == 0:
        raise InputError(f"{name_of(path)} is empty.")
    distinct, codes = _labels([Encoded.of(texts)], known)
    return np.asarray(distinct[codes])


def _labels(parts: list[Encoded], known: Labels) -> Encoded:
    """Integers if the model's are, unless that would change their spelling."""
    whole = known.values.dtype != object and not any("." in text for text in parts[0].distinct)
    labels, positions = label_column(parts, parse=whole or len(parts) > 1)
    return Encoded(labels.values, positions)


def _label_columns(table: Table, names: tuple[list[Name], list[Name]]) -> list[list[int]]:
    roles = [role_of(name) for name in table.sample[0]]
    if all(names):
        return [[column_number(table, name) for name in side] for side in names]
    if any(names) or table.width < 2:
        raise InputError(
            f"{table.name} needs a column of row labels and one of column labels. They are its "
            "first two, unless both `row` and `col` are given."
        )
    if roles.count("row") == roles.count("col") == 1:
        return [[roles.index("row")], [roles.index("col")]]
    return [[0], [1]]


def _has_header(table: Table, columns: list[int], known: tuple[Labels, Labels]) -> bool:
    first = [table.sample[0][at] for at in columns]
    if any(labels.find(text) >= 0 for labels, text in zip(known, first, strict=True)):
        return False
    whole = [labels.values.dtype != object for labels in known]
    words = [isinstance(key_of(text), str) for text in first]
    if any(map(role_of, first)) or (any(whole) and all(words)):
        return True
    if not all(words):
        return False
    raise InputError(
        f"The first line of {table.name}, {first}, is a header or a cell that the model does not "
        "know. Pass `header=True` or `header=False`."
    )
