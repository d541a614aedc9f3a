"""Each engine against the CPU's, which tests/kernels checks against the formulas."""

import numpy as np
import pandas as pd
import pytest

import onebit
from onebit import Observations

DEFAULT = onebit.Bayesian()


def same_fit(data, elsewhere, method=DEFAULT, **options):
    here, there = (onebit.fit(data, method, **options, **where) for where in ({}, elsewhere))
    assert there.rank == here.rank
    assert there.diagnostics.chosen == pytest.approx(here.diagnostics.chosen, rel=1e-4)
    pd.testing.assert_frame_equal(there.complete(), here.complete(), atol=2e-3)
    return there


@pytest.mark.parametrize(
    "method",
    [
        onebit.Bayesian(),
        onebit.Bayesian(20, onebit.Probit(2), "cols", pattern=False),
        onebit.NuclearPenalized(6e-4, offsets="both"),
        onebit.SquaredLoss(2e-3),
        onebit.RankConstrained(2, ridge=2e-4, link=onebit.Probit()),
    ],
    ids=lambda method: type(method).__name__,
)
def test_methods(planted, elsewhere, method):
    same_fit(planted[0], elsewhere, method)


def test_a_setting_is_chosen_on_the_same_held_out_cells(elsewhere):
    data, _ = onebit.datasets.simulate((60, 50), rank=1, observed=0.7, scale=3)
    same_fit(data, elsewhere, onebit.NuclearPenalized())


@pytest.mark.parametrize(
    "method", [onebit.Bayesian(), onebit.NuclearPenalized(1e-3)], ids=["default", "nuclear"]
)
def test_skewed_repeated_and_weighted_cells_with_empty_lines(elsewhere, method):
    chances = tuple(np.append(1 / np.arange(1, size), 0) for size in (400, 300))
    data, _ = onebit.datasets.simulate((400, 300), 2, 0.2, sampling=chances, offsets=0.5)
    weight = np.random.default_rng(0).choice([0, 0.5, 1, 3], len(data))
    same_fit(Observations(data.rows, data.cols, data.y, weight, (400, 300)), elsewhere, method)


@pytest.mark.parametrize("table", [[[1]], [[1, 0, 1]], [[0], [np.nan], [1]]])
def test_the_smallest_tables(elsewhere, table):
    same_fit(table, elsewhere)


def test_features_a_start_and_repeating_exactly(planted, model, elsewhere):
    data, truth = planted
    features = pd.DataFrame({"size": np.asarray(truth).mean(axis=1)})
    same_fit(data, elsewhere, row_features=features)
    warm = same_fit(data, elsewhere, start=model)
    again = onebit.fit(data, start=model, **elsewhere)
    assert warm.rows.posterior.tobytes() == again.rows.posterior.tobytes()


def test_only_yeses_are_refused(elsewhere):
    with pytest.raises(onebit.InputError, match="noes are needed"):
        onebit.fit(np.ones((5, 5)), **elsewhere)


@pytest.mark.parametrize("name", ["ml100k", "senate109", "tox21", "polis_bowling_green"])
def test_real_sets(shared, elsewhere, name):
    train, test = onebit.read(shared / f"data/{name}.csv.gz").split()
    for method in onebit.Bayesian(), onebit.NuclearPenalized(0.25 * onebit.lam_max(train)):
        here, there = (
            onebit.evaluate(onebit.fit(train, method, **where), test) for where in ({}, elsewhere)
        )
        assert there.log_loss == pytest.approx(here.log_loss, abs=0.001)
