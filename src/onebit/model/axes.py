"""The factors on principal axes. The fitted ones are in whatever rotation the seed left them."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from onebit.model.lines import VARIANCE, Lines

if TYPE_CHECKING:
    import pandas as pd

Floats: TypeAlias = NDArray[np.float64]


class Axes(NamedTuple):
    """`means @ matrix + shift` is a line's offset, and then its factors."""

    matrix: Floats
    shift: Floats
    strengths: Floats  # each factor's root mean square over the other side

    def values(self, lines: Lines) -> Floats:
        return lines.means @ self.matrix + self.shift

    def variances(self, lines: Lines) -> Floats:
        return lines.posterior[:-1, VARIANCE] @ self.matrix**2

    def table(self, lines: Lines, widening: tuple[float, float] | None) -> pd.DataFrame:
        """With standard errors, unless `widening`, which is as in `Summary`, is `None`."""
        import pandas as pd

        names = ["offset", *(f"factor{number}" for number in range(1, len(self.shift)))]
        values = self.values(lines)
        if widening is not None:
            effects = (values * np.append(1, self.strengths)) ** 2
            errors = np.sqrt((widening[0] + widening[1] * effects) * self.variances(lines))
            names, values = [*names, *(f"{name}_se" for name in names)], np.hstack([values, errors])
        return pd.DataFrame(values, lines.labels.values, names, copy=False)


def principal_axes(rows: Lines, cols: Lines, rank: int) -> tuple[Axes, Axes]:
    """Axes for each side, on which the lines give the same latent values.

    Over the answered lines the factors are uncorrelated and strongest first. The rows' have a mean
    square of 1, and their longer tail is positive.
    """
    left, right = rows.means[rows.answered], cols.means[cols.answered]
    first, second = np.eye(2, left.shape[1])
    row_offsets, col_offsets = bool(left[:, 0].any()), bool(right[:, 1].any())
    # A slope's distance from 1, times the other side's offset, is a factor like the rest. A
    # factor's mean on one side is an offset of the other, so it moves there if there is one.
    row_origin = left.mean(axis=0) if col_offsets else second
    col_origin = right.mean(axis=0) if row_offsets else first
    left, right = left - row_origin, right - col_origin
    # latent = left @ right + (left @ col_origin) + (row_origin @ right) + level
    level = float(row_origin @ col_origin)

    triangle = np.linalg.qr(left, mode="r") / np.sqrt(len(left))
    _, sizes, rotation = np.linalg.svd(right @ triangle.T, full_matrices=False)
    to_rows, to_cols = np.linalg.pinv(triangle) @ rotation[:rank].T, triangle.T @ rotation[:rank].T
    signs = np.where(((left @ to_rows) ** 3).sum(axis=0) < 0, -1, 1)
    strengths = sizes[:rank] / np.sqrt(len(right))

    def axes(origin: Floats, offset: Floats, factors: Floats, level: float, other: Floats) -> Axes:
        matrix = np.column_stack([offset, factors * signs])
        return Axes(matrix, np.eye(1, matrix.shape[1])[0] * level - origin @ matrix, other)

    return (
        axes(row_origin, col_origin, to_rows, level * (not col_offsets), strengths),
        axes(col_origin, row_origin, to_cols, level * col_offsets, np.ones(len(strengths))),
    )
