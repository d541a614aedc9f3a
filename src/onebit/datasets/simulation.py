"""Answers drawn from a known low-rank matrix."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from onebit.data.observations import Observations
from onebit.errors import InputError, require_between, require_whole
from onebit.limits import require_memory, require_shape
from onebit.links import Link, Logistic, require_link

BLOCK = 2**15
BYTES_PER_DRAW = 48


@dataclass(frozen=True, eq=False)
class Truth:
    """The matrix `row_factors @ col_factors.T` of a simulation. `np.asarray` builds it whole."""

    row_factors: NDArray[np.float64]
    col_factors: NDArray[np.float64]
    link: Link

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.row_factors), len(self.col_factors)

    def latent(self, rows: ArrayLike, cols: ArrayLike) -> NDArray[np.float64]:
        """The true value before the link."""
        rows, cols = np.broadcast_arrays(rows, cols)
        values = np.empty(rows.size)
        for start in range(0, rows.size, BLOCK):
            part = slice(start, start + BLOCK)
            left = self.row_factors.take(rows.flat[part], axis=0)
            values[part] = np.vecdot(left, self.col_factors.take(cols.flat[part], axis=0))
        return values.reshape(rows.shape)

    def predict(self, rows: ArrayLike, cols: ArrayLike) -> NDArray[np.float64]:
        """The true probability of a yes."""
        return self.link.probability(self.latent(rows, cols))

    def __array__(self, dtype: None = None, copy: None = None) -> NDArray[np.float64]:
        require_memory(8.0 * self.shape[0] * self.shape[1], "The whole matrix", "Use `latent`.")
        return self.row_factors @ self.col_factors.T


def simulate(
    shape: tuple[int, int] = (200, 200),
    rank: int = 3,
    observed: float = 0.5,
    link: Link = Logistic(),
    sampling: Literal["uniform"] | ArrayLike | tuple[ArrayLike, ArrayLike] = "uniform",
    seed: int = 0,
    *,
    scale: float = 2.0,
    offsets: float = 0.0,
) -> tuple[Observations, Truth]:
    """Draw a matrix with Gaussian factors, and yes/no answers for some of its cells.

    Args:
        shape: The numbers of rows and columns, which are labelled from 0.
        rank: The number of factors. 0 gives pure noise.
        observed: The number of answers, as a share of the cells.
        link: How a latent value becomes a probability.
        sampling: "uniform" draws cells without replacement. To draw with replacement, give a
            matrix of relative chances, or a pair: the chances of the rows, and of the columns.
        seed: Seeds everything.
        scale: The standard deviation of the low-rank part.
        offsets: The standard deviation of the row offsets, and of the column offsets.
    """
    require_shape(shape)
    require_whole("rank", rank, 0, min(shape))
    require_between("observed", observed, 0)
    require_whole("seed", seed, 0)
    require_link(link)
    require_between("scale", scale, 0)
    if offsets:
        require_between("offsets", offsets, 0)
    count = max(1, round(observed * int(shape[0]) * int(shape[1])))
    needed = BYTES_PER_DRAW * count + 8.0 * (rank + 2) * sum(shape)
    require_memory(
        needed, f"Simulating {count:,} answers", "Lower `observed`, a share of the cells."
    )

    rng = np.random.default_rng(seed)
    spread = np.sqrt(scale / np.sqrt(max(rank, 1)))
    left, right = (rng.normal(0, spread, (size, rank)) for size in shape)
    if offsets:
        left = np.column_stack([left, rng.normal(0, offsets, shape[0]), np.ones(shape[0])])
        right = np.column_stack([right, np.ones(shape[1]), rng.normal(0, offsets, shape[1])])
    truth = Truth(left, right, link)
    return draw_answers(truth, count, sampling, rng), truth


def draw_answers(
    truth: Truth, count: int, sampling: object, rng: np.random.Generator
) -> Observations:
    """Sample cells as `simulate` does, and an answer in each."""
    rows, cols = _draw_cells(truth.shape, count, sampling, rng)
    answers = rng.random(count) < truth.predict(rows, cols)
    return Observations(rows, cols, answers, shape=truth.shape)


def _draw_cells(
    shape: tuple[int, int], count: int, sampling: object, rng: np.random.Generator
) -> tuple[NDArray[np.int64], ...]:
    def draw(chances: object, sizes: tuple[int, ...]) -> NDArray[np.int64]:
        weights = np.asarray(chances, float)
        if weights.shape != sizes or not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
            raise InputError(
                f"`sampling` needs chances of shape {sizes}, none negative, not all 0."
            )
        return rng.choice(weights.size, count, p=weights.ravel() / weights.sum())

    cells = int(shape[0]) * int(shape[1])
    if isinstance(sampling, tuple) and len(sampling) == len(shape):
        return tuple(draw(chances, (size,)) for chances, size in zip(sampling, shape, strict=True))
    if not isinstance(sampling, str):
        return np.divmod(draw(sampling, tuple(shape)), shape[1])
    if sampling != "uniform":
        raise InputError(f'`sampling` must be "uniform" or hold chances, not {sampling!r}.')
    if count > cells:
        raise InputError('`observed` is a share of the cells, so "uniform" takes at most 1.')
    return np.divmod(rng.choice(cells, count, replace=False), shape[1])
