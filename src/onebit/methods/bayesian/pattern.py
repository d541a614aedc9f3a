"""Features of the pattern of observation: who was asked what often says how they would answer."""

import math

import numpy as np
from numpy.typing import NDArray

from onebit.engines.interface import AXES, Array, Engine
from onebit.methods.bayesian.factorisation import width_for
from onebit.methods.spectral import spectrum

MOST_VECTORS = 32
PARTNERS_PER_VECTOR = 6
NOISE_MARGIN = 1.05


def pattern_vectors(engine: Engine, rng: np.random.Generator) -> list[Array] | None:
    """Each side's singular vectors of the mask, or `None` if it is like a random one."""
    # With few partners the vectors would spell out which cells a line has, and a cell that is
    # asked about is never among them: the features would differ between fitting and predicting.
    fewest = min(int(np.count_nonzero(counts)) for counts in engine.counts)
    used = min(MOST_VECTORS, fewest // PARTNERS_PER_VECTOR)
    noise = NOISE_MARGIN * _noise_edge(engine)
    values, vectors = spectrum(engine, width_for(used), rng, by_scores=False, noise=noise)
    # In a mask that has anything to tell, even the faint vectors help.
    return [side[:, :used] for side in vectors] if values[1] > noise else None


def with_pattern(engine: Engine, features: list[Array], vectors: list[Array] | None) -> list[Array]:
    """Each side's features, followed by the log of the count and by the mask's vectors.

    They are uncorrelated and standardised. All but the constant are zero for an empty line.
    """
    result = []
    for axis, counts in enumerate(engine.counts):
        columns = [features[axis], engine.send(np.log1p(counts))]
        if vectors:  # a sum over the line's partners, over the root of their number, as in SVD++
            evening = np.sqrt((counts + counts.mean()) / (counts + 1))
            columns.append(vectors[axis] * engine.send(evening)[:, None])
        result.append(_whitened(engine, np.column_stack(columns), engine.send(counts > 0)))
    return result


def _whitened(engine: Engine, raw: Array, observed: NDArray[np.bool_]) -> Array:
    """Each feature less what those before it explain, and without it if nothing is left."""
    seen = raw[observed]
    gram = engine.fetch(seen.T @ seen) / len(seen)
    sizes = gram.diagonal()
    triangle = np.linalg.cholesky(gram + np.diag(1e-11 * sizes + 1e-30))
    novel = triangle.diagonal() ** 2 > 1e-7 * sizes + 2e-30
    features: Array = (raw @ engine.send(np.linalg.inv(triangle)[novel].T)).astype(np.float32)
    features[:, 1:] *= observed[:, None]
    return features


def _noise_edge(engine: Engine) -> float:
    """The second singular value of the scaled mask, were the cells drawn evenly at random."""
    cells = int(engine.counts[0].sum())
    shape = [int(np.count_nonzero(counts)) for counts in engine.counts]
    scales = [cells / shape[axis] + engine.counts[axis].mean() for axis in AXES]
    density = cells / math.prod(shape)
    return sum(map(math.sqrt, shape)) * math.sqrt(density * (1 - density) / math.prod(scales))
