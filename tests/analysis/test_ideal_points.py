import numpy as np
import pandas as pd
import pytest
from scipy import special

import onebit


def chamber(voters, votes, dims, seed=0, spreads=(1, 2, 1)):
    rng = np.random.default_rng(seed)
    positions = rng.normal(size=(voters, dims))
    positions = np.linalg.qr(positions - positions.mean(axis=0)).Q * np.sqrt(voters)
    lines = rng.normal(size=(votes, 1 + dims)) * spreads[: 1 + dims]
    chances = special.ndtr(lines[:, 0] + positions @ lines[:, 1:].T)
    return 1.0 * (rng.random(chances.shape) < chances), positions, lines


@pytest.fixture(scope="module")
def senate():
    return onebit.datasets.senate()


@pytest.mark.parametrize("dims", [1, 2])
def test_intervals_cover_the_true_positions_and_votes(dims):
    table, positions, lines = chamber(300, 300, dims)
    scaled = onebit.ideal_points(table, dims)
    names = ["dim1", "dim2"][:dims]
    left, _, right = np.linalg.svd(positions.T @ scaled.voters[names].to_numpy())
    turn = left @ right
    assert abs(turn[0, 0]) > 0.99
    truths = positions @ turn, np.column_stack([lines[:, 0], lines[:, 1:] @ turn])
    for found, columns, truth in zip(
        (scaled.voters, scaled.votes), (names, ["offset", *names]), truths, strict=True
    ):
        errors = found[[f"{name}_se" for name in columns]].to_numpy()
        assert 0.92 < np.mean(abs(found[columns].to_numpy() - truth) < 1.96 * errors) < 0.98
    np.testing.assert_allclose(scaled.voters[names].mean(), 0, atol=1e-4)
    np.testing.assert_allclose(np.atleast_2d(scaled.voters[names].cov()), np.eye(dims), atol=0.04)


def test_cutting_lines_and_fit_statistics_follow_from_the_tables():
    table = chamber(60, 80, 2)[0]
    table[:, 0], table[::3, 1::4] = 1, np.nan
    scaled = onebit.ideal_points(table, 2)
    votes, directions = scaled.votes, scaled.votes[["dim1", "dim2"]].to_numpy()
    latent = votes.offset.to_numpy() + scaled.voters[["dim1", "dim2"]].to_numpy() @ directions.T
    margins = (2 * table - 1) * latent
    minority = np.minimum((table == 1).sum(axis=0), (table == 0).sum(axis=0))
    contested = margins[:, minority > 0]
    cast = contested[~np.isnan(contested)]
    assert scaled.correct == pytest.approx(np.mean(cast > 0))
    assert scaled.apre == pytest.approx(1 - np.sum(cast <= 0) / minority.sum())
    assert scaled.gmp == pytest.approx(np.exp(special.log_ndtr(cast).mean()))
    np.testing.assert_array_equal(scaled.voters.errors, (contested <= 0).sum(axis=1))
    np.testing.assert_array_equal(votes.errors, (margins <= 0).sum(axis=0))

    assert votes.loc[0, ["cut1", "cut2", "angle", "pre"]].isna().all()
    along = np.column_stack([np.cos(np.radians(votes.angle)), np.sin(np.radians(votes.angle))])
    on_the_line = votes[["cut1", "cut2"]].to_numpy() + 3 * along
    np.testing.assert_allclose(
        (votes.offset + np.vecdot(on_the_line, directions))[minority > 0], 0, atol=1e-9
    )


def test_anchors_set_the_signs_and_nothing_else(senate):
    plain = onebit.ideal_points(senate, 2).voters
    far = plain.dim2.idxmax()
    for sign in -1, 1:
        anchored = onebit.ideal_points(senate, 2, {"obama": sign, far: (0, -sign)})
        assert np.sign(anchored.voters.dim1["OBAMA (D IL)"]) == sign
        np.testing.assert_allclose(anchored.voters.dim2, -sign * plain.dim2, atol=1e-6)
        np.testing.assert_allclose(abs(anchored.voters.dim1), abs(plain.dim1), atol=1e-6)


@pytest.mark.parametrize(
    ("anchors", "message"),
    [
        ({"Nelson": -1}, r"any of NELSON \(D FL\).*NELSON \(D NE\)"),
        ({"Lincoln Logs": 1}, "No row is labelled or named"),
        ({"Obama": -1, "Kennedy": 1}, "cannot both"),
        ({"Obama": 0.5}, "needs a sign"),
        ({"Obama": (1, 1)}, "at most 1"),
        (["Obama"], "a dict"),
    ],
)
def test_bad_anchors_are_refused(senate, anchors, message):
    with pytest.raises(onebit.InputError, match=message):
        onebit.ideal_points(senate, anchors=anchors)


def test_a_voter_with_no_votes_has_the_prior_and_is_no_anchor():
    table = np.vstack([chamber(30, 40, 1)[0], np.full(40, np.nan)])
    voters = onebit.ideal_points(table).voters
    assert voters.loc[30, ["dim1", "dim1_se", "votes"]].tolist() == [0, 1, 0]
    with pytest.raises(onebit.InputError, match="middle"):
        onebit.ideal_points(table, anchors={30: 1})


def test_the_117th_senate_agrees_with_pscl_on_every_seed(shared):
    data, members = (
        onebit.read_voteview(shared / "data/raw/S117_votes.csv"),
        shared / "data/raw/S117_members.csv",
    )
    reference = pd.read_csv(shared / "reference/senate117_ideal.csv", index_col="icpsr").x
    voters = onebit.ideal_points(data, members=members).voters.query("votes >= 100")
    assert voters.dim1.corr(reference) >= 0.99
    for party in "Democrat", "Republican":
        assert voters.dim1[voters.party == party].corr(reference, "spearman") >= 0.92
    for seed in range(10):
        assert onebit.ideal_points(data, seed=seed).voters.dim1.corr(voters.dim1) > 0.999
    assert onebit.ideal_points(data, 2, {29147: -1}).voters.dim1.corr(voters.dim1) > 0.98
    assert onebit.ideal_points(data, 1, {"lujan": 1}, members=members).voters.dim1[29147] > 0
    with pytest.raises(onebit.InputError, match="could be any of"):
        onebit.ideal_points(data, 1, {"Scott": 1}, members=members)


def test_intervals_hold_on_a_court_whose_votes_are_as_the_prior_says():
    covered = []
    for seed in range(20):
        table, positions, _ = chamber(9, 100, 1, seed, spreads=(5, 5))
        found = onebit.ideal_points(table).voters
        truth = positions[:, 0] * np.sign(found.dim1 @ positions[:, 0])
        covered += list(abs(found.dim1 - truth) < 1.96 * found.dim1_se)
    assert 0.91 < np.mean(covered) < 0.99


@pytest.mark.parametrize("index", [None, "id"])
def test_members_are_matched_by_their_labels_and_not_by_line_numbers(index):
    table = pd.DataFrame(chamber(20, 30, 1)[0], range(1, 21))
    members = pd.DataFrame(
        {"id": table.index, "Name": [f"N{label}" for label in table.index], "term": 3}
    )
    voters = onebit.ideal_points(
        table, members=members.set_index(index) if index else members
    ).voters
    assert voters.name.tolist() == members.Name.tolist()
