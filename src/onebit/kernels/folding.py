"""The posterior of lines whose partners are already fitted, by expectation propagation.

Each answer is replaced by a Gaussian *site* in its latent value. A line is `prior mean + prior
deviation * z`, so z has a standard normal prior, and a fixed coordinate needs no special case.

    repeat:
        fit every site to its answer, at the latent value that the other sites give
        invert  I + sum of site precision * partner partner',  and take a Newton step for z

With no variances this is Newton's method for a penalised likelihood.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from onebit.kernels.compiling import inline
from onebit.kernels.grouping import Chunk
from onebit.kernels.links import LEAST_BEND, blurred_terms, gain_of, worth_of
from onebit.kernels.memory import LANES, add_to, load, store
from onebit.kernels.vector import absolute, filled, four_totals, keep_first, maximum, minimum, sqrt

Floats: TypeAlias = NDArray[np.floating]

MOST_ROUNDS, SHORTEST_STEP = 300, 1 / 64
BLOCKS_AT_ONCE = 16  # that stay in the nearest cache while all their products are summed
# Where the vectors of a block begin, which holds `LANES` answers. Their partners come last, as a
# vector for each coordinate: first the means times the prior's deviation, and then the variances.
PRIOR_LATENT, SITE_PRECISION, SITE_PULL, SCORE, PARTNERS = range(0, 5 * LANES, LANES)
# The rows of `Work.state`. The precision of z, and then its inverse, takes the rest.
DEVIATION, STANDARD, SQUARE, PRECISION, PIVOT, STEP, GRADIENT, MATRIX = range(8)


class Settings(NamedTuple):
    link: int
    sigma: float  # these three are as in `Link`
    blur: float
    steepening: float
    doubt: float  # 1 for a posterior, and 0 for a point estimate
    tol: float  # on the squared length of a step, in posterior deviations
    dispersion: float  # a cell's trials are divided by this, but not to below 1
    slope: int  # the coordinate of the lines' slope


class Work(NamedTuple):
    """For one line at a time."""

    blocks: Floats
    state: Floats
    width: int  # coordinates
    stride: int  # of `state`, whose rows are whole vectors


@inline
def work_sizes(width: int, longest_line: int) -> tuple[int, int, int]:
    """The lengths of `blocks` and of `state`, and the `stride`."""
    stride = -(-width // LANES) * LANES
    blocks = (longest_line // LANES + 2) * (PARTNERS + 2 * width * LANES)
    return blocks, (MATRIX + width) * stride, stride


@inline
def _at(work: Work, row: int, k: int) -> np.uint64:
    """A place in `state`. An unsigned index spares Numba's test for a negative one."""
    return np.uint64(row * work.stride + k)


@inline
def _block_size(work: Work) -> int:
    return PARTNERS + 2 * work.width * LANES


