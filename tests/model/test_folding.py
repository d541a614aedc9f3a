import copy
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special

import onebit
from onebit import Observations

NEW = 10**6


def answers_of(data, row, label=NEW):
    own = data.rows == row
    return Observations(np.full(own.sum(), label), data.cols[own], data.y[own])


def width(model, row):
    low, high = model.interval(row, model.cols.labels.values)
    return np.mean(high - low)


@pytest.fixture(scope="module")
def wide():
    data, truth = onebit.datasets.simulate((41, 30_000), rank=2, observed=1.0, offsets=0.5)
    old = data.rows < 40
    return onebit.fit(Observations(data.rows[old], data.cols[old], data.y[old])), data, truth


def test_rows_of_0_1_200_and_30000_answers(wide):
    model, data, truth = wide
    last, counts = answers_of(data, 40), {"none": 0, "one": 1, "some": 200, "all": 30_000}
    table = pd.DataFrame(np.nan, list(counts), np.arange(30_000))
    for row, count in counts.items():
        table.loc[row, last.cols[:count]] = last.y[:count]
    before = model.complete()

    together, in_turn = model.fold_in(table), model
    for row in counts:
        in_turn = in_turn.fold_in(table.loc[[row]])
    pd.testing.assert_frame_equal(together.complete(), in_turn.complete(), check_exact=True)
    assert np.isfinite(together.complete()).all(axis=None)
    assert (np.diff([width(together, row) for row in counts]) < 0).all()
    cols = np.arange(30_000)
    assert np.corrcoef(together.latent("all", cols), truth.latent(40, cols))[0, 1] > 0.85
    np.testing.assert_array_equal(together.predict("none", cols), model.predict(-1, cols, "prior"))
    pd.testing.assert_frame_equal(model.complete(), before, check_exact=True)
    np.testing.assert_array_equal(together.complete()[:40], before)


@pytest.mark.parametrize("link", [onebit.Logistic(), onebit.Probit(2.0)], ids=repr)
@pytest.mark.parametrize("answers", [1, 5, 40])
def test_a_new_row_has_the_posterior_that_sampling_gives(planted, link, answers):
    model = onebit.fit(planted[0], onebit.Bayesian(rank=3, link=link))
    own = answers_of(planted[0], 7)
    cols, signs = own.cols[:answers], 2 * own.y[:answers] - 1
    folded = model.fold_in(Observations([NEW] * answers, cols, signs))

    prior, partners = model.rows.posterior[-1], model.cols.posterior[cols]
    draws = np.random.default_rng(0).normal(prior[0], np.sqrt(prior[1]), (300_000, len(prior[0])))
    chances = link.probability(signs * (draws @ partners[:, 0].T), draws**2 @ partners[:, 1].T)
    mean = np.average(draws, 0, chances.prod(axis=1))
    deviation = np.sqrt(np.average((draws - mean) ** 2, 0, chances.prod(axis=1)))
    found = folded.rows.posterior[-2]
    assert (abs(found[0] - mean) <= 0.25 * deviation + 1e-6).all()
    np.testing.assert_allclose(np.sqrt(found[1]), deviation, rtol=0.2, atol=1e-6)


def test_intervals_of_new_rows_cover_the_truth():
    data, truth = onebit.datasets.simulate((900, 200), rank=3, observed=0.25, offsets=0.5)
    train, new = data.split(0.3, by="row")
    rows, cols = np.unique(new.rows)[:, None], np.arange(200)
    low, high = onebit.fit(train).fold_in(new).interval(rows, cols)
    chance = truth.predict(rows, cols)
    assert 0.92 < np.mean((low < chance) & (chance < high)) < 0.98


PUBLISHED = [
    onebit.NuclearPenalized(0.0012, tol=1e-8),
    onebit.NuclearPenalized(0.001, link=onebit.Probit(2.0), offsets="both", tol=1e-8),
    onebit.SquaredLoss(0.003, offsets="rows", tol=1e-8),
    onebit.NuclearConstrained(300, offsets="cols", tol=1e-8),
    onebit.MaxNorm(1.5, tol=1e-7),
    onebit.RankConstrained(3, ridge=3e-4, tol=1e-10),
]


@pytest.mark.parametrize("method", PUBLISHED, ids=lambda method: type(method).__name__)
@pytest.mark.parametrize("side", ["rows", "cols"])
def test_a_published_method_gives_a_fitted_line_back(method, side):
    """At the optimum each line is the best one for its partners."""
    data, _ = onebit.datasets.simulate((90, 70), rank=3, observed=0.6, scale=4, offsets=0.5)
    model = onebit.fit(data, method)
    again = model.fold_in(data, replace=side)
    assert model.rank > 0
    assert not again.has_posterior
    np.testing.assert_allclose(again.complete(), model.complete(), atol=3e-3)


