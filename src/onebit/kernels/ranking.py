"""Each row's best columns, by the margin that the link turns into a probability.

A margin depends on a cell's variance too, which costs twice what its mean does. But the mean bounds
it, so the variance is found only for the few columns that could beat the worst of those kept.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from onebit.kernels.compiling import inline, kernel
from onebit.kernels.links import steepen_lanes
from onebit.kernels.memory import LANES, load, store
from onebit.kernels.vector import Vector, filled, maximum, sqrt, total, where_less

Floats: TypeAlias = NDArray[np.float32]

GROUP = 4 * LANES  # columns whose means are found at once
TILE = 8  # groups that stay in the nearest cache while all the rows pass


class Columns(NamedTuple):
    """Flat tables of the shape (groups, coordinates, `GROUP`), padded past their `number`."""

    number: int
    means: Floats
    variances: Floats


class Rows(NamedTuple):
    """In units of the link's scale."""

    means: Floats
    blurs: Floats  # what a column's squared means add to a cell's blur, and what its variances do
    most_spread: Floats  # sqrt(1 + blur), at the least certain column there could be
    begins: NDArray[np.int64]  # these two mark each row's sorted stretch of `excluded`
    ends: NDArray[np.int64]
    excluded: NDArray[np.int32]


@inline
def _is_excluded(rows: Rows, row: int, col: int) -> bool:
    low, high = rows.begins[row], rows.ends[row]
    while low < high:
        middle = (low + high) // 2
        if rows.excluded[middle] == col:
            return True
        low, high = (middle + 1, high) if rows.excluded[middle] < col else (low, middle)
    return False


@inline
def _replace_worst(
    margins: Floats, best: NDArray[np.int32], row: int, margin: float, col: int
) -> None:
    """A row of `margins` is a heap with the least first."""
    at, size = 0, margins.shape[1]
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and margins[row, child + 1] < margins[row, child]:
            child += 1
        if margins[row, child] >= margin:
            break
        margins[row, at], best[row, at] = margins[row, child], best[row, child]
        at = child
    margins[row, at], best[row, at] = margin, col


@inline
def _means(rows: Rows, row: int, cols: Columns, first: int) -> tuple[Vector, ...]:
    a = b = c = d = filled(load(cols.means, 0), 0.0)
    for k in range(rows.means.shape[1]):
        mean, at = rows.means[row, k], first + k * GROUP
        a += mean * load(cols.means, at)
        b += mean * load(cols.means, at + LANES)
        c += mean * load(cols.means, at + 2 * LANES)
        d += mean * load(cols.means, at + 3 * LANES)
    return a, b, c, d


@inline
def _margins(
    rows: Rows, row: int, cols: Columns, first: int, mean: Vector, steepening: float
) -> Vector:
    if rows.most_spread[row] == 1:  # a point estimate
        return mean
    spread = filled(mean, 1.0)
    for k in range(rows.means.shape[1]):
        col_mean = load(cols.means, first + k * GROUP)
        spread += rows.blurs[row, 0, k] * col_mean * col_mean
        spread += rows.blurs[row, 1, k] * load(cols.variances, first + k * GROUP)
    clarity = 1.0 / sqrt(spread)
    return steepen_lanes(clarity * mean, clarity, steepening, False)[0]


@inline
def _any_above(values: Vector, bar: float) -> bool:
    return bool(total(where_less(bar, values, 1.0, 0.0)) > 0)


@kernel
def keep_best(
    rows: Rows,
    cols: Columns,
    steepening: float,
    margins: Floats,
    best: NDArray[np.int32],
    spare: Floats,
) -> None:
    """Fill each row of `best` and `margins`, which start at minus infinity, in no order."""
    groups, size = -(-cols.number // GROUP), rows.means.shape[1] * GROUP
    for tile in range(0, groups, TILE):
        for row in range(len(rows.means)):
            for group in range(tile, min(tile + TILE, groups)):
                # A margin lies between the mean, and the mean over the spread.
                worst = margins[row, 0]
                bar = min(worst, worst * rows.most_spread[row])
                means = _means(rows, row, cols, group * size)
                highest = maximum(maximum(means[0], means[1]), maximum(means[2], means[3]))
                if not _any_above(highest, bar):
                    continue
                for part in range(GROUP // LANES):
                    if not _any_above(means[part], bar):
                        continue
                    first = group * size + part * LANES
                    found = _margins(rows, row, cols, first, means[part], steepening)
                    if not _any_above(found, worst):
                        continue
                    store(spare, 0, found)
                    start = group * GROUP + part * LANES
                    for col in range(start, min(start + LANES, cols.number)):
                        margin = spare[col - start]
                        if margin > margins[row, 0] and not _is_excluded(rows, row, col):
                            _replace_worst(margins, best, row, margin, col)
