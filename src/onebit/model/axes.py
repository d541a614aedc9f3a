"""The factors on principal axes, which unlike the fitted ones do not depend on the seed."""

import numpy as np
from numpy.typing import NDArray

from onebit.model.side import OFFSETS, Side


def principal_axes(rows: Side, cols: Side) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """For each side, its offset and then its factors; they give the same latent values.

    The factors are uncorrelated and strongest first. The rows' have a mean square of 1.
    """
    row_means, col_means = rows.means, cols.means
    row_offsets, left = row_means[:, 0], row_means[:, OFFSETS:]
    col_offsets, right = col_means[:, 1], col_means[:, OFFSETS:]
    # A factor's mean on one side is an offset of the other, so it moves there if there is one.
    if col_offsets.any():
        col_offsets, left = col_offsets + right @ left.mean(axis=0), left - left.mean(axis=0)
    if row_offsets.any():
        row_offsets, right = row_offsets + left @ right.mean(axis=0), right - right.mean(axis=0)
    if row_offsets.any() and col_offsets.any():
        row_offsets, col_offsets = (
            row_offsets - row_offsets.mean(),
            col_offsets + row_offsets.mean(),
        )

    basis, triangle = np.linalg.qr(left)
    right, strengths, rotation = np.linalg.svd(right @ triangle.T, full_matrices=False)
    left = basis @ rotation.T
    signs = np.where((left**3).sum(axis=0) + (right**3).sum(axis=0) < 0, -1, 1)
    unit = np.sqrt(len(left))
    return (
        np.column_stack([row_offsets, left * signs * unit]),
        np.column_stack([col_offsets, right * signs * strengths / unit]),
    )
