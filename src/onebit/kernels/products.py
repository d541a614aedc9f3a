"""Products at the observed cells: of two factors, and of the sparse scores with one factor.

A line of a factor is `blocks` consecutive vectors of its table, so one compiled kernel serves any
rank. Both kernels work in the precision of their arrays.
"""

import numpy as np

from onebit.kernels.compiling import inline, kernel
from onebit.kernels.grouping import Chunk, partner_slot
from onebit.kernels.links import cell_terms
from onebit.kernels.memory import LANES, Table, load, store
from onebit.kernels.vector import Vector, filled, four_totals, keep_first, total

SEGMENT = 8 * LANES  # of losses summed in their own precision, before float64 takes over


@inline
def _term(chunk: Chunk, at: int, by_scores: bool, dense: Table, blocks: int, block: int) -> Vector:
    entry = chunk.scores[np.uint64(at)] if by_scores else np.float32(1)
    return entry * load(dense, (partner_slot(chunk, at) >> 1) * blocks + block)


@kernel
def multiply_lines(
    chunk: Chunk, by_scores: bool, dense: Table, blocks: int, product: Table
) -> None:
    """Write the chunk's lines of the product. An observed cell holds its score, or 1."""
    for line in range(len(chunk.starts) - 1):
        for block in range(blocks):
            begin, end = chunk.starts[line], chunk.starts[line + 1]
            even = odd = filled(load(dense, 0), 0.0)  # two sums, so that neither waits
            for at in range(begin + 1, end, 2):
                even += _term(chunk, at - 1, by_scores, dense, blocks, block)
                odd += _term(chunk, at, by_scores, dense, blocks, block)
            if (end - begin) % 2:
                even += _term(chunk, end - 1, by_scores, dense, blocks, block)
            store(product, (chunk.first_line + line) * blocks + block, even + odd)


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
