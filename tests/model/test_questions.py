import numpy as np
import pytest
from scipy import special

import onebit
from onebit import Observations


def test_information_is_near_the_fall_in_loss_that_sampling_gives(model):
    folded = model.fold_in(Observations(["new"] * 40, range(40), [1, 0] * 20))
    found = folded.next_questions("new", 200).set_index("col").sort_index()
    (mean, variance), cols = folded.rows.posterior[-2], model.cols.posterior[:-1]
    draws = np.random.default_rng(0).normal(mean, np.sqrt(variance), (20_000, len(mean)))
    chances = model.link.probability(draws @ cols[:, 0].T, draws**2 @ cols[:, 1].T)

    def loss(chance):
        return (special.entr(chance) + special.entr(1 - chance)).sum(axis=-1)

    exact = loss(chances.mean(axis=0))
    for told in chances, 1 - chances:
        exact = exact - told.mean(axis=0) * loss((told / told.sum(axis=0)).T @ chances)
    np.testing.assert_allclose(found.information, exact, rtol=0.25)
    assert np.corrcoef(found.information, exact)[0, 1] > 0.99
    np.testing.assert_allclose(found.probability, folded.predict("new", np.arange(200)))


def test_exclusions_candidates_and_unknown_rows(model):
    ranked = model.next_questions(4, 500).col.tolist()
    seen = Observations([4, 4, 5], ranked[:3], [1, 0, 1])
    assert sorted(ranked) == list(range(200))
    assert model.next_questions(4, 2, exclude=seen).col.tolist() == ranked[2:4]
    assert model.next_questions(4, 9, ranked[5::-1], exclude=seen).col.tolist() == ranked[2:6]
    assert model.next_questions(4, 9, ranked[:2], exclude=seen).empty
    assert len(model.next_questions("new", unknown="prior")) == 1
    with pytest.raises(onebit.InputError, match="no row labelled 'new'"):
        model.next_questions("new")


def test_a_point_estimate_has_no_questions(planted):
    with pytest.raises(onebit.InputError, match="no posterior"):
        onebit.fit(planted[0], onebit.NuclearPenalized(1e-3)).next_questions(0)


def test_chosen_questions_beat_random_ones_for_language_models(shared):
    table = onebit.read(shared / "data/llm_swebench.csv.gz").to_frame()
    table = table.pivot(index="row", columns="col", values="y")
    rng = np.random.default_rng(0)
    new = table.sample(20, random_state=rng)
    model = onebit.fit(table.drop(new.index), onebit.Bayesian(pattern=False))
    gains = []
    for row, answers in new.iterrows():

        def told(cols, row=row, answers=answers):
            return Observations([row] * len(cols), cols, answers[cols])

        chosen = model.next_questions(row, unknown="prior").col.tolist()
        while len(chosen) < 20:
            scored = model.fold_in(told(chosen))
            chosen += scored.next_questions(row, exclude=told(chosen)).col.tolist()
        drawn = rng.choice(500, 20, replace=False)
        rest = told(np.setdiff1d(np.arange(500), [*chosen, *drawn]))
        losses = [
            onebit.evaluate(model.fold_in(told(cols)), rest).log_loss for cols in (drawn, chosen)
        ]
        gains.append(losses[0] - losses[1])
    assert np.mean(gains) > 0
