import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import onebit
from onebit import InputError, Observations

DENSE = np.array([[1, np.nan, 0], [np.nan, 0, 1], [np.nan, np.nan, np.nan]])
ROWS, COLS, Y = [0, 0, 1, 1], [0, 2, 1, 2], [1, 0, 0, 1]
LONG = {"row": [*ROWS, 2], "col": [*COLS, 0], "y": [*Y, None]}


def triples(data):
    return sorted(zip(data.rows.tolist(), data.cols.tolist(), data.y.tolist(), strict=True))


@pytest.mark.parametrize(
    "make",
    [
        lambda: Observations(ROWS, COLS, Y, shape=(3, 3)),
        lambda: Observations(*LONG.values()),
        lambda: Observations(LONG["row"], LONG["col"], ["Yes ", "n", "FALSE", "true", np.nan]),
        lambda: Observations.from_matrix(DENSE),
        lambda: Observations.from_matrix(DENSE.tolist()),
        lambda: Observations.from_matrix(2 * DENSE - 1),
        lambda: Observations.from_matrix(np.ma.array(DENSE == 1, mask=np.isnan(DENSE))),
        lambda: Observations.from_matrix(pd.DataFrame(DENSE)),
        lambda: Observations.from_matrix(pd.DataFrame(DENSE).astype("boolean")),
        lambda: Observations.from_matrix(sparse.csr_array((Y, (ROWS, COLS)), (3, 3))),
        lambda: Observations.from_matrix(sparse.csc_matrix(([1, -1, -1, 1], (ROWS, COLS)), (3, 3))),
        lambda: Observations.from_matrix(DENSE + 3, threshold=4),
        lambda: Observations.from_matrix(np.nan_to_num(DENSE + 1), yes=[2], no=[1], missing=[0]),
        lambda: Observations.from_frame(pd.DataFrame(LONG)),
        lambda: Observations.from_frame(pl.DataFrame(LONG)),
        lambda: Observations.from_frame(pa.table(LONG)),
    ],
)
def test_every_form_gives_the_same_observations(make):
    data = make()
    assert (data.shape, triples(data)) == ((3, 3), list(zip(ROWS, COLS, Y, strict=True)))


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([1, 0, -1, 1], {}, r"-1 \(1\), 0 \(1\), 1 \(2\).*`missing=\[0\]`"),
        ([1, 2, 2, 2], {}, r"1 \(1\), 2 \(3\).*`yes=\[2\]` and `no=\[1\]`"),
        ([1, 2, 3, 3], {"yes": [1], "no": [2]}, r"whether 3 in row 1, column 1.*3 \(2\)"),
        ([1, 3, 4, 5], {}, "`threshold=4`"),
        (["yes", "no", "0", "no"], {}, "whether 0"),
        (["yes", "no", "pass", "no"], {}, "whether 'pass'"),
        ([1, 0, 0, 1], {"yes": [1]}, "whether 0"),
        (["4", "good", "2", "1"], {"threshold": 3}, "whether 'good'"),
        ([1, 0, 0, 1], {"yes": [1], "no": [1]}, "two of"),
        ([1, 0, 0, 1], {"yes": [1], "threshold": 1}, "not both"),
    ],
)
def test_values_that_are_not_accounted_for_are_listed(values, options, message):
    with pytest.raises(InputError, match=message):
        Observations(ROWS, COLS, values, **options)


def test_zeros_in_a_full_table_of_ratings_must_be_explained():
    ratings = [[5, 0], [2, 4]]
    with pytest.raises(InputError, match="missing"):
        Observations.from_matrix(ratings, threshold=4)
    assert len(Observations.from_matrix(ratings, threshold=4, missing=[0])) == 3
    assert len(Observations.from_matrix(ratings, threshold=4, missing=[])) == 4


