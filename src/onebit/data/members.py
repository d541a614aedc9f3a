"""The names and parties of a table's rows."""

from __future__ import annotations

import os
import re
import unicodedata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from onebit.data.encoded import encode
from onebit.data.formats.opening import Storage, open_table
from onebit.data.labels import Labels, text_of
from onebit.data.layout import shown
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
        given = _read(Path(given), encoding)
    if not isinstance(given, pd.DataFrame):
        raise InputError("`members` must be a file's name, or a pandas frame.")
    frame = given.rename(columns=lambda title: str(title).lower())
    frame = frame.loc[:, ~frame.columns.duplicated()]
    places = _places(frame, labels)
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


def _places(frame: pd.DataFrame, labels: Labels) -> NDArray[np.intp]:
    """Each label's last line, or -1, by the column that has most of them, or else by the index."""

    def by(keys: Any) -> NDArray[np.intp]:
        distinct, codes = encode(np.asarray(keys, object))
        found, places = labels.find(distinct)[codes], np.full(len(labels) + 1, -1)
        places[found] = np.arange(len(found))
        return places[:-1]

    columns = [frame[name] for name in frame if name and not str(name).startswith("unnamed")]
    each = list(map(by, [frame["icpsr"]] if "icpsr" in frame else columns))
    # Line numbers pass for integer labels, so they must have clearly more.
    numbers = frame.index.name is None and frame.index.dtype.kind == "i"
    found = [
        *((places >= 0).sum() for places in each),
        (by(frame.index) >= 0).sum() * (1 - numbers / 2),
    ]
    return [*each, by(frame.index)][int(np.argmax(found))]


def _read(path: Path, encoding: str | None) -> pd.DataFrame:
    import pandas as pd

    with open_table(path, Storage(encoding)) as table:
        distinct, codes = table.cells(range(table.width), header=True)
        return pd.DataFrame(distinct[codes], columns=table.sample[0])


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
