import io
import json

import numpy as np
import pandas as pd
import pytest

import onebit


@pytest.fixture
def voteview(run):
    """The bundled Senate, laid out as Voteview's files."""
    data = onebit.datasets.senate()
    votes = {"congress": 109, "chamber": "Senate", "rollnumber": data.positions[1] + 1}
    votes |= {"icpsr": data.positions[0] + 1000.0, "cast_code": np.where(data.y, 1, 6), "prob": 99}
    pd.DataFrame(votes).to_csv("votes.csv", index=False)
    labels = pd.Series(data.row_labels.values)
    members = {"congress": 109, "icpsr": labels.index + 1000, "bioname": "=" + labels}
    members["party_code"] = np.where(labels.str.contains("(R ", regex=False), 200, 100)
    pd.DataFrame(members).to_csv("members.csv", index=False)
    return data


def test_ideal_points_from_voteview_files(run, voteview, tmp_path):
    options = "ideal-points", "votes.csv", "--members", "members.csv"
    result = run(
        *options, "--anchor", "Obama=+1", "--votes", "v.parquet", "--plot", "p.png", "--save", "m"
    )
    voters = pd.read_csv(io.StringIO(result.out), index_col="voter")
    expected = onebit.ideal_points(voteview, anchors={"Obama": 1})
    np.testing.assert_allclose(voters.dim1, expected.voters.dim1, atol=0.005)
    assert voters.name.str.startswith("'=").all()
    assert pd.read_parquet("v.parquet").vote[0] == "109/Senate/1"
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    assert onebit.load("m").shape == voteview.shape

    printed = json.loads(run(*options, "--json").out)
    assert printed["apre"] == pytest.approx(expected.apre, abs=0.002)
    assert pd.DataFrame(printed["voters"]).groupby("party").dim1.mean()["Republican"] > 0


def test_item_response_scores_new_persons(run, write):
    path = onebit.datasets.senate_path()
    new = write("who,1-1,2-1\nann,1,\nbob,0,1\n")
    result = run(
        "item-response",
        path,
        "--model",
        "rasch",
        "--score",
        new,
        "--layout",
        "wide",
        "--items",
        "i.tsv",
    )
    expected = onebit.item_response(onebit.read(path), "rasch")
    persons = pd.read_csv(io.StringIO(result.out), index_col="person")
    assert list(persons) == [
        "ability",
        "ability_se",
        "answers",
        "right",
        "score",
        "score_low",
        "score_high",
    ]
    np.testing.assert_allclose(
        persons.ability, expected.score(onebit.read(new, layout="wide")).persons.ability, rtol=1e-5
    )
    np.testing.assert_allclose(
        pd.read_csv("i.tsv", sep="\t").difficulty, expected.items.difficulty, rtol=1e-5
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--anchor", "Obama"], "Sanders=-1"),
        (["--anchor", "Obama=-1"], "pass --members"),
        (["--anchor", "Nelson=-1", "--members", "members.csv"], "could be any of"),
        (["--dims", "0"], "--dims must be"),
        (["--votes", "out.csv"], "two outputs"),
        (["--votes", "votes.csv"], "also an input"),
        (["--plot", "p.txt"], ".png"),
        (["--members", "votes.csv"], "name or party"),
    ],
)
def test_bad_options_write_nothing(run, voteview, tmp_path, options, message):
    result = run("ideal-points", "votes.csv", "-o", "out.csv", *options)
    assert (result.status, message in result.err) == (2, True)
    assert not (tmp_path / "out.csv").exists()
