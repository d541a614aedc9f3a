import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import optimize, special

import onebit

NODES = np.linspace(-6, 6, 61)


def exam(persons, items, model="2pl", seed=0):
    rng = np.random.default_rng(seed)
    ability, difficulty = rng.normal(size=persons), rng.normal(size=items)
    slope = rng.lognormal(0.2, 0.35, items) if model == "2pl" else np.full(items, 1.3)
    chances = special.expit(slope * (ability[:, None] - difficulty))
    return 1.0 * (rng.random(chances.shape) < chances), ability


def marginal_maximum_likelihood(table, slopes):
    """By quadrature: difficulties, discriminations, and the abilities' means and deviations."""
    right, wrong = 1.0 * (table == 1), 1.0 * (table == 0)

    def joint(parameters):
        latent = parameters[slopes:] + np.outer(NODES, parameters[:slopes])
        logs = right @ special.log_expit(latent).T + wrong @ special.log_expit(-latent).T
        return logs - NODES**2 / 2

    def loss(parameters):
        return -special.logsumexp(joint(parameters), axis=1).mean()

    best = optimize.minimize(loss, np.append(np.ones(slopes), np.zeros(table.shape[1]))).x
    posterior = special.softmax(joint(best), axis=1)
    ability = posterior @ NODES
    error = np.sqrt(posterior @ NODES**2 - ability**2)
    return -best[slopes:] / best[:slopes], best[:slopes], ability, error


def check_against_quadrature(table, model):
    scored = onebit.item_response(table, model)
    slopes = table.shape[1] if model == "2pl" else 1
    difficulty, slope, ability, error = marginal_maximum_likelihood(table, slopes)
    np.testing.assert_allclose(scored.items.difficulty, difficulty, rtol=0.05, atol=0.02)
    np.testing.assert_allclose(scored.items.discrimination / slope, 1, atol=0.1)
    assert np.mean(scored.items.discrimination / slope) == pytest.approx(1, abs=0.03)
    np.testing.assert_allclose(scored.persons.ability, ability, atol=0.05)
    np.testing.assert_allclose(scored.persons.ability_se, error, rtol=0.06)


@pytest.mark.parametrize("model", ["2pl", "rasch"])
def test_it_agrees_with_marginal_maximum_likelihood(model):
    check_against_quadrature(exam(1500, 15, model)[0], model)


def test_so_it_does_on_a_real_test(shared):
    frame = onebit.read(shared / "data/ability.csv.gz").to_frame()
    check_against_quadrature(frame.pivot(index="row", columns="col", values="y").to_numpy(), "2pl")


@pytest.mark.parametrize("model", ["2pl", "rasch"])
@pytest.mark.parametrize("items", [20, 200])
@pytest.mark.parametrize("seed", range(3))
def test_intervals_cover_the_true_abilities(model, items, seed):
    table, ability = exam(1000, items, model, seed)
    persons = onebit.item_response(table, model).persons
    assert 0.92 <= np.mean(abs(persons.ability - ability) < 1.96 * persons.ability_se) <= 0.98


def test_item_errors_are_the_spread_over_repeated_exams():
    rng, slope, difficulty = (
        np.random.default_rng(0),
        np.linspace(0.8, 1.8, 12),
        np.linspace(-1, 1, 12),
    )
    tables = (
        rng.logistic(size=(600, 12)) < slope * (rng.normal(size=(600, 1)) - difficulty)
        for _ in range(60)
    )
    items = pd.concat(onebit.item_response(1.0 * table).items for table in tables).groupby(level=0)
    for name in "difficulty", "discrimination":
        assert (items[name].std() / items[f"{name}_se"].mean()).mean() == pytest.approx(1, abs=0.15)


def test_flags_fit_and_reliability():
    table, ability = exam(1000, 20)
    table[:, 0], table[:, 2] = 1 - table[:, 0], 1
    table[:, 1] = np.random.default_rng(1).permutation(table[:, 1])
    scored = onebit.item_response(table)
    assert scored.items.flag.tolist() == ["negative", "flat", "constant"] + [""] * 17
    assert scored.items.discrimination[0] < 0
    assert scored.reliability == pytest.approx(
        np.corrcoef(scored.persons.ability, ability)[0, 1] ** 2, abs=0.03
    )
    np.testing.assert_allclose(scored.items.infit[3:], 1, atol=0.07)
    assert onebit.item_response(table, "rasch").items.infit.nlargest(2).index.tolist() == [0, 1]


def test_information_is_the_usual_formula():
    scored = onebit.item_response(exam(300, 10)[0])
    slope, difficulty = scored.items.discrimination, scored.items.difficulty
    chance = special.expit(slope * (0.7 - difficulty))
    np.testing.assert_allclose(
        scored.item_information([0.7]).loc[0.7], slope**2 * chance * (1 - chance)
    )
    assert scored.test_information(0.7)[0.7] == pytest.approx(
        (slope**2 * chance * (1 - chance)).sum()
    )


