"""Labelled cells on their way to becoming `Observations`: what every source has in common."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from onebit.data.coding import BLANK, MISSING, Coding, key_of
from onebit.data.encoded import Encoded, as_array, encode
from onebit.data.labels import Labels
from onebit.data.times import as_times
from onebit.errors import InputError, require_choice
from onebit.limits import HEAVIEST_WEIGHT

Duplicates: TypeAlias = Literal["error", "keep", "first", "last"]
Placed: TypeAlias = tuple[Labels, NDArray[np.int32]]  # labels, and positions among them


class Cells(NamedTuple):
    """Coded answers, of which some may still be `MISSING` or repeated."""

    labels: tuple[Labels, Labels]
    positions: tuple[NDArray[np.int32], NDArray[np.int32]]
    answers: NDArray[np.int8]
    weight: NDArray[np.float64] | None
    time: NDArray[np.float64] | None = None

    @classmethod
    def joined(cls, parts: list["Cells"]) -> "Cells":
        """Of parts that share their labels."""
        if len(parts) == 1:
            return parts[0]
        labels, positions, answers, *extras = zip(*parts, strict=True)
        rows, cols = map(np.concatenate, zip(*positions, strict=True))
        weight, time = (None if each[0] is None else np.concatenate(each) for each in extras)
        return cls(labels[0], (rows, cols), np.concatenate(answers), weight, time)

    def followed_by(self, other: "Cells") -> "Cells":
        """With another's cells after these. Where one has no weights, its answers count once."""
        if (self.time is None) != (other.time is None):
            raise InputError("Only one of the two has a `time`. Give it to both, or to neither.")
        (rows, row_places), (cols, col_places) = map(Labels.extended, self.labels, other.labels)
        moved = row_places[other.positions[0]], col_places[other.positions[1]]
        parts = [self._replace(labels=(rows, cols)), other._replace(positions=moved)]
        if (self.weight is None) != (other.weight is None):
            ones = (
                np.ones(len(part.answers)) if part.weight is None else part.weight for part in parts
            )
            parts = [part._replace(weight=each) for part, each in zip(parts, ones, strict=True)]
        return self.joined(parts)

    def take(self, which: NDArray[Any] | slice) -> "Cells":
        rows, cols = self.positions
        weight, time = (None if each is None else each[which] for each in (self.weight, self.time))
        return Cells(self.labels, (rows[which], cols[which]), self.answers[which], weight, time)

    def keys(self, dtype: type[np.integer] = np.int64) -> NDArray[Any]:
        """One number for each cell."""
        keys = self.positions[0].astype(dtype)
        keys *= len(self.labels[1])
        return np.add(keys, self.positions[1], out=keys, dtype=dtype, casting="unsafe")

    def observed(self, duplicates: Duplicates) -> "Cells":
        """Settle repeats, and then drop what is missing: a later pass withdraws an earlier vote."""
        require_choice("duplicates", duplicates, ("error", "keep", "first", "last"))
        cells = self
        if duplicates == "error":
            self._refuse_repeats()
        elif duplicates != "keep":
            order = (
                np.arange(len(self.answers))
                if self.time is None
                else self.time.argsort(kind="stable")
            )
            order = order[:: 1 if duplicates == "first" else -1]
            cells = self.take(np.sort(order[np.unique(self.keys()[order], return_index=True)[1]]))
        return cells.take(cells.answers != MISSING) if MISSING in cells.answers else cells

    def _refuse_repeats(self) -> None:
        small = len(self.labels[0]) * len(self.labels[1]) < 2**32
        keys = self.keys(np.uint32 if small else np.int64)  # the first sorts twice as fast
        if (keys[1:] > keys[:-1]).all():
            return
        keys.sort()
        repeats = keys[1:][keys[1:] == keys[:-1]]
        if len(repeats):
            row, col = divmod(int(repeats[0]), len(self.labels[1]))
            raise InputError(
                f"{len(repeats):,} of the values repeat a cell, such as row "
                f"{self.labels[0][row]!r}, column {self.labels[1][col]!r}. If a label is "
                'incomplete, name all its columns. Otherwise pass `duplicates="keep"` for repeated '
                'trials, `duplicates="first"` or `duplicates="last"`.'
            )


