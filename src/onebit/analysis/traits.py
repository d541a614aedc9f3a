"""What ideal points and item response share: the fit, and full covariances for its lines."""

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from onebit.analysis.residuals import Block, Floats, blocks, without_own_answer
from onebit.data.observations import Observations
from onebit.engines.interface import COLS, ROWS
from onebit.errors import InputError
from onebit.methods.bayesian.traits import transform
from onebit.model.lines import MEAN, OFFSETS, VARIANCE, Lines
from onebit.model.model import Model
from onebit.model.side import Fitted, Side

STRAY_SHARE, FEWEST_STRAYS = 0.05, 10  # of the answers: a smaller group rests on the priors


class Apart(NamedTuple):
    """For each answer of a block, one of its two lines as it would be without that answer."""

    block: Block
    partner: Floats  # that line's means
    slopes: Floats  # of the blurred latent value, in each coordinate of the other line
    latent: Floats
    variance: Floats


def require_one_scale(data: Observations) -> None:
    """Groups that share no column can each be put on a scale, but not on the same one."""
    rows, cols = (side[data.trials > 0] for side in data.positions)
    size = sum(data.shape)
    links = sparse.csr_array((np.ones(len(rows), bool), (rows, cols + data.shape[0])), (size, size))
    groups = csgraph.connected_components(links, directed=False)[1][rows]
    answers = np.bincount(groups, minlength=2)
    second, first = np.argsort(answers)[-2:]
    if answers[second] > max(STRAY_SHARE * len(rows), FEWEST_STRAYS):
        one, other = (data.row_labels[rows[np.argmax(groups == each)]] for each in (first, second))
        raise InputError(
            f"The rows fall into groups that share no column, such as those of {one!r} and of "
            f"{other!r}, so nothing compares them. Add shared columns, or scale each alone."
        )


def discounted(data: Observations, model: Model) -> Observations:
    """With the weights that the fit gave to repeated trials which merely echo each other."""
    if model.summary.dispersion == 1:
        return data
    cell_of = np.unique(data.cells.keys(), return_inverse=True)[1]
    trials = np.bincount(cell_of, data.trials)[cell_of].clip(1, model.summary.dispersion)
    return Observations.from_cells(data.cells._replace(weight=data.trials / trials))


def yeses_along(model: Model, data: Observations) -> Floats:
    """For each trait and each column, how its yeses go with the rows' traits."""
    share = np.nan_to_num(ratio(summed(data, COLS, data.y), summed(data, COLS, 1.0)))
    surplus, traits = data.y - share[data.positions[COLS]], model.rows.means[:, OFFSETS:].T
    return np.array([summed(data, COLS, surplus * each[data.positions[ROWS]]) for each in traits])


def apart(model: Model, data: Observations, axis: int) -> Iterator[Apart]:
    """For the partners of the lines of `axis`. The model has the data's labels, in their order."""
    link, sides = model.link, (model.rows.posterior, model.cols.posterior)
    for block in blocks(data):
        own = sides[axis][block.lines(axis), MEAN].astype(np.float64)
        mean, variance = sides[1 - axis][block.lines(1 - axis)].transpose(1, 0, 2)
        moves = own * variance
        echo = np.vecdot(own, moves)
        score, factor = without_own_answer(link, block.y, np.vecdot(own, mean), echo)
        moves *= factor[:, None]
        partner, echo = mean - score[:, None] * moves, factor * echo
        latent, stretch = np.vecdot(own, partner), 1 + link.blur * echo / link.sigma**2
        blurring = link.blur * latent / (link.sigma**2 * stretch)
        slopes = (partner - blurring[:, None] * moves) / np.sqrt(stretch)[:, None]
        yield Apart(block, partner, slopes, latent, echo)


def covariances(model: Model, data: Observations, axis: int) -> Floats:
    """Of each line's coordinates, from Fisher's information with its partners integrated out."""
    link, prior = model.link, (model.rows, model.cols)[axis].posterior[-1, VARIANCE]
    free, lines = np.flatnonzero(prior), data.shape[axis]
    precision = np.tile(np.diag(1 / prior[free].astype(np.float64)), (lines, 1, 1))
    for block, _, slopes, latent, variance in apart(model, data, axis):
        blurred = latent / np.sqrt(1 + link.blur * variance / link.sigma**2)
        weight = block.weight * link.information(blurred)
        for first, second in zip(*np.tril_indices(len(free)), strict=True):
            products = weight * slopes[:, free[first]] * slopes[:, free[second]]
            np.add.at(precision[:, first, second], block.lines(axis), products)
    result = np.zeros((lines, len(prior), len(prior)))
    result[:, free[:, None], free] = np.linalg.inv(precision + np.tril(precision, -1).mT)
    return result


def turned(model: Model, matrix: Floats) -> Model:
    """With the traits turned or mirrored by an orthogonal matrix, which changes no latent value."""

    def side(axis: int, old: Lines) -> Side:
        posterior = old.posterior.copy()
        transform(posterior, matrix)
        return Side(Fitted(axis, Lines(old.labels, posterior, old.answered)))

    return dataclasses.replace(
        model, rows=side(0, model.rows.whole), cols=side(1, model.cols.whole)
    )


def summed(data: Observations, axis: int, values: Floats | Any) -> Floats:
    """Over each line's answers, by their weights."""
    return np.bincount(data.positions[axis], values * data.trials, data.shape[axis]).astype(
        np.float64
    )


def counts(values: Floats) -> Any:
    """As integers, unless weights have made them fractions."""
    return values.astype(np.int64) if (values % 1 == 0).all() else values


def ratio(above: Floats, below: Floats) -> Floats:
    """NaN where there is nothing to divide by."""
    result = np.full(np.shape(below), np.nan)
    np.divide(above, below, out=result, where=below != 0)
    return result
