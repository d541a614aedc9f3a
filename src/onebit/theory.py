"""The constants and rates of the two papers. An unknown universal constant is taken as 1.

Ni and Gu is "Optimal Statistical and Computational Rates for One Bit Matrix Completion" (2016).
Salmon et al. is "Adaptive One-Bit Matrix Completion", by Salmon, Lafond, Klopp and Moulines.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from onebit.errors import InputError, require_between, require_whole
from onebit.limits import require_shape
from onebit.links import Link, Logistic, require_link

DIAMETER = 4.0  # Theorem 3.5's D: the squared distance from a unit rank-1 matrix to its negative


class LinkConstants(NamedTuple):
    """Bounds on a link f over |x| <= alpha: three of Ni and Gu's, then three of Salmon et al.'s."""

    gamma_alpha: float  # the loss's least curvature
    mu_alpha: float  # its greatest
    L_alpha: float  # sup f' / (f (1 - f))
    M_gamma: float  # sup 2 |log f|
    L_gamma: float  # sup f' / f
    K_gamma: float  # inf f'^2 / (8 f (1 - f))


class SamplingConstants(NamedTuple):
    """How far sampling is from uniform, for which both are 1."""

    mu: float  # every cell's chance is at least 1 / (mu m n)
    nu: float  # no row's or column's chance passes nu / min(m, n)


UNIFORM = SamplingConstants(1, 1)


def link_constants(link: Link, alpha: float) -> LinkConstants:
    require_link(link)
    require_between("alpha", alpha, 0)
    loss, slope, curvature = link.loss_terms(np.linspace(-alpha, alpha, 2001))
    towards_yes, towards_no = -slope, -slope[::-1]  # f' / f and f' / (1 - f), by symmetry
    return LinkConstants(
        float(curvature.min()),
        float(curvature.max()),
        float((towards_yes + towards_no).max()),
        float(2 * loss.max()),
        float(towards_yes.max()),
        float((towards_yes * towards_no).min() / 8),
    )


def sampling_constants(chances: ArrayLike | tuple[ArrayLike, ArrayLike]) -> SamplingConstants:
    """From a matrix of each cell's relative chance, or a pair: the rows' and the columns'."""
    if isinstance(chances, tuple) and len(chances) == 2:
        chances = np.outer(np.asarray(chances[0]), np.asarray(chances[1]))
    chances = np.asarray(chances, float)
    if chances.ndim != 2 or not (chances.min() >= 0 and chances.sum() > 0):
        raise InputError("`chances` must be a matrix with no negative entry, and not all zero.")
    chances = chances / chances.sum()
    busiest = max(chances.sum(axis=0).max(), chances.sum(axis=1).max())
    mu = 1 / (chances.min() * chances.size) if chances.min() else math.inf
    return SamplingConstants(float(mu), float(busiest * min(chances.shape)))


def minimax_rate(shape: tuple[int, int], rank: int, observations: int) -> float:
    """sqrt(r n / N), with n the longer side. No method's root mean square error falls faster."""
    _require_problem(shape, rank, observations)
    return math.sqrt(rank * max(shape) / observations)


def statistical_error(shape: tuple[int, int], rank: int, observations: int, alpha: float) -> float:
    """Ni and Gu's Theorem 3.3: the root mean square error of the rank-constrained optimum."""
    require_between("alpha", alpha, 0)
    return max(1, alpha) * minimax_rate(shape, rank, observations) * math.sqrt(math.log(max(shape)))


def contraction(link: Link, alpha: float, singular_values: ArrayLike) -> float:
    """Theorem 3.5's kappa: the share of the excess loss that a step of Algorithm 1 should leave.

    `singular_values` are those of the optimum.
    """
    values, constants = np.asarray(singular_values, float), link_constants(link, alpha)
    if not values.any():
        raise InputError("`singular_values` must have one above 0.")
    gain = 2 * constants.gamma_alpha * values.sum() ** 2
    return 1 - min(0.5, float(gain / (constants.mu_alpha * DIAMETER**2 * np.count_nonzero(values))))


def optimization_error(kappa: float, steps: ArrayLike, first_excess: float) -> NDArray[np.float64]:
    """Theorem 3.5: the loss above the optimum after some steps, given that at X = 0."""
    return np.asarray(first_excess * kappa ** np.asarray(steps, float))


def total_error(
    shape: tuple[int, int],
    rank: int,
    observations: int,
    alpha: float,
    excess: float,
    link: Link = Logistic(),
) -> float:
    """Theorem 3.6: the root mean square error of an iterate whose *mean* loss has this excess."""
    curvature = link_constants(link, alpha).gamma_alpha
    return statistical_error(shape, rank, observations, alpha) + math.sqrt(excess / curvature)


def theorem_lam(
    shape: tuple[int, int], observations: int, alpha: float, link: Link = Logistic(), nu: float = 1
) -> float:
    """The penalty of Salmon et al.'s Theorem 1. It is so large that it gives the zero matrix."""
    _require_problem(shape, 1, observations)
    spread = math.sqrt(2 * nu * math.log(sum(shape)) / (min(shape) * observations))
    return 6 * link_constants(link, alpha).L_gamma * spread


def kl_bound(
    shape: tuple[int, int],
    rank: int,
    observations: int,
    alpha: float,
    link: Link = Logistic(),
    sampling: SamplingConstants = UNIFORM,
) -> float:
    """Salmon et al.'s Theorem 1: the KL divergence of the estimate at `theorem_lam`."""
    _require_problem(shape, rank, observations)
    if not isinstance(sampling, SamplingConstants):
        raise InputError("`sampling` must be the result of `sampling_constants`.")
    constants, (mu, nu) = link_constants(link, alpha), sampling
    rate = math.log(sum(shape)) / observations
    dimension = 2 * math.prod(shape) * rank / constants.K_gamma
    fast = dimension * nu * mu**2 * constants.L_gamma**2 * rate / min(shape)
    return max(fast, mu * 8 * math.e * constants.M_gamma * math.sqrt(rate))


def _require_problem(shape: tuple[int, int], rank: int, observations: int) -> None:
    require_shape(shape)
    require_whole("rank", rank, 1, min(shape))
    require_between("observations", observations, 0)
