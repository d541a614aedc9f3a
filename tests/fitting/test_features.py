from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy import special

import onebit
from onebit import Observations

ROWS, COLS, COLD = 400, 300, 60


@pytest.fixture(scope="module")
def described():
    """Columns made by a number and a category. The first `COLD` have no answers."""
    rng = np.random.default_rng(0)
    features = pd.DataFrame(
        {"size": rng.normal(size=COLS), "kind": rng.choice(["a", "b", "c"], COLS)},
        [f"c{col}" for col in range(COLS)],
    )
    loadings = features.kind.map({"a": -1.5, "b": 0, "c": 1.5}) + rng.normal(0, 0.3, COLS)
    chances = special.expit(features["size"].to_numpy() + np.outer(rng.normal(size=ROWS), loadings))
    table = pd.DataFrame(1.0 * (rng.random(chances.shape) < chances), columns=features.index)
    return table.where(rng.random(table.shape) < 0.3), features, chances


@pytest.fixture(scope="module")
def fitted(described):
    return onebit.fit(described[0].iloc[:, COLD:], col_features=described[1])


def days(frame):
    return pd.to_datetime(frame["size"] * 1000, unit="D")


def cold(model):
    return model.predict(np.arange(ROWS)[:, None], [f"c{col}" for col in range(COLD)], "prior")


def test_a_column_with_no_answers_is_predicted_from_its_features(described, fitted):
    table, features, chances = described
    plain = onebit.fit(table.iloc[:, COLD:])
    assert fitted.shape == (ROWS, COLS)
    assert abs(cold(fitted) - chances[:, :COLD]).mean() < 0.07
    assert abs(cold(plain) - chances[:, :COLD]).mean() > 0.2
    low, high = fitted.interval(np.arange(ROWS)[:, None], features.index[:COLD])
    assert 0.9 < np.mean((low < chances[:, :COLD]) & (chances[:, :COLD] < high)) < 0.995


def test_rows_take_features_as_columns_do(described):
    table, features, chances = described
    model = onebit.fit(table.iloc[:, COLD:].T, row_features=features)
    assert (
        abs(model.complete().loc[features.index[:COLD]].T - chances[:, :COLD]).mean(axis=None)
        < 0.07
    )


def test_features_can_come_later_and_survive_saving(described, fitted, tmp_path):
    table, features, chances = described
    onebit.fit(table.iloc[:, COLD:], col_features=features[COLD:]).save(tmp_path / "m")
    model = onebit.load(tmp_path / "m")
    later = model.fold_in(None, col_features=features[["kind", "size"]])
    np.testing.assert_allclose(cold(later), cold(fitted), atol=1e-6)

    few = table.iloc[:10, :COLD]
    both = model.fold_in(few, col_features=features)
    np.testing.assert_allclose(cold(both), cold(fitted.fold_in(few)), atol=1e-6)
    both.save(tmp_path / "both")
    replaced = onebit.load(tmp_path / "both").fold_in(few, replace="cols")
    np.testing.assert_array_equal(cold(replaced), cold(both))
    errors = [abs(cold(each) - chances[:, :COLD]).mean() for each in (both, model.fold_in(few))]
    assert errors[0] < errors[1] / 2


@pytest.mark.parametrize("kind", ["constant", "noise", "blank", "names"])
def test_useless_features_change_nothing(planted, model, kind):
    def frame(count):
        noise = np.random.default_rng(count).normal(size=(count, 40))
        values = {"constant": 0 * noise + 3, "noise": 1e6 * noise, "blank": np.nan * noise}
        return pd.DataFrame(values.get(kind, noise.astype(str)))

    with_features = onebit.fit(planted[0], row_features=frame(300), col_features=frame(200))
    pd.testing.assert_frame_equal(with_features.complete(), model.complete(), check_exact=True)


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.assign(size=frame["size"] * 1e6),
        lambda frame: frame.assign(size=frame["size"] * 1e200),
        lambda frame: frame.assign(size=frame["size"] + 1e9, again=frame["size"]),
        lambda frame: frame.assign(size=days(frame)),
        lambda frame: frame.astype({"size": "Float64", "kind": "category"})[::-1],
        lambda frame: frame.astype(object),
        lambda frame: frame.astype(str),
        lambda frame: frame.assign(
            kind=frame.kind.mask(frame.index == "c0", frame.kind.str.upper())
        ),
        lambda frame: frame.assign(size=frame["size"].map(Decimal)),
        lambda frame: frame.assign(size=days(frame).dt.date),
        lambda frame: frame.assign(size=days(frame).dt.strftime("%d-%b-%Y")),
    ],
)
def test_the_unit_and_the_type_make_no_difference(described, fitted, change):
    model = onebit.fit(described[0].iloc[:, COLD:], col_features=change(described[1]))
    assert abs(cold(model) - cold(fitted)).mean() < 0.003


