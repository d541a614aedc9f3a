import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import onebit
from onebit.reproduce import movielens


def test_settings_reach_the_method_and_a_point_estimate_has_no_interval_columns(run, answers):
    flags = "--method", "max-norm", "--radius", 1, "--alpha", 0.8, "--link", "probit", "--sigma", 2
    assert "of the optimum" in run("fit", "long.csv", "-o", "m.onebit", *flags).err
    out = pd.read_csv(io.StringIO(run("predict", "m.onebit", "long.csv").out))
    expected = onebit.fit(onebit.read("long.csv"), onebit.MaxNorm(1, 0.8, link=onebit.Probit(2)))
    assert list(out) == ["row", "col", "probability"]
    np.testing.assert_allclose(out.probability, expected.predict(out.row, out.col), atol=1e-6)


def test_evaluate_compares_methods(run, answers):
    result = run("evaluate", "long.csv", "--method", "bayesian,SquaredLoss", "--json")
    assert list(json.loads(result.out)) == ["bayesian", "squared-loss", "offsets"]
    assert "Chose --lam" in result.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--lam 0.1", "--lam is no setting of bayesian"),
        ("--method svd", "must be one of"),
        ("--method bayesian,max-norm", "Name one --method"),
        ("--method max-norm --radius -1", "--radius"),
    ],
)
def test_a_bad_method_or_setting_is_refused(run, answers, flags, message):
    result = run("complete", "long.csv", "-o", "out.csv", *flags.split())
    assert result.status == 2
    assert message in result.err
    assert not Path("out.csv").exists()


def test_reproduce_draws_the_figures_and_scores_the_named_ratings(run):
    data, truth = onebit.datasets.simulate((60, 40), 1, 0.8)
    stars = np.clip(np.round(3.5 + truth.latent(data.rows, data.cols)), 1, 5)
    np.savetxt("u.data", np.column_stack([data.rows, data.cols, stars]), "%d", "\t")
    result = run("reproduce", "--quick", "--movielens", "u.data", "-o", "out")
    assert result.status == 0
    for name in "figure1", "figure2", "greedy", "rate":
        assert Path(f"out/{name}.png").read_bytes().startswith(b"\x89PNG")
    assert pd.read_csv("out/davenport.csv").accuracy.max() > 0.8
    rates = pd.read_csv("out/rate.csv").groupby("sampling").kl
    assert rates.is_monotonic_decreasing.all()


@pytest.mark.parametrize("values", [(0, 1), (3, 40), ("M", "F")])
def test_a_file_that_holds_no_ratings_is_refused(values, tmp_path):
    path = tmp_path / "u.data"
    path.write_text("".join(f"{at // 5}\t{at % 5}\t{values[at % 2]}\n" for at in range(30)))
    with pytest.raises(onebit.InputError, match="a user, a film and a rating"):
        movielens.read_ratings(path)


def test_davenports_protocol_on_movielens(shared):
    cells = onebit.read(shared / "data" / "ml100k.csv.gz")
    accuracies = []
    for seed in range(5):
        train, test = cells.split(movielens.DAVENPORT_TEST, seed)
        methods = onebit.RankConstrained(offsets="both"), onebit.Bayesian()
        accuracies.append([onebit.evaluate(onebit.fit(train, m), test).accuracy for m in methods])
    published, default = np.mean(accuracies, axis=0)
    assert published >= 0.72
    assert default >= 0.74
