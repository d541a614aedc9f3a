"""What a worker holds: the cells of a run of rows, and those of a run of columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onebit.data.cells import Cells, Duplicates
from onebit.data.coding import MISSING
from onebit.data.labels import Labels
from onebit.data.splitting import scrambled
from onebit.engines.half import Half
from onebit.engines.interface import AXES, ROWS, Array
from onebit.engines.lines import Lines, Tally, group
from onebit.kernels.sweep import Settings
from onebit.workers import ALONE


class LostScoresError(Exception):
    """A shard has missed a call, so it was rebuilt after its worker was lost."""


class Layout(NamedTuple):
    """Where every line goes."""

    labels: tuple[Labels, Labels]
    spellings: Sequence[NDArray[Any]]  # each side's labels as the partitions have them, sorted
    positions: Sequence[NDArray[np.int32]]  # of those among the labels
    cuts: Sequence[NDArray[np.intp]]  # each shard's first line, and the end


def deal(cells: Cells, layout: Layout) -> list[list[Cells]]:
    """For each shard, a partition's cells in its rows and those in its columns, with no labels."""
    rows, cols = (
        layout.positions[axis][np.searchsorted(layout.spellings[axis], cells.labels[axis].values)][
            cells.positions[axis]
        ]
        for axis in AXES
    )
    nameless = Labels(np.zeros(0, np.int64))
    cells = Cells((nameless, nameless), (rows, cols), cells.answers, cells.weight)
    hands = []
    for cuts, lines in zip(layout.cuts, cells.positions, strict=True):
        shards = np.repeat(np.arange(len(cuts) - 1, dtype=np.uint16), np.diff(cuts))[lines]
        order = np.argsort(shards, kind="stable")
        ends = np.searchsorted(shards[order], np.arange(1, len(cuts) - 1, dtype=np.uint16))
        hands.append([cells.take(places) for places in np.split(order, ends)])
    return [list(pair) for pair in zip(*hands, strict=True)]


class Shard:
    """It works on one thread, and its scores change with every call."""

    def __init__(
        self, sides: Sequence[Lines], firsts: Sequence[int], dtype: type[np.floating]
    ) -> None:
        self._halves = [Half(side, ALONE) for side in sides]
        self._firsts, self._dtype, self._calls = firsts, dtype, 0
        self._features: list[Array] = [np.zeros(0)] * 2

    @classmethod
    def of(
        cls,
        hands: list[list[Cells]],
        layout: Layout,
        number: int,
        duplicates: Duplicates,
        dtype: type[np.floating],
    ) -> "Shard":
        sides = []
        for axis in AXES:
            cells = Cells.joined([hand[axis] for hand in hands])._replace(labels=layout.labels)
            first, stop = layout.cuts[axis][number : number + 2].tolist()
            if duplicates in ("first", "last") or MISSING in cells.answers:
                cells = cells.observed(duplicates)
            lines = group(tally := _tally(cells, axis, first, stop), 0, dtype)
            if lines.repeats_a_cell():
                cells.observed(duplicates)  # which may refuse them
                lines = group(tally.merged(), 0, dtype)
            sides.append(lines)
        return cls(sides, [int(cuts[number]) for cuts in layout.cuts], dtype)

    def part(self, seed: int, last: int, held: bool) -> "Shard":
        """The cells whose lots are at most `last`, or else the others."""
        sides = []
        for axis, half in enumerate(self._halves):
            kept = (self._lots_of(axis, seed) <= np.uint64(last)) == held
            sides.append(half.lines.only(kept))
        return Shard(sides, self._firsts, self._dtype)

    def call(
        self, calls: int, name: str, axis: int, shared: tuple[Any, ...], own: tuple[Any, ...]
    ) -> Any:
        """`calls` is how many it should have had so far."""
        if calls != self._calls:
            raise LostScoresError
        self._calls += 1
        return getattr(self, f"_{name}")(self._halves[axis], axis, *shared, *own)

    def __sizeof__(self) -> int:
        """For Dask, which moves the smaller of a task's inputs."""
        return sum(
            2 * half.lines.codes.nbytes + 2 * half.lines.trials.nbytes for half in self._halves
        )

    def _lots_of(self, axis: int, seed: int) -> NDArray[np.uint64]:
        half, width = self._halves[axis], self._halves[ROWS].lines.partners
        own = np.repeat(self._firsts[axis] + np.arange(len(half.counts)), half.counts)
        partners = (half.lines.codes[: len(own)] >> 1).astype(np.int64)
        return scrambled(own * width + partners if axis == ROWS else partners * width + own, seed)

    def _lots(self, half: Half, axis: int, seed: int, low: int, high: int) -> tuple[int, Array]:
        lots = self._lots_of(axis, seed)
        return int((lots < low).sum()), lots[(low <= lots) & (lots <= high)]

    def _describe(self, half: Half, axis: int) -> tuple[NDArray[np.int64], float, bool]:
        cells, lines = int(half.counts.sum()), half.lines
        trials = lines.trials[:cells].sum(dtype=np.float64) if len(lines.trials) else cells
        return half.counts, float(trials), len(lines.dissent) > 0

    def _update(
        self,
        half: Half,
        axis: int,
        other: Array,
        prior: Array,
        settings: Settings,
        own: Array,
        features: Array | None,
    ) -> tuple[Array, Array, Array]:
        if features is not None:
            self._features[axis] = features
        return own, *half.update(own, other, self._features[axis], prior, settings)

    def _evaluate(
        self, half: Half, axis: int, other: Array, link: Any, curvatures: bool, own: Array
    ) -> float:
        return half.evaluate(own, other, link, curvatures)

    def _multiply(self, half: Half, axis: int, dense: Array) -> Array:
        return half.multiply(dense)

    def _multiply_and_return(
        self, half: Half, axis: int, dense: Array, by_scores: bool, weights: Array
    ) -> tuple[Array, Array]:
        return half.multiply_and_return(dense, weights, by_scores)

    def _forget_scores(self, half: Half, axis: int) -> None:
        half.forget_scores()


def _tally(cells: Cells, axis: int, first: int, stop: int) -> Tally:
    """With the shard's own lines as its rows, from 0."""
    whole = Tally.of(cells)
    positions = whole.positions[axis] - np.int32(first), whole.positions[1 - axis]
    return whole._replace(shape=(stop - first, whole.shape[1 - axis]), positions=positions)
