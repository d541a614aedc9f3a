import gzip
import io
import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import onebit


def test_complete_lists_the_missing_cells_of_a_long_table(run, answers, monkeypatch):
    monkeypatch.setattr("onebit.model.model.BLOCK_CELLS", 200)
    result = run("complete", "long.csv", "-o", "out.csv")
    assert (result.status, result.out) == (0, "")
    assert "40 rows x 30 columns" in result.err
    assert "sampled like the observed" in result.err
    out = pd.read_csv("out.csv")
    assert list(out) == ["row", "col", "probability"]
    assert len(pd.concat([out, answers]).drop_duplicates(["row", "col"])) == len(out) + 720 == 1200
    expected = onebit.fit(onebit.read("long.csv")).predict(out.row, out.col)
    np.testing.assert_allclose(out.probability, expected, atol=1e-6)


@pytest.mark.usefixtures("answers")
def test_complete_fills_the_blanks_of_a_wide_table(run, monkeypatch):
    monkeypatch.setattr("onebit.model.model.BLOCK_CELLS", 200)
    given = pd.read_csv("wide.csv", index_col=0)
    out = pd.read_csv(io.StringIO(run("complete", "wide.csv").out), index_col=0)
    predicted = onebit.fit(onebit.read("wide.csv")).complete().to_numpy()
    pd.testing.assert_frame_equal(out, given.where(given.notna(), predicted), atol=1e-6)


@pytest.mark.usefixtures("answers")
@pytest.mark.parametrize(
    "command", ["complete long.csv", "complete wide.csv", "predict m long.csv"]
)
def test_parquet_holds_what_the_text_does(run, monkeypatch, command):
    monkeypatch.setattr("onebit.model.model.BLOCK_CELLS", 60)
    run("fit", "long.csv", "-o", "m")
    assert run(*command.split(), "-o", "out.parquet").status == 0
    text, stored = (
        pd.read_csv(io.StringIO(run(*command.split()).out)),
        pd.read_parquet("out.parquet"),
    )
    pd.testing.assert_frame_equal(stored, text, atol=1e-6)


def test_the_account_counts_every_value(run, write):
    path = write("row,col,y\na,x,1\na,z,-1\nb,x,0\nb,z,\nc,x,1\nc,x,-1\n")
    account = run("fit", path, "-o", "m", "--missing", 0, "--duplicates", "last").err
    assert "long table" in account
    assert "3 rows x 2 columns, 1 yes, 2 no, 2 missing, 1 repeat dropped" in account


def test_a_bare_matrix_comes_back_bare(run, write):
    lines = run("complete", write("1,0,,1\n0,1,1,0\n")).out.splitlines()
    assert (lines[0][:6], lines[1]) == ("1,0,0.", "0,1,1,0")


@pytest.mark.usefixtures("answers")
def test_the_ending_chooses_tabs_and_gzip(run, tmp_path):
    run("complete", "long.csv", "-o", "out.tsv.gz")
    unpacked = gzip.decompress((tmp_path / "out.tsv.gz").read_bytes()).decode()
    assert unpacked == run("complete", "long.csv").out.replace(",", "\t")


@pytest.mark.usefixtures("answers")
@pytest.mark.parametrize("header", ["", "row,col\n", "who,what\n"])
def test_fit_then_predict_keeps_the_order_of_the_pairs(run, write, header):
    assert run("fit", "long.csv", "-o", "m.onebit", "--rank", 2, "--link", "probit").status == 0
    pairs = write(header + "r7,3\nr1,29\nr7,3\n", "pairs.csv")
    out = pd.read_csv(io.StringIO(run("predict", "m.onebit", pairs, "--level", 0.5).out))
    model, cells = onebit.load("m.onebit"), (["r7", "r1", "r7"], [3, 29, 3])
    assert (model.rank, model.link) == (2, onebit.Probit())
    assert (out.row.tolist(), out.col.tolist()) == cells
    expected = [model.predict(*cells), *model.interval(*cells, 0.5)]
    np.testing.assert_allclose(out[["probability", "low", "high"]].T, expected, atol=1e-6)


@pytest.mark.usefixtures("answers")
def test_predict_answers_for_new_labels_only_when_asked(run, write):
    run("fit", "long.csv", "-o", "m.onebit")
    pairs = write("r1,2\nnew,2\n", "pairs.csv")
    refused = run("predict", "m.onebit", pairs)
    assert (refused.status, refused.out) == (2, "")
    assert "'new'" in refused.err
    assert "--unknown prior" in refused.err
    assert run("predict", "m.onebit", pairs, "--unknown", "prior").out.count("\n") == 3


