"""Ideal points: voters and votes in one space, as in Clinton, Jackman and Rivers's model.

P(yea) = Phi(offset of the vote + its direction . the voter's position)
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from scipy import linalg, special

from onebit.analysis.residuals import Floats
from onebit.analysis.traits import (
    counts,
    covariances,
    discounted,
    ratio,
    require_one_scale,
    summed,
    turned,
    yeses_along,
)
from onebit.data.members import display_names, find_member, members_of
from onebit.data.observations import Observations, as_observations
from onebit.engines.interface import COLS, ROWS
from onebit.errors import InputError, require_whole
from onebit.fitting import fit
from onebit.methods.bayesian.traits import Traits
from onebit.methods.interface import Reporter
from onebit.model.lines import OFFSETS, VARIANCE
from onebit.model.model import Model

if TYPE_CHECKING:
    import pandas as pd

Anchors: TypeAlias = Mapping[Any, float | Sequence[float]]

MOST_DIMS = 10
SMALL_CHAMBER, MOST_JOINT = 600, 2**22  # coordinates of the voters, and those times the votes'


@dataclass(frozen=True, eq=False, repr=False)
class IdealPoints:
    """Voters and votes on common dimensions. docs/scaling.md lists the tables' columns.

    Attributes:
        correct: The share of the answers that lie on the predicted side of their cutting line.
        apre: By what share the errors are fewer than if everyone had voted with the majority.
        gmp: The geometric mean of the probabilities of the answers.
        model: Gives the probability of any vote.
    """

    voters: pd.DataFrame
    votes: pd.DataFrame
    correct: float
    apre: float
    gmp: float
    model: Model

    def __repr__(self) -> str:
        return (
            f"<onebit.IdealPoints {len(self.voters):,} voters x {len(self.votes):,} votes in "
            f"{self.model.rank}-D: {self.correct:.1%} correct, APRE {self.apre:.3f}, "
            f"GMP {self.gmp:.3f}>"
        )


def ideal_points(
    data: Observations | Any,
    dims: int = 1,
    anchors: Anchors | None = None,
    *,
    members: Any = None,
    threads: int | None = None,
    seed: int = 0,
    progress: bool | Reporter | None = None,
) -> IdealPoints:
    """Place the rows (voters) and the columns (votes) of a table of yeas and nays.

    The voters have mean 0 and variance 1 on each dimension, counting their errors. The first
    dimension is the one along which their votes differ most.

    Args:
        anchors: Maps a voter's label, or a name, to its sign on dim1, or to a list of signs with 0
            for any. Without one, Republicans are positive if `members` has them, and otherwise
            the side that says nay more often.
        members: A file or a frame of the voters' `name` and `party`, such as Voteview's.
        threads, seed, progress: As for `fit`.
    """
    import pandas as pd

    require_whole("dims", dims, 1, MOST_DIMS)
    data = as_observations(data)
    require_one_scale(data)
    if not np.minimum(*_tally(data)).any():
        raise InputError("No vote has both a yea and a nay, so nothing tells the voters apart.")
    people = members_of(members, data.row_labels)
    wanted = _wanted_signs(anchors, dims, data, people)
    model = fit(data, Traits("votes", int(dims)), threads=threads, seed=seed, progress=progress)
    # The axes of the votes' own directions would follow the few votes that no one crosses.
    along = yeses_along(model, data)
    model = turned(model, np.linalg.eigh(-along @ along.T).eigenvectors)
    counted = discounted(data, model)
    errors = [np.sqrt(covariances(model, counted, axis).diagonal(0, 1, 2)) for axis in (ROWS, COLS)]
    if data.shape[ROWS] * dims <= SMALL_CHAMBER and math.prod(data.shape) * dims**2 <= MOST_JOINT:
        errors[ROWS][:, OFFSETS:] = np.maximum(
            errors[ROWS][:, OFFSETS:], _joint_errors(model, counted)
        )
    model = turned(model, np.diag(_signs(model, data, errors[ROWS], wanted, people)))

    names = [f"dim{number}" for number in range(1, dims + 1)]
    positions, lines = model.rows.means[:, OFFSETS:], model.cols.means[:, COLS:]
    by_voter, by_vote, overall = _fit_statistics(model, data)
    voters = _with_errors(names, positions, errors[ROWS][:, OFFSETS:]) | by_voter
    votes = _with_errors(["offset", *names], lines, errors[COLS][:, COLS:])
    votes |= _cutting_lines(lines, np.minimum(by_vote["yeas"], by_vote["nays"]) > 0) | by_vote
    tables = people.assign(**voters), pd.DataFrame(votes, data.col_labels.values)
    return IdealPoints(tables[0], tables[1], overall[0], overall[1], overall[2], model)


def _tally(data: Observations) -> tuple[Floats, Floats]:
    return summed(data, COLS, data.y), summed(data, COLS, 1 - data.y)


def _wanted_signs(
    anchors: Anchors | None, dims: int, data: Observations, people: pd.DataFrame
) -> Floats:
    wanted = np.zeros((data.shape[ROWS], dims))
    if not isinstance(anchors or {}, Mapping):
        raise InputError('Give `anchors` as a dict of signs, such as {"Sanders": -1}.')
    for voter, given in (anchors or {}).items():
        signs = list(given) if isinstance(given, list | tuple | np.ndarray) else [given]
        if (
            len(signs) > dims
            or not any(signs)
            or not all(isinstance(sign, numbers.Real) and sign in (-1, 0, 1) for sign in signs)
        ):
            raise InputError(
                f"The anchor {voter!r} needs a sign, -1 or 1, for at most {dims} dimension(s), "
                f"not {given!r}."
            )
        wanted[find_member(voter, data.row_labels, people), : len(signs)] = signs
    return wanted


def _joint_errors(model: Model, data: Observations) -> Floats:
    """The voters' errors with all the votes integrated out together, on the standard scale.

    In a small chamber each cutting line is placed by the very voters that it is to place.
    """
    (voters, votes), dims = data.shape, model.rank
    positions, lines = model.rows.means[:, ROWS + 1 :], model.cols.means[:, COLS:]
    trials = np.bincount(data.cells.keys(), data.trials, voters * votes).reshape(voters, votes)
    latent = positions @ lines.T
    stretch = 1 + positions**2 @ model.cols.posterior[:-1, VARIANCE, COLS:].T
    weights = trials * model.link.information(latent / np.sqrt(stretch)) / stretch
    directions, prior = lines[:, 1:], np.diag(1 / model.cols.posterior[-1, VARIANCE, COLS:])
    of_votes = np.einsum("ij,ia,ib->jab", weights, positions, positions, optimize=True) + prior
    of_voters = np.einsum("ij,ja,jb->iab", weights, directions, directions, optimize=True)
    whitened = np.linalg.solve(np.linalg.cholesky(of_votes), positions.T)
    shared = np.einsum("ij,ja,jbi->iajb", weights, directions, whitened).reshape(voters * dims, -1)
    precision = linalg.block_diag(*of_voters) + np.eye(voters * dims) - shared @ shared.T
    # Moving, stretching or turning all the voters alike is no error on this scale.
    alike = linalg.orth(np.kron(positions * model.rows.whole.answered[:, None], np.eye(dims)))
    rest = np.eye(voters * dims) - alike @ alike.T
    variances = (rest * np.linalg.solve(precision, rest)).sum(axis=0)
    return np.asarray(np.sqrt(variances.clip(0)).reshape(voters, dims))


def _signs(
    model: Model, data: Observations, errors: Floats, wanted: Floats, people: pd.DataFrame
) -> Floats:
    positions = model.rows.means[:, OFFSETS:]
    leanings = -yeses_along(model, data).sum(axis=1)
    if (
        "party" in people
        and (republican := people["party"].isin(["Republican", "R"]).to_numpy()).any()
    ):
        leanings[0] = positions[republican, 0].mean()
    names = display_names(people).to_numpy()
    for dim in np.flatnonzero(wanted.any(axis=0)):
        anchored = np.flatnonzero(wanted[:, dim])
        agreement = wanted[anchored, dim] * positions[anchored, dim]
        clear = np.abs(agreement) > errors[anchored, OFFSETS + dim]
        if not clear.any():
            raise InputError(
                f"The anchor {names[anchored[0]]!r} is within a standard error of the middle of "
                f"dim{dim + 1}, so it tells no side from the other. Choose one further out."
            )
        if np.ptp(np.sign(agreement[clear])):
            pair = names[anchored[[agreement.argmin(), agreement.argmax()]]]
            raise InputError(
                f"The anchors {pair[0]!r} and {pair[1]!r} cannot both have their sign on "
                f"dim{dim + 1}. Leave one out."
            )
        leanings[dim] = agreement[clear][0]
    return np.where(leanings < 0, -1.0, 1.0)


def _with_errors(names: list[str], values: Floats, errors: Floats) -> dict[str, Floats]:
    columns: dict[str, Floats] = {}
    for name, value, error in zip(names, values.T, errors.T, strict=True):
        columns |= {name: value, f"{name}_se": error}
    return columns


def _cutting_lines(lines: Floats, contested: Any) -> dict[str, Floats]:
    """Each line's point nearest to the origin, and its angle. A unanimous vote has none."""
    offsets, directions = lines[:, 0], lines[:, 1:]
    nearest = directions.T * ratio(-offsets, contested * (directions**2).sum(axis=1))
    columns = {f"cut{number}": each for number, each in enumerate(nearest, 1)}
    if len(nearest) > 1:
        angle = np.degrees(np.arctan2(directions[:, 0], -directions[:, 1])) % 180
        columns["angle"] = np.where(contested, angle, np.nan)
    return columns


