"""The latent values of listed cells."""

import numpy as np
from numpy.typing import NDArray

from onebit.kernels.compiling import inline, kernel


@inline
def _moments(
    rows: NDArray[np.floating], row: np.uint32, cols: NDArray[np.floating], col: np.uint32
) -> tuple[float, float]:
    mean = variance = 0.0
    for k in range(rows.shape[2]):
        row_mean, row_variance = rows[row, 0, k], rows[row, 1, k]
        col_mean, col_variance = cols[col, 0, k], cols[col, 1, k]
        mean += row_mean * col_mean
        variance += row_variance * (col_mean * col_mean + col_variance) + (
            row_mean * row_mean * col_variance
        )
    return mean, variance


@kernel
def one_cell(
    row_posterior: NDArray[np.floating], row: int, col_posterior: NDArray[np.floating], col: int
) -> tuple[float, float]:
    """The mean and the variance. A posterior has the shape (lines, 2, coordinates)."""
    return _moments(row_posterior, np.uint32(row), col_posterior, np.uint32(col))


@kernel
def cell_moments(
    row_posterior: NDArray[np.floating],
    col_posterior: NDArray[np.floating],
    rows: NDArray[np.int32],
    cols: NDArray[np.int32],
    moments: NDArray[np.float64],
) -> None:
    """Write means to `moments[0]` and variances to `moments[1]`."""
    for cell in range(len(rows)):
        row, col = np.uint32(rows[cell]), np.uint32(cols[cell])
        moments[0, cell], moments[1, cell] = _moments(row_posterior, row, col_posterior, col)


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
