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
    excess = {}
    for name, trial in pd.read_csv(shared / "data/peers.csv", index_col=0)["trial"].items():
        cells = pd.read_csv(shared / f"data/{name}.csv.gz").to_numpy()
        held = np.random.default_rng(0).random(len(cells)) < 0.2
        shape = tuple(cells[:, :2].max(axis=0) + 1)
        train, test = (onebit.Observations(*cells[part].T, shape=shape) for part in (~held, held))
        excess[name] = onebit.evaluate(onebit.fit(train), test).log_loss - trial
    assert len(excess) == 14
    assert max(excess.values()) <= 0.003, excess
