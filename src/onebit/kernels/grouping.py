"""Counting sort of the observations by row or by column.

A *line* is a row or a column, whichever a kernel is walking, and its *partners* are the lines of
the other kind that it meets. An observation's *code* is `2 * partner + y`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from onebit.kernels.compiling import inline, kernel


class Chunk(NamedTuple):
    """Consecutive lines and their observed cells, whose arrays end in `LANES` spare places."""

    first_line: int
    starts: NDArray[np.int64]  # where each line's cells begin, and the last line's end
    codes: NDArray[np.uint32]
    trials: NDArray[np.floating]  # each cell's summed weight; empty if all are 1
    dissent: NDArray[np.floating]  # the share of it against the code's answer; empty if all are 0
    scores: NDArray[np.floating]  # d log-likelihood / d latent, kept from sweep to sweep


@inline
def partner_slot(chunk: Chunk, at: int) -> int:
    """Twice the partner of one observation: the place of its means in a posterior table."""
    return int(chunk.codes[np.uint64(at)]) & -2


@kernel
def count_lines(lines: NDArray[np.int32], counts: NDArray[np.int64]) -> None:
    for at in range(len(lines)):
        counts[np.uint32(lines[at])] += 1


@kernel
def place_by_line(
    lines: NDArray[np.int32],
    partners: NDArray[np.int32],
    answers: NDArray[np.int8],
    next_free: NDArray[np.int64],
    codes: NDArray[np.uint32],
    order: NDArray[np.int64],
) -> None:
    """Put each observation in its line's next free place. `order`, unless empty, notes which."""
    for at in range(len(lines)):
        line = np.uint32(lines[at])
        place = np.uint64(next_free[line])
        next_free[line] += 1
        codes[place] = 2 * partners[at] + answers[at]
        if len(order):
            order[place] = at


@kernel
def repeats_a_cell(
    starts: NDArray[np.int64], codes: NDArray[np.uint32], last_met: NDArray[np.int32]
) -> bool:
    """Whether any line meets a partner twice. `last_met` holds -1 for each partner."""
    for line in range(len(starts) - 1):
        for at in range(np.uint64(starts[line]), np.uint64(starts[line + 1])):
            if last_met[codes[at] >> 1] == line:
                return True
            last_met[codes[at] >> 1] = line
    return False
