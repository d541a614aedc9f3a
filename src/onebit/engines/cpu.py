"""The CPU engine."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from onebit.data.observations import Observations
from onebit.engines.half import Half
from onebit.engines.interface import AXES, ROWS, Array
from onebit.engines.lines import Tally, group
from onebit.kernels.memory import aligned_zeros
from onebit.kernels.sweep import Settings
from onebit.links import Link
from onebit.workers import Workers


class HostTables:
    """For an engine whose tables are in this process's memory."""

    dtype: type[np.floating]

    def zeros(self, shape: tuple[int, ...]) -> Array:
        return aligned_zeros(shape, self.dtype)

    def send(self, array: Array) -> Array:
        return array

    def fetch(self, array: Array) -> Array:
        return array

    def pick(self, table: Array, lines: NDArray[np.int32]) -> tuple[Array, NDArray[np.int32]]:
        return table, lines


class CpuEngine(HostTables):
    """An `Engine` over observations in this process's memory."""

    def __init__(
        self, data: Observations, workers: Workers, dtype: type[np.floating] = np.float32
    ) -> None:
        self._data, self._workers, self.dtype = data, workers, dtype
        cells = Tally.of(data.cells)
        sides = workers.map(lambda axis, _worker: group(cells, axis, dtype), AXES)
        if sides[ROWS].repeats_a_cell():
            del sides
            cells = cells.merged()
            sides = workers.map(lambda axis, _worker: group(cells, axis, dtype), AXES)
        self._halves = [Half(side, workers) for side in sides]
        self.counts = tuple(half.counts for half in self._halves)
        self.trials, self.has_dissent = cells.total, cells.dissent is not None

    def update(
        self, axis: int, own: Array, other: Array, features: Array, prior: Array, settings: Settings
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        return self._halves[axis].update(own, other, features, prior, settings)

    def evaluate(
        self, axis: int, own: Array, other: Array, link: Link, *, curvatures: bool = False
    ) -> float:
        return self._halves[axis].evaluate(own, other, link, curvatures)

    def multiply(self, axis: int, dense: Array) -> Array:
        return self._halves[axis].multiply(dense)

    def multiply_and_return(
        self, axis: int, dense: Array, weights: Array, *, by_scores: bool
    ) -> tuple[Array, Array]:
        return self._halves[axis].multiply_and_return(dense, weights, by_scores)

    def forget_scores(self) -> None:
        for half in self._halves:
            half.forget_scores()

    def split(self, share: float, seed: int) -> tuple[Self, Self]:
        kept, held = (
            type(self)(part, self._workers, self.dtype) for part in self._data.split(share, seed)
        )
        return kept, held
