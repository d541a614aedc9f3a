"""Half a sweep of message passing: update every line's posterior, given its partners'.

A posterior table holds two vectors for each line: its means, then its variances. A cell's latent
value is the dot product of its row and its column. docs/method.md gives the formulas.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from onebit.kernels.compiling import inline, kernel
from onebit.kernels.grouping import Chunk, partner_slot
from onebit.kernels.links import LEAST_BEND, LOGIT_BLUR, blurred_terms, gain_of, worth_of
from onebit.kernels.memory import (
    LANES,
    Table,
    add_to,
    aligned_zeros,
    load,
    load_fours,
    prefetch,
    store,
)
from onebit.kernels.vector import (
    Vector,
    absolute,
    filled,
    four_totals,
    keep_first,
    maximum,
    sqrt,
    total,
)

Floats: TypeAlias = NDArray[np.float32]

BATCH = 192  # observations, of several short lines or of part of a long one, that fit the cache

# The vectors of a prior table. The coefficients of the features, which give its mean, come last.
PRECISION, FREE, COEFFICIENTS = range(3)
# The vectors of a table of sums over lines. A coordinate's `share` is the part of its posterior
# precision that the data supplied, and its `residual` is its distance from the prior mean.
SHARE, SQUARED_SHARE, SIGNAL, SQUARED_RESIDUAL, RESIDUAL_BY_FEATURE = range(5)
# The vectors of a table of sums over cells. The second and third are kept only for weighted cells,
# and agree if the weights are true. The rest are the likelihood's slope and curvature as the link's
# noise shrinks, and as the blur does.
CELL_SUMS = range(7)
LOSS, SQUARED_SCORE, CURVATURE, NOISE_SLOPE, NOISE_BEND, BLUR_SLOPE, BLUR_BEND = CELL_SUMS
# Where each quantity begins in `Work.stages`.
STAGES = range(0, 10 * BATCH, BATCH)
CAVITY, SCALE, FROM_LINE, FROM_PARTNER, FROM_BOTH, CELL_LOSS, SLOPE, BEND, DRAG, INFORMATION = (
    STAGES
)


class Settings(NamedTuple):
    """What a half sweep needs besides the tables."""

    link: int
    sigma: float  # these three are as in `Link`
    blur: float
    steepening: float
    partner_leverage: float  # 0 to 1: how much of an answer's leverage on its partner is undone
    line_leverage: float  # and on each coordinate of its own line
    drag_share: float  # how much of the answers' echo from the partners is taken off
    dispersion: float  # weights are divided by this
    mean_step: float
    variance_step: float


class Work(NamedTuple):
    """What the passes hand to each other, for each observation."""

    moments: Floats  # of one batch, four for each
    stages: Floats  # of one batch
    stiffness: Floats  # of a whole line, however long


def make_work(longest_line: int) -> Work:
    sizes = 4 * (BATCH + LANES), len(STAGES) * BATCH, max(longest_line, BATCH) + LANES
    return Work(*(aligned_zeros((size,)) for size in sizes))


@inline
def _part_of(chunk: Chunk, line: int, begin: int) -> tuple[int, int]:
    """Where a line's observations start and stop, within the batch that starts at `begin`."""
    return max(chunk.starts[line], begin), min(chunk.starts[line + 1], begin + BATCH)


@inline
def _gather_moments(
    chunk: Chunk, line: int, begin: int, own: Table, other: Table, work: Work
) -> None:
    """Each observation's latent mean, and the three parts of its variance."""
    slot = 2 * (chunk.first_line + line)
    mean, variance = load(own, slot), load(own, slot + 1)
    square = mean * mean
    start, stop = _part_of(chunk, line, begin)
    for at in range(start, stop):
        partner = partner_slot(chunk, at)
        partner_mean, partner_variance = load(other, partner), load(other, partner + 1)
        moments = four_totals(
            mean * partner_mean,
            variance * partner_mean * partner_mean,
            square * partner_variance,
            variance * partner_variance,
        )
        store(work.moments, 4 * (at - begin), moments)


@inline
def _fetch_means(chunk: Chunk, begin: int, count: int, other: Table) -> None:
    for at in range(begin, begin + count):
        prefetch(other, partner_slot(chunk, at))


