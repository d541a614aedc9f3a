"""Adding rows and columns to a model, each fitted to its answers with its partners held fixed."""

import math
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from onebit.data.features import Features
from onebit.data.labels import Labels
from onebit.data.observations import Observations
from onebit.errors import InputError, require_choice
from onebit.kernels.newcomers import choose_lines, fold_lines
from onebit.links import Link
from onebit.model.lines import MEAN, OFFSETS, VARIANCE, Lines
from onebit.model.side import Fitted, Side
from onebit.model.summary import Summary
from onebit.workers import start_workers

Replace: TypeAlias = bool | Literal["rows", "cols"]
Found: TypeAlias = tuple[Lines, NDArray[np.int32]]  # as from `Side.find`

REPLACED_AXIS: dict[object, int] = {False: -1, True: 0, "rows": 0, "cols": 1}
FEATURE_NAMES = "row_features", "col_features"
# The step after one of a posterior deviation is about a tenth of that. Spread over this many
# coordinates it is negligible, and with fewer the tolerance is less.
FULL_TOL_RANK, POINT_TOL = 8, 1e-12
ANSWERS_IN_A_TASK, MOST_TASKS = 2**16, 64  # each task looks through all the answers
RIDGE_RANGE, BISECTIONS = (1e-6, 1e14), 40  # to hold a line within a radius
_NO_WEIGHTS, _IN_ORDER = np.zeros(0), np.zeros(0, np.int32)
_NO_WEIGHTS.setflags(write=False)


