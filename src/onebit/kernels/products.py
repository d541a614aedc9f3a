"""Products at the observed cells: of two factors, and of the sparse scores with one factor.

A line of a factor is `blocks` consecutive vectors of its table, so one compiled kernel serves any
rank. The kernels work in the precision of their arrays.
"""

import numpy as np
from numpy.typing import NDArray

from onebit.kernels.compiling import inline, kernel
from onebit.kernels.grouping import Chunk, partner_slot
from onebit.kernels.links import cell_terms
from onebit.kernels.memory import LANES, Table, add_to, load, prefetch, store
from onebit.kernels.vector import Vector, filled, four_totals, keep_first, total

AHEAD = 48  # cells; a large factor does not fit the cache
SEGMENT = 8 * LANES  # of losses summed in their own precision, before float64 takes over


@inline
def _entry(chunk: Chunk, at: int, by_scores: bool) -> np.floating:
    entry: np.floating = chunk.scores[np.uint64(at)] if by_scores else np.float32(1)
    return entry


@inline
def _partner_block(chunk: Chunk, at: int, blocks: int, block: int, table: Table) -> int:
    """Where a block of this cell's partner is in a table. A later cell's is fetched meanwhile."""
    prefetch(table, (partner_slot(chunk, min(at + AHEAD, chunk.starts[-1])) >> 1) * blocks + block)
    return (partner_slot(chunk, at) >> 1) * blocks + block


@inline
def _line_product(
    chunk: Chunk, line: int, by_scores: bool, dense: Table, blocks: int, block: int
) -> Vector:
    summed = other = filled(load(dense, 0), 0.0)  # two sums take turns, so that neither waits
    for at in range(chunk.starts[line], chunk.starts[line + 1]):
        partner = load(dense, _partner_block(chunk, at, blocks, block, dense))
        summed, other = other + _entry(chunk, at, by_scores) * partner, summed
    return summed + other


@kernel
def multiply_lines(chunk: Chunk, dense: Table, blocks: int, product: Table) -> None:
    """Write the chunk's lines of the scores times `dense`."""
    for line in range(len(chunk.starts) - 1):
        for block in range(blocks):
            summed = _line_product(chunk, line, True, dense, blocks, block)
            store(product, (chunk.first_line + line) * blocks + block, summed)


@kernel
def multiply_and_return(
    chunk: Chunk,
    by_scores: bool,
    dense: Table,
    blocks: int,
    weights: NDArray[np.float32],
    product: Table,
    returned: Table,
) -> None:
    """Write weighted lines of a product, and add the transpose's product with them to `returned`.

    An observed cell holds its score, or 1.
    """
    for line in range(len(chunk.starts) - 1):
        index = chunk.first_line + line
        for block in range(blocks):
            summed = weights[index] * _line_product(chunk, line, by_scores, dense, blocks, block)
            store(product, index * blocks + block, summed)
            for at in range(chunk.starts[line], chunk.starts[line + 1]):
                place = _partner_block(chunk, at, blocks, block, returned)
                add_to(returned, place, _entry(chunk, at, by_scores) * summed)


@kernel
def score_cells(
    chunk: Chunk, own: Table, other: Table, blocks: int, link: int, sigma: float, curvatures: bool
) -> float:
    """Return the summed loss. Each score becomes minus its cell's derivative, or its curvature."""
    for line in range(len(chunk.starts) - 1):
        # The last group of four may run on into the next line, which then writes over it.
        for at in range(chunk.starts[line], chunk.starts[line + 1], 4):
            first = second = third = fourth = filled(load(own, 0), 0.0)
            for block in range(blocks):
                mine = load(own, (chunk.first_line + line) * blocks + block)
                first += mine * load(other, (partner_slot(chunk, at) >> 1) * blocks + block)
                second += mine * load(other, (partner_slot(chunk, at + 1) >> 1) * blocks + block)
                third += mine * load(other, (partner_slot(chunk, at + 2) >> 1) * blocks + block)
                fourth += mine * load(other, (partner_slot(chunk, at + 3) >> 1) * blocks + block)
            store(chunk.scores, at, four_totals(first, second, third, fourth))

    end, scale = chunk.starts[-1], 1 / sigma
    summed = 0.0
    for begin in range(0, end, SEGMENT):
        losses = filled(load(chunk.scores, 0), 0.0)
        for at in range(begin, min(begin + SEGMENT, end), LANES):
            loss, slope, curvature = cell_terms(link, chunk, at, scale * load(chunk.scores, at))
            kept = scale * scale * curvature if curvatures else scale * slope
            if len(chunk.trials):
                loss, kept = loss * load(chunk.trials, at), kept * load(chunk.trials, at)
            store(chunk.scores, at, keep_first(kept, end - at))
            losses += keep_first(loss, end - at)
        summed += total(losses)
    return summed
