"""The names and parties of a table's rows."""

from __future__ import annotations

import os
import re
import unicodedata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from onebit.data.formats.opening import Storage, open_table
from onebit.data.labels import Labels, label_column, plain_labels, text_of
from onebit.data.layout import shown
from onebit.data.parts import Lines
from onebit.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

# Each column of the result, and the headers that it may have, Voteview's first.
HEADERS = {
    "name": ("bioname", "name"),
    "party": ("party_code", "party"),
    "state": ("state_abbrev", "state"),
}
PARTIES = {"100": "Democrat", "200": "Republican", "328": "Independent"}


def members_of(given: Any, labels: Labels, encoding: str | None = None) -> pd.DataFrame:
    """`name`, `party` and `state` for these labels, as far as a file or a frame has them."""
    import pandas as pd

    if given is None:
        return pd.DataFrame(index=labels.values)
    if isinstance(given, str | os.PathLike):
        given = _read(Path(given), labels, encoding)
    if not isinstance(given, pd.DataFrame):
        raise InputError("`members` must be a file's name, or a pandas frame indexed by label.")
    frame = given.rename(columns=lambda title: str(title).lower())
    frame = frame.set_index("icpsr") if "icpsr" in frame else frame
    frame = frame[~frame.index.duplicated(keep="last")]  # one line for each Congress served
    places = Labels(plain_labels(frame.index.to_numpy())).find(labels.values)
    if places.max() < 0:
        raise InputError(f"`members` has none of the rows, whose labels look like {labels[0]!r}.")

    columns = {}
    for name, headers in HEADERS.items():
        if header := next((each for each in headers if each in frame), None):
            texts = frame[header].astype(object).map(text_of, na_action="ignore").replace("", None)
            if header == "party_code":
                texts = texts.str.removesuffix(".0").replace(PARTIES)
            columns[name] = np.append(texts.to_numpy(object), np.array([None]))[places]
    if not columns:
        raise InputError("`members` needs a column headed name or party.")
    return pd.DataFrame(columns, labels.values)


def _read(path: Path, labels: Labels, encoding: str | None) -> pd.DataFrame:
    """Its labels are in the column that holds most of them."""
    import pandas as pd

    with open_table(path, Storage(encoding)) as table:
        lines = Lines(table, list(range(table.width)), header=True)
        columns = [lines.column(at) for at in range(table.width)]
        matches = [np.count_nonzero(labels.find(column.distinct) >= 0) for column in columns]
        at = (
            table.sample[0].index("icpsr")
            if "icpsr" in table.sample[0]
            else int(np.argmax(matches))
        )
        found, positions = label_column(lines.labels([at]), parse=True)
    texts = {
        title: column.distinct[column.codes]
        for title, column in zip(table.sample[0], columns, strict=True)
    }
    texts.pop("icpsr", None)
    return pd.DataFrame(texts, found.values[positions])


def display_names(members: pd.DataFrame) -> pd.Series[str]:
    """Each row's name, or else its label."""
    labels = members.index.to_series().astype(str)
    return members["name"].fillna(labels) if "name" in members else labels


def find_member(wanted: Any, labels: Labels, members: pd.DataFrame) -> int:
    """The position of a label, or of the one row with all these words in its name."""
    if (place := labels.find([wanted]).item()) >= 0:
        return int(place)
    names, words = display_names(members).tolist(), _words(text_of(wanted))
    found = [at for at, name in enumerate(names) if words and words <= _words(name)]
    by_surname = [at for at in found if words == _words(names[at].partition(",")[0])]
    found = by_surname or found
    if len(found) == 1:
        return found[0]
    if not found:
        hint = "" if "name" in members else " To use names, pass `members`."
        raise InputError(f"No row is labelled or named {wanted!r}.{hint}")
    each = shown([f"{labels[at]} ({names[at]})" for at in found], width=60)
    raise InputError(f"{wanted!r} could be any of {each}. Give more of the name, or the label.")


def _words(name: str) -> set[str]:
    """Without case or accents."""
    letters = (
        char for char in unicodedata.normalize("NFKD", name) if not unicodedata.combining(char)
    )
    return set(re.findall(r"\w+", "".join(letters).casefold()))
