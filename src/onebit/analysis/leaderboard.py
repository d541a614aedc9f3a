"""Scores on a whole test, from the answers to a part of it."""

from typing import NamedTuple, Self

import numpy as np

from onebit.analysis.residuals import Floats
from onebit.data.observations import Observations
from onebit.engines.interface import COLS
from onebit.model.lines import OFFSETS
from onebit.model.model import Model

NODES, NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(5)
GRID_STEP = 0.04  # of ability


class WholeTest(NamedTuple):
    """For each person, the number of items that they would get right."""

    mean: Floats
    variance: Floats
    least: Floats
    most: Floats

    @classmethod
    def of(cls, model: Model, data: Observations) -> Self:
        """The model has one trait, and the data's rows. A repeated item counts by its mean.

        A sum over the items that are missing is one over all, from a grid, less those answered.
        """
        persons, items = model.shape
        keys = data.positions[0].astype(np.int64) * items
        keys += model.cols.positions(data.col_labels.values)[data.positions[1]]
        weight = data.trials
        cells, cell_of = np.unique(keys[weight > 0], return_inverse=True)
        trials, yeses = (
            np.bincount(cell_of, each[weight > 0]) for each in (weight, weight * data.y)
        )
        rows, cols = np.divmod(cells, items)
        right = np.bincount(rows, yeses / trials, persons).astype(np.float64)
        missing = items - np.bincount(rows, minlength=persons)

        ability, doubt = model.rows.posterior[:-1, :, OFFSETS].astype(np.float64).T
        abilities = ability + np.outer(NODES, np.sqrt(doubt))
        lines = model.cols.posterior[:-1, :, COLS:].reshape(-1, 4).T.astype(np.float64, order="C")

        def chances(at: Floats | float, some: Floats) -> Floats:
            offset, slope, offset_variance, slope_variance = some
            blur = model.link.blur * (offset_variance + slope_variance * at**2)
            return model.link.probability((offset + slope * at) / np.sqrt(1 + blur))

        grid = np.arange(abilities.min(), abilities.max() + 2 * GRID_STEP, GRID_STEP)
        totals = np.array([[(p := chances(at, lines)).sum(), p @ (1 - p)] for at in grid]).T
        answered, rest = lines.take(cols, axis=1), np.empty((2, *abilities.shape))
        for node, at in enumerate(abilities):
            given = chances(at[rows], answered)
            for moment, terms in enumerate((given, given * (1 - given))):
                rest[moment, node] = np.interp(at, grid, totals[moment]) - np.bincount(
                    rows, terms, persons
                )
        means, variances = rest.clip(0, missing)
        shares = NODE_WEIGHTS / NODE_WEIGHTS.sum()
        mean = shares @ means
        variance = shares @ (variances + (means - mean) ** 2)
        return cls(right + mean, variance, right, right + missing)
