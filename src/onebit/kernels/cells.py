"""The latent values of listed cells."""

import numpy as np
from numpy.typing import NDArray

from onebit.kernels.compiling import kernel


@kernel
def cell_moments(
    row_posterior: NDArray[np.floating],
    col_posterior: NDArray[np.floating],
    rows: NDArray[np.int32],
    cols: NDArray[np.int32],
    moments: NDArray[np.float64],
) -> None:
    """Write means to `moments[0]` and variances to `moments[1]`.

    A posterior has the shape (lines, 2, coordinates): means, then variances.
    """
    for cell in range(len(rows)):
        row, col = np.uint32(rows[cell]), np.uint32(cols[cell])
        mean = variance = 0.0
        for k in range(row_posterior.shape[2]):
            row_mean, row_variance = row_posterior[row, 0, k], row_posterior[row, 1, k]
            col_mean, col_variance = col_posterior[col, 0, k], col_posterior[col, 1, k]
            mean += row_mean * col_mean
            variance += row_variance * (col_mean * col_mean + col_variance) + (
                row_mean * row_mean * col_variance
            )
        moments[0, cell], moments[1, cell] = mean, variance


@kernel
def cell_products(
    left: NDArray[np.float64],
    right: NDArray[np.float64],
    rows: NDArray[np.int32],
    cols: NDArray[np.int32],
    entries: NDArray[np.float64],
) -> None:
    """Write the listed entries of `left @ right.T`."""
    for cell in range(len(rows)):
        row, col = np.uint32(rows[cell]), np.uint32(cols[cell])
        even = odd = 0.0  # two sums, so that neither waits for the other
        for k in range(1, left.shape[1], 2):
            even += left[row, k - 1] * right[col, k - 1]
            odd += left[row, k] * right[col, k]
        entries[cell] = even + odd + left.shape[1] % 2 * left[row, -1] * right[col, -1]
