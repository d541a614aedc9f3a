import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import onebit
from onebit.data.labels import Labels
from onebit.links import Linear
from onebit.model.lines import Lines
from onebit.model.side import Fitted, Side
from onebit.model.summary import Summary


def random_model(rng, shape, link, level):
    """Variances that differ widely, so that the order of the means is not that of `predict`."""
    sides = []
    for axis, size in enumerate(shape):
        posterior = rng.normal(0, 0.7, (size + 1, 2, 5))
        posterior[:, 1] = rng.lognormal(-2, 1.5, (size + 1, 1)) * bool(link.blur)
        posterior[:, 0, :2] += [level, 1][:: 1 - 2 * axis]
        lines = Lines(
            Labels(10 * np.arange(size)), posterior.astype(np.float32), np.ones(size, bool)
        )
        sides.append(Side(Fitted(len(sides), lines)))
    return onebit.Model(*sides, link, None, Summary(variance_share=0.8))


@given(
    seed=st.integers(0, 999),
    shape=st.tuples(st.integers(1, 150), st.integers(1, 700)),
    link=st.sampled_from([onebit.Logistic(), onebit.Logistic(0.3), onebit.Probit(2), Linear()]),
    level=st.sampled_from([-4, 0, 2]),
    k=st.sampled_from([1, 10, 1000]),
    seen_share=st.sampled_from([0.01, 0.5, 1]),
    chosen_share=st.sampled_from([0, 0.3, 1]),
)
def test_top_k_equals_brute_force(seed, shape, link, level, k, seen_share, chosen_share):
    rng = np.random.default_rng(seed)
    model = random_model(rng, shape, link, level)
    rows, cols = np.nonzero(rng.random(shape) < seen_share)
    seen = onebit.Observations(10 * rows, 10 * cols, rows % 2)
    candidates = 10 * rng.permutation(np.flatnonzero(rng.random(shape[1]) < chosen_share))
    top = model.top_k(k=k, candidates=candidates, exclude=seen, threads=2)

    left = model.complete().to_numpy(copy=True)
    left[rows, cols] = left[:, np.setdiff1d(range(shape[1]), candidates // 10)] = np.nan
    expected = -np.sort(-left)[:, :k]
    np.testing.assert_array_equal(top.row, 10 * np.nonzero(~np.isnan(expected))[0])
    np.testing.assert_allclose(top.probability, expected[~np.isnan(expected)], atol=1e-6)
    np.testing.assert_allclose(left[top.row // 10, top.col // 10], top.probability, atol=1e-6)
    assert not top.duplicated(["row", "col"]).any()


def test_rows_keep_their_order_in_any_batches(model, planted, monkeypatch):
    whole = model.top_k([250, 3, 250], 4, exclude=planted[0])
    assert whole.row.tolist() == [250] * 4 + [3] * 4 + [250] * 4
    np.testing.assert_array_equal(whole.probability, model.predict(whole.row, whole.col))
    monkeypatch.setattr("onebit.model.ranking.PLACES_AT_ONCE", 16)
    pd.testing.assert_frame_equal(model.top_k([250, 3, 250], 4, exclude=planted[0]), whole)
    assert len(model.top_k(3, exclude=None)) == 10
    assert model.top_k([], exclude=planted[0]).empty


def test_a_new_row_gets_the_priors_list_without_what_it_has_seen(model):
    best = model.top_k("new", 3, exclude=None, unknown="prior").col.tolist()
    seen = onebit.Observations(["new", "new"], [best[0], 9999], [0, 1])
    assert model.top_k("new", 2, exclude=seen, unknown="prior").col.tolist() == best[1:]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rows": [999]}, "no row labelled 999"),
        ({"candidates": [999]}, "no column labelled 999.*`candidates`"),
        ({"k": 0}, "`k` must be"),
        ({"exclude": np.eye(2)}, "must be Observations"),
        ({"exclude": onebit.Observations([0], ["x"], [1])}, "none of the columns"),
    ],
)
def test_bad_input(model, options, message):
    with pytest.raises(onebit.InputError, match=message):
        model.top_k(**{"exclude": None} | options)