@inline
def _find_cavities(chunk: Chunk, begin: int, count: int, settings: Settings, work: Work) -> None:
    """Each cell's latent value and variances without its own answer, and its link's scale."""
    for lane in range(0, count, LANES):
        at = begin + lane
        latent, from_line, from_partner, from_both = load_fours(work.moments, 4 * lane)
        score = load(chunk.scores, at)

        # The answer's curvature is not stored, but in logits the score implies it.
        reach = 1.0 / sqrt(1.0 + LOGIT_BLUR * (from_line + from_partner + from_both))
        widening = absolute(score) * maximum(reach - absolute(score), 0.0)
        from_line += widening * from_line * from_line
        from_partner += widening * from_partner * from_partner

        echo = from_line + from_partner  # how far a score moves its own latent value
        spread = settings.sigma * settings.sigma + settings.blur * (echo + from_both)
        store(work.stages, CAVITY + lane, latent - score * echo)
        store(work.stages, SCALE + lane, 1.0 / sqrt(spread))
        store(work.stages, FROM_LINE + lane, from_line)
        store(work.stages, FROM_PARTNER + lane, from_partner)
        store(work.stages, FROM_BOTH + lane, from_both)


@inline
def _apply_link(
    chunk: Chunk, begin: int, count: int, ahead: int, other: Table, settings: Settings, work: Work
) -> None:
    """Each answer's loss at its cavity, minus the derivative of that, and its curvature."""
    stages = work.stages
    for lane in range(0, count, LANES):
        _fetch_means(chunk, begin + ahead + lane, LANES, other)
        cavity, scale = load(stages, CAVITY + lane), load(stages, SCALE + lane)
        loss, slope, curvature = blurred_terms(
            settings.link, settings.sigma, settings.steepening, chunk, begin + lane, cavity, scale
        )
        store(stages, CELL_LOSS + lane, loss)
        store(stages, SLOPE + lane, slope)
        store(stages, BEND + lane, curvature)


@inline
def _update_scores(
    chunk: Chunk, begin: int, count: int, offset: int, settings: Settings, work: Work, fit: Table
) -> None:
    """Step the scores, weigh each cell's messages, and add to the sums in `fit`."""
    for lane in range(0, count, LANES):
        at, left, stages = begin + lane, count - lane, work.stages
        loss, slope = load(stages, CELL_LOSS + lane), load(stages, SLOPE + lane)
        curvature, scale = load(stages, BEND + lane), load(stages, SCALE + lane)
        from_line, from_partner = load(stages, FROM_LINE + lane), load(stages, FROM_PARTNER + lane)
        echo = from_line + from_partner
        stiffness = maximum(curvature, LEAST_BEND * scale * absolute(slope))
        if len(chunk.trials):
            trials, variance = load(chunk.trials, at), echo + load(stages, FROM_BOTH + lane)
            worth = worth_of(trials / settings.dispersion, stiffness * variance)
            loss, slope = trials * loss, worth * slope
            curvature, stiffness = worth * curvature, worth * stiffness
            add_to(fit, SQUARED_SCORE, keep_first(slope * slope, left))
            add_to(fit, CURVATURE, keep_first(curvature, left))

        score, gain = load(chunk.scores, at), gain_of(curvature * echo)
        drag = curvature * gain_of(settings.partner_leverage * curvature * from_partner)
        information = curvature * gain_of(settings.line_leverage * curvature * from_line)
        store(chunk.scores, at, score + keep_first((slope - score) * gain, left))
        store(stages, DRAG + lane, drag)
        store(stages, INFORMATION + lane, information)
        store(work.stiffness, at - offset, stiffness * gain)

        cavity, clarity = load(stages, CAVITY + lane), settings.sigma * scale
        by_noise = cavity * clarity * clarity
        by_blur = cavity - by_noise
        add_to(fit, LOSS, keep_first(loss, left))
        add_to(fit, NOISE_SLOPE, keep_first(slope * by_noise, left))
        add_to(fit, NOISE_BEND, keep_first(curvature * by_noise * by_noise, left))
        add_to(fit, BLUR_SLOPE, keep_first(slope * by_blur, left))
        add_to(fit, BLUR_BEND, keep_first(curvature * by_blur * by_blur, left))


@inline
def _sum_messages(
    chunk: Chunk, line: int, begin: int, ahead: int, other: Table, work: Work
) -> tuple[Vector, Vector, Vector]:
    """For each coordinate: the answers' pull, the part that is an echo, and their precision."""
    pull = drag = information = filled(load(other, 0), 0.0)
    start, stop = _part_of(chunk, line, begin)
    for at in range(start, stop):
        partner, lane = partner_slot(chunk, at), at - begin
        partner_mean = load(other, partner)
        pull += chunk.scores[np.uint64(at)] * partner_mean
        drag += work.stages[np.uint64(DRAG + lane)] * load(other, partner + 1)
        information += work.stages[np.uint64(INFORMATION + lane)] * partner_mean * partner_mean
        prefetch(other, partner_slot(chunk, at + ahead) + 1)
    return pull, drag, information


