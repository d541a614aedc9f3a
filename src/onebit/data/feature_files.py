"""Files of side features: a label, and numbers or categories, on each line."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from onebit.data.coding import BLANK, key_of, keys_of
from onebit.data.encoded import Encoded
from onebit.data.formats.opening import Storage, open_table
from onebit.data.formats.table import Table
from onebit.data.labels import Labels, label_column
from onebit.data.layout import shown
from onebit.data.parts import Lines
from onebit.data.roles import role_of
from onebit.data.times import as_times
from onebit.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

MOSTLY = 0.8  # of a column's values must be numbers or dates, for its few words to count as blanks


def read_features(
    path: Path, known: Labels, encoding: str | None, categories: Collection[str] = ()
) -> pd.DataFrame:
    """The labels are in the column that holds most of `known`, or else the first.

    Without a header the columns are named by number. Those named in `categories` stay text.
    """
    import pandas as pd

    with open_table(path, Storage(encoding)) as table:
        if table.width < 2:
            raise InputError(f"{table.name} needs a column of labels, and one for each feature.")
        at = _label_column(table, known)
        header = table.named or _has_header(table, at, known)
        names = table.sample[0] if header else list(map(str, range(table.width)))
        lines = Lines(table, list(range(table.width)), header=header)
        labels, positions = label_column(lines.labels([at]), parse=True)
        # A column with no name is a frame's line numbers.
        kept = [number for number, name in enumerate(names) if name and number != at]
        columns = [_values(lines.column(number), names[number] in categories) for number in kept]
    frame = pd.DataFrame(dict(enumerate(columns)), pd.Index(labels.values[positions], name="label"))
    return frame.set_axis([names[number] for number in kept], axis=1)


def _label_column(table: Table, known: Labels) -> int:
    matches = {}
    for at in range(table.width):
        texts = [fields[at] for fields in table.sample[1:] if any(fields)]
        # A label can repeat by mistake, but a feature whose values are also labels mostly does.
        if at == 0 or (2 * len(set(texts)) > len(texts) > 2 and (known.find(texts) >= 0).any()):
            matches[at] = np.count_nonzero(known.find(table.column(at).distinct) >= 0)
    best = [at for at, count in matches.items() if count == max(matches.values())]
    named = [at for at in best if role_of(table.sample[0][at])] or best
    named = [at for at in named if table.sample[0][at]] or named
    if not matches[named[0]] or named[0] == 0 or not matches[0] or not table.sample[0][0]:
        return named[0]
    if role_of(table.sample[0][named[0]]) or not role_of(table.sample[0][0]):
        raise InputError(
            f"Two columns of {table.name} could hold the labels: "
            f"{shown([table.sample[0][at] for at in (0, named[0])])}. Delete the one that does not."
        )
    return 0


def _has_header(table: Table, at: int, known: Labels) -> bool:
    first, *body = table.sample
    if not first[at] or role_of(first[at]):
        return True
    if known.find(first[at]) >= 0 or isinstance(key_of(first[at]), float):
        return False
    if known.values.dtype != object:
        return True
    like_values = [
        isinstance(key_of(text), float) or any(text == fields[number] for fields in body)
        for number, text in enumerate(first)
        if number != at
    ]
    return not all(like_values) or len(set(first)) == len(first) > 10


def _values(column: Encoded, as_text: bool) -> NDArray[Any]:
    blank = np.array([key == BLANK for key in keys_of(column.distinct)], bool)
    numbers = np.full(len(blank), np.nan)
    numbers[~blank] = as_times(column.distinct[~blank])
    counts = np.bincount(column.codes, minlength=len(blank))
    if as_text or counts @ ~np.isnan(numbers) < MOSTLY * (counts @ ~blank):
        return np.where(blank, np.array(None), column.distinct).take(column.codes)
    return numbers.take(column.codes)
