"""The names of rows or columns: all integers or all text."""

import functools
import itertools
import numbers
import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from onebit.data.encoded import Encoded, as_array, encode
from onebit.errors import InputError

# As a program writes an integer, also after a detour through floats. "007" is text.
_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,18})(\.0+)?")
MIDNIGHT = " 00:00:00"
_INTEGER = int, np.integer
_INTEGERS = np.dtype(np.int64)
# No-break spaces, a space with no width, and the byte order mark of a file that was appended.
_UNSEEN = str.maketrans("\u00a0\u202f", "  ", "\u200b\ufeff")


@dataclass(frozen=True, eq=False)
class Labels:
    """Distinct labels in a fixed order. `values` holds int64, or `str` objects."""

    values: NDArray[Any]

    def __post_init__(self) -> None:
        self.values.flags.writeable = False

    @classmethod
    def in_order(cls, given: ArrayLike) -> Self:
        """From a list with no repeats, such as a frame's index."""
        whole = isinstance(given, list) and set(map(type, given)) == {int}
        values = np.fromiter(given, np.int64) if whole else plain_labels(as_array(given))  # type: ignore[arg-type]
        if values.ndim != 1 or not (
            (values[1:] > values[:-1]).all() or len(set(values.tolist())) == len(values)
        ):
            raise InputError("Labels must be a list with no repeats.")
        return cls(values)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, position: int) -> int | str:
        label: int | str = self.values.item(position)
        return label

    def find(self, wanted: ArrayLike) -> NDArray[np.int32]:
        """The position of each label, or -1. 14226, 14226.0 and "14226" find each other."""
        plain = type(wanted) is np.ndarray and wanted.dtype is _INTEGERS
        asked: NDArray[Any] = wanted if plain else as_labels(wanted)  # type: ignore[assignment]
        if (plain or asked.dtype.kind == "i") and self._table is not None:
            # Clipping sends every label outside the range to a -1 at either end.
            return np.asarray(self._table.take(asked - self._before, None, None, "clip"))
        labels = asked.ravel().tolist()
        if labels and not isinstance(labels[0], Hashable):
            raise InputError(
                f"Give labels one by one or in a list, not a {type(labels[0]).__name__}."
            )
        found = np.fromiter(map(self._positions.get, labels, itertools.repeat(-1)), np.int32)
        for at in np.flatnonzero(found < 0):
            found[at] = self._find_respelled(labels[at])
        return found.reshape(asked.shape)

    def find_exactly(self, label: object) -> int | None:
        """A quick `find` for one label. `None` if it takes a search among other spellings."""
        if isinstance(label, str):
            return self._positions.get(label) if self.values.dtype != _INTEGERS else None
        if not isinstance(label, _INTEGER) or type(label) is bool or self.values.dtype != _INTEGERS:
            return None
        if self._table is None:
            return self._positions.get(label, -1)
        place = int(label) - self._before.item()
        return int(self._table.item(place)) if 0 <= place < len(self._table) else -1

    def extended(self, others: "Labels") -> tuple["Labels", NDArray[np.int32]]:
        """These and then the others that are new, with the position of each of the others."""
        places = self.find(others.values)
        new = others.values[places < 0]
        if len(new) == 0:
            return self, places
        places[places < 0] = len(self) + np.arange(len(new))
        old = self.values
        if old.dtype != new.dtype:  # integers stay so while every label spells one
            new = plain_labels(new, parse=True) if new.dtype == object and len(old) else new
        if old.dtype != new.dtype:
            old, new = (np.array(list(map(str, each.tolist())), object) for each in (old, new))
        return Labels(np.concatenate([old, new])), places

    def unknown(
        self, wanted: ArrayLike, found: NDArray[np.int32], kind: str, mend: str
    ) -> InputError:
        absent = as_labels(wanted)[found < 0].tolist()
        others = f" (nor {len(absent) - 1:,} more of those asked for)" if len(absent) > 1 else ""
        return InputError(
            f"There is no {kind} labelled {absent[0]!r}{others}. Labels are names, not positions, "
            f"and look like {', '.join(map(repr, self.values[:3].tolist()))}. {mend}"
        )

    @functools.cached_property
    def _positions(self) -> dict[object, int]:
        return {label: position for position, label in enumerate(self.values.tolist())}

    @functools.cached_property
    def _before(self) -> NDArray[np.int64]:
        """One less than the lowest label."""
        return np.asarray(self.values.min() - 1)

    @functools.cached_property
    def _table(self) -> NDArray[np.int32] | None:
        """Positions by label, if the labels are integers that lie close together."""
        if self.values.dtype == object or len(self) == 0:
            return None
        lowest, highest = int(self.values.min()), int(self.values.max())
        if abs(lowest) > 2**62 or highest - lowest > min(1024 * len(self), 16 * len(self) + 2**20):
            return None
        table = np.full(highest - lowest + 3, -1, np.int32)
        table[self.values - self._before] = np.arange(len(self))
        return table

    def _find_respelled(self, label: object) -> int:
        spellings: list[object] = [] if label is None else [text_of(label)]
        if spellings and (whole := _whole(spellings[0])) is not None:
            spellings += [whole, str(whole), f"{whole}.0"]
        elif spellings:  # an accent can be part of its letter or follow it, and a date have a time
            text = str(spellings[0])
            spellings += [unicodedata.normalize(form, text) for form in ("NFC", "NFD")]
            spellings += [text.removesuffix(MIDNIGHT), text + MIDNIGHT]
        return next((self._positions[each] for each in spellings if each in self._positions), -1)


