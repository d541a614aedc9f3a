"""Which values mean yes, no and missing. A value that is not accounted for is never guessed."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from onebit.data.encoded import Encoded, encode
from onebit.errors import InputError, require_between

YES, NO, MISSING, STRAY = 1, 0, -1, -2

Listed: TypeAlias = Iterable[object] | float | str | None
Key: TypeAlias = float | str  # a value as it is compared: a number, or lower-case text

BLANK = ""
_BLANKS = {"", "na", "nan", "n/a", "#n/a", "null"}
_YESES = {1.0, "true", "yes", "y"}
_NOES = {0.0, -1.0, "false", "no", "n"}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,(\d{1,2}|\d{4,})")  # "1,234" could be either
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")
_SHOWN = 12


def key_of(value: object) -> Key:
    """ "Yes " and "yes", or 1, "1.0" and "1,0", have one key. Every blank has the key `BLANK`."""
    text = BLANK if value is None else unicodedata.normalize("NFKC", str(value))
    text = text.strip().lower().replace("\N{MINUS SIGN}", "-")
    if _NUMBER.fullmatch(text) or _DECIMAL_COMMA.fullmatch(text):
        return float(text.replace(",", "."))
    return BLANK if text in _BLANKS else text


def keys_of(distinct: NDArray[Any]) -> list[Key]:
    """Beside a decimal comma, 1.250 may be a thousand and more, so it stays text."""
    texts = [value for value in distinct if isinstance(value, str)]
    commas = any(map(_DECIMAL_COMMA.fullmatch, texts))
    doubtful = set(filter(_THOUSANDS.fullmatch, texts)) if commas else ()
    return [str(value) if value in doubtful else key_of(value) for value in distinct]


@dataclass(frozen=True)
class Coding:
    """The user's `yes`, `no`, `missing` and `threshold`. `None` means not given."""

    yes: frozenset[Key] | None
    no: frozenset[Key] | None
    missing: frozenset[Key] | None
    threshold: float | None

    @classmethod
    def of(cls, yes: Listed, no: Listed, missing: Listed, threshold: float | None) -> "Coding":
        coding = cls(_keys(yes), _keys(no), _keys(missing), threshold)
        if threshold is not None:
            require_between("threshold", threshold, -math.inf)
            if yes is not None or no is not None:
                raise InputError("Pass either `threshold`, or `yes` and `no`, not both.")
        listed = [key for keys in (coding.yes, coding.no, coding.missing) for key in keys or ()]
        if twice := [key for key in listed if listed.count(key) > 1]:
            raise InputError(f"{_show(twice[0])} is in two of `yes`, `no` and `missing`.")
        return coding

    def meaning(self, key: Key) -> int:
        for meaning, keys in (YES, self.yes), (NO, self.no), (MISSING, self.missing):
            if keys and key in keys:
                return meaning
        if key == BLANK:
            return MISSING
        if self.threshold is not None:
            return STRAY if isinstance(key, str) else int(key >= self.threshold)
        if self.yes is None and self.no is None:
            return YES if key in _YESES else NO if key in _NOES else STRAY
        return STRAY

    def answers(
        self, values: NDArray[Any] | Encoded, place: Callable[[int], str]
    ) -> NDArray[np.int8]:
        """`YES`, `NO` or `MISSING` for each value. `place` says where the value at an index is."""
        if not isinstance(values, Encoded):
            if values.dtype.kind in "biuf" and (quick := self._plain_numbers(values)) is not None:
                return quick
            values = encode(values.astype(np.int8) if values.dtype == bool else values)
        keys = keys_of(values.distinct)
        meanings = np.array([self.meaning(key) for key in keys], np.int8)
        if self.no is None and self.threshold is None:
            _flag_rival_noes(keys, meanings)
        if STRAY in meanings:
            raise self._stray_error(keys, meanings, values.codes.ravel(), place)
        return np.asarray(meanings[values.codes])

    def require_one_no(self, files: Iterable[tuple[str, NDArray[Any]]]) -> None:
        """Given each file's distinct values: beside another file's -1, a 0 may be a pass."""
        if self.no is not None or self.threshold is not None:
            return
        keys = ((key_of(value), name) for name, distinct in files for value in distinct)
        noes = {key: name for key, name in keys if self.meaning(key) == NO}
        if len(noes) > 1 and not set(noes).isdisjoint((0.0, -1.0)):
            found = " and ".join(f"{name} has {_show(key)}" for key, name in noes.items())
            raise InputError(
                f"The files spell a no in different ways: {found}. List the values in `yes`, `no` "
                "and `missing`."
            )

    def _plain_numbers(self, values: NDArray[Any]) -> NDArray[np.int8] | None:
        """The usual arrays, in a few comparisons and no hashing."""
        if self.yes is not None or self.no is not None or self.missing or np.isinf(values).any():
            return None
        blank = values != values
        yes = values == 1 if self.threshold is None else values >= self.threshold
        rest = values.size - np.count_nonzero(yes) - np.count_nonzero(blank)
        if self.threshold is None and all(np.count_nonzero(values == no) < rest for no in (0, -1)):
            return None
        return np.asarray(np.subtract(yes, blank, dtype=np.int8))

    def _stray_error(
        self,
        keys: list[Key],
        meanings: NDArray[np.int8],
        codes: NDArray[np.integer],
        place: Callable[[int], str],
    ) -> InputError:
        counts: dict[Key, int] = dict.fromkeys(keys, 0)
        for key, count in zip(keys, np.bincount(codes, minlength=len(keys)).tolist(), strict=True):
            counts[key] += count
        common = sorted(counts, key=lambda key: -counts[key])[:_SHOWN]
        common.sort(key=lambda key: (isinstance(key, str), key))
        found = ", ".join(f"{_show(key)} ({counts[key]:,})" for key in common)
        if len(counts) > _SHOWN:
            found += f" and {len(counts) - _SHOWN:,} others"
        first = int(np.argmax(meanings[codes] == STRAY))
        return InputError(
            f"Cannot tell whether {_show(keys[codes[first]])} {place(first)} is a yes, a no or "
            f"missing. The values and their counts are {found}. "
            + self._advice([key for key in common if key != BLANK], keys[codes[first]])
        )

    def _advice(self, keys: list[Key], stray: Key) -> str:
        if self.threshold is not None or (self.yes and self.no):
            where = "`missing`" if self.threshold is not None else "`yes`, `no` or `missing`"
            return f"Correct it, or add it to {where}."
        if set(keys) == {-1.0, 0.0, 1.0}:
            return "If 0 is a pass, give `missing=[0]`; if it is a no, `yes=[1]` and `no=[-1, 0]`."
        if len(keys) == 2 and not set(keys) & _NOES:
            first, second = map(_show, keys)
            return f"Say which is which, as in `yes=[{second}]` and `no=[{first}]`, or the reverse."
        if isinstance(stray, float):
            return (
                "List them in `yes`, `no` and `missing`, or for ratings give the lowest yes, as in "
                "`threshold=4`."
            )
        return "Correct it, or list the values in `yes`, `no` and `missing`."


def _keys(listed: Listed) -> frozenset[Key] | None:
    if listed is None:
        return None
    values = listed if isinstance(listed, Iterable) and not isinstance(listed, str) else [listed]
    truths = [value for value in values if isinstance(value, bool | np.bool_)]
    return frozenset(map(key_of, [*values, *map(int, truths)]))


def _flag_rival_noes(keys: list[Key], meanings: NDArray[np.int8]) -> None:
    """Beside -1 or "no", a 0 may be a pass; beside "no", so may a -1."""
    noes = {key for key, meaning in zip(keys, meanings, strict=True) if meaning == NO}
    rival = 0.0 if 0.0 in noes else -1.0
    if len(noes) > 1:
        meanings[[key == rival for key in keys]] = STRAY


def _show(key: Key) -> str:
    if isinstance(key, float):
        return f"{key:.12g}"
    return repr(key[:40]) if key else "blank"
