"""The CUDA engine: the cells, their scores and the default method's tables all stay on the card."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from onebit.data.observations import Observations
from onebit.engines.card import Card
from onebit.engines.interface import AXES, Array
from onebit.engines.lines import Tally
from onebit.kernels import gpu, sweep
from onebit.kernels.sweep import COEFFICIENTS, FREE, PRECISION
from onebit.links import Link

SEGMENT = 128  # cells
BYTES_TO_SORT, BYTES_PER_LINE = 70, 2500  # for each cell; and at the narrowest width


class Sorted(NamedTuple):
    """The cells in the order of one axis. The first five are what a kernel takes."""

    lines: Array
    codes: Array  # these four are as in `Chunk`
    trials: Array
    dissent: Array
    scores: Array
    sources: Array  # each cell's place before sorting
    cuts: Array  # where each segment begins, and the last one ends
    line_cuts: Array  # likewise for each line, among the segments


class CudaEngine:
    """An `Engine` on one card."""

    def __init__(self, data: Observations, card: Card, dtype: type[np.floating]) -> None:
        self._data, self._card, self._dtype, self._xp = data, card, dtype, card.arrays
        number = np.dtype(dtype).itemsize
        per_cell = BYTES_TO_SORT + number * (5 if data.weight is None else 12)
        card.require_memory(
            per_cell * len(data) + BYTES_PER_LINE * sum(data.shape),
            f"Fitting {len(data):,} observations",
        )
        cells = Tally.of(data.cells)
        if not (sides := self._sorted(cells)):
            cells = cells.merged()
            sides = self._sorted(cells)
        self._sides = [side for side, _ in sides]
        self.counts = tuple(counts for _, counts in sides)
        self.trials, self.has_dissent = cells.total, cells.dissent is not None
        self._messages = self.zeros((0, 0))

    def zeros(self, shape: tuple[int, ...]) -> Array:
        zeros: Array = self._xp.zeros(shape, self._dtype)
        return zeros

    def send(self, array: Array) -> Array:
        return self._card.send(array)

    def fetch(self, array: Array) -> Array:
        return self._card.fetch(array)

    def pick(self, table: Array, lines: NDArray[np.int32]) -> tuple[Array, NDArray[np.int32]]:
        return self.fetch(table[self.send(lines)]), np.arange(len(lines), dtype=np.int32)

    def update(
        self,
        axis: int,
        own: Array,
        other: Array,
        features: Array,
        prior: Array,
        settings: sweep.Settings,
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        side, xp, width = self._sides[axis], self._xp, own.shape[2]
        cells, segments = len(side.codes), len(side.cuts) - 1
        if not self._messages.size:
            self._messages = self.zeros((3, cells))
        fits = xp.zeros((gpu.SUMS, self._card.threads(cells)))
        numbers = settings.link, *map(float, settings[1:])
        self._card.launch(
            gpu.pass_messages, cells, *side[:5], own, other, numbers, self._messages, fits
        )
        partial = self.zeros((segments, 3 * width))
        shared = side.cuts, side.codes, side.scores, self._messages, other
        self._card.launch(gpu.sum_messages, segments * width, *shared, partial)
        pull, drag, information = xp.hsplit(self._summed(side.line_cuts, partial), 3)

        prior = self.send(prior)
        precision, (mean, variance) = prior[PRECISION], (own[:, 0], own[:, 1])
        observed = (side.line_cuts[1:] > side.line_cuts[:-1])[:, None]
        residual = mean - features @ prior[COEFFICIENTS:]
        drag = drag * settings.drag_share
        gradient, direction, target = sweep.line_direction(
            pull, drag, information, mean, residual, precision, prior[FREE] * observed
        )
        bends = self._messages[2]
        self._card.launch(gpu.stiffen, cells, side.lines, side.codes, direction, other, bends)
        stiffness = self._summed(side.line_cuts, self._summed(side.cuts, bends.reshape(-1, 1)))
        stiffness += (direction**2 * (drag + precision)).sum(axis=1, keepdims=True)
        gain = (gradient * direction).sum(axis=1, keepdims=True)
        step = settings.mean_step * gain / xp.where(stiffness > 0, stiffness, 1) * direction
        mean += step
        variance += settings.variance_step * (target - variance) * observed

        residual, share = (residual + step) * observed, information * target
        terms = share, share**2, share * information, residual**2
        sums = xp.vstack(
            [*(each.sum(axis=0, dtype=np.float64) for each in terms), features.T @ residual]
        )
        return self.fetch(fits.sum(axis=1)), self.fetch(sums)

    def evaluate(
        self, axis: int, own: Array, other: Array, link: Link, *, curvatures: bool = False
    ) -> float:
        side = self._sides[axis]
        losses = self._xp.zeros(self._card.threads(len(side.codes)))
        tables = (self.send(each.astype(self._dtype)) for each in (own, other))
        shared = *side[:5], *tables, link.number, float(link.sigma), curvatures
        self._card.launch(gpu.score_cells, len(side.codes), *shared, losses)
        return float(losses.sum())

    def multiply(self, axis: int, dense: Array) -> Array:
        side = self._sides[axis]
        return self.fetch(self._product(side, side.scores, self.send(dense.astype(self._dtype))))

    def multiply_and_return(
        self, axis: int, dense: Array, weights: Array, *, by_scores: bool
    ) -> tuple[Array, Array]:
        there, back = self._sides[axis], self._sides[1 - axis]
        entries = returning = self.zeros((0,))
        if by_scores:
            entries, unsorted = there.scores, self.zeros(there.scores.shape)
            unsorted[there.sources] = entries
            returning = unsorted[back.sources]
        product = self._product(there, entries, self._xp.ascontiguousarray(dense))
        product *= weights[:, None]
        return product, self._product(back, returning, product)

    def forget_scores(self) -> None:
        for side in self._sides:
            side.scores[:] = 0

    def split(self, share: float, seed: int) -> tuple[Self, Self]:
        parts = self._data.split(share, seed)
        kept, held = (type(self)(part, self._card, self._dtype) for part in parts)
        return kept, held

    def _product(self, side: Sorted, entries: Array, dense: Array) -> Array:
        partial = self.zeros((len(side.cuts) - 1, dense.shape[1]))
        shared = side.cuts, side.codes, entries, dense
        self._card.launch(gpu.multiply_segments, partial.size, *shared, partial)
        return self._summed(side.line_cuts, partial)

    def _summed(self, cuts: Array, values: Array) -> Array:
        sums = self.zeros((len(cuts) - 1, values.shape[1]))
        self._card.launch(gpu.sum_runs, sums.size, cuts, values, sums)
        return sums

    def _sorted(self, cells: Tally) -> list[tuple[Sorted, NDArray[np.int64]]]:
        """Each side with its counts, or none if a cell is repeated."""
        xp, sides = self._xp, []
        positions, answers = list(map(self.send, cells.positions)), self.send(cells.answers)
        extras = [
            self.zeros((0,)) if each is None else self.send(each.astype(self._dtype))
            for each in (cells.trials, cells.dissent)
        ]
        for axis in AXES:
            keys = positions[axis].astype(np.int64) * cells.shape[1 - axis] + positions[1 - axis]
            sources = xp.argsort(keys)
            del keys
            lines, partners = positions[axis][sources], positions[1 - axis][sources]
            if bool(((lines[1:] == lines[:-1]) & (partners[1:] == partners[:-1])).any()):
                return []
            starts = xp.searchsorted(lines, xp.arange(cells.shape[axis] + 1, dtype=np.int32))
            codes = 2 * partners + answers[sources]
            trials, dissent = (each[sources] if each.size else each for each in extras)
            cut = _segments(xp, starts)
            side = Sorted(lines, codes, trials, dissent, self.zeros(codes.shape), sources, *cut)
            sides.append((side, self.fetch(xp.diff(starts)).astype(np.int64)))
        return sides


def _segments(xp: Any, starts: Array) -> tuple[Array, Array]:
    """`cuts` and `line_cuts`, from where each line's cells start."""
    line_cuts = xp.concatenate([starts[:1], xp.cumsum((xp.diff(starts) + SEGMENT - 1) // SEGMENT)])
    numbers = xp.arange(int(line_cuts[-1]) + 1)
    lines = xp.searchsorted(line_cuts, numbers, side="right") - 1
    return starts[lines] + (numbers - line_cuts[lines]) * SEGMENT, line_cuts
