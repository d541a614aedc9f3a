"""Working out a table's layout. Where two readings are possible, the user is asked."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from onebit.data.coding import BLANK, STRAY, Coding, Key, key_of
from onebit.data.formats.table import Table
from onebit.data.roles import ROLES, refuse_labels_as_ratings, role_of
from onebit.errors import InputError

Name = str | int  # a column's header, or its number from 0

_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}.*")
_EARLIEST_TIMESTAMP = 1e8
_TRIPLE = 3


class NoAnswersError(InputError):
    """A table ends after its header. Among other files, it is passed over."""


@dataclass(frozen=True)
class Request:
    """What the user said of the layout."""

    row: list[Name]
    col: list[Name]
    value: list[Name]
    weight: Name | None
    ignore: list[Name]
    layout: Literal["long", "wide"] | None
    header: bool | None
    time: Name | None = None

    def resolved(self, table: Table) -> "Request":
        given = [*self.row, *self.col, *self.value, *self.ignore, *self.extras]
        long = self.layout == "long" or bool(self.col or self.extras)
        meant = dict(zip(given, numbered(given, table, self.header, long=long), strict=True))
        row, col, value, ignore = (
            [meant[name] for name in names]
            for names in (self.row, self.col, self.value, self.ignore)
        )
        weight, time = (None if name is None else meant[name] for name in (self.weight, self.time))
        return Request(row, col, value, weight, ignore, self.layout, self.header, time)

    @property
    def extras(self) -> list[Name]:
        """The columns that only a long table can have."""
        return [name for name in (self.weight, self.time) if name is not None]


class Long(NamedTuple):
    header: bool
    row: list[int]
    col: list[int]
    value: int
    weight: int | None
    time: int | None


class Wide(NamedTuple):
    header: bool
    row: list[int]  # empty if the rows have no labels
    values: list[int]


def shown(names: list[str], ends: int = 6, width: int = 30) -> str:
    kept = names if len(names) <= 2 * ends else [*names[:ends], "...", *names[-ends:]]
    return ", ".join(name[:width] or '""' for name in kept)


def column_number(table: Table, name: Name) -> int:
    first = table.sample[0]
    matches = [at for at, text in enumerate(first) if text == name]
    if len(matches) > 1:
        raise InputError(f"Two columns are named {name!r}. Give the number of one, from 0.")
    if matches or (str(name).isdecimal() and int(name) < table.width):
        return matches[0] if matches else int(name)
    raise InputError(
        f"{table.name} has no column {name!r}. Its first line is {shown(first)}. Give one of those "
        "names, or a column's number, from 0."
    )


def numbered(names: Sequence[Name], table: Table, header: bool | None, *, long: bool) -> list[Name]:
    """Digits as a column's number, unless the first line is plainly a header that may have them.

    Otherwise a rating of 3 on the first line would be taken for the name of column "3".
    """
    first = table.sample[0]
    if header is None:
        worded = any(name in first and not str(name).isdecimal() for name in names)
        counted = first == list(map(str, range(table.width)))
        header = table.named or worded or counted or (not long and len(set(first)) == len(first))
    return [int(name) if str(name).isdecimal() and not header else name for name in names]


class Survey:
    """Decides a layout from a table's first records and its first three columns."""

    def __init__(self, table: Table, request: Request, coding: Coding) -> None:
        request = request.resolved(table)
        self.table, self.request, self.coding = table, request, coding
        self.first, *self.body = table.sample
        given = [*request.row, *request.col, *request.value, *request.ignore, *request.extras]
        named = table.named or any(name in self.first for name in given)
        self.header = True if request.header is None and named else request.header
        taken = [*request.ignore, *request.extras]
        left_out = {column_number(self.table, name) for name in taken}
        filled = (at for at in range(table.width) if any(fields[at] for fields in table.sample))
        first_used = next(filled, 0)
        self.columns = [at for at in range(first_used, table.width) if at not in left_out]

    def layout(self) -> Long | Wide:
        request = self.request
        answered = any(self._is_answer(text) and text for text in self.first[2:])
        headed = (
            not answered or all(map(role_of, self.first)) if self.header is None else self.header
        )
        if headed and not self.body:
            raise NoAnswersError(f"{self.table.name} has a header and no answers.")
        if request.layout == "wide" or (request.layout is None and len(request.value) > 1):
            return self._wide()
        roles = self._named_roles()
        if request.layout == "long" or request.col or request.extras:
            return self._long(roles)
        if len(request.value) == 1 or len(roles) == _TRIPLE or self._looks_long():
            return self._long(roles)
        return self._wide()

    def _named_roles(self) -> dict[str, list[int]]:
        """Columns by role: the user's, and those whose header is the only usual one for a role."""
        roles = {}
        for role in ROLES:
            usual = [at for at in self.columns if role_of(self.first[at]) == role]
            if len(usual) > 1:  # beside `user`, an `id` only numbers the lines
                usual = [at for at in usual if self.first[at].lower() not in ("id", "name")]
            if given := getattr(self.request, role):
                roles[role] = [column_number(self.table, name) for name in given]
            elif len(usual) == 1 and self.header is not False:
                roles[role] = usual
        return roles

    def _is_answer(self, text: str) -> bool:
        """With a threshold every number has a meaning, but one far past it is more likely an id."""
        key, threshold = key_of(text), self.coding.threshold
        if threshold is not None and isinstance(key, float) and key.is_integer():
            return abs(key) <= 10 * (abs(threshold) + 1) or key in (self.coding.missing or ())
        return self.coding.meaning(key) != STRAY

    def _holds_answers(self, columns: Iterable[int]) -> bool:
        return all(map(self._is_answer, {fields[at] for at in columns for fields in self.body}))

    def _repeats(self, at: int) -> bool:
        column = self.table.column(at)
        filled = np.count_nonzero(column.codes) if column.has_blank else len(column.codes)
        return bool(filled > len(column.distinct) - column.has_blank) or self._first_recurs(at)

    def _first_recurs(self, at: int) -> bool:
        return bool(self.first[at]) and self.first[at] in self.table.column(at).distinct

    def _looks_long(self) -> bool:
        if len(self.columns) < _TRIPLE:
            return False
        first, second, third, *more = self.columns
        if more:
            return len(more) == 1 and all(_is_time(fields[more[0]]) for fields in self.body)
        if any(key_of(fields[second]) == BLANK for fields in self.body) and self._holds_answers(
            [second]
        ):
            return False
        if not self._holds_answers([first]) and self._repeats(first):
            return True
        seconds = self.table.column(second).distinct
        if self.coding.threshold is None and not all(map(self._is_answer, seconds)):
            return True
        if not all(isinstance(key_of(text), float) or not text for text in seconds):
            return not all(map(self._is_answer, seconds))
        if self._holds_answers([first]):
            pairs = [(fields[first], fields[second]) for fields in self.table.sample]
            if self.coding.threshold is None and len(set(pairs)) < len(pairs):
                return False
            if self._exceeds(first, [third]) or self._exceeds(second, [third]):
                return True
        raise InputError(
            f"The three columns of {self.table.name} could be a row, a column and a value, or one "
            'row of a table. Pass `layout="long"` or `layout="wide"`.'
        )

    def _exceeds(self, column: int, others: Sequence[int]) -> bool:
        """Whether a column holds a number above all of those in the others."""

        def highest(columns: Sequence[int]) -> float:
            keys = (key_of(fields[at]) for at in columns for fields in self.body)
            return max((key for key in keys if isinstance(key, float)), default=0)

        return highest([column]) > highest(others) + 1

    def _long(self, roles: dict[str, list[int]]) -> Long:
        if len(roles) < _TRIPLE:  # usual headers are trusted only as a full set
            roles = {role: found for role, found in roles.items() if getattr(self.request, role)}
        taken = [at for found in roles.values() for at in found]
        free = [at for at in self.columns if at not in taken]
        if len(free) > _TRIPLE - len(roles) and all(
            _is_time(fields[free[-1]]) for fields in self.body
        ):
            free.pop()
        wanted = [role for role in ROLES if role not in roles]
        if len(free) < len(wanted) or (
            wanted and len(free) > len(wanted) and self.request.layout is None
        ):
            raise self._name_the_columns()
        roles |= {role: [at] for role, at in zip(wanted, free, strict=False)}
        if len(set(taken)) < len(taken) or len(roles["value"]) > 1:
            raise InputError(
                "`row`, `col` and `value` must be different columns, and `value` only one."
            )
        weight, time = (
            None if name is None else column_number(self.table, name)
            for name in (self.request.weight, self.request.time)
        )
        row, col, (value,) = roles["row"], roles["col"], roles["value"]
        if value == time:
            raise InputError("The column of answers cannot also be the `time`.")
        header = self._heads_long(row[0], col[0], value) if self.header is None else self.header
        return Long(header, row, col, value, weight, time)

    def _heads_long(self, row: int, col: int, value: int) -> bool:
        if role_of(self.first[row]) and role_of(self.first[col]):
            return True
        recurs = self._first_recurs(row) or self._first_recurs(col)
        key = key_of(self.first[value])
        if recurs or isinstance(key, float) or key == BLANK:
            return False
        # "y" is both a usual header and an answer.
        if self.coding.meaning(key) == STRAY or all(
            isinstance(key_of(fields[value]), float) or not fields[value] for fields in self.body
        ):
            return bool(self.body)
        if key != "y":
            return False
        raise InputError(
            f"The first line of {self.table.name} could be a header or an answer. Pass "
            "`header=True` or `header=False`."
        )

    def _wide(self) -> Wide:
        request = self.request
        if request.col or request.extras:
            raise InputError(
                "A wide table has no `col`, `weight` or `time`: its header names its columns."
            )
        row = [column_number(self.table, name) for name in request.row]
        values = [column_number(self.table, name) for name in request.value]
        free = [at for at in self.columns if at not in {*row, *values}]
        if not row and free and (values or self._holds_labels(free[0], free[1:])):
            row = [free.pop(0)]
        elif not row and len(free) > 1 and role_of(self.first[free[-1]]) == "row":
            row = [] if self._holds_answers(free[-1:]) else [free.pop()]
        values = values or free
        if not values:
            raise InputError(
                f"{self.table.name} has one column. Separate its fields by commas or tabs."
            )
        if request.layout is None and not request.value and not self._looks_wide(row, values):
            raise self._name_the_columns()
        if self.coding.threshold is not None and not request.value:
            refuse_labels_as_ratings(self.first[at] for at in values)
        return Wide(
            self._heads_wide(row, values) if self.header is None else self.header, row, values
        )

    def _looks_wide(self, row: list[int], values: list[int]) -> bool:
        """Whether to go on. A few stray values are then reported as such, with their place."""
        if self._holds_answers(values):
            return self.coding.threshold is None or self._share_a_scale(values)
        if self.coding.threshold is not None or (row and self._repeats(row[0])):
            return False
        texts = [{fields[at] for fields in self.body} - {""} for at in values]
        words = [
            column for column in texts if all(isinstance(key_of(text), str) for text in column)
        ]
        foreign = [column for column in words if column and not any(map(self._is_answer, column))]
        return len(foreign) in (0, len(values))

    def _share_a_scale(self, values: list[int]) -> bool:
        """A threshold gives any number a meaning, so an id or an age could pass for ratings."""
        columns = (
            {key_of(fields[at]) for fields in self.body} - (self.coding.missing or set())
            for at in values
        )
        numbers = [
            found for keys in columns if (found := [key for key in keys if isinstance(key, float)])
        ]
        top = max(
            float(np.median([max(found) for found in numbers] or 0)), self.coding.threshold or 0
        )
        named = any(role_of(self.first[at]) in ("row", "col") for at in values)
        return not named and all(max(found) <= top + abs(top) / 2 + 1 for found in numbers)

    def _holds_labels(self, at: int, others: list[int]) -> bool:
        if (
            self.first[at] == ""
            and all(self.first[other] for other in others)
            and all(f[at] for f in self.body)
        ):
            return len({fields[at] for fields in self.body}) == len(self.body)
        if role_of(self.first[at]) == "row":
            return True
        texts = [fields[at] for fields in self.body]
        if self.coding.threshold is not None and len(set(texts)) == len(texts):
            keys = [key_of(text) for text in texts]
            if _counts_up(keys) or (
                self._exceeds(at, others) and all(str(t).isdecimal() for t in texts)
            ):
                return True
        # One stray among answers is a bad value, to be reported as one.
        strays = {text for text in texts if not self._is_answer(text)}
        return len(strays) > 1 or (bool(strays) and len(set(texts)) == len(texts))

    def _heads_wide(self, row: list[int], values: list[int]) -> bool:
        if row and (self.first[row[0]] == "" or role_of(self.first[row[0]])):
            return True
        names = [self.first[at] for at in values]
        keys = [key_of(name) for name in names]
        words = sum(isinstance(key, str) and self.coding.meaning(key) == STRAY for key in keys)
        if 2 * words >= len(names):
            return True
        strays = sum(not self._is_answer(name) for name in names)
        return len(set(names)) == len(names) and (strays > 1 or _counts_up(keys))

    def _name_the_columns(self) -> InputError:
        return InputError(
            f"Cannot tell what the columns of {self.table.name} are: {shown(self.first)}. For one "
            "answer on each line, name `row`, `col` and `value`. For a table with a column for "
            'each question, pass `layout="wide"`, and `ignore` for any other columns.'
        )


def _is_time(text: str) -> bool:
    key = key_of(text)
    return key >= _EARLIEST_TIMESTAMP if isinstance(key, float) else bool(_DATE.fullmatch(text))


def _counts_up(keys: Sequence[Key]) -> bool:
    """0, 1, 2, ... or 1, 2, 3, ...: a numbering, and no row of answers."""
    return len(keys) >= _TRIPLE and any(
        all(key == number for number, key in enumerate(keys, start)) for start in (0, 1)
    )