def test_repeats_are_trials_in_arrays_and_an_error_in_frames():
    frame = pd.DataFrame({"row": ["a", "a", "a", "b", "b"], "col": 1, "y": [1, 0, 0, 1, None]})
    assert len(Observations(frame.row, frame.col, frame.y)) == 4
    with pytest.raises(InputError, match=r"3 of the values repeat.*duplicates"):
        Observations.from_frame(frame)
    assert len(Observations.from_frame(frame, duplicates="keep")) == 4
    assert triples(Observations.from_frame(frame, duplicates="first")) == [("a", 1, 1), ("b", 1, 1)]
    assert triples(Observations.from_frame(frame, duplicates="last")) == [("a", 1, 0)]


def test_a_label_may_be_made_of_several_columns():
    frame = pd.DataFrame({"row": 1, "a": ["x/y", "x", "x"], "b": ["z", "y/z", "w"], "y": [1, 0, 1]})
    data = Observations.from_frame(frame, col=["a", "b"])
    assert data.cols.tolist() == ["x\\/y/z", "x/y\\/z", "x/w"]
    assert data.col_labels.find([("x", "w"), ("x/y", "z")]).tolist() == [0, 2]


@pytest.mark.parametrize(
    "rows",
    [
        [2**63 + 1, 2**63 + 2, 1],
        np.array([5, 7000, 9], ">i4"),
        pd.date_range("2020", periods=3, unit="ns"),
    ],
)
def test_unusual_labels_stay_distinct_and_are_found(rows):
    data = Observations(rows, [0, 0, 0], [1, 0, 1])
    assert sorted(data.row_labels.find(list(rows))) == [0, 1, 2]


def test_a_wide_frame_keeps_its_order():
    data = Observations.from_matrix(pd.DataFrame(DENSE, ["c", "a", "b"], [30, 10, 20]))
    assert data.row_labels.values.tolist() == ["c", "a", "b"]
    assert triples(data)[0] == ("a", 10, 0)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Observations([0, 1], [0], [1, 0]), "one length"),
        (lambda: Observations([0, 3], [0, 0], [1, 0], shape=(3, 3)), "0 to 2, but one is 3"),
        (lambda: Observations([0, -1], [0, 0], [1, 0], shape=(3, 3)), "one is -1"),
        (lambda: Observations([0], [0], [1], shape=(2**40, 3)), "shape"),
        (lambda: Observations(["a", None], [0, 0], [1, 0]), "label is missing"),
        (lambda: Observations(["a", np.nan], [0, 0], [1, 0]), "label is missing"),
        (lambda: Observations([1, np.nan], [0, 0], [1, 0]), "label is missing"),
        (lambda: Observations([0], [0], [1], weight=[1, 2]), "one number for each"),
        (lambda: Observations(np.ma.masked_equal([1, 2], 2), [0, 0], [1, 0]), "label is missing"),
        (lambda: Observations([0], [0], [np.inf], threshold=4), "'inf'"),
        (lambda: Observations.from_matrix(sparse.dia_array(np.eye(2))), "COO or CSR"),
        (lambda: Observations.from_matrix("votes.csv"), "onebit.read"),
        (lambda: Observations.from_matrix([[1], [0, 1]]), "do not form a table"),
        (lambda: Observations.from_frame(pd.DataFrame(LONG), row="user"), "named 'user'"),
    ],
)
def test_bad_input_names_its_cause(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_later_changes_to_the_callers_arrays_do_not_reach_the_data():
    rows, y = np.array([0, 1], np.int32), np.array([0, 1], np.int8)
    for shape in (2, 2), None:
        rows[:], y[:] = [0, 1], [0, 1]
        data = Observations(rows, rows, y, shape=shape)
        rows[:], y[:] = 99, 0
        assert triples(data) == [(0, 0, 0), (1, 1, 1)]


labels = st.one_of(
    st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1, max_size=8),
    st.lists(st.integers(-3, 3), min_size=1, max_size=8),
    st.lists(st.text(min_size=1, max_size=4), min_size=1, max_size=8),
)


@given(labels)
def test_labels_come_back_unchanged_and_are_found(rows):
    data = Observations(rows, [0] * len(rows), [1] * len(rows))
    assert data.to_frame()["row"].tolist() == rows
    np.testing.assert_array_equal(data.row_labels.find(rows), data.positions[0])


