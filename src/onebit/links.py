"""Links: how a latent value becomes the probability of a yes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from onebit.errors import InputError, require_between
from onebit.kernels import links as compiled
from onebit.kernels.memory import LANES


@dataclass(frozen=True)
class Link:
    """P(yes) = F(latent / sigma), for a symmetric, log-concave distribution function F."""

    sigma: float = 1.0

    cdf: ClassVar[Callable[..., Any]]  # F itself, as a ufunc
    number: ClassVar[int]  # selects this link in the kernels
    blur: ClassVar[float]  # E F(x) for Gaussian x is about F(mean / sqrt(1 + blur * variance))
    steepening: ClassVar[float] = 0.0  # mends that in the tails, as `kernels.links.steepen` says

    def __post_init__(self) -> None:
        require_between("sigma", self.sigma, 1e-9, 1e9)

    def probability(self, latent: ArrayLike, variance: ArrayLike = 0.0) -> NDArray[np.float64]:
        """The probability of a yes, averaged over a Gaussian latent value."""
        single = isinstance(variance, float)  # NumPy takes ten times as long for one number
        spread: Any = variance if single else np.asarray(variance, float)
        scale = 1 / (self.sigma**2 + self.blur * spread) ** 0.5
        margin = scale * (latent if isinstance(latent, float) else np.asarray(latent))
        if self.steepening and (spread if single else spread.any()):
            margin = compiled.steepen(margin, self.sigma * scale, self.steepening, False)[0]
        probability: NDArray[np.float64] = self.cdf(margin)
        return probability

    def information(self, latent: ArrayLike) -> NDArray[np.float64]:
        """Fisher's, of one answer about its latent value."""
        return np.asarray(self.loss_terms(latent)[1] * self.loss_terms(np.negative(latent))[1])

    def loss_terms(self, latent: ArrayLike) -> NDArray[np.float64]:
        """-log P(yes) and its first two derivatives in the latent value, stacked."""
        latent = np.asarray(latent, float)
        margins = np.pad(latent.ravel() / self.sigma, (0, -latent.size % LANES))
        terms = np.empty((3, len(margins)))
        compiled.tabulate_link(self.number, margins, terms.ravel())
        terms *= np.array([[1], [-1 / self.sigma], [1 / self.sigma**2]])
        return terms[:, : latent.size].reshape(3, *latent.shape)


@dataclass(frozen=True)
class Logistic(Link):
    """P(yes) = 1 / (1 + exp(-latent / sigma))."""

    number = compiled.LOGISTIC
    blur = compiled.LOGIT_BLUR
    steepening = 0.0174  # the cubic term of logit(Phi(x)), in logits
    cdf = special.expit


@dataclass(frozen=True)
class Probit(Link):
    """P(yes) = Phi(latent / sigma): the sign of the latent value plus Gaussian noise."""

    number = compiled.PROBIT
    blur = 1.0
    cdf = special.ndtr


@dataclass(frozen=True)
class Linear(Link):
    """P(yes) = (latent + 1) / 2, clipped. Only `SquaredLoss` uses it, by least squares."""

    number = compiled.SQUARED
    blur = 0.0

    @staticmethod
    def cdf(margin: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.clip((margin + 1) / 2, 0, 1)


LINKS: dict[str, type[Link]] = {"logistic": Logistic, "probit": Probit, "linear": Linear}


def require_link(link: object) -> None:
    if not isinstance(link, Link) or isinstance(link, Linear):
        raise InputError(f"`link` must be onebit.Logistic() or onebit.Probit(), not {link!r}.")
