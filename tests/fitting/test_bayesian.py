import multiprocessing

import numpy as np
import pandas as pd
import pytest
from scipy import special
from threadpoolctl import threadpool_info

import onebit
from onebit.datasets import simulate


def test_probabilities_are_near_the_truth_and_calibrated(planted, model, every_cell):
    _, truth = planted
    predicted, true = model.predict(*every_cell).ravel(), truth.predict(*every_cell).ravel()
    baseline = onebit.fit(planted[0], onebit.Bayesian(rank=0)).predict(*every_cell).ravel()
    assert np.abs(predicted - true).mean() < np.abs(baseline - true).mean() / 2
    bins = np.array_split(np.argsort(predicted), 10)
    assert max(abs(predicted[part].mean() - true[part].mean()) for part in bins) < 0.02


@pytest.mark.parametrize("link", [onebit.Logistic(), onebit.Probit(), onebit.Probit(0.18)])
def test_intervals_cover_the_true_probabilities(link):
    data, truth = simulate((400, 300), 3, 0.3, link, scale=1.5 * link.sigma, offsets=link.sigma / 2)
    model, cells = onebit.fit(data, onebit.Bayesian(link=link)), np.indices(data.shape)
    (low, high), true = model.interval(*cells), truth.predict(*cells)
    assert 0.93 < ((low <= true) & (true <= high)).mean() < 0.98
    slope = np.polyfit(model.latent(*cells).ravel(), truth.latent(*cells).ravel(), 1)[0]
    assert slope == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("rank", [0, 1, 5, 20])
def test_a_given_rank_is_kept(planted, rank):
    assert onebit.fit(planted[0], onebit.Bayesian(rank=rank)).rank == rank


@pytest.mark.parametrize(("offsets", "rank"), [("both", 0), ("rows", 1), ("cols", 1), ("none", 2)])
def test_factors_stand_in_for_the_offsets_that_are_left_out(offsets, rank):
    data, truth = simulate((200, 150), 0, 0.6, offsets=1)
    model = onebit.fit(data, onebit.Bayesian(offsets=offsets))
    assert model.rank == rank
    assert model.row_table()["offset"].any() == (offsets in ("both", "rows"))
    assert np.abs(model.complete().to_numpy() - special.expit(truth)).mean() < 0.06


def two_parameter_test(seed=0):
    """Answers to questions that discriminate unequally, and their true probabilities."""
    rng = np.random.default_rng(seed)
    abilities, slopes = rng.normal(0, 1.3, (2000, 1)), rng.lognormal(0, 0.5, 20)
    chances = special.expit(abilities * slopes + rng.normal(size=20))
    return (rng.random(chances.shape) < chances) * 1.0, chances


def test_unequal_discrimination_is_one_dimension():
    answers, chances = two_parameter_test()
    model, offsets = (onebit.fit(answers, onebit.Bayesian(rank=rank)) for rank in (None, 0))
    assert (model.rank, model.summary.slope_rank, offsets.summary.slope_rank) == (1, 1, 0)
    errors = [np.square(each.complete().to_numpy() - chances).mean() for each in (model, offsets)]
    assert errors[0] < 0.7 * errors[1]


@pytest.mark.parametrize("offsets", ["both", "rows", "cols", "none"])
@pytest.mark.parametrize("source", ["test", "senate", "planted"])
def test_the_rank_and_the_tables_account_for_the_slopes(planted, source, offsets):
    data = {"test": two_parameter_test()[0], "senate": onebit.datasets.senate()}
    model = onebit.fit(data.get(source, planted[0]), onebit.Bayesian(offsets=offsets))
    rows, cols = model.row_table(standard_errors=False), model.col_table(standard_errors=False)
    latent = model.latent(rows.index.to_numpy()[:, None], cols.index.to_numpy())
    rows, cols = rows.to_numpy(), cols.to_numpy()
    assert rows.shape[1] == cols.shape[1] == 1 + model.rank
    rebuilt = rows[:, :1] + cols[:, 0] + rows[:, 1:] @ cols[:, 1:].T
    np.testing.assert_allclose(rebuilt, latent, atol=1e-3)


