import io
import json

import numpy as np
import pandas as pd
import pytest

import onebit


@pytest.fixture
def films(run, tmp_path):
    """Ratings in likes.csv, and features of which the first five have none."""
    rng = np.random.default_rng(0)
    features = pd.DataFrame(
        {"year": rng.integers(1950, 2020, 80), "genre": rng.choice(["01", "b"], 80)}
    )
    features.index = pd.Index(range(101, 181), name="film")
    liking = (features.year - 1985) / 20 + 2 * (features.genre == "b") - 1
    table = pd.DataFrame(
        1 * (rng.logistic(size=(60, 80)) < liking.to_numpy()), columns=features.index
    )
    likes = table.iloc[:, 5:].rename_axis("user").stack().rename("liked").reset_index()
    likes.assign(when=rng.permutation(len(likes))).to_csv(tmp_path / "likes.csv", index=False)
    return features, onebit.fit(onebit.read(tmp_path / "likes.csv"), col_features=features)


@pytest.mark.parametrize(
    "save",
    [
        lambda frame: frame.to_csv("films"),
        lambda frame: frame.to_csv("films", header=False, sep="|"),
        lambda frame: frame.reset_index().to_csv("films", sep=";", encoding="utf-8-sig"),
        lambda frame: frame.reset_index().iloc[::-1, ::-1].to_csv("films", index=False),
        lambda frame: frame.reset_index().set_axis(range(106, 186)).to_csv("films"),
        lambda frame: (
            frame.rename_axis(None).assign(**{"": ""}).to_csv("films", lineterminator="\r\n")
        ),
    ],
)
def test_features_from_a_file_give_the_library_result(run, films, save):
    features, model = films
    save(features)
    result = run("complete", "likes.csv", "--col-features", "films")
    assert "80 columns, 5 of them new: 1 of numbers and 1 of categories" in result.err
    found = pd.read_csv(io.StringIO(result.out))
    assert len(found) == 5 * 60
    np.testing.assert_allclose(found.probability, model.predict(found.row, found.col), atol=1e-4)


def test_fold_in_and_start(run, films, write):
    features, model = films
    features.to_csv("films.csv")
    assert run("fit", "likes.csv", "--col-features", "films.csv", "-o", "old").status == 0
    new = write("user,film,liked\n=1+1,110,1\n=1+1,111,1\n3,999,0\n")
    more = write("film,year,genre\n999,2001,01\n", "more.csv")
    result = run("fold-in", "old", new, "--col-features", more, "-o", "new")
    assert "1 row and 1 column more" in result.err
    described = pd.DataFrame({"year": 2001, "genre": "01"}, [999])
    expected = model.fold_in(onebit.read(new), col_features=described)
    np.testing.assert_allclose(onebit.load("new").complete(), expected.complete(), atol=1e-6)
    assert "\n'=1+1," in run("top", "new", "--include-seen").out

    again = run("fold-in", "new", new, "-o", "newer")
    assert (again.status, "--replace" in again.err) == (2, True)
    assert run("fold-in", "new", new, "--replace", "-o", "newer").status == 0
    assert "also an input" in run("fold-in", "new", new, "--replace", "-o", "new").err
    assert run("fit", "likes.csv", "--start", "new", "-o", "warm").status == 0
    assert onebit.load("warm").diagnostics.iterations < model.diagnostics.iterations


@pytest.mark.parametrize("split", ["cell", "row", "time"])
def test_evaluate_with_lists(run, films, split):
    options = "evaluate", "likes.csv", "--time", "when", "--split", split, "-k", 5
    scores = json.loads(run(*options, "--json").out)
    assert list(scores) == ["bayesian", "offsets", "popularity"]
    assert scores["bayesian"]["log_loss"] < 0.6
    assert 0.5 < scores["popularity"]["ndcg"] <= 1
    assert run(*options).out.splitlines()[-1].split()[-1] == f"{scores['popularity']['ndcg']:.4f}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("film,year\n110,1\n110,2\n", "110 twice"),
        ("film\n110\n", "column of labels"),
        ("film,year\n7,1\n8,2\n", "other side"),
        ("film,year\n110,1\n,2\n", "no label"),
    ],
)
def test_a_bad_file_of_features(run, films, write, text, message):
    result = run("fit", "likes.csv", "--col-features", write(text, "f.csv"), "-o", "m")
    assert (result.status, message in result.err) == (2, True)


def test_columns_of_features_are_chosen_and_never_the_answers(run, films):
    films[0].assign(leak=1.5).to_csv("films.csv")
    options = "fit", "likes.csv", "-o", "m", "--col-features"
    result = run(*options, "films.csv", "--col-feature-columns", "film,year")
    assert "more than chance: year." in result.err
    assert "holds the answers too" in run(*options, "likes.csv").err


def test_new_labels_are_found_beside_line_numbers_and_booleans(run, films, write):
    features = films[0].assign(genre=films[0].genre == "b")
    model = onebit.fit(onebit.read("likes.csv"), col_features=features)
    model.save("old")
    new = write(",year,genre,code\n110,1990,True,900\n111,1960,False,901\n")
    assert run("fold-in", "old", "--col-features", new, "-o", "new").status == 0
    described = pd.DataFrame({"year": [1990, 1960], "genre": [True, False]}, [900, 901])
    expected = model.fold_in(col_features=described).complete()
    pd.testing.assert_frame_equal(onebit.load("new").complete(), expected)


@pytest.mark.parametrize("first", ["0,1,1,50", "7,2,3,50", "3,1,2,3"])
def test_a_column_number_is_not_taken_for_a_value_on_the_first_line(run, write, first):
    file = write(f"{first}\n8,1,1,60\n8,2,0,70\n7,1,0,80\n")
    options = "--row", 0, "--col", 1, "--value", 2, "--time", 3, "--threshold", 1
    result = run("fit", file, *options, "-o", "m")
    assert "2 yes, 2 no, 0 missing (row: #0; col: #1; value: #2; time: #3)" in result.err
