"""The rows of a model, or its columns."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from onebit.data.labels import Labels, as_labels
from onebit.model.lines import MEAN, FeatureEffects, Lines, merged

Result = TypeVar("Result")

KINDS = "row", "column"
FEW = 4096  # labels, which are quicker to collect from the layers than all the lines are
TIED = 1e-4  # the most by which a slope may miss a mix of the other coordinates


class Fitted:
    """The lines as the fit left them, and what is known of a line that comes later."""

    def __init__(self, axis: int, lines: Lines, effects: FeatureEffects | None = None) -> None:
        self.axis, self.lines, self.effects = axis, lines, effects

    @functools.cached_property
    def has_offset(self) -> bool:
        return bool(self.lines.posterior[:, MEAN, self.axis].any())

    @functools.cached_property
    def tie(self) -> NDArray[np.floating]:
        """If the slopes add no dimension, a new line's must not: it gains `tie @ means` over 1."""
        means, slope = self.lines.means[self.lines.answered], 1 - self.axis
        gains = means[:, slope] - 1
        means[:, slope] = 1
        tie = np.linalg.lstsq(means.T @ means, gains @ means, rcond=1e-10)[0]
        tied = np.abs(gains - means @ tie).max(initial=0) < TIED
        return np.asarray(tie * tied, self.lines.posterior.dtype)


class Side:
    """The fitted lines, under layers of those that were folded in since.

    Models share their layers, so that folding in a line never copies the others. With side
    features, `priors` holds what those say of each label that has them.
    """

    def __init__(
        self, fitted: Fitted, added: tuple[Lines, ...] = (), priors: "Side | None" = None
    ) -> None:
        self.fitted, self.added, self.priors = fitted, added, priors
        self._derived: dict[object, Any] = {}

    @functools.cached_property
    def whole(self) -> Lines:
        return merged([self.fitted.lines, *self.added])

    @property
    def labels(self) -> Labels:
        return self.whole.labels

    @property
    def posterior(self) -> NDArray[np.floating]:
        return self.whole.posterior

    @property
    def means(self) -> NDArray[np.float64]:
        return self.whole.means

    def with_lines(self, newer: Lines) -> "Side":
        """Each layer is kept at least twice as long as the next, so there are few."""
        added = self.added
        while added and len(added[-1].answered) < 2 * len(newer.answered):
            added, newer = added[:-1], added[-1].updated(newer)
        return Side(self.fitted, (*added, newer), self.priors)

    def find(self, labels: ArrayLike) -> tuple[Lines, NDArray[np.int32]]:
        """Lines that hold the latest for these labels, and the place there of each, or -1."""
        lines = self._holding(labels) if self.added else self.fitted.lines
        return lines, lines.labels.find(labels)

    def locate(
        self, labels: ArrayLike, *, use_prior: bool
    ) -> tuple[NDArray[np.floating], NDArray[np.int32]]:
        """Like `find`, as a posterior and places in it, none of which is -1."""
        lines, found = self.find(labels)
        if found.size and found.min() < 0:
            if not use_prior:
                mend = 'Pass `unknown="prior"` to answer for labels never seen.'
                raise self.fitted.lines.labels.unknown(labels, found, KINDS[self.fitted.axis], mend)
            found[found < 0] = len(lines.labels)
        return lines.posterior, found

    def positions(self, labels: ArrayLike, mend: str = "") -> NDArray[np.int32]:
        """Where these labels are among all. One that is not there is an error."""
        found = self.labels.find(labels)
        if found.size and found.min() < 0:
            raise self.labels.unknown(labels, found, KINDS[self.fitted.axis], mend)
        return found

    def locate_one(self, label: Any) -> tuple[NDArray[np.floating], int, bool] | None:
        """A short cut for one label, spelled as it is held. It says whether that came in a list."""
        kind = type(label)
        listed = (kind is list and len(label) == 1) or (kind is np.ndarray and label.shape == (1,))
        for lines in (*self.added[::-1], self.fitted.lines):
            place = lines.labels.find_exactly(label[0] if listed else label)
            if place != -1:
                return None if place is None else (lines.posterior, place, listed)
        return None

    def lacks(self, label: Any) -> bool:
        """Whether it is quick to see that no layer has this label."""
        for lines in self.added:
            if lines.labels.find_exactly(label) != -1:
                return False
        return self.fitted.lines.labels.find_exactly(label) == -1

    def remember(self, make: Callable[..., Result], *arguments: Any) -> Result:
        """What `make` derives from this side, made once for all the models that share it."""
        if make not in self._derived:
            self._derived[make] = make(*arguments)
        return self._derived[make]  # type: ignore[no-any-return]

    def _holding(self, labels: ArrayLike) -> Lines:
        asked = as_labels(labels)
        holders: list[Lines] = []
        if asked.size > FEW:
            return self.whole
        for lines in reversed(self.added):
            places = lines.labels.find(asked)
            held = places >= 0
            if lines.labels.values[places[held]].tolist() != asked[held].tolist():
                return self.whole  # another spelling, which a lower layer may have exactly
            if held.all() and not holders:
                return lines
            holders += [lines] if held.any() else []
        if not holders:
            return self.fitted.lines
        return merged([each.only(asked) for each in (self.fitted.lines, *holders[::-1])])
