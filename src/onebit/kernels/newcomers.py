"""Which lines a batch of new answers is about, and folding each of them in.

One row takes microseconds, so all the work on the answers is here, and none in NumPy.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from onebit.kernels.compiling import allocating_kernel, kernel
from onebit.kernels.folding import Floats, Settings, Work, fold_line, work_sizes
from onebit.kernels.grouping import Chunk
from onebit.kernels.memory import CACHE_LINE, LANES

Positions: TypeAlias = NDArray[np.int32]
Flags: TypeAlias = NDArray[np.bool_]


@kernel
def choose_lines(
    rows: Positions,
    cols: Positions,
    row_places: Positions,
    col_places: Positions,
    answered: tuple[Flags, Flags],
    replaced: int,
    chosen: Flags,
) -> tuple[tuple[int, int], int, bool]:
    """Mark the rows and then the columns to fold in, from their places in the model (-1 if none).

    Those are the lines that it lacks, and where it has both of a cell's lines, the one with no
    answers yet, or else the one on the axis that is `replaced`. Returns how many rows and columns
    are marked, a cell with neither (or -1), and whether any has both.
    """
    first_col, (rows_answered, cols_answered) = len(row_places), answered
    for row in range(first_col):
        chosen[row] = row_places[row] < 0
    for col in range(len(col_places)):
        chosen[first_col + col] = col_places[col] < 0
    for at in range(len(rows)):
        row, col = row_places[rows[at]], col_places[cols[at]]
        if row >= 0 and (
            not rows_answered[row] or (replaced == 0 and col >= 0 and cols_answered[col])
        ):
            chosen[rows[at]] = True
    crossing = False
    for at in range(len(rows)):
        col = col_places[cols[at]]
        if col >= 0 and (replaced == 1 or not chosen[rows[at]]):
            if cols_answered[col] and replaced != 1:
                return (0, 0), at, False
            chosen[first_col + cols[at]] = True
    for at in range(len(rows)):
        crossing |= chosen[rows[at]] and chosen[first_col + cols[at]]
    return (chosen[:first_col].sum(), chosen[first_col:].sum()), -1, crossing


@allocating_kernel
def fold_lines(
    lines: Positions,
    partners: Positions,
    answers: NDArray[np.int8],
    weights: NDArray[np.float64],
    slots: Positions,
    places: Positions,
    own: Floats,
    answered: Flags,
    other: Floats,
    tie: Floats,
    numbers: tuple[int, float, float, float, float, float, float, int],
) -> bool:
    """Turn the priors in `own` into posteriors, and mark those that have an answer.

    `slots` gives each line's place in `own`, if that is not its number, and `places` each partner's
    in `other`. An answer that lacks either is left out. `numbers` are `folding.Settings`.
    Returns whether every partner had a place.
    """
    # Each line's answers as a linked list, in their order.
    height = len(answered)
    integers = np.full(2 * height + len(places) + len(lines), -1, np.int64)
    firsts, counts, rest = integers[:height], integers[height : 2 * height], integers[2 * height :]
    met, nexts, counts[:] = rest[: len(places)], rest[len(places) :], 0
    for at in range(len(lines) - 1, -1, -1):
        slot = slots[lines[at]] if len(slots) else lines[at]
        counts_for_something = len(weights) == 0 or weights[at] > 0
        if 0 <= slot < height and places[partners[at]] >= 0 and counts_for_something:
            nexts[at], firsts[slot] = firsts[slot], at
            counts[slot] += 1

    room = min(counts.max(), len(places)) + LANES
    blocks, state, stride = work_sizes(own.shape[2], room)
    memory = np.empty(blocks + state + LANES, own.dtype)
    memory = memory[-np.int64(memory.ctypes.data) % CACHE_LINE // memory.itemsize :]
    work = Work(memory[:blocks], memory[blocks : blocks + state], own.shape[2], stride)
    codes, tally = np.zeros(room, np.uint32), np.zeros(2 * room, own.dtype)
    trials, dissent = tally[:room], tally[room:]
    passed = 0
    for slot in range(height):
        at, cells = firsts[slot], 0
        while at >= 0:  # one entry for each cell, so that repeats and weights are the same thing
            partner, weight = partners[at], weights[at] if len(weights) else 1.0
            if met[partner] < passed:
                met[partner], codes[cells] = passed + cells, 2 * places[partner] + answers[at]
                trials[cells] = dissent[cells] = 0
                cells += 1
            cell = met[partner] - passed
            trials[cell] += weight
            dissent[cell] += weight * (answers[at] != codes[cell] & 1)
            at = nexts[at]
        weighted = cells if len(weights) or cells < counts[slot] else 0
        for cell in range(weighted):
            dissent[cell] /= max(trials[cell], 1e-30)
        if cells:
            held = codes[: cells + LANES], trials[:weighted], dissent[:weighted]
            chunk = Chunk(0, counts, *held, trials)
            fold_line(chunk, own[slot], other, tie, Settings(*numbers), work)
        answered[slot], passed = cells > 0, passed + cells
    return len(places) == 0 or bool(places.min() >= 0)
