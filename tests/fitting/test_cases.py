"""Inputs that break other tools, each with its right result."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, special

import onebit
from onebit.datasets import simulate
from onebit.engines.cpu import CpuEngine

LINKS = [onebit.Logistic(), onebit.Probit()]


def assert_sound(model):
    cells = np.indices(model.shape)
    predicted, (low, high) = model.predict(*cells), model.interval(*cells)
    assert np.isfinite(model.latent(*cells)).all()
    assert ((low >= 0) & (low <= predicted) & (predicted <= high) & (high <= 1)).all()


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize(
    ("shape", "observed"), [((200, 200), 0.5), ((1700, 20), 0.9), ((100, 1000), 0.3)]
)
@pytest.mark.parametrize(("rank", "offsets"), [(0, 0), (0, 1), (3, 0), (3, 1)])
def test_the_planted_rank_is_found(link, shape, observed, rank, offsets):
    for seed in range(4):
        data, _ = simulate(shape, rank, observed, link, seed=seed, offsets=offsets)
        assert onebit.fit(data, onebit.Bayesian(link=link)).rank == rank


def test_a_rank_past_the_first_width_is_found():
    data, _ = simulate((900, 700), 20, 0.4, scale=3)
    assert onebit.fit(data).rank == 20


@pytest.mark.parametrize(("rows", "observed"), [(100, 0.04), (30, 0.3)])
def test_very_many_short_columns_grow_no_factors_from_noise(rows, observed):
    data, _ = simulate((rows, 50_000), 0, observed, offsets=1)
    assert onebit.fit(data).rank == 0


def test_pure_noise_in_a_few_full_columns_gives_no_confident_answers():
    data, _ = simulate((5000, 8), 0, 1.0)
    model = onebit.fit(data)
    assert model.rank == 0
    assert model.diagnostics.objective == pytest.approx(np.log(2), abs=0.01)


@settings(max_examples=400)
@given(
    shape=st.tuples(st.integers(1, 120), st.integers(1, 120)),
    observed=st.floats(0.01, 1),
    rank=st.integers(0, 6),
    scale=st.sampled_from([0.5, 2, 10, 1000]),
    offsets=st.sampled_from([0, 1, 5]),
    link=st.sampled_from(LINKS),
    seed=st.integers(0, 10_000),
)
def test_no_shape_or_density_diverges(shape, observed, rank, scale, offsets, link, seed):
    rank = min(rank, *shape)
    data, _ = simulate(shape, rank, observed, link, seed=seed, scale=scale, offsets=offsets)
    if data.y.all():
        data = onebit.Observations(data.rows, data.cols, 1 - data.y, shape=shape)
    model = onebit.fit(data, onebit.Bayesian(link=link))
    assert model.diagnostics.converged
    assert_sound(model)
    assert onebit.evaluate(model, data).log_loss < np.log(2) + 0.02


@pytest.mark.parametrize("seed", range(8))
def test_unanimous_lines_are_kept_and_the_all_right_row_ranks_first(seed):
    rng = np.random.default_rng(seed)
    matrix = (
        rng.random((80, 40)) < special.expit(rng.normal(size=(80, 1)) + rng.normal(size=40))
    ) * 1.0
    matrix[:, 0], matrix[:, 1] = 1, 0
    matrix[0], matrix[1] = 1, 0
    model = onebit.fit(matrix, seed=seed)
    assert_sound(model)
    expected_score = model.complete().mean(axis=1)
    assert (expected_score.idxmax(), expected_score.idxmin()) == (0, 1)
    low, high = special.logit(model.interval(*np.indices(model.shape)))
    width = high - low
    assert width[:2].mean(axis=1).min() > np.median(width.mean(axis=1))
    assert width[:, :2].mean(axis=0).min() > np.median(width.mean(axis=0))


@pytest.mark.parametrize("link", LINKS)
def test_perfectly_separable_answers_stay_finite_and_are_recovered(link):
    signs = np.outer(np.resize([1, -1], 60), np.resize([1, 1, -1], 50))
    train, test = onebit.Observations.from_matrix(signs).split()
    model = onebit.fit(train, onebit.Bayesian(link=link))
    assert_sound(model)
    assert onebit.evaluate(model, test).accuracy == 1


def test_empty_lines_keep_their_place_and_get_the_prior(planted):
    data, _ = planted
    model = onebit.fit(onebit.Observations(data.rows + 1, data.cols + 1, data.y, shape=(303, 202)))
    assert model.shape == (303, 202)
    cols, rows = np.arange(202), np.arange(303)
    for empty in 0, 301, 302:
        np.testing.assert_array_equal(model.predict(empty, cols), model.predict(-1, cols, "prior"))
    np.testing.assert_array_equal(model.predict(rows, 0), model.predict(rows, "new", "prior"))
    assert np.ptp(model.interval(0, 5)) > np.ptp(model.interval(1, 5))
    assert model.predict(0, 0) == pytest.approx(data.y.mean(), abs=0.05)


@pytest.mark.parametrize("shape", [(1, 200), (200, 1)])
def test_one_line_gives_its_rate_to_the_missing_cells(shape):
    answers = np.where(np.arange(200) % 5 == 0, 0.0, 1.0)
    answers[-10:] = np.nan
    model = onebit.fit(answers.reshape(shape))
    assert (model.shape, model.rank) == (shape, 0)
    np.testing.assert_allclose(model.complete().to_numpy().ravel()[-10:], 0.8, atol=0.05)


@pytest.mark.parametrize("answer", [0, 1])
def test_one_observation_moves_the_prior_a_little(answer):
    model = onebit.fit(onebit.Observations([1], [2], [answer], shape=(3, 4)))
    assert_sound(model)
    assert 0.5 < abs(1 - answer - model.predict(1, 2)) < 0.8
    assert model.predict(0, 0) == pytest.approx(0.5, abs=0.05)


def skewed(size, rng):
    cols = np.where(np.arange(size) % 2, 0, rng.integers(1, 2000, size))
    return np.arange(size) // 2, cols


SHAPES = {
    "flat": lambda size, rng: (rng.integers(0, 100, size), rng.integers(0, size // 4, size)),
    "tall": lambda size, rng: (rng.integers(0, size // 4, size), rng.integers(0, 100, size)),
    "a test": lambda size, rng: (np.arange(size) // 20, np.arange(size) % 20),
    "one column holds half": skewed,
}


@pytest.mark.parametrize("layout", SHAPES)
def test_work_and_memory_are_linear_in_the_observations(layout):
    """A sweep visits each observation twice, so it is enough that their number does not grow."""
    costs = []
    for size in 34_000, 400_000:
        rng = np.random.default_rng(0)
        rows, cols = SHAPES[layout](size, rng)
        latent = rng.normal(size=rows.max() + 1)[rows] + rng.normal(size=cols.max() + 1)[cols]
        data = onebit.Observations(rows, cols, rng.random(size) < special.expit(latent))
        onebit.fit(data, onebit.Bayesian(tol=0.5))  # compile before measuring
        tracemalloc.start()
        model = onebit.fit(data, threads=1)
        costs.append((tracemalloc.get_traced_memory()[1] / size, model.diagnostics.iterations))
        tracemalloc.stop()
    (small_bytes, small_sweeps), (large_bytes, large_sweeps) = costs
    assert large_bytes < 1.2 * small_bytes
    assert large_sweeps < 3 * small_sweeps


def test_far_corner_of_a_huge_matrix_with_64_bit_indices():
    block, truth = simulate((150, 120), 2, 0.6)
    rows, cols = (
        block.positions[axis].astype(np.int64) + 100_000 - block.shape[axis] for axis in (0, 1)
    )
    matrix = sparse.coo_array((block.y, (rows, cols)), (100_000, 100_000)).tocsr()
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    tracemalloc.start()
    model = onebit.fit(matrix)
    assert tracemalloc.get_traced_memory()[1] < 300e6
    tracemalloc.stop()
    assert (model.shape, model.rank) == ((100_000, 100_000), 2)
    cells = np.indices(block.shape)
    predicted = model.predict(cells[0] + 99_850, cells[1] + 99_880)
    assert np.abs(predicted - onebit.fit(block).predict(*cells)).mean() < 0.01
    assert np.abs(predicted - truth.predict(*cells)).mean() < 0.08


def test_an_integer_weight_is_that_many_repeats(planted, every_cell):
    data, _ = planted
    times = np.random.default_rng(0).integers(0, 4, len(data))
    weighted = onebit.Observations(data.rows, data.cols, data.y, times, data.shape)
    repeated = onebit.Observations(
        *np.repeat([data.rows, data.cols, data.y], times, 1), shape=data.shape
    )
    first, second = (onebit.fit(each).predict(*every_cell) for each in (weighted, repeated))
    np.testing.assert_allclose(first, second, atol=1e-3)


@pytest.mark.parametrize("trials", [3, 30, 1000])
def test_many_trials_in_a_cell_sharpen_the_fit(planted, model, every_cell, trials):
    data, truth = planted
    yeses = np.random.default_rng(0).binomial(trials, truth.predict(data.rows, data.cols))
    answers, weight = np.repeat([1, 0], len(data)), np.concatenate([yeses, trials - yeses])
    sharper = onebit.fit(
        onebit.Observations(np.tile(data.rows, 2), np.tile(data.cols, 2), answers, weight)
    )
    errors = [
        np.abs(each.predict(*every_cell) - truth.predict(*every_cell)).mean()
        for each in (sharper, model)
    ]
    assert errors[0] < 1.3 * errors[1] / np.sqrt(trials)


@pytest.mark.parametrize("rank", [0, 3])
@pytest.mark.parametrize("weights", [[1, 1, 1, 1, 2], [1.5], [100], [0.3, 1, 3]])
def test_answers_that_only_echo_themselves_do_not_ruin_other_cells(rank, weights):
    train, test = simulate((200, 200), rank)[0].split()
    weight = np.random.default_rng(0).choice(weights, len(train))
    echoed = onebit.Observations(train.rows, train.cols, train.y, weight, train.shape)
    with_echoes, plain = (
        onebit.evaluate(onebit.fit(each), test).log_loss for each in (echoed, train)
    )
    assert with_echoes < plain + 0.03


@pytest.mark.parametrize(("rate", "observed"), [(0.002, 0.05), (0.01, 0.02), (0.995, 0.05)])
def test_a_rare_answer_is_predicted_at_its_rate(rate, observed):
    rng = np.random.default_rng(0)
    matrix = np.where(rng.random((3000, 1000)) < observed, rng.random((3000, 1000)) < rate, np.nan)
    predicted = onebit.fit(matrix).complete().to_numpy().mean()
    assert special.logit(predicted) == pytest.approx(special.logit(np.nanmean(matrix)), abs=0.1)


@pytest.mark.parametrize("link", LINKS)
@pytest.mark.parametrize("exponents", [(-6, 6), (-6, -6), (6, 6), (-6, 0)])
@pytest.mark.filterwarnings("ignore::onebit.ConvergenceWarning")
def test_extreme_weights_stay_finite(link, exponents):
    data, _ = simulate((60, 50))
    weight = 10 ** np.random.default_rng(0).uniform(*exponents, len(data))
    weighted = onebit.Observations(data.rows, data.cols, data.y, weight)
    model = onebit.fit(weighted, onebit.Bayesian(link=link))
    assert_sound(model)
    assert onebit.evaluate(model, weighted).log_loss < np.log(2) + 0.01


@pytest.mark.parametrize("weight", [-1, np.nan, np.inf])
def test_a_negative_or_nan_weight_is_an_error(weight):
    with pytest.raises(onebit.InputError, match="weight in row 'b', column 2"):
        onebit.Observations(["a", "b"], [1, 2], [0, 1], [1, weight])


def test_any_number_of_threads_gives_the_same_bytes(tmp_path):
    data, _ = simulate((3000, 800), 4, 0.12, offsets=1)
    files = set()
    for threads in 1, 2, 8, 1:
        onebit.fit(data, threads=threads, seed=0).save(tmp_path / "model")
        files.add((tmp_path / "model").read_bytes())
    assert len(files) == 1


@pytest.mark.parametrize(("change", "tolerance"), [("order", 0.001), ("seed", 0.01)])
def test_order_and_seed_change_neither_probabilities_nor_axes(
    planted, model, every_cell, change, tolerance
):
    data, _ = planted
    order = np.random.default_rng(0).permutation(len(data))
    shuffled = onebit.Observations(data.rows[order], data.cols[order], data.y[order])
    other = onebit.fit(shuffled) if change == "order" else onebit.fit(data, seed=7)
    assert np.abs(other.predict(*every_cell) - model.predict(*every_cell)).mean() < tolerance
    assert other.row_table().corrwith(model.row_table()).min() > 0.99
    assert other.col_table().corrwith(model.col_table()).min() > 0.99


def test_a_fit_that_did_not_converge_says_so(planted):
    with pytest.warns(onebit.ConvergenceWarning, match="not converged by iteration 2"):
        model = onebit.fit(planted[0], onebit.Bayesian(max_sweeps=2))
    assert (model.diagnostics.converged, model.diagnostics.iterations) == (False, 2)
    assert_sound(model)


def sabotage(monkeypatch, factor, spoiled):
    """Multiply the means by `factor` after each half sweep whose number is in `spoiled`."""
    honest, calls = CpuEngine.update, iter(range(10**6))

    def update(self, axis, own, *rest):
        result = honest(self, axis, own, *rest)
        if next(calls) in spoiled:
            own[:, 0, 2:] *= factor
        return result

    monkeypatch.setattr(CpuEngine, "update", update)


@pytest.mark.parametrize("factor", [np.nan, 1e30, -30])
def test_a_sweep_that_blows_up_is_undone(monkeypatch, planted, model, every_cell, factor):
    sabotage(monkeypatch, factor, {14})
    healed = onebit.fit(planted[0])
    assert healed.diagnostics.converged
    assert np.abs(healed.predict(*every_cell) - model.predict(*every_cell)).mean() < 0.01


def test_a_nan_never_reaches_the_user(monkeypatch, planted):
    sabotage(monkeypatch, np.nan, range(14, 10**6, 2))
    with pytest.warns(onebit.ConvergenceWarning):
        model = onebit.fit(planted[0], onebit.Bayesian(max_sweeps=20))
    assert_sound(model)
    assert np.isfinite(model.diagnostics.history).all()


def test_empty_lines_do_not_unsettle_a_damped_fit():
    model = onebit.fit(
        onebit.Observations([0], [7], [0], shape=(1, 500)), onebit.Bayesian(tol=1e-6)
    )
    assert 0.3 < model.predict(0, 7) < 0.5
