"""The lines most like a given one."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from onebit.errors import InputError, require_whole
from onebit.model.axes import Axes
from onebit.model.ranking import largest
from onebit.model.side import Side

if TYPE_CHECKING:
    import pandas as pd


def most_alike(side: Side, axes: Axes, label: Any, k: int) -> pd.DataFrame:
    import pandas as pd

    require_whole("k", k, 1)
    if len(axes.strengths) == 0:
        raise InputError("This model has no factors, so its lines differ only in their offsets.")
    place = side.positions([label], "Fold it in first.")
    if place.size != 1:
        raise InputError("Give one label.")
    directions = side.remember(_directions, side, axes)
    similarity = directions @ directions[place.item()]
    similarity[place.item()] = -np.inf
    best = largest(similarity, min(k, len(similarity) - 1))
    labels = {("row", "col")[side.fitted.axis]: side.labels.values[best]}
    return pd.DataFrame(labels | {"similarity": similarity[best].astype(float)}, copy=False)


def _directions(side: Side, axes: Axes) -> NDArray[np.float32]:
    """Vectors whose products are the correlations of two lines' latent values, less offsets.

    A line's doubt counts in its length, or those with one answer would seem the most alike.
    """
    factors = axes.values(side.whole)[:, 1:] * axes.strengths
    squares = (factors**2).sum(axis=1) + axes.variances(side.whole)[:, 1:] @ axes.strengths**2
    return np.asarray(factors / np.sqrt(squares + 1e-30)[:, None], np.float32)
