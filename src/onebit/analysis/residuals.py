"""What a model would have said of each of its own answers, had it not seen that one."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from onebit.data.observations import Observations
from onebit.kernels.cells import cell_moments
from onebit.kernels.links import MAX_LEVERAGE
from onebit.links import Link
from onebit.model.model import Model

if TYPE_CHECKING:
    import pandas as pd

Floats: TypeAlias = NDArray[np.float64]

BLOCK, NEWTON_STEPS = 2**15, 4
SHORTLIST = 50  # for each answer listed, so many of the worst fitted are looked at again


class Block(NamedTuple):
    """Some answers, by their positions in the data."""

    rows: NDArray[np.int32]
    cols: NDArray[np.int32]
    y: NDArray[np.int8]
    weight: Floats

    def lines(self, axis: int) -> NDArray[np.int32]:
        return self.cols if axis else self.rows


def blocks(data: Observations) -> Iterator[Block]:
    """In bounded memory."""
    for first in range(0, len(data), BLOCK):
        part = slice(first, first + BLOCK)
        yield Block(
            data.positions[0][part], data.positions[1][part], data.y[part], data.trials[part]
        )


def without_own_answer(
    link: Link, y: NDArray[np.int8], latent: Floats, echo: Floats
) -> tuple[Floats, Floats]:
    """Each answer's score, and by what factor its `echo` was larger before it.

    `echo` is the part of the latent value's variance that the answer has moved. The latent value
    without the answer is `latent - score * echo * factor`.
    """
    sign, score, curvature = 2.0 * y - 1, np.zeros(len(y)), np.zeros(len(y))
    for _ in range(NEWTON_STEPS):
        factor = 1 + curvature * echo
        shrink = (1 + link.blur * (factor * echo) / link.sigma**2) ** -0.5
        _, slope, bend = link.loss_terms(sign * shrink * (latent - score * factor * echo))
        curvature = shrink**2 * bend
        score -= (sign * shrink * slope + score) / (
            1 - np.minimum(curvature * factor * echo, MAX_LEVERAGE)
        )
    return score, factor


def surprises(model: Model, data: Observations, count: int) -> pd.DataFrame:
    """The answers least expected of a model that was fitted to them, least first.

    The frame has `row`, `col`, `y`, and the `probability` of that answer given the others.
    """
    import pandas as pd

    rows, cols = (
        side.positions(labels.values)
        for side, labels in ((model.rows, data.row_labels), (model.cols, data.col_labels))
    )
    parts = []
    for block in blocks(data):
        moments, signs = np.empty((2, len(block.y))), 2.0 * block.y - 1
        cell_moments(
            model.rows.posterior, model.cols.posterior, rows[block.rows], cols[block.cols], moments
        )
        worst = np.argsort(np.where(block.weight > 0, signs * moments[0], np.inf))[
            : SHORTLIST * count
        ]
        worst = worst[block.weight[worst] > 0]
        latent, echo = moments[:, worst]
        score, factor = without_own_answer(model.link, block.y[worst], latent, echo)
        margin = signs[worst] * (latent - score * factor * echo)
        chance = model.link.probability(margin, model.variance_share * factor * echo)
        least = np.argsort(chance)[:count]
        parts.append([*(each[worst[least]] for each in block[:3]), chance[least]])
    at_row, at_col, y, chance = map(np.concatenate, zip(*parts, strict=True))
    labels = {"row": data.row_labels.values[at_row], "col": data.col_labels.values[at_col]}
    frame = pd.DataFrame(labels | {"y": y, "probability": chance})
    return frame.nsmallest(count, "probability").reset_index(drop=True)
