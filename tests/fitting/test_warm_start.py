import numpy as np
import pytest

import onebit
from onebit import Observations


def loss(model, test):
    return onebit.evaluate(model, test, "prior").log_loss


def part(data, kept):
    return Observations(data.rows[kept], data.cols[kept], data.y[kept])


@pytest.fixture(scope="module")
def grown():
    """Answers, held-out ones, and the answers before a tenth of the rows and columns came."""
    train, test = onebit.datasets.simulate((600, 400), 3, 0.2, offsets=0.5)[0].split()
    return train, test, part(train, (train.rows % 10 > 0) & (train.cols % 10 > 0))


@pytest.mark.parametrize("method", [onebit.Bayesian(), onebit.Bayesian(3, onebit.Probit(2))])
def test_new_rows_and_columns_in_another_order_are_matched_by_label(grown, method):
    train, test, earlier = grown
    table = train.to_frame().pivot(index="row", columns="col", values="y")
    shuffled = table.sample(frac=1, random_state=0).sample(frac=1, axis=1, random_state=1)
    cold, warm = (
        onebit.fit(shuffled, method, start=each) for each in (None, onebit.fit(earlier, method))
    )
    assert loss(warm, test) < loss(cold, test) + 0.001
    assert warm.diagnostics.iterations < cold.diagnostics.iterations
    assert warm.rank == cold.rank == 3


@pytest.mark.parametrize(
    "method",
    [onebit.NuclearPenalized(2e-4), onebit.MaxNorm(2), onebit.RankConstrained(3, ridge=1e-4)],
    ids=lambda method: type(method).__name__,
)
def test_a_published_method_reaches_the_same_optimum(grown, method):
    train, _, earlier = grown
    cold, warm = (
        onebit.fit(train, method, start=each) for each in (None, onebit.fit(earlier, method))
    )
    assert warm.diagnostics.objective == pytest.approx(cold.diagnostics.objective, abs=2e-4)
    assert warm.diagnostics.history[0] < cold.diagnostics.history[0]


def test_a_chosen_setting_is_kept_only_while_the_data_are_about_as_many(grown):
    train, method = grown[0], onebit.NuclearPenalized()
    models = [None]
    for share in 0.7, 0.85, 1:
        kept = np.random.default_rng(0).random(len(train)) < share
        models.append(onebit.fit(part(train, kept), method, start=models[-1]))
    first, second, third = (model.diagnostics.chosen for model in models[1:])
    assert first == second != third


@pytest.mark.parametrize(
    "earlier_method",
    [
        onebit.Bayesian(rank=1),
        onebit.Bayesian(offsets="cols"),
        onebit.Bayesian(link=onebit.Probit(9)),
    ],
    ids=["rank", "offsets", "link"],
)
def test_a_start_with_other_settings_does_no_harm(grown, earlier_method):
    train, test, earlier = grown
    warm = onebit.fit(train, start=onebit.fit(earlier, earlier_method))
    assert warm.rank == 3
    assert loss(warm, test) < loss(onebit.fit(train), test) + 0.001


@pytest.mark.parametrize("change", ["few", "noise", "flipped"])
def test_a_start_from_other_answers_does_no_harm(grown, change):
    train, test, _ = grown
    rng = np.random.default_rng(0)
    kept = rng.random(len(train)) < (0.1 if change == "few" else 1)
    y = {"few": train.y, "noise": rng.permutation(train.y), "flipped": 1 - train.y}[change]
    start = onebit.fit(Observations(train.rows[kept], train.cols[kept], y[kept]))
    assert loss(onebit.fit(train, start=start), test) < loss(onebit.fit(train), test) + 0.001


def test_a_start_that_cannot_serve_is_refused(planted, model):
    data = planted[0]
    with pytest.raises(onebit.InputError, match="knows none of these rows"):
        onebit.fit(Observations(data.rows + 1000, data.cols, data.y), start=model)
    with pytest.raises(onebit.InputError, match="published method can only"):
        onebit.fit(data, onebit.NuclearPenalized(1e-3), start=model)
    with pytest.raises(onebit.InputError, match="must be a Model"):
        onebit.fit(data, start="model.onebit")


def test_a_sliding_window_finds_factors_that_come_later():
    early, late = (onebit.datasets.simulate((600, 60), rank, 0.8, scale=3)[0] for rank in (1, 4))
    data, model = early.joined(Observations(late.rows + 600, late.cols, late.y)), None
    for first in range(0, 451, 30):
        model = onebit.fit(
            part(data, (first <= data.rows) & (data.rows < first + 600)), start=model
        )
    assert model.rank >= 4
