"""The engine's operations against plain NumPy and SciPy, one line at a time."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, special

import onebit
from onebit.engines.cpu import CpuEngine
from onebit.kernels import links, sweep
from onebit.kernels.links import steepen
from onebit.workers import start_workers


def exact_loss(link, margin):
    return -(special.log_expit if isinstance(link, onebit.Logistic) else special.log_ndtr)(margin)


def gain(leverage):
    return 1 / (1 - np.minimum(leverage, links.MAX_LEVERAGE))


def update_line(
    line, partners, yeses, noes, score, prior_mean, precision, link, settings, weighted
):
    """The formulas of docs/method.md for one line: its new posterior, its scores and its loss."""
    (mu, su), nu, sv, trials = line, partners[:, 0], partners[:, 1], yeses + noes
    va, vb, v2 = nu**2 @ su, sv @ mu**2, sv @ su
    reach = (1 + np.pi / 8 * (va + vb + v2)) ** -0.5
    implied = np.abs(score) * np.maximum(reach - np.abs(score), 0)
    va, vb = va + implied * va**2, vb + implied * vb**2
    c = (link.sigma**2 + link.blur * (va + vb + v2)) ** -0.5
    cavity, step = nu @ mu - score * (va + vb), 1e-3
    margins = steepen(c * (cavity + step * np.c_[-1:2]), link.sigma * c, link.steepening, True)[0]
    below, loss, above = yeses * exact_loss(link, margins) + noes * exact_loss(link, -margins)
    target = (below - above) / (2 * step * trials)
    w = np.maximum(below - 2 * loss + above, 0) / (step**2 * trials)
    safe = np.maximum(w, c * np.abs(target) / 4)
    rho = np.minimum(np.pi / 2 * safe * (va + vb + v2), 1)
    trials = trials / settings.dispersion if weighted else trials
    target, w, safe = trials / (1 + np.maximum(trials - 1, 0) * rho) * np.array([target, w, safe])
    score = score + (target - score) * gain(w * (va + vb))

    drag = settings.drag_share * (w * gain(settings.partner_leverage * w * vb)) @ sv
    information = (w * gain(settings.line_leverage * w * va)) @ nu**2
    gradient = score @ nu - drag * mu - precision * (mu - prior_mean)
    d = gradient / (information + drag + precision)
    length = gradient @ d / (d**2 @ (drag + precision) + safe * gain(w * (va + vb)) @ (nu @ d) ** 2)
    variance = su + settings.variance_step * (1 / (information + precision) - su)
    return np.array([mu + settings.mean_step * length * d, variance]), score, loss.sum()


def random_data(rng, shape, count, weighted):
    rows, cols = (rng.integers(0, size, count) for size in shape)
    weight = rng.choice([0, 0.3, 1, 4], count) if weighted else None
    return onebit.Observations(rows, cols, rng.integers(0, 2, count), weight, shape)


def tally(data, answer):
    weight = (data.y == answer) * (1.0 if data.weight is None else data.weight)
    return sparse.coo_array((weight, data.positions), data.shape).toarray()


def check_two_half_sweeps(rng, data, width, link, axis):
    shape = data.shape
    yeses, noes = (tally(data, answer).T if axis else tally(data, answer) for answer in (1, 0))
    weighted = data.weight is not None or (yeses + noes).max() > 1
    settings = sweep.Settings(
        link.number, link.sigma, link.blur, link.steepening, 0.6, 0.3, 0.85, 1.5, 0.9, 0.8
    )
    with start_workers(2) as workers:
        engine = CpuEngine(data, workers)
        own, other = (engine.zeros((shape[side], 2, width)) for side in (axis, 1 - axis))
        for table in own, other:
            table[:, 0] = rng.normal(0, 0.4, table[:, 0].shape)
            table[:, 1] = rng.uniform(0.02, 0.2, table[:, 1].shape)
        features = rng.normal(size=(len(own), 2)).astype(np.float32)
        prior = engine.zeros((4, width))
        prior[:] = [rng.uniform(1, 3, width), np.ones(width), *rng.normal(0, 0.2, (2, width))]
        prior_means, scores = features @ prior[2:], np.zeros(yeses.shape)

        for _ in range(2):  # the second starts from the scores that the first stored
            expected, expected_loss = own.astype(float), 0.0
            for line in np.flatnonzero((yeses + noes).any(axis=1)):
                held = line, np.flatnonzero(yeses[line] + noes[line])
                partners = other[held[1]].astype(float)
                answers = yeses[held], noes[held], scores[held]
                expected[line], scores[held], loss = update_line(
                    expected[line],
                    partners,
                    *answers,
                    prior_means[line],
                    prior[0],
                    link,
                    settings,
                    weighted,
                )
                expected_loss += loss
            (loss, *_), sums = engine.update(axis, own, other, features, prior, settings)

            np.testing.assert_allclose(own, expected, rtol=1e-3, atol=1e-4)
            assert loss == pytest.approx(expected_loss, rel=1e-3, abs=1e-5)
            residuals = (expected[:, 0] - prior_means) * (yeses + noes).any(axis=1)[:, None]
            np.testing.assert_allclose(
                sums[sweep.SQUARED_RESIDUAL], (residuals**2).sum(0), 2e-3, 1e-4
            )
            np.testing.assert_allclose(
                sums[sweep.RESIDUAL_BY_FEATURE :], features.T @ residuals, 2e-3, 2e-3
            )

        dense = rng.normal(size=(len(other), width)).astype(np.float32)
        expected = scores @ dense
        np.testing.assert_allclose(engine.multiply(axis, dense), expected, 2e-3, 2e-2)


@given(
    seed=st.integers(0, 1000),
    shape=st.tuples(st.integers(1, 40), st.integers(1, 40)),
    count=st.integers(1, 700),
    width=st.sampled_from([16, 32]),
    weighted=st.booleans(),
    link=st.sampled_from([onebit.Logistic(), onebit.Probit(1.6)]),
    axis=st.sampled_from([0, 1]),
)
def test_half_sweeps_match_the_formulas(seed, shape, count, width, weighted, link, axis):
    rng = np.random.default_rng(seed)
    check_two_half_sweeps(rng, random_data(rng, shape, count, weighted), width, link, axis)


@pytest.mark.parametrize("axis", [0, 1])
def test_many_chunks_and_lines_longer_than_a_batch(axis):
    data, _ = onebit.datasets.simulate((6000, 12), observed=0.9)
    check_two_half_sweeps(np.random.default_rng(0), data, 16, onebit.Logistic(), axis)


@pytest.mark.parametrize("weighted", [False, True])
def test_product_with_the_mask_matches_numpy(weighted):
    rng = np.random.default_rng(0)
    data = random_data(rng, (500, 70), 80_000, weighted)
    matrix = tally(data, 0) + tally(data, 1) > 0
    dense = rng.normal(size=(70, 32)).astype(np.float32)
    weights = rng.random(500, np.float32)
    with start_workers(2) as workers:
        engine = CpuEngine(data, workers)
        product, returned = engine.multiply_and_return(0, dense, weights, by_scores=False)
    np.testing.assert_allclose(product, weights[:, None] * (matrix @ dense), 1e-4, 1e-3)
    np.testing.assert_allclose(returned, matrix.T @ product, 1e-4, 1e-2)
    np.testing.assert_allclose(engine.counts[1], matrix.sum(axis=0))


def test_an_error_in_one_thread_reaches_the_caller():
    with start_workers(3) as workers, pytest.raises(ZeroDivisionError):
        workers.map(lambda item, _worker: 1 / item, range(50, -50, -1))