class Folding:
    """What folding in needs of a model besides its sides."""

    def __init__(self, link: Link, summary: Summary, rank: int, *, has_posterior: bool) -> None:
        if not (has_posterior or summary.ridge or summary.radius):
            raise InputError(
                "This model has no rule for a new line: its method has an `alpha` or no ridge, or "
                "it was saved before onebit 0.3. Refit it with the new answers."
            )
        self._link, self._summary, self._has_posterior = link, summary, has_posterior
        tol = min(max(rank, 1) / FULL_TOL_RANK, 1) ** 2 if has_posterior else POINT_TOL
        shared = link.number, float(link.sigma), link.blur, link.steepening, float(has_posterior)
        self._settings = [(*shared, tol, float(summary.dispersion), 1 - axis) for axis in (0, 1)]

    def fold(
        self,
        sides: list[Side],
        data: Observations,
        replace: Replace,
        threads: int | None,
    ) -> list[Side]:
        if replace not in (False, True):
            require_choice("replace", replace, REPLACED_AXIS)
        if self._has_posterior and (rows_after := self._one_new_row(sides[0], sides[1], data)):
            return [rows_after, sides[1]]
        labels = data.row_labels, data.col_labels
        rows, cols = found = sides[0].find(labels[0].values), sides[1].find(labels[1].values)
        height = len(rows[1])
        chosen = np.empty(height + len(cols[1]), bool)
        at_row, at_col = data.positions
        states = rows[0].answered, cols[0].answered
        counts, clash, crossing = choose_lines(
            at_row, at_col, rows[1], cols[1], states, REPLACED_AXIS[replace], chosen
        )
        if clash >= 0:
            raise _known_row(data, clash)
        if counts == (height, len(cols[1])):
            _require_a_partner(data, found)

        # Where new rows meet new columns, the columns start from the old rows, and end with all.
        current, result = list(found), list(sides)
        for axis in (1, 0, 1) if crossing else (0, 1):
            if counts[axis]:
                marked = chosen[height:] if axis else chosen[:height]
                picked = None if counts[axis] == len(marked) else np.flatnonzero(marked)
                priors = self._priors(sides[axis], labels[axis], picked)
                lines = self._posteriors(
                    sides[axis], data, *priors, picked, current[1 - axis], threads
                )
                result[axis] = sides[axis].with_lines(lines)
                if crossing:
                    current[axis] = result[axis].find(labels[axis].values)
        return result

    def _one_new_row(self, rows: Side, cols: Side, data: Observations) -> Side | None:
        """The usual request, if it is that. The general steps would take as long as the work."""
        labels = data.row_labels
        if len(labels.values) != 1 or rows.priors or not rows.lacks(labels.values.item()):
            return None
        partners, places = cols.find(data.col_labels.values)
        own, answered = rows.fitted.lines.prior_lines(1), np.empty(1, bool)
        weights = _NO_WEIGHTS if data.weight is None else data.weight
        at_row, at_col = data.positions
        knew_all = fold_lines(
            at_row,
            at_col,
            data.y,
            weights,
            _IN_ORDER,
            places,
            own,
            answered,
            partners.posterior,
            rows.fitted.tie,
            self._settings[0],
        )
        return rows.with_lines(Lines(labels, own, answered)) if knew_all else None

    def _priors(
        self, side: Side, labels: Labels, picked: NDArray[np.intp] | None
    ) -> tuple[Labels, NDArray[np.floating]]:
        labels = labels if picked is None else Labels(labels.values[picked])
        if side.priors is None:
            return labels, side.fitted.lines.prior_lines(len(labels))
        described, places = side.priors.find(labels.values)
        return labels, described.posterior[np.append(places, -1)]

    def _posteriors(
        self,
        side: Side,
        data: Observations,
        labels: Labels,
        own: NDArray[np.floating],
        picked: NDArray[np.intp] | None,
        partners: Found,
        threads: int | None,
    ) -> Lines:
        axis, answered, slots = side.fitted.axis, np.empty(len(own) - 1, bool), _IN_ORDER
        if picked is not None:
            slots = np.full(data.shape[axis], -1, np.int32)
            slots[picked] = np.arange(len(picked))
        weights = _NO_WEIGHTS if data.weight is None else data.weight
        cells = data.positions[axis], data.positions[1 - axis], data.y, weights
        fixed: Any = partners[0].posterior, side.fitted.tie, self._settings[axis]

        def solve() -> None:
            tasks = min(len(data.y) // ANSWERS_IN_A_TASK, MOST_TASKS, len(answered))
            if tasks < 2:
                fold_lines(*cells, slots, partners[1], own, answered, *fixed)
                return
            numbers = slots if len(slots) else np.arange(len(answered), dtype=np.int32)
            step = math.ceil(len(answered) / tasks)

            def solve_some(first: int, _worker: int) -> None:
                some = own[first:], answered[first : first + step]
                fold_lines(*cells, numbers - first, partners[1], *some, *fixed)

            with start_workers(threads) as workers:
                workers.map(solve_some, range(0, len(answered), step))

        if self._has_posterior:
            solve()
        else:
            self._penalise(side, own[:-1], solve)
        return Lines(labels, own, answered)

    def _penalise(self, side: Side, own: NDArray[np.floating], solve: Callable[[], None]) -> None:
        """A point estimate's penalty is a prior, or under a radius the least one that holds it."""
        start = own.copy()
        start[:, VARIANCE, side.fitted.axis] = side.fitted.has_offset * self._link.sigma**2

        def with_ridge(ridge: Any) -> NDArray[np.floating]:
            own[:] = start
            own[:, VARIANCE, OFFSETS:] = 1 / ridge
            solve()
            own[:, VARIANCE] = 0
            return np.asarray((own[:, MEAN, OFFSETS:] ** 2).sum(axis=1, keepdims=True))

        if self._summary.radius is None:
            # With next to no ridge, answers that all agree would have no best line.
            with_ridge(max(self._summary.ridge or 0, RIDGE_RANGE[0] / self._link.sigma))
            return
        low, high = (np.full((len(own), 1), end / self._link.sigma) for end in RIDGE_RANGE)
        for _ in range(BISECTIONS):
            middle = np.sqrt(low * high)
            within = with_ridge(middle) <= self._summary.radius
            low, high = np.where(within, low, middle), np.where(within, middle, high)
        with_ridge(high)


def describe(side: Side, given: Any) -> Side:
    """With the priors that features give. A label with no answers takes its prior as its line."""
    fitted, name = side.fitted, FEATURE_NAMES[side.fitted.axis]
    if fitted.effects is None:
        raise InputError(f"The model was fitted without `{name}`, so it cannot use them.")
    features = Features.of(given, name, fitted.lines.labels, fitted.effects.features)
    described = fitted.effects.lines(features, fitted.lines.posterior[-1])
    priors = (
        side.priors.with_lines(described) if side.priors else Side(Fitted(fitted.axis, described))
    )
    lines, places = side.find(features.labels.values)
    blank = places < 0
    blank[~blank] = ~lines.answered[places[~blank]]
    side = Side(fitted, side.added, priors)
    return side.with_lines(described.take(np.flatnonzero(blank))) if blank.any() else side


def _known_row(data: Observations, at: int) -> InputError:
    row, col = data.row_labels[data.positions[0][at]], data.col_labels[data.positions[1][at]]
    return InputError(
        f"The model already knows the row {row!r} and the column {col!r}. Pass `replace=True` to "
        "rescore such rows from the answers given here alone, so give all of theirs. To add "
        "answers to the model as a whole, refit it with `start`."
    )


def _require_a_partner(data: Observations, found: tuple[Found, Found]) -> None:
    if len(data) and max(found[0][1].max(), found[1][1].max()) < 0:
        raise InputError(
            f"The model knows none of these rows and columns, such as the row "
            f"{data.row_labels[0]!r} and the column {data.col_labels[0]!r}. Are they swapped?"
        )
