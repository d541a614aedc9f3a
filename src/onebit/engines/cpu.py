"""The CPU engine: serial kernels over fixed chunks of lines, from a pool of threads.

The chunks depend on the data alone and their results are summed in order, so a fit gives the
same bytes on any number of threads.
"""

import itertools
from typing import Self

import numpy as np
from numpy.typing import NDArray

from onebit.data.observations import Observations
from onebit.engines.interface import AXES, ROWS, Array
from onebit.engines.lines import Tally, group
from onebit.kernels import sweep
from onebit.kernels.memory import LANES, Table, aligned_zeros, as_table
from onebit.kernels.products import multiply_and_return, multiply_lines, score_cells
from onebit.links import Link
from onebit.workers import Workers

MOST_GROUPS = 32


class CpuEngine:
    """An `Engine` over observations in this process's memory."""

    def __init__(
        self, data: Observations, workers: Workers, dtype: type[np.floating] = np.float32
    ) -> None:
        self._data, self._workers, self._dtype = data, workers, dtype
        cells = Tally.of(data)
        sides = workers.map(lambda axis, _worker: group(cells, axis, dtype), AXES)
        if sides[ROWS].repeats_a_cell():
            del sides
            cells = cells.merged()
            sides = workers.map(lambda axis, _worker: group(cells, axis, dtype), AXES)
        self.counts = tuple(np.diff(side.starts) for side in sides)
        self.trials = float(len(cells.answers) if cells.trials is None else cells.trials.sum())
        self.has_dissent = cells.dissent is not None
        self._chunks = [side.chunks() for side in sides]
        longest = max(counts.max() for counts in self.counts)
        self._work = [sweep.make_work(longest) for _ in range(workers.count)]

    def zeros(self, shape: tuple[int, ...]) -> Array:
        return aligned_zeros(shape, self._dtype)

    def update(
        self,
        axis: int,
        own: Array,
        other: Array,
        features: Array,
        prior: Array,
        settings: sweep.Settings,
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        chunks = self._chunks[axis]
        kinds = sweep.RESIDUAL_BY_FEATURE + features.shape[1]
        sums = aligned_zeros((len(chunks), kinds, own.shape[-1]))
        shared = as_table(own), as_table(other), features, as_table(prior), settings
        fit = aligned_zeros((len(chunks), len(sweep.CELL_SUMS), LANES))

        def update_chunk(at: int, worker: int) -> None:
            results = as_table(sums[at]), as_table(fit[at])
            sweep.update_lines(chunks[at], *shared, self._work[worker], *results)

        self._workers.map(update_chunk, range(len(chunks)))
        return fit.sum(axis=(0, 2), dtype=np.float64), sums.sum(axis=0, dtype=np.float64)

    def evaluate(
        self, axis: int, own: Array, other: Array, link: Link, *, curvatures: bool = False
    ) -> float:
        blocks = -(-own.shape[1] // LANES)
        tables = self._blocked(own, blocks), self._blocked(other, blocks)
        shared = *tables, blocks, link.number, float(link.sigma), curvatures
        return sum(
            self._workers.map(lambda chunk, _: score_cells(chunk, *shared), self._chunks[axis])
        )

    def multiply(self, axis: int, dense: Array) -> Array:
        blocks = -(-dense.shape[1] // LANES)
        product = self.zeros((len(self.counts[axis]), blocks * LANES))
        shared = self._blocked(dense, blocks), blocks, _in_blocks(product)
        self._workers.map(lambda chunk, _: multiply_lines(chunk, *shared), self._chunks[axis])
        return product[:, : dense.shape[1]]

    def multiply_and_return(
        self, axis: int, dense: Array, weights: Array, *, by_scores: bool
    ) -> tuple[Array, Array]:
        chunks, blocks = self._chunks[axis], dense.shape[1] // LANES
        product = self.zeros((len(weights), dense.shape[1]))
        # Each group of chunks adds to a table of its own, so large tables mean few groups.
        affordable = int(self.counts[axis].sum()) // (4 * dense.size)
        groups = min(1 << max(affordable.bit_length() - 1, 1), MOST_GROUPS)
        returned = self.zeros((min(groups, len(chunks)), *dense.shape))
        shared = by_scores, self._blocked(dense, blocks), blocks, weights, _in_blocks(product)

        def multiply_group(at: int, _worker: int) -> None:
            for chunk in chunks[at :: len(returned)]:
                multiply_and_return(chunk, *shared, _in_blocks(returned[at]))

        self._workers.map(multiply_group, range(len(returned)))
        return product, returned.sum(axis=0)

    def forget_scores(self) -> None:
        for chunk in itertools.chain(*self._chunks):
            chunk.scores[:] = 0

    def split(self, share: float, seed: int) -> tuple[Self, Self]:
        kept, held = (
            type(self)(part, self._workers, self._dtype) for part in self._data.split(share, seed)
        )
        return kept, held

    def _blocked(self, dense: Array, blocks: int) -> Table:
        padded = self.zeros((len(dense), blocks * LANES))
        padded[:, : dense.shape[1]] = dense
        return _in_blocks(padded)


def _in_blocks(table: Array) -> Table:
    return as_table(table.reshape(-1, LANES))
