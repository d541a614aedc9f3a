"""CUDA kernels. No thread's work depends on the length of a line.

Work on a cell takes one thread. A sum over a line is cut into *segments* of a few cells, each with
a thread for each coordinate: a long line spans many warps, and short lines share one. Nothing is
added atomically, so results repeat exactly.
"""

from typing import Any

import numpy as np
from numba import cuda

from onebit.kernels.grouping import Chunk
from onebit.kernels.scalar import (
    DRAG,
    INFORMATION,
    STAGES,
    apply_link,
    cell_terms,
    find_cavities,
    update_scores,
)
from onebit.kernels.sweep import CELL_SUMS, Settings, Work

SUMS = len(CELL_SUMS)


@cuda.jit
def pass_messages(
    lines: Any,
    codes: Any,
    trials: Any,
    dissent: Any,
    scores: Any,
    own: Any,
    other: Any,
    numbers: Any,
    messages: Any,
    fits: Any,
) -> None:
    """Step each score. Write its drag, information and stiffness, and each thread's sums."""
    chunk, settings = Chunk(0, lines, codes, trials, dissent, scores), Settings(*numbers)
    moments, stages = cuda.local.array(4, np.float32), cuda.local.array(STAGES, np.float32)
    work, fit = Work(moments, stages, messages[2]), cuda.local.array(SUMS, np.float64)
    for kind in range(SUMS):
        fit[kind] = 0
    for at in range(cuda.grid(1), len(codes), cuda.gridsize(1)):
        line, partner = lines[at], codes[at] >> 1
        latent = from_line = from_partner = from_both = np.float32(0)
        for k in range(own.shape[2]):
            mean, variance = own[line, 0, k], own[line, 1, k]
            partner_mean, partner_variance = other[partner, 0, k], other[partner, 1, k]
            latent += mean * partner_mean
            from_line += variance * partner_mean * partner_mean
            from_partner += mean * mean * partner_variance
            from_both += variance * partner_variance
        moments[0], moments[1], moments[2], moments[3] = latent, from_line, from_partner, from_both
        find_cavities(chunk, at, 1, settings, work)
        apply_link(chunk, at, 1, 0, other, settings, work)
        update_scores(chunk, at, 1, 0, settings, work, fit)
        messages[0, at], messages[1, at] = stages[DRAG], stages[INFORMATION]
    for kind in range(SUMS):
        fits[kind, cuda.grid(1)] = fit[kind]


@cuda.jit
def sum_messages(cuts: Any, codes: Any, scores: Any, messages: Any, other: Any, sums: Any) -> None:
    """For each segment and coordinate: the answers' pull, their drag and their information."""
    width = other.shape[2]
    for job in range(cuda.grid(1), (len(cuts) - 1) * width, cuda.gridsize(1)):
        segment, k = job // width, job % width
        pull = drag = information = np.float32(0)
        for at in range(cuts[segment], cuts[segment + 1]):
            mean = other[codes[at] >> 1, 0, k]
            pull += scores[at] * mean
            drag += messages[0, at] * other[codes[at] >> 1, 1, k]
            information += messages[1, at] * mean * mean
        sums[segment, k], sums[segment, width + k] = pull, drag
        sums[segment, 2 * width + k] = information


@cuda.jit
def stiffen(lines: Any, codes: Any, directions: Any, other: Any, stiffness: Any) -> None:
    """Multiply each cell's stiffness by the square of how far its line's direction moves it."""
    for at in range(cuda.grid(1), len(codes), cuda.gridsize(1)):
        move = np.float32(0)
        for k in range(directions.shape[1]):
            move += directions[lines[at], k] * other[codes[at] >> 1, 0, k]
        stiffness[at] *= move * move


@cuda.jit
def score_cells(
    lines: Any,
    codes: Any,
    trials: Any,
    dissent: Any,
    scores: Any,
    own: Any,
    other: Any,
    link: int,
    sigma: float,
    curvatures: bool,
    losses: Any,
) -> None:
    """As `products.score_cells`, with a loss for each thread."""
    chunk, scale, summed = Chunk(0, lines, codes, trials, dissent, scores), 1 / sigma, 0.0
    for at in range(cuda.grid(1), len(codes), cuda.gridsize(1)):
        latent = 0.0
        for k in range(own.shape[1]):
            latent += own[lines[at], k] * other[codes[at] >> 1, k]
        loss, slope, curvature = cell_terms(link, chunk, at, scale * latent)
        weight = trials[at] if len(trials) else 1.0
        scores[at] = weight * (scale * scale * curvature if curvatures else scale * slope)
        summed += weight * loss
    losses[cuda.grid(1)] = summed


@cuda.jit
def multiply_segments(cuts: Any, codes: Any, entries: Any, dense: Any, sums: Any) -> None:
    """Each segment's cells times their partners' rows of `dense`. No `entries` means ones."""
    width = dense.shape[1]
    for job in range(cuda.grid(1), (len(cuts) - 1) * width, cuda.gridsize(1)):
        segment, k, summed = job // width, job % width, 0.0
        for at in range(cuts[segment], cuts[segment + 1]):
            value = dense[codes[at] >> 1, k]
            summed += entries[at] * value if len(entries) else value
        sums[segment, k] = summed


@cuda.jit
def sum_runs(cuts: Any, values: Any, sums: Any) -> None:
    """Add up the rows of `values` from each cut to the next."""
    width = values.shape[1]
    for job in range(cuda.grid(1), (len(cuts) - 1) * width, cuda.gridsize(1)):
        run, k, summed = job // width, job % width, 0.0
        for at in range(cuts[run], cuts[run + 1]):
            summed += values[at, k]
        sums[run, k] = summed
