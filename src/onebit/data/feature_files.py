"""Files of side features: a label, and numbers or categories, on each line."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from onebit.data.coding import key_of
from onebit.data.encoded import Encoded
from onebit.data.features import Feature, is_blank, numbers_in
from onebit.data.formats.opening import Storage, open_table
from onebit.data.formats.table import Table
from onebit.data.labels import Labels, label_column
from onebit.data.layout import Name, column_number, numbered, shown
from onebit.data.parts import Lines
from onebit.data.roles import role_of
from onebit.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_LINE_NUMBERS = re.compile(r"|index|Unnamed: \d+|__index_level_0__")  # as pandas heads them
NEARLY_ALL = 0.9  # of labels are distinct, even if a few repeat by mistake


def read_features(
    path: Path,
    storage: Storage,
    known: Labels,
    columns: Sequence[Name] = (),
    learned: Sequence[Feature] = (),
) -> pd.DataFrame:
    """A frame indexed by label. Without a header, its columns are named by their numbers.

    Args:
        known: Labels that help to find the file's own.
        columns: That of the labels, and then the features, or all the others if none is named.
        learned: A model's features, whose kinds the file's must keep.
    """
    import pandas as pd

    with open_table(path, storage) as table:
        if table.width < 2:
            raise InputError(f"{table.name} needs a column of labels, and one for each feature.")
        columns = numbered(columns, table, None, long=True)
        numbers = [column_number(table, name) for name in columns]
        at = numbers[0] if numbers else _label_column(table, known, learned)
        named = table.named or any(name in table.sample[0] for name in columns)
        header = named or _has_header(table, at, known)
        names = table.sample[0] if header else list(map(str, range(table.width)))
        kept = numbers[1:] or [
            number
            for number, name in enumerate(names)
            if number != at and not _LINE_NUMBERS.fullmatch(name)
        ]
        lines = Lines(table, [at, *kept], header=header)
        labels, positions = label_column(lines.labels([at]), parse=True)
        as_text = {feature.name for feature in learned if feature.categories}
        values = [_values(lines.column(number), names[number] in as_text) for number in kept]
    index = pd.Index(labels.values[positions], name=names[at] or str(at))
    frame = pd.DataFrame(dict(enumerate(values)), index)
    return frame.set_axis([names[number] for number in kept], axis=1)


def _label_column(table: Table, known: Labels, learned: Sequence[Feature]) -> int:
    first, taken = table.sample[0], {feature.name for feature in learned}
    matches = {}
    for at in range(table.width):
        texts = [fields[at] for fields in table.sample[1:] if any(fields)]
        fractions = any(isinstance(key := key_of(text), float) and key % 1 for text in texts[:9])
        if first[at] not in taken and len(set(texts)) >= NEARLY_ALL * len(texts) and not fractions:
            matches[at] = np.count_nonzero(known.find(table.column(at).distinct) >= 0)
    # New labels match nothing, but then a model has said which columns are features.
    found = [at for at, count in matches.items() if count or learned]
    found = [at for at in found if not _LINE_NUMBERS.fullmatch(first[at])] or found
    found = [at for at in found if role_of(first[at]) in ("row", "col")] or found
    found = [at for at in found if 2 * matches[at] >= max(map(matches.__getitem__, found))]
    if len(found) > 1 and found[0] != 0:
        raise InputError(
            f"The labels of {table.name} could be in any of {shown([first[at] for at in found])}. "
            "Name their column with --row-feature-columns or --col-feature-columns."
        )
    return found[0] if found else 0


def _has_header(table: Table, at: int, known: Labels) -> bool:
    first, *body = table.sample
    if not first[at] or role_of(first[at]):
        return True
    if known.find(first[at]) >= 0 or isinstance(key_of(first[at]), float):
        return False
    if known.values.dtype != object:
        return True
    others = [(number, text) for number, text in enumerate(first) if number != at]
    if len(others) > 2 and all(text == str(place) for place, (_, text) in enumerate(others)):
        return True
    return not all(
        isinstance(key_of(text), float) or any(text == fields[number] for fields in body)
        for number, text in others
    )


def _values(column: Encoded, as_text: bool) -> NDArray[Any]:
    if not as_text and (numbers := numbers_in(column)) is not None:
        return numbers
    return np.where(is_blank(column.distinct), np.array(None), column.distinct).take(column.codes)
