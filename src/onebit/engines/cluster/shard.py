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
        self._firsts, self._dtype = firsts, dtype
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
            if (
                duplicates in ("first", "last")
                or MISSING in cells.answers
                or cells.weight is not None
            ):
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

    def _lots_of(self, axis: int, seed: int) -> NDArray[np.uint64]:
        half, width = self._halves[axis], self._halves[ROWS].lines.partners
        own = np.repeat(self._firsts[axis] + np.arange(len(half.counts)), half.counts)
        partners = (half.lines.codes[: len(own)] >> 1).astype(np.int64)
        return scrambled(own * width + partners if axis == ROWS else partners * width + own, seed)

    def lots(self, axis: int, seed: int, low: int, high: int) -> tuple[int, Array]:
        """How many are below `low`, and those from there to `high`."""
        lots = self._lots_of(axis, seed)
        return int((lots < low).sum()), lots[(low <= lots) & (lots <= high)]

    def describe(self, axis: int) -> tuple[NDArray[np.int64], float, bool, bool]:
        """The lines' counts, the summed weight, and whether there is dissent and any weight."""
        counts, lines = self._halves[axis].counts, self._halves[axis].lines
        trials = (
            lines.trials[: counts.sum()].sum(dtype=float) if len(lines.trials) else counts.sum()
        )
        return counts, float(trials), len(lines.dissent) > 0, len(lines.trials) > 0

    def weigh(self, axis: int) -> None:
        if not len((lines := self._halves[axis].lines).trials):
            ones = np.ones(len(lines.codes), self._dtype)
            self._halves[axis] = Half(lines._replace(trials=ones), ALONE)

    def update(
        self,
        axis: int,
        other: Array,
        prior: Array,
        settings: Settings,
        own: Array,
        features: Array | None,
    ) -> tuple[Array, Array, Array]:
        """No `features` means the last ones."""
        if features is not None:
            self._features[axis] = features
        return own, *self._halves[axis].update(own, other, self._features[axis], prior, settings)

    def evaluate(self, axis: int, other: Array, link: Any, curvatures: bool, own: Array) -> float:
        return self._halves[axis].evaluate(own, other, link, curvatures)

    def multiply(self, axis: int, dense: Array) -> Array:
        return self._halves[axis].multiply(dense)

    def multiply_and_return(
        self, axis: int, dense: Array, by_scores: bool, weights: Array
    ) -> tuple[Array, Array]:
        return self._halves[axis].multiply_and_return(dense, weights, by_scores)

    def forget_scores(self, axis: int) -> None:
        self._halves[axis].forget_scores()


def _tally(cells: Cells, axis: int, first: int, stop: int) -> Tally:
    """With the shard's own lines as its rows, from 0."""
    whole = Tally.of(cells)
    positions = whole.positions[axis] - np.int32(first), whole.positions[1 - axis]
    return whole._replace(shape=(stop - first, whole.shape[1 - axis]), positions=positions)
