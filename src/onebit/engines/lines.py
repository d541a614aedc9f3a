"""The observations as the CPU kernels want them: one entry a cell, sorted by line, in chunks."""

import itertools
import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from onebit.data.cells import Cells
from onebit.kernels import grouping
from onebit.kernels.grouping import Chunk
from onebit.kernels.memory import LANES
from onebit.limits import require_memory

LINE_COST = 8  # a line's fixed work, in cells
BYTES_TO_MERGE = 100
CHUNKS = 128  # enough to keep many threads busy
SMALLEST_CHUNK = 2**15  # below this, handing a chunk to a thread costs more than it saves
LARGEST_CHUNK = 2**20  # Ctrl-C is seen between chunks


class Tally(NamedTuple):
    """Answers with their weights. `trials` and `dissent` are as in `Chunk`."""

    shape: tuple[int, int]
    positions: tuple[NDArray[np.int32], ...]
    answers: NDArray[np.int8]
    trials: NDArray[np.float64] | None
    dissent: NDArray[np.float64] | None

    @classmethod
    def of(cls, cells: Cells) -> Self:
        shape = len(cells.labels[0]), len(cells.labels[1])
        if cells.weight is not None:
            cells = cells.take(cells.weight > 0)
        return cls(shape, cells.positions, cells.answers, cells.weight, None)

    @property
    def total(self) -> float:
        """The summed weight."""
        return float(len(self.answers) if self.trials is None else self.trials.sum())

    def merged(self) -> Self:
        """One entry for each cell, so that repeats and weights are the same thing."""
        require_memory(
            BYTES_TO_MERGE * len(self.answers), "Merging repeated cells", "Sum their weights first."
        )
        keys = np.ravel_multi_index(self.positions, self.shape)
        _, first, cell_of = np.unique(keys, return_index=True, return_inverse=True)
        weight = np.ones(len(keys)) if self.trials is None else self.trials
        yeses, noes = (np.bincount(cell_of, weight * (self.answers == y)) for y in (1, 0))
        dissent = np.minimum(yeses, noes) / (yeses + noes)
        return self._replace(
            positions=tuple(side[first] for side in self.positions),
            answers=(yeses > noes).astype(np.int8),
            trials=(yeses + noes).astype(np.float64),
            dissent=dissent if dissent.any() else None,
        )


class Lines(NamedTuple):
    """All the rows, or all the columns. The arrays are as in `Chunk`."""

    partners: int
    starts: NDArray[np.int64]
    codes: NDArray[np.uint32]
    trials: NDArray[np.floating]
    dissent: NDArray[np.floating]

    def repeats_a_cell(self) -> bool:
        last_met = np.full(self.partners, -1, np.int32)
        return grouping.repeats_a_cell(self.starts, self.codes, last_met)

    def only(self, kept: NDArray[np.bool_]) -> "Lines":
        starts = np.append(0, np.cumsum(kept))[self.starts]
        kept = np.append(kept, np.ones(LANES, bool))
        trials, dissent = (
            each[kept] if len(each) else each for each in (self.trials, self.dissent)
        )
        return Lines(self.partners, starts, self.codes[kept], trials, dissent)

    def chunks(self) -> list[Chunk]:
        """Parts of about equal work, each with scores of its own."""
        cost = self.starts + LINE_COST * np.arange(len(self.starts))
        parts = math.ceil(cost[-1] / np.clip(cost[-1] / CHUNKS, SMALLEST_CHUNK, LARGEST_CHUNK))
        cuts = np.unique(np.searchsorted(cost, np.linspace(0, cost[-1], parts + 1))).tolist()
        return [self._chunk(first, stop) for first, stop in itertools.pairwise(cuts)]

    def _chunk(self, first: int, stop: int) -> Chunk:
        starts = self.starts[first : stop + 1] - self.starts[first]
        held = slice(self.starts[first], self.starts[stop] + LANES)
        scores = np.zeros(starts[-1] + LANES, self.trials.dtype)
        return Chunk(first, starts, self.codes[held], self.trials[held], self.dissent[held], scores)


def group(cells: Tally, axis: int, dtype: type[np.floating]) -> Lines:
    lines, partners = _frozen(cells.positions[axis]), _frozen(cells.positions[1 - axis])
    starts = np.zeros(cells.shape[axis] + 1, np.int64)
    grouping.count_lines(lines, starts[1:])
    np.cumsum(starts, out=starts)
    codes = np.zeros(len(lines) + LANES, np.uint32)
    order = np.zeros(0 if cells.trials is None else len(codes), np.int64)
    grouping.place_by_line(lines, partners, _frozen(cells.answers), starts.copy(), codes, order)
    trials, dissent = (
        np.zeros(0, dtype) if values is None else _sorted(values.astype(dtype), order)
        for values in (cells.trials, cells.dissent)
    )
    return Lines(cells.shape[1 - axis], starts, codes, trials, dissent)


def _sorted(values: NDArray[Any], order: NDArray[np.int64]) -> NDArray[Any]:
    return values[order] if len(values) else np.zeros(len(order), values.dtype)


def _frozen(array: NDArray[Any]) -> NDArray[Any]:
    """A read-only view. Numba would compile again for an array that differs only in that."""
    view = array.view()
    view.flags.writeable = False
    return view
