"""What all the published methods have in common."""

import tracemalloc

import numpy as np
import pytest

import onebit
from onebit import metrics
from onebit.methods.published.box import largest_entries
from onebit.methods.published.lanczos import top_singular

KINDS = [
    onebit.RankConstrained,
    onebit.NuclearPenalized,
    onebit.NuclearConstrained,
    onebit.MaxNorm,
    onebit.SquaredLoss,
]
each_kind = pytest.mark.parametrize("kind", KINDS)


@each_kind
def test_a_tuned_fit_recovers_the_signal_and_its_choice_repeats_it(kind, planted, every_cell):
    data, truth = planted
    model = onebit.fit(data, kind(offsets="both"))
    offsets_alone = onebit.fit(data, onebit.Bayesian(rank=0))
    errors = [
        metrics.mae(fitted.complete(), truth.predict(*every_cell))
        for fitted in (model, offsets_alone)
    ]
    assert errors[0] < 0.6 * errors[1]
    again = onebit.fit(data, kind(offsets="both", **model.diagnostics.chosen))
    assert again.diagnostics.objective == pytest.approx(model.diagnostics.objective, abs=1e-3)
    assert model.latent(*every_cell).dtype == np.float64


@each_kind
def test_a_point_estimate_is_saved_whole_and_has_no_intervals(kind, tmp_path):
    data, _ = onebit.datasets.simulate((40, 30), 1, 0.6)
    model = onebit.fit(data, kind(alpha=2))
    model.save(tmp_path / "m.onebit")
    loaded = onebit.load(tmp_path / "m.onebit")
    assert loaded.complete().equals(model.complete())
    assert loaded.diagnostics == model.diagnostics
    with pytest.raises(onebit.InputError, match="no posterior"):
        loaded.interval(0, 0)


@each_kind
def test_threads_do_not_change_the_bytes(kind):
    data, _ = onebit.datasets.simulate((400, 300), 2, 0.6)
    one, three = (onebit.fit(data, kind(), threads=threads) for threads in (1, 3))
    assert one.rows.posterior.tobytes() == three.rows.posterior.tobytes()


@each_kind
@pytest.mark.parametrize("offsets", ["none", "both"])
@pytest.mark.parametrize("shape", [(1, 30), (30, 1), (2, 2), (25, 20)])
def test_thin_and_separable_tables_give_probabilities(kind, offsets, shape):
    rows, cols = np.indices(shape)
    model = onebit.fit((rows + cols) % 2, kind(alpha=3, offsets=offsets))
    assert np.abs(model.latent(rows, cols)).max() <= 3 + 1e-9


def test_a_box_on_a_huge_table_needs_no_whole_matrix():
    rng = np.random.default_rng(0)
    rows, cols = rng.integers(19_940, 20_000, (2, 2_000))
    data = onebit.Observations(rows, cols, rows % 2 == cols % 2, shape=(20_000, 20_000))
    method = onebit.NuclearPenalized(0.5 * onebit.lam_max(data), alpha=0.5)
    tracemalloc.start()
    model = onebit.fit(data, method)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000**2  # a byte a cell
    assert np.abs(model.latent(rows, cols)).max() == pytest.approx(0.5, abs=1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_the_scan_finds_the_largest_entries(seed, monkeypatch):
    monkeypatch.setattr("onebit.methods.published.box.SCAN_CELLS", 50)
    rng = np.random.default_rng(seed)
    left, right = (rng.standard_t(3, (size, 5)) for size in (40, 30))
    left[:, 1] = right[:, 0] = 1
    sizes = np.abs(left @ right.T).ravel()
    cells, largest = largest_entries(left, right, np.median(sizes), 7)
    assert set(cells) == set(np.argsort(sizes)[-7:])
    assert largest == pytest.approx(sizes.max())


@pytest.mark.parametrize(
    ("kind", "settings", "named"),
    [
        (onebit.NuclearPenalized, {"lam": 0}, "lam"),
        (onebit.MaxNorm, {"radius": float("nan")}, "radius"),
        (onebit.NuclearConstrained, {"alpha": -1}, "alpha"),
        (onebit.SquaredLoss, {"offsets": "all"}, "offsets"),
        (onebit.RankConstrained, {"rank": 2.5}, "rank"),
        (onebit.RankConstrained, {"steps": 3}, "greedy"),
        (onebit.RankConstrained, {"solver": "greedy", "ridge": 0.1}, "ridge"),
    ],
)
def test_a_bad_setting_is_named(kind, settings, named):
    with pytest.raises(onebit.InputError, match=named):
        kind(**settings)


@pytest.mark.parametrize("kind", [onebit.NuclearPenalized, onebit.RankConstrained])
def test_a_few_heavy_cells_do_not_end_the_tuning(kind):
    data, truth = onebit.datasets.simulate((200, 200), 3, 0.4)
    weight = np.where(np.arange(len(data)) < 3, 60, 1)
    model = onebit.fit(onebit.Observations(data.rows, data.cols, data.y, weight), kind())
    assert metrics.kl(truth, model) < metrics.kl(truth, np.full(data.shape, 0.5)) / 2


@pytest.mark.parametrize("seed", range(3))
def test_lanczos_does_not_certify_before_it_meets_a_hidden_spike(seed):
    rng = np.random.default_rng(seed)
    squares = np.append(rng.beta(1, 3, 100_000) * 0.7, 1.02)[:, None]
    start = rng.standard_normal((len(squares), 16))
    found = top_singular(lambda block: squares * block, start, lambda _, top: top < 1.02)
    assert found.ceiling >= np.sqrt(1.02)


def test_there_are_never_more_factors_than_the_shorter_side_has_lines():
    data, _ = onebit.datasets.simulate((4, 30), 2, 0.9)
    model = onebit.fit(data, onebit.RankConstrained(alpha=2, solver="greedy", steps=9))
    assert model.rank == 4
    margins = (2.0 * data.y - 1) * model.latent(data.rows, data.cols)
    assert np.logaddexp(0, -margins).mean() == pytest.approx(model.diagnostics.objective)


@pytest.mark.parametrize("kind", [onebit.NuclearPenalized, onebit.SquaredLoss])
def test_new_factors_do_not_overshoot_on_a_very_sparse_table(kind):
    data, _ = onebit.datasets.simulate((400, 300), 1, 0.004, offsets=1)
    method = kind(0.5 * onebit.lam_max(data), offsets="both")
    history = onebit.fit(data, method).diagnostics.history
    assert max(history) == history[0]
