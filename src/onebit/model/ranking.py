"""The most likely columns for each row, in bounded memory."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from onebit.data.observations import Observations
from onebit.errors import InputError
from onebit.kernels import ranking
from onebit.kernels.cells import cell_moments
from onebit.kernels.memory import LANES, aligned_zeros
from onebit.links import Link
from onebit.model.lines import Lines
from onebit.workers import start_workers

SPARE = 4  # kept past k, since single precision picks and double precision orders
ROWS_IN_A_TASK, PLACES_AT_ONCE = 128, 2**19


class Ranked(NamedTuple):
    """Cells row by row, and most likely first."""

    rows: NDArray[np.intp]  # places among the rows that were asked for
    cols: NDArray[np.int32]  # positions in the model
    probability: NDArray[np.float64]


class Excluded(NamedTuple):
    """For each row that is asked for, a stretch of `places`, which are among the candidates."""

    begins: NDArray[np.int64]
    ends: NDArray[np.int64]
    places: NDArray[np.int32]


class Ranking:
    """Ranks some of a model's columns: the `candidates`, sorted and distinct, or all."""

    def __init__(
        self,
        cols: Lines,
        link: Link,
        variance_share: float,
        candidates: NDArray[np.int32] | None,
    ) -> None:
        candidates = (
            np.arange(len(cols.labels), dtype=np.int32) if candidates is None else candidates
        )
        self._cols, self._link, self._share = cols, link, variance_share
        self._candidates = candidates
        means, variances = cols.posterior[candidates].transpose(1, 0, 2)
        self._grouped = ranking.Columns(len(candidates), _in_groups(means), _in_groups(variances))
        self._largest = np.stack([means**2, variances]).max(axis=1, initial=0)

    def excluded(self, rows: ArrayLike, seen: Observations | None) -> Excluded:
        """The cells of `seen` in the rows with these labels, which the model need not know."""
        if seen is None:
            none = np.zeros(np.size(rows), np.int64)
            return Excluded(none, none, np.zeros(0, np.int32))
        if not isinstance(seen, Observations):
            raise InputError(
                f"`exclude` must be Observations or None, not a {type(seen).__name__}."
            )
        labels, count = self._cols.labels, max(len(self._candidates), 1)
        cols = labels.find(seen.col_labels.values)
        if len(seen) and cols.max() < 0:
            raise InputError("The model knows none of the columns of `exclude`. Is it transposed?")
        place_of = np.full(len(labels) + 1, -1, np.int32)  # the last is for a label not found
        place_of[self._candidates] = np.arange(len(self._candidates))
        own_rows = seen.row_labels.find(rows).ravel()
        wanted = np.zeros(seen.shape[0] + 1, bool)
        wanted[own_rows] = True

        cells = wanted[seen.positions[0]]
        places = place_of[cols][seen.positions[1][cells]]
        keys = np.sort((seen.positions[0][cells].astype(np.int64) * count + places)[places >= 0])
        firsts = own_rows.astype(np.int64) * count
        begins, ends = np.searchsorted(keys, [firsts, firsts + count])
        return Excluded(begins, ends, (keys % count).astype(np.int32))

    def allowed(self, row: ArrayLike, seen: Observations | None) -> NDArray[np.int32]:
        """The candidates that are not excluded for one row."""
        return np.delete(self._candidates, self.excluded(row, seen).places)

    def best(
        self,
        posterior: NDArray[np.floating],
        rows: NDArray[np.int32],
        excluded: Excluded,
        k: int,
        threads: int | None,
    ) -> Iterator[Ranked]:
        """For the rows at these places in the posterior."""
        places = max(1, min(k + SPARE, len(self._candidates)))
        height = max(1, PLACES_AT_ONCE // places)
        step = min(ROWS_IN_A_TASK, height)

        def rank(first: int, _worker: int) -> Ranked:
            some = slice(first, first + step)
            own = excluded._replace(begins=excluded.begins[some], ends=excluded.ends[some])
            ranked = self._rank(posterior[rows[some]], own, k, places)
            return ranked._replace(rows=first + ranked.rows)

        firsts, tasks = range(0, max(len(rows), 1), step), height // step
        for done in range(0, len(firsts), tasks):
            if len(firsts) == 1:  # starting threads would take longer
                yield rank(0, 0)
                return
            with start_workers(threads) as workers:
                parts = workers.map(rank, firsts[done : done + tasks])
            yield Ranked(*map(np.concatenate, zip(*parts, strict=True)))

    def _rank(self, rows: NDArray[np.floating], excluded: Excluded, k: int, places: int) -> Ranked:
        margins = np.full((len(rows), places), -np.inf, np.float32)
        best, spare = np.zeros(margins.shape, np.int32), np.zeros(LANES, np.float32)
        scaled = self._scaled(rows, excluded)
        ranking.keep_best(scaled, self._grouped, self._link.steepening, margins, best, spare)

        at, place = np.nonzero(margins > -np.inf)
        cols, moments = self._candidates[best[at, place]], np.empty((2, len(at)))
        rows.setflags(write=False)  # as in a model, or the kernel would be compiled again
        cell_moments(rows, self._cols.posterior, at.astype(np.int32), cols, moments)
        probability = self._link.probability(moments[0], self._share * moments[1])
        # Where probabilities are the same, as when they are clipped, margins may still differ.
        order = np.lexsort((cols, -margins[at, place], -probability, at))
        order = order[np.arange(len(at)) - np.searchsorted(at, at) < k]
        return Ranked(at[order], cols[order], probability[order])

    def _scaled(self, rows: NDArray[np.floating], excluded: Excluded) -> ranking.Rows:
        means, variances = rows.transpose(1, 0, 2)
        blurs = np.stack([variances, variances + means**2], axis=1)
        blurs *= self._link.blur * self._share / self._link.sigma**2
        most_spread = np.sqrt(1 + (blurs * self._largest).sum(axis=(1, 2)))
        single = functools.partial(np.ascontiguousarray, dtype=np.float32)
        means = single(means / self._link.sigma)
        return ranking.Rows(means, single(blurs), single(most_spread), *excluded)


def _in_groups(lines: NDArray[np.floating]) -> NDArray[np.float32]:
    groups = max(1, -(-len(lines) // ranking.GROUP))
    padded = np.pad(lines, [(0, groups * ranking.GROUP - len(lines)), (0, 0)])
    table = aligned_zeros((groups, lines.shape[1], ranking.GROUP))
    table[:] = padded.reshape(groups, ranking.GROUP, -1).transpose(0, 2, 1)
    return table.ravel()


def largest(values: NDArray[np.floating], k: int) -> NDArray[np.intp]:
    """The places of the `k` largest, in order. Of equal ones the first wins."""
    least = np.partition(values, -k)[-k] if 0 < k < len(values) else -np.inf
    places = np.flatnonzero(values >= least)
    return places[np.argsort(-values[places], kind="stable")[:k]]