def as_labels(wanted: ArrayLike) -> NDArray[Any]:
    """In a list, a tuple is one label made of several columns."""
    if isinstance(wanted, list) and wanted and isinstance(wanted[0], tuple):
        return np.array([text_of(label) for label in wanted], object)
    return as_array(wanted)


def _whole(text: object) -> int | None:
    match = _WHOLE.fullmatch(str(text))
    return int(match[1]) if match and abs(int(match[1])) < 2**63 else None


def text_of(label: object) -> str:
    if isinstance(label, tuple):  # several columns: "117/1"
        return "/".join(text_of(part).replace("\\", "\\\\").replace("/", "\\/") for part in label)
    if isinstance(label, bytes):
        return label.decode()
    return str(int(label)) if isinstance(label, float) and label.is_integer() else str(label)


def plain_labels(given: NDArray[Any], *, parse: bool = False) -> NDArray[Any]:
    """Distinct values as int64 if all are whole numbers, else as text.

    With `parse`, text that spells a whole number counts as one, unless two labels would merge.
    """
    if given.dtype.kind == "i":
        return given.astype(np.int64)
    items = given.tolist()
    all_text = set(map(type, items)) == {str}
    if "" in items or (not all_text and any(item is None or item != item for item in items)):
        raise InputError("A row or column label is missing. Every observation needs both.")
    texts = items if all_text else list(map(text_of, items))
    if parse or all(isinstance(item, numbers.Real) for item in items):
        wholes = list(itertools.takewhile(lambda whole: whole is not None, map(_whole, texts)))
        if len(wholes) == len(texts) and len(set(wholes)) == len(set(texts)):
            return np.array(wholes, np.int64)
    if parse and not all(map(str.isascii, texts)):
        return np.array(_without_twins(texts), object)
    return given.astype(object) if all_text else np.array(texts, object)


def _without_twins(texts: list[str]) -> list[str]:
    """Labels that differ only in what no one can see take one spelling. The rest keep theirs."""
    plain = [unicodedata.normalize("NFC", text.translate(_UNSEEN)) for text in texts]
    spellings = Counter(dict(zip(texts, plain, strict=True)).values())
    return [one if spellings[one] > 1 else text for text, one in zip(texts, plain, strict=True)]


def label_column(
    parts: Sequence[Encoded], *, parse: bool = False
) -> tuple[Labels, NDArray[np.int32]]:
    """The sorted labels of one or more columns, and each observation's position among them."""
    first, *others = (part.mapped(plain_labels(part.distinct, parse=parse)) for part in parts)
    if not others:
        return Labels(first.distinct), first.codes.astype(np.int32, copy=False)
    names, codes = [(name,) for name in first.distinct.tolist()], first.codes
    for part in others:
        count, more = len(part.distinct), part.distinct.tolist()
        pairs = encode(codes.astype(np.int64) * count + part.codes)
        pairs = pairs.mapped(pairs.distinct)
        names = [(*names[pair // count], more[pair % count]) for pair in pairs.distinct.tolist()]
        codes = pairs.codes
    return Labels(np.array([text_of(name) for name in names], object)), codes.astype(np.int32)


def label_margin(
    parts: Sequence[Encoded], *, parse: bool = False
) -> tuple[Labels, NDArray[np.int32]]:
    """Like `label_column` for the margin of a wide table, whose order is kept."""
    labels, positions = label_column(parts, parse=parse)
    order = np.argsort(np.unique(positions, return_index=True)[1])
    return Labels(labels.values[order]), np.argsort(order).astype(np.int32)[positions]