@given(st.integers(0, 100), st.floats(0.05, 0.95))
def test_a_split_parts_the_cells_and_ignores_their_order(seed, share):
    rng = np.random.default_rng(seed)
    cells = rng.integers(0, [30, 20, 2], (500, 3))
    data = Observations(*cells.T)
    train, test = data.split(share, seed)
    assert train.shape == test.shape == data.shape
    assert sorted(triples(train) + triples(test)) == triples(data)
    assert not {cell[:2] for cell in triples(train)} & {cell[:2] for cell in triples(test)}
    assert len(test) == pytest.approx(share * 500, abs=8)
    assert triples(Observations(*cells[::-1].T).split(share, seed)[1]) == triples(test)


def test_a_split_is_even_over_rows_and_differs_by_seed():
    data, _ = onebit.datasets.simulate((64, 1024), observed=1)
    first, second = (data.split(0.25, seed)[1] for seed in (0, 1))
    assert np.bincount(first.rows).std() == pytest.approx(np.sqrt(1024 * 0.25 * 0.75), rel=0.3)
    assert len(set(triples(first)) & set(triples(second))) == pytest.approx(len(data) / 16, rel=0.1)


@pytest.mark.parametrize("frame_of", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_wide_frame_names_its_label_and_value_columns(frame_of):
    frame = frame_of({"a": [1, None], "who": ["zed", "amy"], "b": [0, 1], "age": [30, 40]})
    data = Observations.from_matrix(frame, row="who", value=["a", "b"])
    assert data.row_labels.values.tolist() == ["zed", "amy"]
    assert triples(data) == [("amy", "b", 1), ("zed", "a", 1), ("zed", "b", 0)]
    with pytest.raises(InputError, match=r"whether 30 .*`value`"):
        Observations.from_matrix(frame, row="who")


TEXT = {"row": ["b", "a", "b"], "col": ["007", "7", "7"], "y": ["Yes", None, "no"]}


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame(TEXT),
        pd.DataFrame(TEXT, dtype=object),
        pd.DataFrame(TEXT, dtype="string[python]"),
        pd.DataFrame(TEXT, dtype="string[pyarrow]"),
        pd.DataFrame(TEXT).astype(
            pd.CategoricalDtype(["unused", "Yes", "no", "a", "b", "7", "007"])
        ),
        pl.DataFrame(TEXT),
        pl.DataFrame(TEXT).cast(pl.Categorical),
        pl.DataFrame(TEXT).cast({"row": pl.Enum(["unused", "b", "a"])}),
        pa.concat_tables([pa.table(TEXT)[:1], pa.table(TEXT)[1:]]),
        pa.record_batch({name: pa.array(text).dictionary_encode() for name, text in TEXT.items()}),
    ],
)
def test_every_kind_of_text_column(frame):
    for data in Observations.from_frame(frame), Observations(*(frame[name] for name in TEXT)):
        assert (data.shape, triples(data)) == ((2, 2), [("b", "007", 1), ("b", "7", 0)])


def test_a_column_hashed_in_shares(monkeypatch):
    monkeypatch.setattr("onebit.data.arrow.SMALLEST_SHARE", 10)
    monkeypatch.setattr(pa, "cpu_count", lambda: 3)
    labels = np.random.default_rng(0).integers(40, size=100).astype(str).tolist()
    column = pa.chunked_array([labels[:7], [], labels[7:]])
    assert Observations(column, range(100), [1] * 100).rows.tolist() == labels


def test_frames_that_would_be_misread_are_refused():
    frame = pl.DataFrame({"user_id": [101, 102], "q": [1, 5], "r": [4, 2]})
    with pytest.raises(InputError, match="'user_id' looks like labels"):
        Observations.from_matrix(frame, threshold=4)
    assert Observations.from_matrix(frame, "user_id", threshold=4).shape == (2, 2)
    with pytest.raises(InputError, match="collect"):
        Observations.from_frame(frame.lazy())


def test_masked_integers():
    masked = np.ma.array([[1, 9], [0, 1]], np.int8, mask=[[0, 1], [0, 0]])
    for given_as in masked, list(masked):
        assert triples(Observations.from_matrix(given_as)) == [(0, 0, 1), (1, 0, 0), (1, 1, 1)]