def test_new_persons_are_scored_against_fixed_items():
    table = pd.DataFrame(exam(300, 20)[0])
    scored = onebit.item_response(table)
    again = scored.score(table.iloc[5:8, ::-1].rename(index={5: "ann", 6: "bob", 7: "0"}))
    np.testing.assert_allclose(again.persons, scored.persons[5:8], atol=1e-5)
    pd.testing.assert_frame_equal(again.items, scored.items)
    assert again.expected_scores().score.tolist() == table[5:8].mean(axis=1).tolist()
    with pytest.raises(onebit.InputError, match="Only the fitted items"):
        scored.score(onebit.Observations([0], [99], [1]))
    assert len(scored.model.next_questions("new", 3, unknown="prior")) == 3


def test_a_leaderboard_from_partial_results():
    table, ability = exam(400, 200)
    rng = np.random.default_rng(1)
    # The ablest take the hardest items, so their raw shares mislead.
    hardness = 1 - table.mean(axis=0)
    taken = rng.random(table.shape) < 0.5 * special.expit(6 * np.outer(ability, hardness - 0.5))
    partial = np.where(taken, table, np.nan)
    scored, truth = onebit.item_response(partial), table.mean(axis=1)
    whole = scored.expected_scores()
    assert 0.92 < np.mean((whole.low <= truth) & (truth <= whole.high)) < 0.98
    assert abs(whole.score - truth).mean() < abs(np.nanmean(partial, axis=1) - truth).mean() / 2

    first, second = np.triu_indices(400, 1)
    for on, values in ("ability", ability), ("score", truth):
        chances = scored.beats(first, second, on)
        close = (chances > 0.7) & (chances < 0.9)
        won = np.mean((1 + np.sign(values[first] - values[second]))[close]) / 2
        assert won == pytest.approx(chances[close].mean(), abs=0.03)
    assert scored.beats(3, 3) == 0.5


@given(
    arrays(
        float,
        array_shapes(min_dims=2, max_dims=2, max_side=9),
        elements=st.sampled_from([0, 1, np.nan]),
    )
)
def test_any_small_table_gives_finite_numbers_or_a_clear_error(table):
    def finite(*columns):
        assert all(np.isfinite(each).all(axis=None) for each in columns)

    for kind in "2pl", "rasch", 1, 2:
        try:
            if isinstance(kind, str):
                scored = onebit.item_response(table, kind)
                finite(scored.persons, scored.items.filter(like="di"), scored.expected_scores())
            else:
                scaled = onebit.ideal_points(table, kind)
                finite(scaled.voters.filter(like="dim"), scaled.votes.filter(like="dim"))
        except onebit.InputError:
            assert (
                table.size < 30
                or np.nanstd(table) < 0.4
                or np.isnan(table).mean() > 0.3
                or (np.nanstd(table, axis=0) == 0).all()
            )


def test_items_near_zero_do_not_reverse_the_scale():
    for seed in range(8):
        rng = np.random.default_rng(seed)
        slopes = np.append(np.full(5, 2), np.full(7, -0.15))
        table = rng.logistic(size=(500, 12)) < slopes * rng.normal(size=(500, 1))
        assert (onebit.item_response(table).items.discrimination[:5] > 1).all()


@pytest.mark.parametrize("weight", [5, 1000])
def test_trials_that_only_repeat_themselves_add_no_certainty(weight):
    table = exam(500, 20)[0]
    rows, cols = np.indices(table.shape).reshape(2, -1)
    heavy = onebit.Observations(rows, cols, table.ravel(), np.full(table.size, weight))
    once, repeated = onebit.item_response(table), onebit.item_response(heavy)
    np.testing.assert_allclose(repeated.persons.ability, once.persons.ability, atol=0.1)
    np.testing.assert_allclose(repeated.persons.ability_se, once.persons.ability_se, rtol=0.1)
    np.testing.assert_allclose(repeated.items.difficulty_se, once.items.difficulty_se, rtol=0.1)


def test_a_small_class_makes_no_item_flat_and_a_blank_can_be_wrong():
    table = np.column_stack([exam(25, 12)[0], np.full(25, np.nan)])
    flags = onebit.item_response(table).items.flag
    assert (set(flags[:12]) <= {"", "unclear"}, flags[12]) == (True, "unanswered")
    blanks = onebit.Observations.from_matrix(np.where(table == 1, 1, np.nan), yes=1, no=[0, "NA"])
    assert onebit.item_response(blanks).persons.answers.eq(13).all()


@pytest.mark.parametrize("scale", [onebit.item_response, onebit.ideal_points])
def test_groups_that_share_no_item_are_refused(scale):
    table = exam(100, 40)[0]
    table[:50, :20] = table[50:, 20:] = np.nan
    with pytest.raises(onebit.InputError, match="share no column"):
        scale(table)