@pytest.mark.usefixtures("answers")
def test_top_lists_what_the_library_does(run, write):
    run("fit", "long.csv", "-o", "m")
    model, data = onebit.load("m"), onebit.read("long.csv")
    out = run("top", "m", "-k", 3, "--exclude", "wide.csv").out
    expected = model.top_k(k=3, exclude=data)
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(out)), expected, atol=1e-6)
    lists = "--rows", write("r7\nnew\n", "r.txt"), "--candidates", write("5\n\n2\n", "c.txt")
    assert "'new'" in run("top", "m", "--include-seen", *lists).err
    run("top", "m", "--include-seen", *lists, "--unknown", "prior", "-o", "out.parquet")
    expected = model.top_k(["r7", "new"], candidates=[5, 2], exclude=None, unknown="prior")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), expected)


def test_evaluate_scores_beside_the_offsets(run):
    scores = json.loads(run("evaluate", onebit.datasets.senate_path(), "--json").out)
    train, test = onebit.datasets.senate().split()
    assert scores["bayesian"]["log_loss"] == onebit.evaluate(onebit.fit(train), test).log_loss
    assert scores["bayesian"]["log_loss"] < scores["offsets"]["log_loss"] / 2
    table = run("evaluate", onebit.datasets.senate_path()).out
    assert f"{scores['offsets']['auc']:.4f}" in table.splitlines()[2]


def test_labels_stay_text_in_a_spreadsheet(run, write):
    labels = ["=1+1", "@SUM(A1)", "-2+3", "-5", 'a "b", c', "two\nlines", "Zoë"]
    frame = pd.DataFrame({"row": labels, "col": ["=x"] * 6 + ["y"], "y": [1, 0, 1, 0, 1, 0, 1]})
    out = pd.read_csv(io.StringIO(run("complete", write(frame.to_csv(index=False))).out))
    assert set(out.row) == {"'=1+1", "'@SUM(A1)", "'-2+3", *labels[3:]}
    assert set(out.col) == {"'=x", "y"}


@pytest.mark.usefixtures("answers")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("complete absent.csv -o out.csv", "No such file"),
        ("complete ratings.csv -o out.csv", "--threshold 4"),
        ("complete passes.csv -o out.csv", "--missing 0;"),
        ("complete long.csv -o long.csv", "also an input"),
        ("complete *.csv -o out.csv", "also an input"),
        ("complete long.csv -o out.xlsx", "End the name in"),
        ("complete long.csv -o nowhere/out.csv", "folder does not exist"),
        ("complete long.csv -o .", "is a folder"),
        ("complete long.csv -o out.csv --rank 31", "--rank cannot pass 30"),
        ("complete long.csv -o out.csv --threads 0", "--threads must be"),
        ("fit clicks.csv -o out.csv", "noes are needed"),
        ("predict long.csv long.csv -o out.csv", "not a onebit model"),
        ("top long.csv -o out.csv", "either --exclude"),
        ("evaluate long.csv --test 1", "--test must be"),
    ],
)
def test_bad_input_gives_one_message_and_touches_nothing(run, write, tmp_path, arguments, message):
    write("row,col,y\na,b,3\na,c,5\nd,c,1\n", "ratings.csv")
    write("row,col,y\na,b,1\na,c,0\nd,c,-1\n", "passes.csv")
    write("row,col,y\n" + "".join(f"{at},{at},1\n" for at in range(30)), "clicks.csv")
    write("earlier", "out.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = run(*arguments.split())
    assert (result.status, result.out, result.err.count("Error: ")) == (2, "", 1)
    assert message in result.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.usefixtures("answers")
def test_an_output_too_large_for_the_disk_is_refused_before_the_fit(run, monkeypatch):
    size = len(run("complete", "long.csv").out)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0.95 * size))
    result = run("complete", "long.csv", "-o", "out.csv")
    assert result.status == 2
    assert "`onebit predict`" in result.err
    assert "Fitted" not in result.err
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1.05 * size))
    assert run("complete", "long.csv", "-o", "out.csv").status == 0


@pytest.mark.usefixtures("answers")
def test_a_disk_that_fills_up_leaves_no_partial_file(run, monkeypatch, tmp_path):
    def full_disk(_descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    result = run("complete", "long.csv", "-o", "out.csv")
    assert result.status == 2
    assert "Cannot write out.csv: No space left" in result.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["long.csv", "wide.csv"]


@pytest.mark.usefixtures("answers")
@pytest.mark.filterwarnings("default::onebit.ConvergenceWarning")
def test_a_fit_that_did_not_converge_warns(run):
    assert (
        "Warning: The fit had not converged" in run("complete", "long.csv", "--max-sweeps", 1).err
    )


def test_help_does_not_load_the_numerical_libraries():
    command = [sys.executable, "-X", "importtime", "-m", "onebit", "complete", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "threshold" in result.stdout
    assert "numpy" not in result.stderr