def long_cells(
    rows: Placed,
    cols: Placed,
    values: NDArray[Any] | Encoded,
    coding: Coding,
    weight: ArrayLike | None = None,
    time: ArrayLike | Encoded | None = None,
    line: Callable[[int], str] = lambda _index: "",
) -> Cells:
    """From one value for each pair of positions. `line` adds a place in a file to an error."""

    def place(at: int) -> str:
        return _place(rows, cols, at, at) + line(at)

    answers = coding.answers(values, place)
    weights = None if weight is None else _checked_weights(weight, answers, place)
    times = None if time is None else _checked_times(time, answers, place)
    return Cells((rows[0], cols[0]), (rows[1], cols[1]), answers, weights, times)


def wide_cells(
    rows: Placed, cols: Placed, values: NDArray[Any] | Encoded, coding: Coding, hint: str = ""
) -> Cells:
    """From a matrix of values, with a position for each of its rows and columns."""
    try:
        answers = coding.answers(values, lambda at: _place(rows, cols, *divmod(at, len(cols[1]))))
    except InputError as error:
        raise InputError(f"{error}{hint}") from None
    if coding.threshold is not None and coding.missing is None and MISSING not in answers:
        _refuse_unexplained_zeros(values)
    at_row, at_col = np.nonzero(answers != MISSING)
    positions = rows[1][at_row], cols[1][at_col]
    return Cells((rows[0], cols[0]), positions, answers[at_row, at_col], None)


def by_position(count: int) -> Placed:
    return Labels(np.arange(count)), np.arange(count, dtype=np.int32)


def _place(rows: Placed, cols: Placed, row: int, col: int) -> str:
    return f"in row {rows[0][rows[1][row]]!r}, column {cols[0][cols[1][col]]!r}"


def _refuse_unexplained_zeros(values: NDArray[Any] | Encoded) -> None:
    distinct = (values if isinstance(values, Encoded) else encode(values)).distinct
    keys = set(map(key_of, distinct))
    if 0.0 in keys and BLANK not in keys:
        raise InputError(
            "The table has zeros and no blanks, so 0 may mean 'not rated'. Pass `missing=[0]` if "
            "it does, or `missing=[]` if 0 is a rating."
        )


def _checked_times(
    given: ArrayLike | Encoded, answers: NDArray[np.int8], place: Callable[[int], str]
) -> NDArray[np.float64]:
    distinct, codes = given if isinstance(given, Encoded) else encode(given)
    if codes.shape != answers.shape:
        raise InputError(f"`time` must have one entry for each of the {len(answers):,} values.")
    times: NDArray[np.float64] = as_times(distinct)[codes]
    wrong = ~np.isfinite(times) & (answers != MISSING)
    if wrong.any():
        at = int(wrong.argmax())
        raise InputError(
            f"The time {place(at)} is {distinct.item(codes[at])!r}. Times must all be numbers, or "
            "all be dates with the year first, such as 2024-03-01 or 2024-03-01 14:30."
        )
    return times


def _checked_weights(
    given: ArrayLike, answers: NDArray[np.int8], place: Callable[[int], str]
) -> NDArray[np.float64]:
    try:
        weights = as_array(given).astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"`weight` must hold numbers: {error}.") from error
    if weights.shape != answers.shape:
        raise InputError(f"`weight` must have one number for each of the {len(answers):,} values.")
    wrong = ~((weights >= 0) & (weights <= HEAVIEST_WEIGHT)) & (answers != MISSING)
    if wrong.any():
        at = int(wrong.argmax())
        raise InputError(
            f"The weight {place(at)} is {weights[at]:g}. A weight must be a number from 0 to "
            f"{HEAVIEST_WEIGHT:g}."
        )
    return weights
