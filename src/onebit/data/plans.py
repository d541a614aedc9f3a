"""Reading several files alike: the first one's layout leads, and the others must match it."""

import dataclasses
from typing import NamedTuple

from onebit.data.coding import Coding
from onebit.data.formats.table import Table
from onebit.data.layout import Long, Name, Request, Survey, Wide, shown
from onebit.data.roles import ROLES, role_of
from onebit.errors import InputError


class Plan(NamedTuple):
    """A file's layout, with its first record."""

    name: str
    first: list[str]
    layout: Long | Wide

    @classmethod
    def of(cls, table: Table, request: Request, coding: Coding, leader: "Plan | None") -> "Plan":
        asked = request if leader is None else leader.request_for(table, request)
        plan = cls(table.name, table.sample[0], Survey(table, asked, coding).layout())
        if leader is not None:
            leader.require_like(plan)
        return plan

    def request_for(self, table: Table, request: Request) -> Request:
        """Ask another file for the same columns: by name if it has them, or else by number."""
        layout, has = self.layout, set(table.sample[0])
        wanted = self._used if layout.header else []
        by_name = bool(wanted) and all(self.first[at] in has for at in wanted)

        def names(columns: list[int]) -> list[Name]:
            return [self.first[at] if by_name else at for at in columns]

        if isinstance(layout, Wide):
            ignored = map(self._title_of, request.ignore)
            ignore = [
                title if title in has else name
                for name, title in zip(request.ignore, ignored, strict=True)
                if title in has or title != name
            ]
            row = request.row or (names(layout.row) if by_name else [])
            return dataclasses.replace(request, row=row, ignore=ignore, layout="wide")
        weight, time = (
            None if at is None else names([at])[0] for at in (layout.weight, layout.time)
        )
        if not by_name and table.width != len(self.first):
            raise self._unlike(table.name, table.sample[0])
        row, col, value = map(names, (layout.row, layout.col, [layout.value]))
        header = None if layout.header and not by_name else request.header
        if len(table.sample) == 1 and not (
            by_name or header or any(map(role_of, table.sample[0][:2]))
        ):
            header = False
        return Request(row, col, value, weight, [], "long", header, time)

    def require_like(self, other: "Plan") -> None:
        if isinstance(self.layout, Wide):
            roles = [len(set(map(role_of, plan.first)) - {None}) for plan in (self, other)]
            if roles[0] < roles[1] == len(ROLES):  # the other is a long table
                raise self._unlike(other.name, other.first)
            for plan in self, other:
                if not (plan.layout.row and plan.layout.header):
                    raise InputError(
                        f"To be joined with other files, {plan.name} needs row labels and a "
                        "header. Add them, or pass `row` and `header=True`."
                    )
        elif other.layout.header and (not self.layout.header or self._titles != other._titles):
            raise self._unlike(other.name, other.first)

    def require_header(self, table: Table) -> None:
        """Before a file of one line is passed over, be sure that the line holds no answer."""
        titles = {text.lower() for text in table.sample[0]}
        if not (table.named or (self.layout.header and titles.issuperset(self._titles))):
            raise self._unlike(table.name, table.sample[0])

    def __str__(self) -> str:
        layout = self.layout

        def names(columns: list[int]) -> str:
            return shown([self.first[at] if layout.header else f"#{at}" for at in columns], 3)

        if isinstance(layout, Wide):
            return f"row: {names(layout.row) or 'by position'}; value: {names(layout.values)}"
        extras = {"weight": layout.weight, "time": layout.time}
        more = "".join(f"; {role}: {names([at])}" for role, at in extras.items() if at is not None)
        labels = f"row: {names(layout.row)}; col: {names(layout.col)}"
        unused = [at for at in range(len(self.first)) if at not in self._used]
        rest = f"; not used: {names(unused)}" if unused else ""
        return f"{labels}; value: {names([layout.value])}{more}{rest}"

    @property
    def _used(self) -> list[int]:
        layout = self.layout
        if isinstance(layout, Wide):
            return layout.row
        extras = [at for at in (layout.weight, layout.time) if at is not None]
        return [*layout.row, *layout.col, layout.value, *extras]

    @property
    def _titles(self) -> list[str]:
        return [self.first[at].lower() for at in self._used]

    def _title_of(self, name: Name) -> Name:
        numbered = name not in self.first and str(name).isdecimal()
        return self.first[int(name)] if numbered else name

    def _unlike(self, name: str, first: list[str]) -> InputError:
        return InputError(
            f"{name} begins with {shown(first)}, and {self.name} with {shown(self.first)}. Files "
            "that are read together need the same columns. Give them the same header."
        )
