import numpy as np
import pytest

import onebit
from onebit.engines.cpu import CpuEngine
from onebit.methods.bayesian.pattern import pattern_vectors, with_pattern
from onebit.methods.spectral import spectrum
from onebit.workers import start_workers


def mask_of(shape, groups):
    """A random mask, denser where a row and a column are of the same group."""
    rows, cols = np.indices(shape)
    chances = np.where(rows % groups == cols % groups, 0.5, 0.05)
    return np.random.default_rng(0).random(shape) < chances


def on_engine(mask, function):
    rows, cols = np.nonzero(mask)
    with start_workers(2) as workers:
        engine = CpuEngine(onebit.Observations(rows, cols, rows % 2, shape=mask.shape), workers)
        return function(engine, np.random.default_rng(0))


@pytest.mark.parametrize("shape", [(600, 200), (200, 600), (500, 9)])
def test_the_spectrum_matches_a_dense_svd(shape):
    mask = mask_of(shape, 3)
    found = on_engine(mask, lambda engine, rng: spectrum(engine, 16, rng, by_scores=False))
    rows, cols = (counts + counts.mean() for counts in (mask.sum(axis=1), mask.sum(axis=0)))
    scaled = mask / np.sqrt(np.outer(rows, cols))
    left, values, right = np.linalg.svd(scaled, full_matrices=False)
    np.testing.assert_allclose(found.values[:3], values[:3], rtol=1e-3)
    leading = found.vectors[0][:, :3] * found.values[:3] @ found.vectors[1][:, :3].T
    np.testing.assert_allclose(leading, left[:, :3] * values[:3] @ right[:3], atol=1e-4)


@pytest.mark.parametrize(("groups", "count"), [(1, 2), (4, 34)])
def test_only_a_structured_mask_gives_vectors_and_features_are_white(groups, count):
    mask = np.pad(mask_of((600, 200), groups), [(0, 5), (0, 0)])
    constants = [np.ones((size, 1), np.float32) for size in mask.shape]
    found = on_engine(
        mask, lambda engine, rng: with_pattern(engine, constants, pattern_vectors(engine, rng))
    )
    for features, observed in zip(found, (600, 200), strict=True):
        seen = features[:observed].astype(float)
        np.testing.assert_allclose(seen.T @ seen / observed, np.eye(count), atol=1e-3)
        assert (features[observed:] == np.eye(count)[0]).all()