@inline
def _gather(
    chunk: Chunk, count: int, line: Floats, other: Floats, tie: Floats, slope: int, work: Work
) -> None:
    """Lay the partners out with one answer in each lane, and zeros in the lanes that are spare."""
    blocks, width, size = work.blocks, np.uint64(work.width), _block_size(work)
    zero, last = filled(load(blocks, 0), 0.0), (count - 1) // LANES * size
    for at in range(last, last + size, LANES):
        store(blocks, at, zero)
    for block in range(0, last, size):
        store(blocks, block + SITE_PRECISION, zero)
        store(blocks, block + SITE_PULL, zero)
    for at in range(count):
        partner = chunk.codes[at] >> 1
        first = np.uint64(at // LANES * size + at % LANES)
        offset, latent = other[partner, 0, slope], blocks.dtype.type(0)
        for k in range(width):
            mean = other[partner, 0, k] + tie[k] * offset
            latent += line[0, k] * mean
            place = first + np.uint64(PARTNERS) + k * np.uint64(LANES)
            blocks[place] = work.state[k] * mean
            blocks[place + width * np.uint64(LANES)] = other[partner, 1, k]
        blocks[first] = latent


@inline
def _fit_sites(
    chunk: Chunk, count: int, step: float, first: bool, settings: Settings, work: Work
) -> None:
    blocks, state, width, _ = work
    for at in range(0, count, LANES):
        block = at // LANES * _block_size(work)
        latent, partners = load(blocks, block + PRIOR_LATENT), block + PARTNERS
        from_line = from_partner = filled(latent, 0.0)
        for k in range(width):
            mean = load(blocks, partners + k * LANES)
            latent += state[_at(work, STANDARD, k)] * mean
            variance = load(blocks, partners + (width + k) * LANES)
            from_partner += state[_at(work, SQUARE, k)] * variance
            half = 0.5 * mean * state[_at(work, MATRIX + k, k)]
            for below in range(0 if first else k):  # the prior has no correlations
                half += state[_at(work, MATRIX + k, below)] * load(blocks, partners + below * LANES)
            from_line += half * mean

        precision, pull = load(blocks, block + SITE_PRECISION), load(blocks, block + SITE_PULL)
        from_line = maximum(2.0 * settings.doubt * from_line, 0.0)
        from_line = from_line / maximum(1.0 - precision * from_line, 1e-3)
        cavity = latent - from_line * (pull - precision * latent)
        variance = from_line + from_partner
        scale = 1.0 / sqrt(settings.sigma * settings.sigma + settings.blur * variance)
        _, slope, curvature = blurred_terms(
            settings.link, settings.sigma, settings.steepening, chunk, at, cavity, scale
        )
        stiffness = maximum(curvature, LEAST_BEND * scale * absolute(slope))
        if len(chunk.trials):
            trials = load(chunk.trials, at)
            trials = maximum(trials / settings.dispersion, minimum(trials, 1.0))
            worth = worth_of(trials, stiffness * variance)
            slope, curvature, stiffness = worth * slope, worth * curvature, worth * stiffness
        # A point estimate keeps no curvature, so it can take the safer steps.
        curvature += (1.0 - settings.doubt) * (stiffness - curvature)
        gain = keep_first(gain_of(curvature * from_line), count - at)
        precision += step * (gain * curvature - precision)
        pull += step * (gain * (slope + curvature * cavity) - pull)
        store(blocks, block + SITE_PRECISION, precision)
        store(blocks, block + SITE_PULL, pull)
        store(blocks, block + SCORE, pull - precision * latent)


@inline
def _sum_sites(count: int, work: Work) -> None:
    """What the sites add to the gradient in z, and to the lower triangle of its precision."""
    blocks, state, width, stride = work
    size, zero = _block_size(work), filled(load(state, 0), 0.0)
    for at in range(GRADIENT * stride, len(state), LANES):
        store(state, at, zero)
    end = -(-count // LANES) * size
    for begin in range(0, end, BLOCKS_AT_ONCE * size):
        stop = min(begin + BLOCKS_AT_ONCE * size, end)
        for k in range(-1, width):  # the gradient lies just above the matrix
            for below in range(0, width if k < 0 else k + 1, 4):
                first = second = third = fourth = zero
                block = begin
                while block < stop:
                    if k < 0:
                        weight = load(blocks, block + SCORE)
                    else:
                        weight = load(blocks, block + SITE_PRECISION)
                        weight *= load(blocks, block + PARTNERS + k * LANES)
                    at = block + PARTNERS + below * LANES
                    first += weight * load(blocks, at)
                    second += weight * load(blocks, at + LANES)
                    third += weight * load(blocks, at + 2 * LANES)
                    fourth += weight * load(blocks, at + 3 * LANES)
                    block += size
                totals = four_totals(first, second, third, fourth)
                add_to(state, _at(work, MATRIX + k, below), totals)


@inline
def _invert(work: Work) -> None:
    """Add the prior, and invert with the sweep operator. No pivot is truly below 1."""
    _, state, width, stride = work
    for k in range(width):
        state[_at(work, MATRIX + k, k)] += 1
        state[_at(work, PRECISION, k)] = state[_at(work, MATRIX + k, k)]
        for below in range(k):
            state[_at(work, MATRIX + below, k)] = state[_at(work, MATRIX + k, below)]
    ones = filled(load(state, 0), 1.0)
    for k in range(width):
        pivot = max(state[_at(work, MATRIX + k, k)], 1)
        for part in range(0, stride, LANES):  # the matrix stays symmetric, so this is its column
            store(state, _at(work, PIVOT, part), load(state, _at(work, MATRIX + k, part)))
        for part in range(0, stride, LANES):
            unit = keep_first(ones, k + 1 - part) - keep_first(ones, k - part)
            rest = 1.0 - unit
            row = (load(state, _at(work, MATRIX + k, part)) * rest - unit) * (1 / pivot)
            for other in range(width):
                at = _at(work, MATRIX + other, part)
                store(state, at, load(state, at) * rest - state[_at(work, PIVOT, other)] * row)
            store(state, _at(work, MATRIX + k, part), row)
    for part in range(MATRIX * stride, len(state), LANES):
        store(state, part, 0.0 - load(state, part))


@inline
def _step(line: Floats, doubt: float, work: Work) -> float:
    """Take the Newton step, and return its squared length in posterior deviations."""
    _, state, width, stride = work
    for k in range(width):
        state[_at(work, GRADIENT, k)] -= state[_at(work, STANDARD, k)]
    for part in range(0, stride, LANES):
        step = filled(load(state, 0), 0.0)
        for k in range(width):
            step += state[_at(work, GRADIENT, k)] * load(state, _at(work, MATRIX + k, part))
        store(state, _at(work, STEP, part), step)
        add_to(state, _at(work, STANDARD, part), step)
    length = 0.0
    for k in range(width):
        length += state[_at(work, STEP, k)] * state[_at(work, GRADIENT, k)]
        mean = line[0, k] + state[_at(work, DEVIATION, k)] * state[_at(work, STANDARD, k)]
        variance = doubt * line[1, k] / state[_at(work, PRECISION, k)]
        state[_at(work, SQUARE, k)] = mean * mean + variance
    return abs(length)


@inline
def fold_line(
    chunk: Chunk, line: Floats, other: Floats, tie: Floats, settings: Settings, work: Work
) -> None:
    """Turn `line` from its prior into its posterior, given the chunk's cells.

    If `tie` is not zero, the slope is no coordinate of its own, but gains `tie @ means`.
    """
    state, count = work.state, len(chunk.codes) - LANES
    for at in range(0, len(state), LANES):
        store(state, at, filled(load(state, 0), 0.0))
    if tie[settings.slope]:
        line[0, settings.slope], line[1, settings.slope] = 1, 0
    for k in range(work.width):
        state[_at(work, DEVIATION, k)] = np.sqrt(line[1, k])
        state[_at(work, MATRIX + k, k)] = state[_at(work, PRECISION, k)] = 1
    _gather(chunk, count, line, other, tie, settings.slope, work)
    _step(line, settings.doubt, work)

    step, length = 1.0, np.inf
    for done in range(MOST_ROUNDS):
        _fit_sites(chunk, count, step, done == 0, settings, work)
        _sum_sites(count, work)
        _invert(work)
        earlier, length = length, _step(line, settings.doubt, work) / step**2
        if done and length < settings.tol:
            break
        step = max(step / 2, SHORTEST_STEP) if length > earlier else min(1.25 * step, 1.0)

    lift = 0.0
    for k in range(work.width):
        line[0, k] += state[_at(work, DEVIATION, k)] * state[_at(work, STANDARD, k)]
        # As in a fit, the variance given the other coordinates, which suits a sum over them.
        line[1, k] *= settings.doubt / state[_at(work, PRECISION, k)]
        lift += tie[k] * line[0, k]
    line[0, settings.slope] += lift
