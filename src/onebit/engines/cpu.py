"""The CPU engine: serial kernels over fixed chunks of lines, from a pool of threads.

The chunks depend on the data alone and their results are summed in order, so a fit gives the
same bytes on any number of threads.
"""

import itertools
import math

import numpy as np
from numpy.typing import NDArray

from onebit.data.observations import Observations
from onebit.engines.interface import AXES, Array
from onebit.engines.workers import Workers
from onebit.kernels import sweep
from onebit.kernels.grouping import Chunk, count_lines, place_by_line
from onebit.kernels.memory import LANES, aligned_zeros, as_table
from onebit.kernels.products import multiply_lines

LINE_COST = 8  # a line's fixed work, in observations
CHUNKS = 128  # enough to keep many threads busy
SMALLEST_CHUNK = 2**15  # below this, handing a chunk to a thread costs more than it saves
LARGEST_CHUNK = 2**20  # Ctrl-C is seen between chunks


class CpuEngine:
    """An `Engine` over observations in this process's memory."""

    def __init__(self, data: Observations, workers: Workers) -> None:
        self._workers = workers
        grouped = workers.map(lambda axis, _worker: _group(data, axis), AXES)
        self._chunks, self.counts, longest = zip(*grouped, strict=True)
        self._work = [sweep.make_work(max(longest)) for _ in range(workers.count)]

    def zeros(self, shape: tuple[int, ...]) -> Array:
        return aligned_zeros(shape)

    def update(
        self,
        axis: int,
        own: Array,
        other: Array,
        features: Array,
        prior: Array,
        settings: sweep.Settings,
    ) -> tuple[float, NDArray[np.float64]]:
        chunks = self._chunks[axis]
        kinds = sweep.RESIDUAL_BY_FEATURE + features.shape[1]
        sums = aligned_zeros((len(chunks), kinds, own.shape[-1]))
        shared = as_table(own), as_table(other), features, as_table(prior), settings

        def update_chunk(at: int, worker: int) -> float:
            return sweep.update_lines(chunks[at], *shared, self._work[worker], as_table(sums[at]))

        losses = self._workers.map(update_chunk, range(len(chunks)))
        return sum(losses), sums.sum(axis=0, dtype=np.float64)

    def multiply(self, axis: int, dense: Array, *, by_scores: bool) -> Array:
        factor = self.zeros(dense.shape)
        factor[:] = dense
        product = self.zeros((len(self.counts[axis]), dense.shape[1]))
        shared = by_scores, as_table(factor), as_table(product)
        self._workers.map(lambda chunk, _worker: multiply_lines(chunk, *shared), self._chunks[axis])
        return product

    def forget_scores(self) -> None:
        for chunk in itertools.chain(*self._chunks):
            chunk.scores[:] = 0


def _group(data: Observations, axis: int) -> tuple[list[Chunk], NDArray[np.float64], int]:
    """The observations by line: their chunks, each line's summed weight, and the longest's length."""
    lines, partners = data.positions[axis], data.positions[1 - axis]
    lengths = np.zeros(data.shape[axis], np.int64)
    count_lines(lines, lengths)
    starts = np.concatenate([[0], np.cumsum(lengths)])

    codes = np.zeros(len(data) + LANES, np.uint32)
    if data.weight is None:
        given = weights = np.zeros(0, np.float32)
        counts = lengths.astype(np.float64)
    else:
        given, weights = data.weight.astype(np.float32), np.zeros(len(codes), np.float32)
        counts = np.bincount(lines, data.weight, len(lengths)).astype(np.float64)
    place_by_line(lines, partners, data.y, given, starts[:-1].copy(), codes, weights)

    chunks = []
    for first, stop in itertools.pairwise(_balanced_cuts(starts)):
        held = slice(starts[first], starts[stop] + LANES)
        scores = np.zeros(len(codes[held]), np.float32)
        own_starts = starts[first : stop + 1] - starts[first]
        chunks.append(Chunk(first, own_starts, codes[held], weights[held], scores))
    return chunks, counts, int(lengths.max())


def _balanced_cuts(starts: NDArray[np.int64]) -> list[int]:
    """Line numbers that cut the work into equal parts, from 0 to the number of lines."""
    cost = starts + LINE_COST * np.arange(len(starts))
    parts = math.ceil(cost[-1] / np.clip(cost[-1] / CHUNKS, SMALLEST_CHUNK, LARGEST_CHUNK))
    cuts = np.searchsorted(cost, np.linspace(0, cost[-1], parts + 1))
    return sorted(set(cuts.tolist()))
