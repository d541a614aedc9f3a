"""The factors on principal axes. The fitted ones are in whatever rotation the seed left them."""

import numpy as np
from numpy.typing import NDArray

from onebit.model.side import Side


def principal_axes(
    rows: Side, cols: Side, rank: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """For each side, its offset and then its factors; they give the same latent values.

    Over the observed lines the factors are uncorrelated and strongest first. The rows' have a mean
    square of 1, and their longer tail is positive.
    """
    left, right = rows.means, cols.means
    row_offsets, col_offsets = left[:, 0].copy(), right[:, 1].copy()
    # A slope's distance from 1, times the other side's offset, is a factor like the rest.
    left[:, 1] -= 1
    right[:, 0] -= 1
    seen_rows, seen_cols = rows.observed, cols.observed
    # A factor's mean on one side is an offset of the other, so it moves there if there is one.
    if col_offsets.any():
        centre = left[seen_rows].mean(axis=0)
        col_offsets, left = col_offsets + right @ centre, left - centre
    if row_offsets.any():
        centre = right[seen_cols].mean(axis=0)
        row_offsets, right = row_offsets + left @ centre, right - centre
    if row_offsets.any() and col_offsets.any():
        level = row_offsets[seen_rows].mean()
        row_offsets, col_offsets = row_offsets - level, col_offsets + level

    triangle = np.linalg.qr(left[seen_rows], mode="r") / np.sqrt(seen_rows.sum())
    rotation = np.linalg.svd(right[seen_cols] @ triangle.T, full_matrices=False).Vh[:rank].T
    left, right = left @ np.linalg.pinv(triangle) @ rotation, right @ triangle.T @ rotation
    signs = np.where((left[seen_rows] ** 3).sum(axis=0) < 0, -1, 1)
    return np.column_stack([row_offsets, left * signs]), np.column_stack(
        [col_offsets, right * signs]
    )