def test_missing_and_wild_values_and_new_categories(described, fitted):
    table, features, chances = described
    flawed = features.copy()
    flawed.iloc[100, 0], flawed.iloc[101:110, 0], flawed.iloc[110:120, 1] = 1e12, np.nan, None
    model = onebit.fit(table.iloc[:, COLD:], col_features=flawed.drop("c200"))
    assert abs(cold(model) - chances[:, :COLD]).mean() < 0.08
    odd = pd.DataFrame({"size": [np.nan, 0], "kind": [None, "z"]}, ["blank", "other"])
    larger = fitted.fold_in(None, col_features=odd)
    assert larger.interval(0, "blank") == fitted.interval(0, "blank", unknown="prior")
    assert larger.predict(0, "other") == pytest.approx(larger.predict(0, "blank"), abs=0.1)


def test_a_warm_start_keeps_the_features(described, fitted):
    warm = onebit.fit(described[0].iloc[:, COLD:], col_features=described[1], start=fitted)
    assert abs(cold(warm) - cold(fitted)).mean() < 0.02


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (pd.DataFrame({"id": range(1, 5), "x": [0.5, 1, 2, 3]}), r"set_index\('id'\)"),
        (pd.DataFrame({"x": [0.5, 1, 2, 3]}), "no label is 0"),
        (pd.DataFrame({"x": [0.5, 1]}, ["a", "b"]), "other side"),
        (pd.DataFrame({"x": [0.5, 1]}, [1, 1]), "label 1 twice"),
        (pd.DataFrame({"x": [0.5, np.inf]}, [1, 2]), "infinite"),
        (pd.DataFrame(index=[1, 2]), "no features"),
        ({"x": [1, 2]}, "pandas frame"),
    ],
)
def test_bad_features_are_refused(features, message):
    with pytest.raises(onebit.InputError, match=message):
        onebit.fit(Observations([1, 2, 3, 4], [0, 0, 1, 1], [1, 0, 1, 0]), row_features=features)


@pytest.mark.parametrize("separator", [".", ",", " ", "\u00a0"])
def test_thousands_separators_are_refused(described, separator):
    prices = [f"{price:,}".replace(",", separator) for price in range(700, 700 + 30 * COLS, 30)]
    with pytest.raises(onebit.InputError, match="thousands separator"):
        onebit.fit(described[0], col_features=described[1].assign(size=prices))


def test_features_that_the_model_cannot_use_are_refused(described, fitted):
    table, features, _ = described
    with pytest.raises(onebit.InputError, match="Only the default"):
        onebit.fit(table, onebit.MaxNorm(1), col_features=features)
    for spelled in (
        days(features).dt.strftime("%d/%m/%Y"),
        features["size"].abs().map("${:.3f}".format),
    ):
        with pytest.raises(onebit.InputError, match="'size' has values such as"):
            onebit.fit(table, col_features=features.assign(size=spelled))
    with pytest.raises(onebit.InputError, match="feature 'kind'"):
        fitted.fold_in(None, col_features=features[["size"]])
    with pytest.raises(onebit.InputError, match="without `row_features`"):
        fitted.fold_in(None, row_features=features)


@pytest.mark.parametrize("seed", range(5))
def test_genres_and_year_help_with_unrated_films(shared, seed):
    raw = shared / "data/raw"
    films = pd.read_csv(raw / "u.item", sep="|", header=None, index_col=0, encoding="latin1")
    features = films.iloc[:, 4:].assign(year=pd.to_datetime(films[2]).dt.year)
    ratings = onebit.read(raw / "u.data", threshold=4).to_frame()
    removed = ratings.col.isin(films.sample(frac=0.1, random_state=seed).index)
    train, test = (Observations.from_frame(ratings[part]) for part in (~removed, removed))
    plain = onebit.evaluate(onebit.fit(train), test, "prior")
    assert onebit.evaluate(onebit.fit(train, col_features=features), test).log_loss < plain.log_loss
