"""The papers' measures of error. Each takes arrays, or a whole `Model` or `Truth`."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from onebit.datasets.simulation import Truth
from onebit.errors import InputError
from onebit.limits import require_memory
from onebit.model.model import Model

Matrix: TypeAlias = ArrayLike | Model | Truth


def relative_error(estimate: Matrix, truth: Matrix) -> float:
    """|estimate - truth|^2 / |truth|^2 in the Frobenius norm, of latent values."""
    estimated, true = _pair(estimate, truth, probabilities=False)
    return float(np.vdot(error := estimated - true, error) / np.vdot(true, true))


def mae(estimate: Matrix, truth: Matrix) -> float:
    """The mean absolute error of latent values."""
    estimated, true = _pair(estimate, truth, probabilities=False)
    error = estimated - true
    return float(np.abs(error, out=error).mean())


def kl(truth: Matrix, estimate: Matrix) -> float:
    """The Kullback-Leibler divergence KL(truth, estimate) of probabilities: a mean over cells."""
    p, q = _pair(truth, estimate, probabilities=True)
    return float(np.mean(special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q)))


def squared_hellinger(truth: Matrix, estimate: Matrix) -> float:
    """The mean over cells of (sqrt p - sqrt q)^2 + (sqrt(1 - p) - sqrt(1 - q))^2."""
    p, q = _pair(truth, estimate, probabilities=True)
    return float(np.mean((p**0.5 - q**0.5) ** 2 + ((1 - p) ** 0.5 - (1 - q) ** 0.5) ** 2))


def spikiness(matrix: Matrix) -> float:
    """sqrt(m n) * largest entry / Frobenius norm: from 1, if all are as large, to sqrt(m n)."""
    values = _values(matrix, probabilities=False)
    return float(np.abs(values).max() / np.sqrt(np.mean(values**2)))


def low_rank_ratio(matrix: Matrix) -> float:
    """Nuclear norm / Frobenius norm: from 1 to the square root of the rank."""
    values = _values(matrix, probabilities=False)
    return float(np.linalg.norm(values, "nuc") / np.linalg.norm(values))


def _values(matrix: Any, *, probabilities: bool) -> NDArray[np.float64]:
    if isinstance(matrix, Model) and probabilities:
        return matrix.complete().to_numpy()
    if isinstance(matrix, Model):
        require_memory(
            8.0 * np.prod(matrix.shape), "The whole matrix", "Compare a sample of cells."
        )
        return matrix.rows.means @ matrix.cols.means.T
    values = np.asarray(matrix, float)
    if isinstance(matrix, Truth) and probabilities:
        return matrix.link.probability(values)
    if probabilities and not ((values >= 0) & (values <= 1)).all():
        raise InputError("Probabilities must lie between 0 and 1. Apply the link to latent values.")
    return values


def _reordered(
    values: NDArray[np.float64], model: Model, like: Model | Truth
) -> NDArray[np.float64]:
    """The model's `values`, with their rows and columns in the order of `like`'s labels."""
    if isinstance(like, Truth):
        rows, cols = np.arange(like.shape[0]), np.arange(like.shape[1])
    else:
        rows, cols = like.rows.labels.values, like.cols.labels.values
    for axis, places in enumerate((model.rows.positions(rows), model.cols.positions(cols))):
        if not np.array_equal(places, np.arange(values.shape[axis])):
            values = values.take(places, axis)
    return values


def _pair(first: Matrix, second: Matrix, *, probabilities: bool) -> list[NDArray[np.float64]]:
    """Models and truths are matched by label. An array has none, and goes by position."""
    pair = [_values(matrix, probabilities=probabilities) for matrix in (first, second)]
    if pair[0].shape != pair[1].shape:
        raise InputError(f"The shapes {pair[0].shape} and {pair[1].shape} differ.")
    if isinstance(first, Model) and isinstance(second, Model | Truth):
        pair[0] = _reordered(pair[0], first, second)
    elif isinstance(second, Model) and isinstance(first, Truth):
        pair[1] = _reordered(pair[1], second, first)
    return pair