@inline
def _stiffness_along(
    direction: Vector, chunk: Chunk, line: int, offset: int, other: Table, work: Work
) -> float:
    """The second derivative of the line's loss along a direction."""
    end = chunk.starts[line + 1]
    stiffness = 0.0
    for begin in range(chunk.starts[line], end, BATCH):
        stop = min(begin + BATCH, end)
        for at in range(begin, stop, 4):
            moves = four_totals(
                direction * load(other, partner_slot(chunk, at)),
                direction * load(other, partner_slot(chunk, at + 1)),
                direction * load(other, partner_slot(chunk, at + 2)),
                direction * load(other, partner_slot(chunk, at + 3)),
            )
            store(work.moments, at - begin, moves)
        bends = filled(load(work.moments, 0), 0.0)
        for at in range(begin, stop, LANES):
            moves = load(work.moments, at - begin)
            bends += keep_first(load(work.stiffness, at - offset) * moves * moves, stop - at)
        stiffness += total(bends)
    return stiffness


@inline
def _add_line(
    sums: Table, information: Vector, share: Vector, residual: Vector, features: Floats, index: int
) -> None:
    add_to(sums, SHARE, share)
    add_to(sums, SQUARED_SHARE, share * share)
    add_to(sums, SIGNAL, share * information)
    add_to(sums, SQUARED_RESIDUAL, residual * residual)
    for feature in range(features.shape[1]):
        add_to(sums, RESIDUAL_BY_FEATURE + feature, features[index, feature] * residual)


def line_direction(
    pull: Vector,
    drag: Vector,
    information: Vector,
    mean: Vector,
    residual: Vector,
    precision: Vector,
    free: Vector,
) -> tuple[Vector, Vector, Vector]:
    """A line's gradient, the direction of its step, and its new variances. Takes arrays too."""
    gradient = free * (pull - drag * mean - precision * residual)
    return gradient, gradient / (information + drag + precision), free / (information + precision)


_line_direction = inline(line_direction)


@kernel
def update_lines(
    chunk: Chunk,
    own: Table,
    other: Table,
    features: Floats,
    prior: Table,
    settings: Settings,
    work: Work,
    sums: Table,
    fit: Table,
) -> None:
    """Update the chunk's observed lines in `own`, and add to the sums over lines and over cells."""
    precision, free = load(prior, PRECISION), load(prior, FREE)
    pull = drag = information = zero = filled(free, 0.0)
    stop, lines = 0, len(chunk.starts) - 1
    while stop < lines:
        first, offset = stop, chunk.starts[stop]
        stop += 1
        while stop < lines and chunk.starts[stop + 1] - offset <= BATCH:
            stop += 1
        for begin in range(offset, chunk.starts[stop], BATCH):
            count = min(BATCH, chunk.starts[stop] - begin)
            # The next batch's partners are fetched a little at a time, while this one is at work.
            ahead = min(BATCH, chunk.starts[lines] - begin - count)
            for line in range(first, stop):
                _gather_moments(chunk, line, begin, own, other, work)
            # As one loop, these would be too long a chain for the processor to overlap its turns.
            _find_cavities(chunk, begin, count, settings, work)
            _apply_link(chunk, begin, count, ahead, other, settings, work)
            _update_scores(chunk, begin, count, offset, settings, work, fit)

            for line in range(first, stop):
                # Sums in two levels, or a long line's small terms would be rounded away.
                more = _sum_messages(chunk, line, begin, ahead, other, work)
                pull, drag, information = pull + more[0], drag + more[1], information + more[2]
                if not chunk.starts[line] < chunk.starts[line + 1] <= begin + count:
                    continue
                index = chunk.first_line + line
                mean, variance = load(own, 2 * index), load(own, 2 * index + 1)
                residual = mean
                for feature in range(features.shape[1]):
                    residual -= features[index, feature] * load(prior, COEFFICIENTS + feature)

                drag *= settings.drag_share
                gradient, direction, target = _line_direction(
                    pull, drag, information, mean, residual, precision, free
                )
                stiffness = _stiffness_along(direction, chunk, line, offset, other, work)
                stiffness += total(direction * direction * (drag + precision))
                if stiffness > 0:
                    step = settings.mean_step * total(gradient * direction) / stiffness * direction
                    residual += step
                    store(own, 2 * index, mean + step)
                store(own, 2 * index + 1, variance + settings.variance_step * (target - variance))
                _add_line(sums, information, information * target, residual, features, index)
                pull = drag = information = zero
