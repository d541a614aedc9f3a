import numpy as np
import pytest
from scipy import optimize, special

import onebit
from onebit import metrics
from onebit.reproduce.run import published_curves
from onebit.reproduce.simulations import SIGMA, papers_problem, recovery


def dense_algorithm_1(data, alpha, steps):
    """The paper's steps on a whole matrix, with every cell's bound given to the optimiser."""
    signs, matrix = 2.0 * data.y - 1, np.zeros(data.shape)
    for _ in range(steps):
        descent = np.zeros(data.shape)
        descent[data.positions] = signs * special.expit(-signs * matrix[data.positions])
        left, _, right = np.linalg.svd(descent)
        parts = np.stack([matrix, np.outer(left[:, 0], right[0])], axis=-1)
        margins = signs[:, None] * parts[data.positions]
        sizes = optimize.minimize(
            lambda sizes, margins: np.logaddexp(0, -margins @ sizes).mean(),
            [1, 0],
            args=(margins,),
            method="SLSQP",
            bounds=[(0, None)] * 2,
            constraints=optimize.LinearConstraint(parts.reshape(-1, 2), -alpha, alpha),
            tol=1e-14,
        ).x
        matrix = parts @ sizes
    return matrix


@pytest.mark.parametrize("alpha", [0.8, 3, 100])
def test_the_greedy_solver_is_algorithm_1(alpha):
    data, _ = onebit.datasets.simulate((30, 20), 2, 0.7)
    model = onebit.fit(data, onebit.RankConstrained(2, alpha, "greedy", steps=3))
    expected = dense_algorithm_1(data, alpha, 3)
    np.testing.assert_allclose(model.latent(*np.indices(data.shape)), expected, atol=2e-3)
    assert model.diagnostics.gap is None


@pytest.mark.parametrize("rank", [3, 5])
@pytest.mark.parametrize("observed", [0.2, 0.5, 0.8])
def test_figure_1_is_reproduced_and_the_default_is_below_it(rank, observed):
    point = "panel == '1' and size == 200 and `rank` == @rank and x == @observed"
    published = published_curves().query(point + " and estimator == 'rank'")["error"].item()
    trials = [recovery(200, rank, observed, SIGMA, False, seed) for seed in range(5)]
    greedy, bayesian = np.mean([[line["error"] for line in trial] for trial in trials], axis=0)
    assert greedy == pytest.approx(published, abs=0.05)
    assert bayesian < published


@pytest.mark.parametrize("link", [onebit.Probit(SIGMA), onebit.Logistic()])
@pytest.mark.parametrize(("rank", "observed"), [(3, 0.5), (5, 0.2)])
def test_refining_under_an_active_box_beats_its_greedy_start(link, rank, observed):
    data, _ = papers_problem(100, rank, observed, link, 0)
    greedy = onebit.fit(data, onebit.RankConstrained(rank, 1, "greedy", link=link))
    refined = onebit.fit(data, onebit.RankConstrained(rank, 1, ridge=0, link=link))
    assert refined.diagnostics.objective < greedy.diagnostics.objective - 0.01
    assert np.abs(refined.latent(*np.indices(data.shape))).max() == pytest.approx(1, abs=1e-3)


def test_with_rank_to_spare_the_ridge_is_the_nuclear_penalty():
    data, _ = onebit.datasets.simulate((40, 30), 2, 0.6)
    lam = 0.5 * onebit.lam_max(data)
    convex = onebit.fit(data, onebit.NuclearPenalized(lam, tol=1e-9))
    refined = onebit.fit(data, onebit.RankConstrained(convex.rank + 1, ridge=lam, tol=1e-11))
    assert refined.diagnostics.objective == pytest.approx(convex.diagnostics.objective, abs=1e-8)
    assert metrics.relative_error(refined, convex) < 1e-5


def test_a_factor_that_the_box_stops_at_zero_is_revived():
    data, _ = onebit.datasets.simulate((60, 50), 2, 0.6, offsets=2)
    model = onebit.fit(data, onebit.RankConstrained(3, alpha=1, ridge=1e-4))
    assert np.linalg.matrix_rank(model.latent(*np.indices(data.shape)), tol=0.1) == 3
    assert model.diagnostics.objective < 0.5
