import copy
import dataclasses
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import onebit
from onebit.model.summary import Summary


def test_moments_match_a_sample_from_the_posterior(model):
    rng = np.random.default_rng(0)
    row, col = (
        rng.normal(side.posterior[7, 0], np.sqrt(side.posterior[7, 1]), (200_000, 5))
        for side in (model.rows, model.cols)
    )
    latent = np.vecdot(row, col)
    assert model.latent(7, 7) == pytest.approx(latent.mean(), abs=0.01)
    uncalibrated = dataclasses.replace(model, summary=Summary())
    assert uncalibrated.predict(7, 7) == pytest.approx(
        model.link.probability(latent).mean(), abs=0.005
    )
    widening = np.sqrt(model.summary.widening + model.summary.size_doubt * latent.mean() ** 2)
    widened = latent.mean() + widening * (latent - latent.mean())
    expected = model.link.probability(np.quantile(widened, [0.1, 0.9]))
    np.testing.assert_allclose(model.interval(7, 7, level=0.8), expected, atol=0.01)


def test_complete_agrees_with_predict(model, every_cell, monkeypatch):
    monkeypatch.setattr("onebit.model.model.BLOCK_CELLS", 1400)
    np.testing.assert_allclose(model.complete(), model.predict(*every_cell), atol=1e-6)


def test_complete_refuses_what_memory_cannot_hold():
    huge = onebit.Observations([0, 1], [0, 1], [0, 1], shape=(1_000_000, 1_000_000))
    with pytest.raises(onebit.InputError, match=r"8,000.0 GB.*predict"):
        onebit.fit(huge, onebit.Bayesian(rank=0, pattern=False)).complete()


def test_rows_and_columns_are_broadcast(model):
    assert model.predict(1, 2).shape == ()
    assert model.predict(1, [2, 3]).tolist() == [model.predict(1, 2), model.predict(1, 3)]
    assert model.predict([[1], [2]], [3, 4, 5]).shape == (2, 3)
    assert model.predict([], []).shape == (0,)
    with pytest.raises(onebit.InputError, match="one column for each row"):
        model.predict([1, 2], [1, 2, 3])


def test_labels_are_never_positions():
    model = onebit.fit(onebit.Observations([10, 20, 30], ["a", "b", "a"], [1, 0, 1]))
    for absent in 0, -1, 15, 2**40, 10.5, "ten", None:
        with pytest.raises(onebit.InputError, match=f"no row labelled {absent!r}"):
            model.predict(absent, "a")
    assert model.predict(10, "a") == model.predict("10", "a") == model.predict(10.0, "a")
    assert list(model.complete().index) == [10, 20, 30]


def test_tables_rebuild_the_latent_matrix_on_principal_axes(model, every_cell):
    rows, cols = (
        model.row_table(standard_errors=False).to_numpy(),
        model.col_table(standard_errors=False).to_numpy(),
    )
    rebuilt = rows[:, :1] + cols[:, 0] + rows[:, 1:] @ cols[:, 1:].T
    np.testing.assert_allclose(rebuilt, model.latent(*every_cell), atol=1e-5)
    np.testing.assert_allclose(np.cov(rows[:, 1:].T, bias=True), np.eye(3), atol=1e-9)
    assert (np.diff(cols[:, 1:].std(axis=0)) < 0).all()


def test_empty_lines_do_not_change_the_tables(planted, model):
    data, _ = planted
    roomy = onebit.fit(onebit.Observations(data.rows, data.cols, data.y, shape=(50_000, 200)))
    np.testing.assert_allclose(roomy.row_table()[:300].std(), model.row_table().std(), rtol=0.05)


def test_a_model_cannot_be_changed(model):
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.link = onebit.Probit()
    with pytest.raises(ValueError, match="read-only"):
        model.rows.posterior[0] = 0


def test_copies_and_threads_give_the_same_answers(model, every_cell):
    models = [model, model, copy.deepcopy(model), pickle.loads(pickle.dumps(model))]
    with ThreadPoolExecutor(4) as pool:
        for answers in pool.map(lambda each: each.predict(*every_cell), models):
            np.testing.assert_array_equal(answers, model.predict(*every_cell))
