import gzip
import io
import json
import sys

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import onebit

CLEAN = [("ann", "q1", 1), ("ann", "q2", 0), ("bob", "q1", 0), ("bob", "q3", 1), ("cy", "q2", 1)]
LONG = pd.DataFrame(CLEAN, columns=["who", "what", "agrees"])
WIDE = LONG.pivot(index="who", columns="what", values="agrees")
SAVERS = {
    "a.csv": lambda frame, path: frame.to_csv(path, index=False),
    "a.parquet": lambda frame, path: frame.to_parquet(path),
    "polars.parquet": lambda frame, path: pl.from_pandas(frame).write_parquet(path),
    "a.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "a.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "a.jsonl.gz": lambda frame, path: frame.to_json(path, orient="records", lines=True),
}


def triples(data):
    return sorted(zip(data.rows.tolist(), data.cols.tolist(), data.y.tolist(), strict=True))


@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize(
    "frame",
    [
        LONG,
        LONG.astype({"who": "category", "agrees": bool}),
        WIDE.reset_index(),
        WIDE.astype({"q1": "Int8", "q2": "float32"}).reset_index(),
    ],
    ids=["long", "typed long", "wide", "typed wide"],
)
def test_every_format_gives_the_same_observations(read, tmp_path, name, frame):
    SAVERS[name](frame, tmp_path / name)
    data = read(tmp_path / name)
    assert (data.shape, triples(data)) == ((3, 3), CLEAN)


@given(
    st.lists(st.text('ab7 ,;"é東=', min_size=1).map("x{}x".format), min_size=2, unique=True),
    st.sampled_from(list(SAVERS)),
)
def test_any_labels_survive_any_format(tmp_path_factory, labels, name):
    frame = pd.DataFrame({"row": labels, "col": labels[::-1], "y": np.arange(len(labels)) % 2})
    path = tmp_path_factory.mktemp("labels") / name
    SAVERS[name](frame, path)
    assert triples(onebit.read(path)) == sorted(frame.itertuples(index=False, name=None))


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.jsonl"])
def test_large_integer_labels_are_not_rounded(read, tmp_path, name):
    SAVERS[name](pd.DataFrame({"row": [2**53, 2**53 + 1], "col": 1, "y": [0, 1]}), tmp_path / name)
    assert read(tmp_path / name).rows.tolist() == [2**53, 2**53 + 1]


def test_a_frames_index_labels_the_rows_of_a_parquet_file(read, tmp_path):
    for frame in WIDE, WIDE.rename_axis(None):
        frame.to_parquet(tmp_path / "a.parquet")
        assert triples(read(tmp_path / "a.parquet")) == CLEAN


