"""Leading singular vectors of the sparse scores or mask, by shifted subspace iteration."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from onebit.engines.interface import AXES, Array, Engine

FEWEST_PASSES = 4


class Spectrum(NamedTuple):
    """Singular values, largest first, and their unit vectors for the rows and for the columns."""

    values: NDArray[np.float64]
    vectors: list[Array]


def spectrum(
    engine: Engine, width: int, rng: np.random.Generator, *, by_scores: bool, noise: float = 0.0
) -> Spectrum:
    """The first `width` singular triplets. Those beyond the matrix's rank are zero.

    Each line is scaled by 1 / sqrt(its count + the mean count), or the vectors would only point
    at the busiest lines. The search ends early if only the first value shows above `noise`.
    """
    scales = [
        engine.send((counts + counts.mean())[:, None].astype(np.float32) ** -0.5)
        for counts in engine.counts
    ]
    short, long = sorted(AXES, key=lambda axis: len(scales[axis]))
    long_squares = scales[long][:, 0] ** 2

    basis, _ = _orthonormal(
        engine, engine.send(rng.standard_normal((len(scales[short]), width), np.float32))
    )
    # The more lines, the less of any one vector a random start holds.
    passes = max(FEWEST_PASSES, round(math.log10(5 * len(basis))))
    for done in range(1, passes + 1):
        across, image = engine.multiply_and_return(
            long, scales[short] * basis, long_squares, by_scores=by_scores
        )
        image *= scales[short]
        if done == passes:
            break
        # Noise fills the spectrum from zero up. Shifted to straddle zero, it dies out sooner.
        shift = float(np.einsum("ij,ij->j", basis, image).min() / 2)
        sharper, lengths = _orthonormal(engine, image - shift * basis)
        if done == 2 and lengths[1] + shift < noise**2:
            break
        basis = sharper
    squares, rotation = _eigenpairs(engine.fetch(basis.T @ image))
    values = np.sqrt(squares)
    to_unit = engine.send((rotation / np.where(values > 0, values, 1)).astype(np.float32))
    vectors = {long: across @ to_unit, short: image @ to_unit}
    vectors[long] /= scales[long]
    vectors[short] /= np.maximum(np.linalg.norm(vectors[short], axis=0), 1e-30)
    return Spectrum(values, [vectors[axis] for axis in AXES])


def _orthonormal(engine: Engine, vectors: Array) -> tuple[Array, NDArray[np.float64]]:
    """The left singular vectors and the singular values of a tall matrix, from its Gram matrix."""
    precise = vectors.astype(np.float64)
    squares, rotation = _eigenpairs(engine.fetch(precise.T @ precise), 1e-11)
    lengths = np.sqrt(squares)
    to_unit = (rotation / np.where(lengths > 0, lengths, 1)).astype(np.float32)
    return vectors @ engine.send(to_unit), lengths


def _eigenpairs(
    gram: Array, rounding: float = 1e-5
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Largest first, with zeros in place of those that are lost in rounding."""
    values, vectors = np.linalg.eigh(gram.astype(np.float64))
    values, vectors = values[::-1], vectors[:, ::-1]
    kept = values > rounding * values[0]
    # Rounding decides the signs that eigh returns, and the order of the input decides rounding.
    signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(len(values))])
    return values * kept, vectors * signs * kept
