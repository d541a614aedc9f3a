"""Voteview's files of roll-call votes."""

import dataclasses

from onebit.data.coding import Coding
from onebit.data.formats.opening import Storage
from onebit.data.formats.table import Table
from onebit.data.layout import Request, shown
from onebit.data.observations import Observations
from onebit.data.paths import Paths, find_files
from onebit.data.reading import read_files
from onebit.errors import InputError

MEMBER, VOTE, CAST = "icpsr", ("congress", "chamber", "rollnumber"), "cast_code"
# Paired and announced positions count as votes. The rest are absent, present, or not a member.
CASTS = Coding.of([1, 2, 3], [4, 5, 6], [0, 7, 8, 9], None)
NO_CODING = Coding.of(None, None, None, None)


def is_voteview(table: Table) -> bool:
    return {MEMBER, VOTE[-1], CAST}.issubset(table.sample[0])


def voteview_preset(table: Table, request: Request, coding: Coding) -> tuple[Request, Coding]:
    if not is_voteview(table):
        return request, coding
    col = request.col or [name for name in VOTE if name in table.sample[0]]
    filled = dataclasses.replace(
        request, row=request.row or [MEMBER], col=list(col), value=request.value or [CAST]
    )
    return filled, CASTS if coding == NO_CODING else coding


def read_voteview(path: Paths) -> Observations:
    """Read a file like S117_votes.csv. Rows are ICPSR numbers, and columns like "117/Senate/1"."""

    def required(table: Table, request: Request, coding: Coding) -> tuple[Request, Coding]:
        if not is_voteview(table):
            raise InputError(
                f"{table.name} begins with {shown(table.sample[0])}, and a Voteview file of votes "
                f"has {MEMBER}, {VOTE[-1]} and {CAST}. Use `onebit.read` for any other table."
            )
        return voteview_preset(table, request, coding)

    request = Request([], [], [], None, [], None, None)
    return read_files(find_files(path), request, NO_CODING, "error", Storage(), required).data
