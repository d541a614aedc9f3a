"""Features of the pattern of observation: who was asked what often says how they would answer."""

import numpy as np

from onebit.engines.interface import AXES, Array, Engine
from onebit.methods.bayesian.factorisation import width_for
from onebit.methods.spectral import singular_vectors

MOST_VECTORS = 32
PARTNERS_PER_VECTOR = 8


def constant_features(engine: Engine) -> list[Array]:
    return [np.ones((len(counts), 1), np.float32) for counts in engine.counts]


def pattern_features(engine: Engine, rng: np.random.Generator) -> list[Array]:
    """For each side: a constant, the log of the count, and singular vectors of the mask.

    All but the constant are standardised, and are zero for a line with no observations.
    """
    # With few partners the vectors would spell out which cells a line has, and a cell that is
    # asked about is never among them: the features would differ between fitting and predicting.
    fewest = min(int(np.count_nonzero(counts)) for counts in engine.counts)
    used = min(MOST_VECTORS, fewest // PARTNERS_PER_VECTOR)
    vectors = singular_vectors(engine, width_for(used), rng, by_scores=False)
    features = constant_features(engine)
    for axis in AXES:
        counts = engine.counts[axis]
        # A sum over the line's partners, divided by the root of their number, as in SVD++.
        evened = vectors[axis][:, :used] * np.sqrt((counts + counts.mean()) / (counts + 1))[:, None]
        raw = np.column_stack([np.log1p(counts), evened])
        seen = raw[counts > 0]
        varying = seen.std(axis=0) > 1e-4 * np.abs(seen).max(axis=0)
        standard = (raw - seen.mean(axis=0))[:, varying] / seen.std(axis=0)[varying]
        standard[counts == 0] = 0
        features[axis] = np.column_stack([features[axis], standard]).astype(np.float32, order="C")
    return features
