"""Leading singular vectors of the sparse scores or mask, by randomised subspace iteration."""

import numpy as np

from onebit.engines.interface import COLS, ROWS, Array, Engine

PASSES = 5


def singular_vectors(
    engine: Engine, width: int, rng: np.random.Generator, *, by_scores: bool
) -> tuple[Array, Array]:
    """`width` unit vectors for the rows and for the columns, strongest first.

    Each line is scaled by 1 / sqrt(its count + the mean count), or the vectors would only point
    at the busiest lines. Vectors beyond the matrix's rank are zero.
    """
    scales = [
        (counts + counts.mean())[:, None].astype(np.float32) ** -0.5 for counts in engine.counts
    ]

    def across(axis: int, vectors: Array) -> Array:
        product = engine.multiply(axis, scales[1 - axis] * vectors, by_scores=by_scores)
        product *= scales[axis]
        return product

    right = rng.standard_normal((len(scales[COLS]), width), np.float32)
    for _ in range(PASSES):
        left, _ = _orthonormal(across(ROWS, right))
        right, rotation = _orthonormal(across(COLS, left))
    return left @ rotation, right


def _orthonormal(vectors: Array) -> tuple[Array, Array]:
    """The left and right singular vectors of a tall matrix, from its small Gram matrix."""
    squares, rotation = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))
    squares, rotation = squares[::-1], rotation[:, ::-1]
    above_rounding = squares > 1e-6 * squares[0]
    # Rounding decides the signs that eigh returns, and the order of the input decides rounding.
    rotation = rotation * np.sign(
        rotation[np.abs(rotation).argmax(axis=0), np.arange(len(squares))]
    )
    rotation = (rotation * above_rounding).astype(np.float32)
    lengths = np.sqrt(np.where(above_rounding, squares, 1)).astype(np.float32)
    return vectors @ (rotation / lengths), rotation
