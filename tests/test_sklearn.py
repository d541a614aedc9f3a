import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import onebit
from onebit.sklearn import OneBitImputer


@pytest.fixture(scope="module")
def survey():
    data, truth = onebit.datasets.simulate((500, 40), rank=2, observed=0.5, scale=3)
    table = np.full(data.shape, np.nan)
    table[data.positions] = data.y
    return table, truth.predict(*np.indices(data.shape))


def test_new_rows_are_folded_in(survey):
    table, chances = survey
    imputer, new = OneBitImputer().fit(table[:400]), table[400:].copy()
    filled, blank = imputer.transform(new), np.isnan(new)
    np.testing.assert_array_equal(new, table[400:])
    np.testing.assert_array_equal(filled[~blank], new[~blank])
    assert abs(filled - chances[400:])[blank].mean() < 0.1
    np.testing.assert_array_equal(imputer.transform(new[7:8])[0], filled[7])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(imputer)).transform(new), filled)
    assert np.isfinite(imputer.transform(np.full((1, 40), np.nan))).all()


def test_it_beats_the_mean_in_a_pipeline(survey):
    table, chances = survey
    ours, mean = (
        cross_val_score(make_pipeline(imputer, LinearRegression()), table, chances[:, 0]).mean()
        for imputer in (OneBitImputer(), SimpleImputer())
    )
    assert ours > mean


def test_frames_settings_and_bad_input(survey):
    frame = pd.DataFrame(survey[0]).add_prefix("q").astype("boolean")[::-1]
    imputer = clone(OneBitImputer(onebit.NuclearPenalized(1e-3))).set_output(transform="pandas")
    with pytest.raises(NotFittedError):
        imputer.transform(frame)
    filled = imputer.fit_transform(frame)
    assert filled.index.equals(frame.index)
    assert filled.columns.equals(frame.columns)
    with pytest.raises(ValueError, match="feature names"):
        imputer.transform(frame.iloc[:, ::-1])
    with pytest.raises(ValueError, match="only 0, 1 and NaN"):
        OneBitImputer().fit([[0, 2], [1, 0]])
