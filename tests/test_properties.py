"""Whatever the table and the method, the whole life of a model gives probabilities."""

import warnings

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import onebit

LINKS = st.sampled_from(
    [onebit.Logistic(), onebit.Probit(), onebit.Logistic(0.01), onebit.Probit(50)]
)
OFFSETS = st.sampled_from(["both", "rows", "cols", "none"])
SHARED = {"offsets": OFFSETS, "max_rounds": st.just(8)}
BOUNDED = SHARED | {"link": LINKS, "alpha": st.sampled_from([None, None, 1.0])}
SIZES = st.sampled_from([None, 0.01, 1.0, 100.0])
METHODS = st.one_of(
    st.builds(onebit.Bayesian, st.sampled_from([None, 0, 1]), LINKS, OFFSETS, st.booleans()),
    st.builds(
        onebit.RankConstrained,
        st.sampled_from([None, 1]),
        solver=st.sampled_from(["refined", "greedy"]),
        **BOUNDED,
    ),
    st.builds(onebit.NuclearPenalized, SIZES, **BOUNDED),
    st.builds(onebit.NuclearConstrained, SIZES, **BOUNDED),
    st.builds(onebit.MaxNorm, SIZES, **BOUNDED),
    st.builds(onebit.SquaredLoss, SIZES, **SHARED),
)
LABELS = st.sampled_from(
    [lambda at: at, lambda at: 2**62 - 7 * at, lambda at: f"é {at}", lambda at: f"00{at}"]
)
REFUSALS = (
    "noes are needed",
    "nothing to fit",
    "too few answers",
    "at least two observed",
    "no rule",
)


@st.composite
def tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = draw(st.integers(1, 25)), draw(st.integers(1, 25))
    count = max(1, int(draw(st.sampled_from([0.02, 0.3, 1, 3])) * shape[0] * shape[1]))
    places = [rng.integers(size, size=count) for size in shape]
    latent = np.prod([rng.normal(size=size)[at] for size, at in zip(shape, places, strict=True)], 0)
    y = draw(st.sampled_from([0, 2, 1000])) * latent + draw(
        st.sampled_from([0, -4, 3])
    ) > rng.logistic(size=count)
    weights = draw(st.sampled_from([None, [0, 1, 5], [1e-6, 1e6], [0.3]]))
    rows, cols = (list(map(draw(LABELS), at.tolist())) for at in places)
    return onebit.Observations(rows, cols, y, weights and rng.choice(weights, count))


def are_probabilities(values):
    return bool(((np.asarray(values) >= 0) & (np.asarray(values) <= 1)).all())


@settings(max_examples=150)
@given(tables(), METHODS)
def test_no_nan_and_no_crash(tmp_path_factory, data, method):
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", onebit.ConvergenceWarning)
            model = onebit.fit(data, method)
            if getattr(method, "solver", "") != "greedy":
                assert are_probabilities(onebit.fit(data, method, start=model).complete())
        model.save(path := tmp_path_factory.getbasetemp() / "model")
        model = onebit.load(path)
        assert are_probabilities(model.complete())
        assert are_probabilities(model.top_k(k=3, exclude=data).probability)
        assert np.isfinite(onebit.evaluate(model, data).log_loss)
        assert np.isfinite(model.row_table()).all(axis=None)
        assert np.isfinite(model.col_table()).all(axis=None)
        if model.rank:
            assert are_probabilities(abs(model.similar_rows(data.rows[0]).similarity) / 1.001)
        if model.has_posterior:
            assert are_probabilities(model.interval(data.rows, data.cols))
            assert np.isfinite(model.next_questions(data.rows[0]).information).all()
        assert are_probabilities(model.fold_in(data, replace=True).complete())
    except onebit.InputError as error:
        if not any(reason in str(error) for reason in REFUSALS):
            raise
