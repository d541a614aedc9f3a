"""One axis of the observations on a CPU: serial kernels over fixed chunks, from a pool of threads.

The chunks depend on the data alone and their results are summed in order, so a fit gives the
same bytes on any number of threads.
"""

import numpy as np
from numpy.typing import NDArray

from onebit.engines.interface import Array
from onebit.engines.lines import Lines
from onebit.kernels import sweep
from onebit.kernels.memory import LANES, Table, aligned_zeros, as_table
from onebit.kernels.products import multiply_and_return, multiply_lines, score_cells
from onebit.links import Link
from onebit.workers import Workers

MOST_GROUPS = 32


class Half:
    """The operations of an `Engine` for the lines of one axis, or for a run of them."""

    def __init__(self, lines: Lines, workers: Workers) -> None:
        self.lines, self.counts, self._workers = lines, np.diff(lines.starts), workers
        self._chunks, self._dtype = lines.chunks(), lines.trials.dtype
        self._work = [sweep.make_work(self.counts.max(initial=0)) for _ in range(workers.count)]

    def update(
        self, own: Array, other: Array, features: Array, prior: Array, settings: sweep.Settings
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        chunks = self._chunks
        kinds = sweep.RESIDUAL_BY_FEATURE + features.shape[1]
        sums = aligned_zeros((len(chunks), kinds, own.shape[-1]))
        shared = as_table(own), as_table(other), features, as_table(prior), settings
        fit = aligned_zeros((len(chunks), len(sweep.CELL_SUMS), LANES))

        def update_chunk(at: int, worker: int) -> None:
            results = as_table(sums[at]), as_table(fit[at])
            sweep.update_lines(chunks[at], *shared, self._work[worker], *results)

        self._workers.map(update_chunk, range(len(chunks)))
        return fit.sum(axis=(0, 2), dtype=np.float64), sums.sum(axis=0, dtype=np.float64)

    def evaluate(self, own: Array, other: Array, link: Link, curvatures: bool) -> float:
        blocks = -(-own.shape[1] // LANES)
        tables = self._blocked(own, blocks), self._blocked(other, blocks)
        shared = *tables, blocks, link.number, float(link.sigma), curvatures
        return sum(self._workers.map(lambda chunk, _: score_cells(chunk, *shared), self._chunks))

    def multiply(self, dense: Array) -> Array:
        blocks = -(-dense.shape[1] // LANES)
        product = aligned_zeros((len(self.counts), blocks * LANES), self._dtype)
        shared = self._blocked(dense, blocks), blocks, _in_blocks(product)
        self._workers.map(lambda chunk, _: multiply_lines(chunk, *shared), self._chunks)
        return product[:, : dense.shape[1]]

    def multiply_and_return(
        self, dense: Array, weights: Array, by_scores: bool
    ) -> tuple[Array, Array]:
        chunks, blocks = self._chunks, dense.shape[1] // LANES
        product = aligned_zeros((len(weights), dense.shape[1]), self._dtype)
        # Each group of chunks adds to a table of its own, so large tables mean few groups.
        affordable = int(self.counts.sum()) // (4 * dense.size)
        groups = min(1 << max(affordable.bit_length() - 1, 1), MOST_GROUPS)
        returned = aligned_zeros((min(groups, len(chunks)), *dense.shape), self._dtype)
        shared = by_scores, self._blocked(dense, blocks), blocks, weights, _in_blocks(product)

        def multiply_group(at: int, _worker: int) -> None:
            for chunk in chunks[at :: len(returned)]:
                multiply_and_return(chunk, *shared, _in_blocks(returned[at]))

        self._workers.map(multiply_group, range(len(returned)))
        return product, returned.sum(axis=0)

    def forget_scores(self) -> None:
        for chunk in self._chunks:
            chunk.scores[:] = 0

    def _blocked(self, dense: Array, blocks: int) -> Table:
        padded = aligned_zeros((len(dense), blocks * LANES), self._dtype)
        padded[:, : dense.shape[1]] = dense
        return _in_blocks(padded)


def _in_blocks(table: Array) -> Table:
    return as_table(table.reshape(-1, LANES))
