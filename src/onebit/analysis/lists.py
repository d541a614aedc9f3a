"""How well each row's top k finds its held-out yeses."""

from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from onebit.data.labels import Labels
from onebit.data.observations import Observations
from onebit.errors import InputError
from onebit.links import Logistic
from onebit.model.diagnostics import Diagnostics
from onebit.model.lines import MEAN, OFFSETS, Lines
from onebit.model.model import Model, Unknown
from onebit.model.side import Fitted, Side
from onebit.model.summary import Summary

Among: TypeAlias = Literal["unseen", "held-out"]


def recall_and_ndcg(
    model: Model, test: Observations, train: Observations, k: int, among: Among, unknown: Unknown
) -> tuple[float, float]:
    """Means over the rows that have a held-out yes. NaN if none has."""
    width, counted = test.shape[1], test.trials > 0
    keys = test.cells.keys()[counted]
    wanted = _distinct(keys[test.y[counted] == 1])
    rows, yeses = np.unique(wanted // width, return_counts=True)
    if len(rows) == 0:
        return np.nan, np.nan
    if among == "unseen":
        parts = model.ranked(test.row_labels.values[rows], k, None, train, unknown, None)
        at, cols, _ = map(np.concatenate, zip(*parts, strict=True))
        cols = test.col_labels.find(model.cols.labels.values)[cols]
    else:
        keys = _distinct(keys[_among(keys // width, rows)])
        at, cols = np.searchsorted(rows, keys // width), keys % width
        labels = test.row_labels.values[rows[at]], test.col_labels.values[cols]
        cols = cols[np.lexsort((-model.predict(*labels, unknown), at))]
    place = np.arange(len(at)) - np.searchsorted(at, at)
    hits = (place < k) & (cols >= 0) & _among(rows[at] * width + cols, wanted)

    gains = 1 / np.log2(2 + np.arange(min(k, max(width, len(model.cols.labels)))))
    found = np.bincount(at[hits], minlength=len(rows))
    gained = np.bincount(at[hits], gains[place[hits]], len(rows))
    best = np.cumsum(gains)[np.minimum(yeses, len(gains)) - 1]
    return float(np.mean(found / yeses)), float(np.mean(gained / best))


def require_apart(train: Observations, test: Observations) -> None:
    both = train.cells._replace(weight=None, time=None).followed_by(
        test.cells._replace(weight=None, time=None)
    )
    trained, tested = map(np.sort, np.split(both.keys(), [len(train)]))
    if len(trained) and _among(tested, trained).any():
        raise InputError("`train` has cells of `test`, which could then never be listed.")


def _distinct(keys: NDArray[np.int64]) -> NDArray[np.int64]:
    """As `np.unique`, which takes several times as long."""
    keys = np.sort(keys)
    return np.asarray(keys[np.diff(keys, prepend=-1) > 0])


def _among(keys: NDArray[np.int64], ordered: NDArray[np.int64]) -> NDArray[np.bool_]:
    return np.asarray(ordered.take(np.searchsorted(ordered, keys), mode="clip") == keys)


def popularity(train: Observations, cols: Labels) -> Model:
    """A model that knows no row, and ranks these columns by their yeses."""
    yeses = np.append(np.bincount(train.positions[1], train.y * train.trials, train.shape[1]), 0)
    ranks = np.unique(yeses[train.col_labels.find(cols.values)], return_inverse=True)[1]

    def side(axis: int, labels: Labels, offsets: NDArray[np.floating]) -> Side:
        posterior = np.zeros((len(labels) + 1, 2, OFFSETS))
        posterior[:-1, MEAN, axis], posterior[:, MEAN, 1 - axis] = offsets, 1
        return Side(Fitted(axis, Lines(labels, posterior, np.ones(len(labels), bool))))

    sides = side(0, Labels(np.arange(1)), np.zeros(1)), side(1, cols, ranks / len(ranks))
    return Model(*sides, Logistic(), Diagnostics(True, 0, 0.0, None, ()), Summary())
