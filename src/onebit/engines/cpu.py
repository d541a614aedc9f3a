"""The CPU engine: serial kernels over fixed chunks of lines, from a pool of threads.

The chunks depend on the data alone and their results are summed in order, so a fit gives the
same bytes on any number of threads.
"""

import itertools

import numpy as np
from numpy.typing import NDArray

from onebit.data.observations import Observations
from onebit.engines.interface import AXES, ROWS, Array
from onebit.engines.lines import Tally, group
from onebit.engines.workers import Workers
from onebit.kernels import sweep
from onebit.kernels.memory import aligned_zeros, as_table
from onebit.kernels.products import multiply_lines


class CpuEngine:
    """An `Engine` over observations in this process's memory."""

    def __init__(self, data: Observations, workers: Workers) -> None:
        self._workers = workers
        cells = Tally.of(data)
        sides = workers.map(lambda axis, _worker: group(cells, axis), AXES)
        if sides[ROWS].repeats_a_cell():
            cells = cells.merged()
            sides = workers.map(lambda axis, _worker: group(cells, axis), AXES)
        self.counts = tuple(np.diff(side.starts) for side in sides)
        self.trials = float(len(cells.answers) if cells.trials is None else cells.trials.sum())
        self._chunks = [side.chunks() for side in sides]
        longest = max(counts.max() for counts in self.counts)
        self._work = [sweep.make_work(longest) for _ in range(workers.count)]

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