def test_ids_survive_as_a_range_index_and_as_floats(read, tmp_path):
    WIDE.set_axis(pd.RangeIndex(101, 104, name="who")).to_parquet(tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet").row_labels.values.tolist() == [101, 102, 103]
    pl.DataFrame({"row": [12345678901.0, 2.0], "col": 1, "y": [1.0, np.nan]}).write_parquet(
        tmp_path / "b.parquet"
    )
    data = read(tmp_path / "b.parquet")
    assert (data.shape, triples(data)) == ((2, 1), [(12345678901, 1, 1)])


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.xlsx"])
def test_dates_are_the_same_labels_in_every_format(read, tmp_path, name):
    days = pd.to_datetime(["2024-01-01", "2024-01-02"])
    SAVERS[name](pd.DataFrame({"row": "a", "col": days, "y": [1, 0]}), tmp_path / name)
    labels = read(tmp_path / name).col_labels
    assert labels.values.tolist() == ["2024-01-01", "2024-01-02"]
    assert labels.find(days).tolist() == [0, 1]


def test_an_empty_object_is_a_row_with_no_answers(read, write):
    data = read(write('{"a":1,"b":0,"c":1,"d":1}\n{}\n{"a":0}\n', "a.jsonl"))
    assert (data.shape, triples(data)[-1]) == ((3, 4), (2, "a", 0))


def test_a_later_file_of_one_line_is_read(read, write):
    files = [write("y,user,item\n1,ann,a\n0,bob,a\n", "a.csv"), write("1,cat,b\n", "b.csv")]
    assert triples(read(files))[-1] == ("cat", "b", 1)


def test_a_column_ignored_by_number_is_followed_by_name(read, write):
    files = [write("id,set,a,b\nx,1,1,0\n", "a.csv"), write("id,a,b,set\nz,0,1,1\n", "b.csv")]
    data = read(files, ignore=[1], layout="wide")
    assert triples(data) == [("x", "a", 1), ("x", "b", 0), ("z", "a", 0), ("z", "b", 1)]


def test_a_fault_in_parquet_is_placed(read, tmp_path, write):
    LONG.assign(agrees=[1, 0, 0, 7, 1], tags=[[1]] * 5).to_parquet(tmp_path / "a.parquet")
    with read.refuses(r"whether 7 .*record 4 "):
        read(tmp_path / "a.parquet", ignore="tags")
    with read.refuses("Cannot read .*cut.parquet"):
        read(write((tmp_path / "a.parquet").read_bytes()[:-20], "cut.parquet"))


def test_py_irt_responses(read, write):
    subjects = {who: {q: y for name, q, y in CLEAN if name == who} for who in [*WIDE.index, "di"]}
    lines = [json.dumps({"subject_id": who, "responses": said}) for who, said in subjects.items()]
    data = read(write("\ufeff" + "\r\n\r\n".join(lines), "a.jsonl"))
    assert (data.shape, triples(data)) == ((4, 3), CLEAN)
    with read.refuses(r"whether 2 in row 'bob', column 'q3' \(line 2 "):
        read(write("\n".join(lines).replace('"q3": 1', '"q3": 2'), "a.jsonl"))
    with read.refuses("Line 4 .* not a JSON object"):
        read(write("\n".join(lines)[:-3], "a.jsonl"))


def test_a_workbook_as_people_lay_it_out(read, tmp_path):
    path, book = tmp_path / "a.xlsx", openpyxl.Workbook()
    book.active["B1"] = "Survey of May"
    rows = [
        ["who", "q1", "q2", "q3"],
        ["ann", 1, 0.0, "#N/A"],
        ["bob", 0, None, "Yes"],
        ["cy", None, 1],
    ]
    for row in [], *rows:
        book.active.append([None, *row])
    book.create_sheet("Notes")["A1"] = "Asked by telephone"
    book.save(path)
    assert triples(read(path)) == CLEAN
    book.create_sheet("June").append(["who", "q1"])
    book.save(path)
    with read.refuses("'June'.*`sheet`"):
        read(path)
    assert triples(read(path, sheet="Sheet")) == triples(read(path, sheet=0)) == CLEAN
    book.active["C4"] = "#DIV/0!"
    book.save(path)
    with read.refuses("whether '#div/0!' in row 'ann'"):
        read(path, sheet=0)


def test_text_named_as_a_workbook_is_refused(read, write):
    with read.refuses("not a spreadsheet"):
        read(write(LONG.to_csv(), "a.xlsx"))


@pytest.mark.parametrize(
    "text", [LONG.to_csv(index=False), LONG.to_json(orient="records", lines=True)]
)
def test_standard_input(read, monkeypatch, text):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert triples(read("-")) == CLEAN
    assert not sys.stdin.closed


def test_long_files_are_one_data_set(read, write, tmp_path):
    write("who,what,agrees\nann,q1,1\nann,q2,0\n", "part1.csv")
    write("agrees;who;what\n0;bob;q1\n", "part2.csv")
    write("who,what,agrees\n", "part3.csv")
    write(gzip.compress(b"bob,q3,1\n"), "part4.csv.gz")
    LONG[4:].to_parquet(tmp_path / "part5.parquet")
    assert triples(read(tmp_path / "part*")) == CLEAN
    assert triples(read([tmp_path / "part1.csv", tmp_path / "part*"], duplicates="keep")) == CLEAN


def test_wide_files_may_differ_in_rows_and_columns(read, write):
    files = [
        write("who,q1,q2\nann,1,0\nbob,0,\n", "a.csv"),
        write("who,q3,q2\nbob,1,\ncy,,1\n", "b.csv"),
    ]
    data = read(files, layout="wide", duplicates="error")
    assert (data.col_labels.values.tolist(), triples(data)) == (["q1", "q2", "q3"], CLEAN)


def test_files_come_in_their_natural_order_and_share_one_kind_of_label(read, write, tmp_path):
    write("row,col,y\n7,a,1\n7,b,0\n", "day2.csv")
    write("row,col,y\n7,a,0\n007,a,1\n", "day10.csv")
    data = read(tmp_path / "day*.csv", duplicates="last")
    assert triples(data) == [("007", "a", 1), ("7", "a", 0), ("7", "b", 0)]


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (
            "row,col,y\na,x,1\nb,x,-1\n",
            "row,col,y\nc,x,1\nd,x,0\n",
            "a.csv has -1 and .*b.csv has 0",
        ),
        ("who,what,y\na,x,1\na,z,0\n", "item,name,y\nx,c,1\nx,d,0\n", "same columns"),
        ("row,col,y\na,x,1\nb,x,0\n", "row,col,y\nc,x,1\nd,x,5\n", r"line 3 of .*b.csv"),
        ("row,col,y\na,x,1\nb,x,0\n", "c,x,maybe\n", "whether 'maybe'"),
        ("id,a,b,c\nx,1,0,1\n", "z,1,,\n", "same columns"),
        ("id,a,b,c\nx,1,0,1\n", "user,item,y\nann,1,1\nbob,0,0\n", "same columns"),
        ("1,0,1,1\n0,1,0,1\n", "1,1,1,0\n0,0,0,1\n", "needs row labels"),
    ],
)
def test_files_that_do_not_go_together(read, write, first, second, message):
    with read.refuses(message):
        read([write(first, "a.csv"), write(second, "b.csv")])


def test_no_file_or_a_folder(read, tmp_path):
    with read.refuses("No file matches"):
        read(tmp_path / "*.tsv")
    with read.refuses("is a folder"):
        read(tmp_path)
