"""The link mathematics, written once for every kernel.

A link F turns a margin z = y * x / sigma into the probability of the answer y. Each returns

    loss = -log F(z)        slope = -loss'        curvature = loss''
"""

import math

import numpy as np
from numpy.typing import NDArray

from onebit.kernels.compiling import inline, kernel
from onebit.kernels.grouping import Chunk
from onebit.kernels.memory import LANES, load, load_signs, store
from onebit.kernels.special import exp_of_negative, hazard_excess, log
from onebit.kernels.vector import Vector, absolute, filled, maximum, minimum, where_less

LOGISTIC, PROBIT, SQUARED = range(3)
LOGIT_BLUR = math.pi / 8  # sigmoid(x) is close to Phi(x * sqrt(LOGIT_BLUR))
ROOT_TWO_PI = math.sqrt(2 * math.pi)
# A badly wrong answer has a slope and no curvature, and would call for a step without end.
LEAST_BEND = 0.25
MAX_LEVERAGE = 0.8  # probit's can reach 1, where the Newton step for the score has no bound


@inline
def _logistic(margin: Vector) -> tuple[Vector, Vector, Vector]:
    odds = exp_of_negative(0.0 - absolute(margin))  # of the less likely answer
    likelier = 1.0 / (1.0 + odds)
    loss = log(1.0 + odds) - minimum(0.0, margin)
    return loss, where_less(margin, 0.0, 1.0, odds) * likelier, odds * likelier * likelier


@inline
def _probit(margin: Vector) -> tuple[Vector, Vector, Vector]:
    distance, exponent = absolute(margin), -0.5 * margin * margin
    excess = hazard_excess(distance)
    hazard = distance + excess
    density = exp_of_negative(exponent) * (1 / ROOT_TWO_PI)
    likelier = 1.0 - density / hazard
    # For a wrong answer F = density / hazard, whose exponent is taken out before it can underflow.
    rest = where_less(margin, 0.0, (1 / ROOT_TWO_PI) / hazard, likelier)
    loss = 0.0 - log(rest) - where_less(0.0, margin, 0.0, exponent)
    slope = where_less(margin, 0.0, hazard, density / likelier)
    return loss, slope, slope * where_less(margin, 0.0, excess, slope + margin)


@inline
def _squared(margin: Vector) -> tuple[Vector, Vector, Vector]:
    """No likelihood, but the loss of ordinary matrix completion: (x - y)^2 / 2."""
    miss = 1.0 - margin
    return 0.5 * miss * miss, miss, filled(margin, 1.0)


@inline
def link_terms(link: int, margin: Vector) -> tuple[Vector, Vector, Vector]:
    """The loss, slope and curvature of the link with this number."""
    if link == LOGISTIC:
        return _logistic(margin)
    if link == PROBIT:
        return _probit(margin)
    return _squared(margin)


@inline
def cell_terms(link: int, chunk: Chunk, at: int, latent: Vector) -> tuple[Vector, Vector, Vector]:
    """For one trial of each of `LANES` cells: the loss, minus its derivative, and its curvature."""
    sign = load_signs(chunk.codes, at, latent)
    loss, slope, curvature = link_terms(link, sign * latent)
    if len(chunk.dissent):
        share = load(chunk.dissent, at)
        other_loss, other_slope, other_curvature = link_terms(link, 0.0 - sign * latent)
        loss += share * (other_loss - loss)
        slope -= share * (other_slope + slope)
        curvature += share * (other_curvature - curvature)
    return loss, sign * slope, curvature


def steepen(
    margin: Vector, clarity: Vector, steepening: float, derivatives: bool
) -> tuple[Vector, Vector, Vector]:
    """Correct a margin for a blurred link's tails, with two derivatives. Takes arrays too.

    The logistic, averaged over a wide Gaussian, falls like the Gaussian before its own tail takes
    over. `clarity` is the link's scale over the blurred one's: 1 if nothing is uncertain.
    """
    onset = steepening * clarity * (1.0 + clarity) * (1.0 + clarity * clarity)
    rest, extra = 1.0 / (1.0 + onset * margin * margin), 1.0 / clarity - 1.0
    gained = extra * (1.0 - rest)
    steep = margin * (1.0 + gained)
    if not derivatives:
        return steep, steep, steep
    bend = 2.0 * extra * onset * margin * rest * rest * (4.0 * rest - 1.0)
    return steep, 1.0 + gained * (1.0 + 2.0 * rest), bend


steepen_lanes = inline(steepen)


@inline
def blurred_terms(
    link: int, sigma: float, steepening: float, chunk: Chunk, at: int, latent: Vector, scale: Vector
) -> tuple[Vector, Vector, Vector]:
    """`cell_terms` for an uncertain latent value. `scale` is 1 over the blurred link's scale."""
    margin, steep, turn = steepen_lanes(scale * latent, sigma * scale, steepening, True)
    loss, slope, bend = cell_terms(link, chunk, at, margin)
    curvature = scale * scale * maximum(bend * steep * steep - slope * turn, 0.0)
    return loss, scale * steep * slope, curvature


@inline
def gain_of(leverage: Vector) -> Vector:
    return 1.0 / (1.0 - minimum(leverage, MAX_LEVERAGE))


@inline
def worth_of(trials: Vector, leverage: Vector) -> Vector:
    """A cell's trials share its uncertainty, so like a cluster in a survey they count for less."""
    correlation = minimum(math.pi / 2 * leverage, 1.0)
    return trials / (1.0 + maximum(trials - 1.0, 0.0) * correlation)


@kernel
def tabulate_link(link: int, margins: NDArray[np.floating], terms: NDArray[np.floating]) -> None:
    """Write the loss, slope and curvature to three rows. The length is a multiple of `LANES`."""
    for at in range(0, len(margins), LANES):
        loss, slope, curvature = link_terms(link, load(margins, at))
        store(terms, at, loss)
        store(terms, at + len(margins), slope)
        store(terms, at + 2 * len(margins), curvature)