def test_intervals_cover_nearly_noiseless_probabilities():
    link = onebit.Probit()
    data, truth = simulate((300, 300), 3, 0.3, link, scale=4)
    cells = np.indices(data.shape)
    low, high = onebit.fit(data, onebit.Bayesian(link=link)).interval(*cells)
    assert 0.93 < ((low <= truth.predict(*cells)) & (truth.predict(*cells) <= high)).mean() < 0.98


def test_a_constant_rate_is_learned_without_offsets():
    matrix = (np.random.default_rng(0).random((80, 60)) < 0.8) * 1.0
    assert onebit.fit(
        matrix, onebit.Bayesian(offsets="none")
    ).complete().stack().mean() == pytest.approx(matrix.mean(), abs=0.02)


def test_the_pattern_helps_where_people_choose_what_they_like():
    _, truth = simulate((1500, 400), 2)
    rng, latent = np.random.default_rng(0), np.asarray(truth)
    rows, cols = np.nonzero(rng.random(latent.shape) < 0.1 * special.expit(latent))
    liked = rng.random(len(rows)) < special.expit(latent[rows, cols] - 1)
    train, test = onebit.Observations(rows, cols, liked).split()
    with_pattern, without = (
        onebit.evaluate(onebit.fit(train, onebit.Bayesian(pattern=pattern)), test).log_loss
        for pattern in ("auto", False)
    )
    assert with_pattern < without - 0.002


@pytest.mark.parametrize(
    "call",
    [
        lambda data: onebit.Bayesian(rank=-1),
        lambda data: onebit.Bayesian(rank=2.5),
        lambda data: onebit.Bayesian(link="probit"),
        lambda data: onebit.Bayesian(offsets="row"),
        lambda data: onebit.Bayesian(pattern="yes"),
        lambda data: onebit.fit(data, onebit.Bayesian(rank=201)),
        lambda data: onebit.fit(data, "bayesian"),
        lambda data: onebit.fit(data, threads=0),
        lambda data: onebit.fit(data, seed=-1),
        lambda data: onebit.fit(data, device="tpu"),
        lambda data: onebit.fit(data, progress="yes"),
    ],
)
def test_bad_settings_are_refused(planted, call):
    with pytest.raises(onebit.InputError, match=r"`\w+`"):
        call(planted[0])


def test_only_yeses_are_refused_from_twenty():
    assert onebit.fit(np.ones((19, 1))).predict(0, 0) > 0.5
    with pytest.raises(onebit.InputError, match="noes are needed"):
        onebit.fit(np.ones((20, 1)))
    with pytest.raises(onebit.InputError, match="nothing to fit"):
        onebit.fit(np.full((3, 3), np.nan))


def test_progress_sees_every_sweep_and_blas_is_serial_only_meanwhile(planted):
    def blas_threads():
        return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]

    before, seen = blas_threads(), []
    model = onebit.fit(planted[0], progress=lambda state: seen.append((state, min(blas_threads()))))
    assert tuple(state.objective for state, _ in seen) == model.diagnostics.history
    assert {threads for _, threads in seen} == {1}
    assert blas_threads() == before


def rank_of(data):
    return onebit.fit(data, threads=2).rank


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")
def test_a_forked_child_can_fit_again(planted):
    assert rank_of(planted[0]) == 3
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(rank_of, planted[:1]).get(120) == 3


def test_every_real_set_meets_its_target(shared):
    peers, scores = pd.read_csv(shared / "data/peers.csv", index_col=0), {}
    for name in peers.index:
        cells = pd.read_csv(shared / f"data/{name}.csv.gz").to_numpy()
        held = np.random.default_rng(0).random(len(cells)) < 0.2
        shape = tuple(cells[:, :2].max(axis=0) + 1)
        train, test = (onebit.Observations(*cells[part].T, shape=shape) for part in (~held, held))
        scores[name] = onebit.evaluate(onebit.fit(train), test)
        assert len(test) < 10_000 or scores[name].calibration_error <= 0.015, name
    losses = pd.Series({name: score.log_loss for name, score in scores.items()})
    assert (losses <= peers["trial"] + 0.003).all(), losses
    assert (losses <= 1.01 * peers["best"]).all(), losses
    assert (losses <= peers["best"]).sum() >= 12, losses
