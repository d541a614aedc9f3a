import json
import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

import onebit
from onebit import metrics, theory

CONSTANTS = json.loads((Path(__file__).parent / "reference" / "link_constants.json").read_text())
chances = arrays(float, (3, 4), elements=st.floats(0.01, 0.99))


@pytest.mark.parametrize("case", CONSTANTS)
def test_link_constants_match_the_reference(case):
    link = {"logit": onebit.Logistic, "probit": onebit.Probit}[case["link"]](case["sigma"])
    for name, value in theory.link_constants(link, case["alpha"])._asdict().items():
        assert value == pytest.approx(case[name], rel=1e-6), name


def test_sampling_constants_of_a_table_worked_by_hand():
    assert theory.sampling_constants(np.ones((3, 5))) == pytest.approx((1, 1))
    assert theory.sampling_constants([[1, 1, 2], [2, 2, 4]]) == pytest.approx((2, 4 / 3))
    assert theory.sampling_constants([[0, 1]]).mu == math.inf


def test_rates_worked_by_hand():
    shape, log_d = (100, 400), math.log(500)
    assert theory.minimax_rate(shape, 4, 6400) == 0.5
    assert theory.statistical_error(shape, 4, 6400, 2) == pytest.approx(math.log(400) ** 0.5)
    assert theory.optimization_error(0.5, [0, 3], 2) == pytest.approx([2, 0.25])
    assert theory.contraction(onebit.Logistic(), 1, [1]) == pytest.approx(1 - 0.196612 / 2)
    assert theory.contraction(onebit.Logistic(), 1, [30, 20]) == 0.5
    lam = 6 * 0.7310586 * math.sqrt(2 * log_d / 640_000)
    assert theory.theorem_lam(shape, 6400, 1) == pytest.approx(lam)


def test_the_kl_bound_falls_as_1_over_n_and_then_as_its_root():
    few, more, many, most = (theory.kl_bound((99, 99), 3, 10**n, 1) for n in (3, 5, 12, 14))
    assert (few / more, many / most) == pytest.approx((100, 10))


def test_the_theorems_penalty_leaves_the_zero_matrix(planted):
    data, truth = planted
    lam = theory.theorem_lam(data.shape, len(data), np.abs(np.asarray(truth)).max())
    assert onebit.fit(data, onebit.NuclearPenalized(lam)).rank == 0


@given(chances, chances)
def test_kl_is_scipys_and_bounds_hellinger(p, q):
    expected = stats.entropy([p, 1 - p], [q, 1 - q]).mean()
    assert metrics.kl(p, q) == pytest.approx(expected, abs=1e-12)
    assert metrics.squared_hellinger(p, q) <= expected + 1e-12


def test_metrics_worked_by_hand():
    assert metrics.relative_error([[3, 5]], [[3, 4]]) == pytest.approx(1 / 25)
    assert metrics.mae([1, -1], [2, 2]) == 2
    assert metrics.squared_hellinger([0, 1], [1, 1]) == 1
    assert metrics.spikiness([[0, 0], [0, 7]]) == 2
    assert metrics.low_rank_ratio(np.eye(9)) == pytest.approx(3)


def test_models_and_truths_stand_for_their_matrices(planted, model, every_cell):
    truth = planted[1]
    latents, probabilities = (
        [getattr(source, answer)(*every_cell) for source in (truth, model)]
        for answer in ("latent", "predict")
    )
    assert metrics.mae(truth, model) == pytest.approx(metrics.mae(*latents), rel=1e-5)
    assert metrics.kl(truth, model) == pytest.approx(metrics.kl(*probabilities), rel=1e-5)
    with pytest.raises(onebit.InputError, match="between 0 and 1"):
        metrics.kl(*latents)
    with pytest.raises(onebit.InputError, match="shapes"):
        metrics.mae(model, [1, 2])


def test_models_are_matched_by_label_and_not_by_position(planted):
    data, truth = planted
    as_text = onebit.Observations(data.rows.astype(str), data.cols.astype(str), data.y)
    first, second = (onebit.fit(each, onebit.Bayesian(rank=3)) for each in (data, as_text))
    assert metrics.kl(first, second) < 1e-3
    expected = metrics.relative_error(first, truth)
    assert metrics.relative_error(second, truth) == pytest.approx(expected, rel=0.05)


def test_the_total_error_adds_the_excess_over_the_least_curvature():
    least = np.exp(2) / (1 + np.exp(2)) ** 2
    expected = 2 * np.sqrt(3 * 200 * np.log(200) / 5000) + np.sqrt(0.01 / least)
    assert theory.total_error((100, 200), 3, 5000, 2, 0.01) == pytest.approx(expected)


def test_a_pair_of_chances_stands_for_its_outer_product():
    assert theory.sampling_constants((np.ones(5), [1, 3])) == pytest.approx((2, 1.5))


@pytest.mark.parametrize("problem", [((60, 50), 1800, 2), ((60, 50), 2, 0), (60, 2, 1800)])
def test_an_impossible_problem_is_refused(problem):
    for bound in theory.statistical_error, theory.kl_bound:
        with pytest.raises(onebit.InputError):
            bound(*problem, 1)