def _fit_statistics(
    model: Model, data: Observations
) -> tuple[dict[str, Any], dict[str, Any], list[float]]:
    """By voter, by vote and overall. As is usual, the first and last leave out unanimous votes."""
    margin = (2 * data.y - 1) * model.latent(data.rows, data.cols)
    yeas, nays = _tally(data)
    minority = np.minimum(yeas, nays)
    contested, log_chance = (minority > 0)[data.positions[COLS]], special.log_ndtr(margin)

    def by_line(axis: int, counted: Any) -> tuple[Floats, Floats, dict[str, Any]]:
        cast, wrong = summed(data, axis, counted), summed(data, axis, counted * (margin <= 0))
        gmp = np.exp(ratio(summed(data, axis, counted * log_chance), cast))
        return cast, wrong, {"errors": counts(wrong), "correct": 1 - ratio(wrong, cast), "gmp": gmp}

    cast, wrong, by_voter = by_line(ROWS, 1.0 * contested)
    _, vote_errors, by_vote = by_line(COLS, 1.0)
    tally = {"yeas": counts(yeas), "nays": counts(nays)}
    by_vote = tally | by_vote | {"pre": 1 - ratio(vote_errors, minority)}
    log_gmp = summed(data, ROWS, contested * log_chance).sum() / cast.sum()
    overall = 1 - wrong.sum() / cast.sum(), 1 - wrong.sum() / minority.sum(), np.exp(log_gmp)
    return {"votes": counts(summed(data, ROWS, 1.0))} | by_voter, by_vote, list(map(float, overall))