def test_a_penalised_row_is_the_one_that_scipy_finds(planted):
    model = onebit.fit(planted[0], onebit.NuclearPenalized(4e-4))
    cols, signs = np.arange(30), np.resize([1, 1, -1], 30)
    weights, partners = np.geomspace(1e-3, 1e3, 30), model.cols.means[:, 2:]

    def objective(row):
        loss = -weights @ special.log_expit(signs * (partners[cols] @ row))
        return loss + 4e-4 * len(planted[0]) * row @ row / 2

    best = optimize.minimize(objective, np.zeros(model.rank), tol=1e-10).x
    folded = model.fold_in(Observations([NEW] * 30, cols, signs, weights))
    np.testing.assert_allclose(folded.latent(NEW, np.arange(200)), partners @ best, atol=1e-4)


@pytest.mark.parametrize(
    "method",
    [onebit.NuclearPenalized(1e-3, alpha=1), onebit.RankConstrained(1, solver="greedy")],
    ids=["box", "greedy"],
)
def test_a_method_with_no_rule_for_a_new_line_says_so(planted, method):
    with pytest.raises(onebit.InputError, match="no rule for a new line"):
        onebit.fit(planted[0], method).fold_in(answers_of(planted[0], 0))


def test_a_known_row_is_an_error_unless_it_is_replaced(model):
    new = Observations([3] * 20, range(20), [1] * 20)
    with pytest.raises(onebit.InputError, match=r"row 3 .*replace=True"):
        model.fold_in(new)
    replaced = model.fold_in(new, replace=True)
    fresh = model.fold_in(Observations([NEW] * 20, range(20), [1] * 20))
    assert replaced.shape == model.shape
    np.testing.assert_array_equal(replaced.complete().loc[3], fresh.complete().loc[NEW])
    np.testing.assert_array_equal(replaced.complete().drop(3), model.complete().drop(3))
    with pytest.raises(onebit.InputError, match="replace=True"):
        fresh.fold_in(Observations([NEW], [30], [1]))
    with pytest.raises(onebit.InputError, match="none of these rows and columns"):
        model.fold_in(Observations(["a"], ["b"], [1]))


def test_new_columns_and_new_rows_together(planted, every_cell):
    data, truth = planted
    old = (data.rows < 250) & (data.cols < 170)
    model = onebit.fit(Observations(data.rows[old], data.cols[old], data.y[old]))
    larger = model.fold_in(Observations(data.rows[~old], data.cols[~old], data.y[~old]))
    errors = abs(larger.predict(*every_cell) - truth.predict(*every_cell))
    assert larger.shape == (300, 200)
    np.testing.assert_array_equal(larger.complete().iloc[:250, :170], model.complete())
    for part in errors[250:, :170], errors[:250, 170:], errors[250:, 170:]:
        assert part.mean() < 1.2 * errors[:250, :170].mean()


def test_weights_are_repeats(model):
    weighted = Observations([NEW] * 4, [0, 0, 1, 2], [1, 0, 1, 0], [3, 2, 1, 0])
    repeated = Observations([NEW] * 6, [0, 1, 0, 0, 0, 0], [0, 1, 1, 1, 0, 1])
    first, second = (model.fold_in(each).complete().loc[NEW] for each in (weighted, repeated))
    np.testing.assert_allclose(first, second, atol=1e-6)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_large_batch_gives_what_single_rows_do(model, threads):
    data, _ = onebit.datasets.simulate((3000, 200), rank=3, observed=0.4)
    larger = model.fold_in(Observations(data.rows + 300, data.cols, data.y), threads=threads)
    for row in 0, 1001, 2999:
        alone = model.fold_in(answers_of(data, row)).predict(NEW, np.arange(200))
        np.testing.assert_array_equal(larger.predict(row + 300, np.arange(200)), alone)


def test_serving_a_new_row_never_copies_the_others():
    data, _ = onebit.datasets.simulate((100_000, 30), rank=2, observed=0.3)
    model = onebit.fit(data, onebit.Bayesian(rank=2, tol=0.05))

    def serve(model, label):
        new = Observations([label] * 3, [0, 1, 2], [1, 0, 1])
        model = model.fold_in(new)
        model.interval([label, 5], [7, 8]), model.top_k([label], exclude=new)
        model.next_questions(label, exclude=new)
        return model

    model = serve(serve(model, NEW), NEW + 1)
    tracemalloc.start()
    for label in range(NEW + 2, NEW + 40):
        model = serve(model, label)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < model.rows.posterior.nbytes / 10
    assert len(model.rows.added) <= 6


@pytest.mark.parametrize("source", ["planted", "senate"])
def test_tables_keep_their_axes_and_rebuild_a_new_row(planted, source):
    data = planted[0] if source == "planted" else onebit.datasets.senate()
    model = onebit.fit(data)
    larger = model.fold_in(answers_of(data, data.rows[0]))
    rows, cols = (table(standard_errors=False) for table in (larger.row_table, larger.col_table))
    np.testing.assert_allclose(larger.row_table()[:-1], model.row_table(), atol=1e-9)
    new, cols = rows.to_numpy()[-1], cols.to_numpy()
    rebuilt = new[0] + cols[:, 0] + cols[:, 1:] @ new[1:]
    np.testing.assert_allclose(rebuilt, larger.latent(NEW, data.col_labels.values), atol=1e-3)


def test_a_folded_model_is_saved_and_copied_whole(model, tmp_path):
    larger = model.fold_in(Observations(["ann", 0], [0, "new"], [1, 0]))
    larger.save(tmp_path / "m")
    for twin in (
        onebit.load(tmp_path / "m"),
        pickle.loads(pickle.dumps(larger)),
        copy.deepcopy(larger),
    ):
        pd.testing.assert_frame_equal(twin.complete(), larger.complete(), check_exact=True)
        pd.testing.assert_frame_equal(twin.row_table(), larger.row_table())
        assert twin.predict(7, 3) == model.predict(7, 3)
        with pytest.raises(onebit.InputError, match="replace=True"):
            twin.fold_in(Observations(["ann"], [1], [1]))


LABELS = st.sampled_from([0, 1, 299, 300, 301, 5000, "a", "b", "302"])
CELLS = st.tuples(st.integers(0, 199), st.booleans(), st.sampled_from([1e-6, 1, 7, 1e6]))


@given(st.lists(st.tuples(LABELS, st.lists(CELLS, min_size=1, max_size=40)), max_size=12))
def test_any_chain_leaves_each_row_with_its_last_answers(model, steps):
    latest, chained = {}, model
    for label, cells in steps:
        latest[label] = Observations([label] * len(cells), *zip(*cells, strict=True))
        chained = chained.fold_in(latest[label], replace=True)
    whole, cols = chained.complete(), np.arange(200)
    assert len(whole) == 300 + len(set(latest) - {0, 1, 299})
    assert np.isfinite(whole).all(axis=None)
    for label, answers in latest.items():
        expected = model.fold_in(answers, replace=True).predict(label, cols)
        np.testing.assert_array_equal(chained.predict([[label], [2]], cols)[0], expected)
        assert chained.predict(label, 5) == pytest.approx(expected[5], rel=1e-12)
        np.testing.assert_allclose(whole.iloc[chained.rows.positions(label)], expected, atol=1e-5)


@pytest.mark.parametrize("name", ["ml100k", "polis_bowling_green", "llm_swebench"])
def test_folded_rows_are_predicted_nearly_as_well_as_by_a_refit(shared, name):
    data = onebit.read(shared / f"data/{name}.csv.gz")
    train, test = data.split()
    old, new = train.split(by="row")
    test = test.to_frame()
    test = Observations.from_frame(test[test.row.isin(new.rows)])
    folded, refitted = (onebit.fit(each, onebit.Bayesian(pattern=False)) for each in (old, train))
    losses = [onebit.evaluate(each, test).log_loss for each in (folded.fold_in(new), refitted)]
    assert losses[0] < losses[1] + 0.01


def test_an_empty_batch_changes_nothing(model):
    assert model.fold_in(Observations([], [], [])).shape == model.shape


def test_new_rows_can_rescore_a_column(model):
    praise = Observations(NEW + np.arange(100), [9] * 100, [1] * 100)
    assert model.fold_in(praise).predict(0, 9) == model.predict(0, 9)
    assert (
        model.fold_in(praise, replace="cols").complete()[9].mean()
        > model.complete()[9].mean() + 0.25
    )


def test_a_replaced_label_does_not_hide_its_twin(planted):
    data = planted[0]
    names = np.array(["1", "1.0", *(f"r{row}" for row in range(298))], object)
    model = onebit.fit(Observations(names[data.rows], data.cols, data.y))
    replaced = model.fold_in(Observations(["1"], [3], [1]), replace=True)
    assert replaced.predict("1.0", 3) == pytest.approx(model.predict("1.0", 3))
