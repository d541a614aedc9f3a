"""Whether the slopes, which multiply the other side's offsets, add to the rank.

A slope that is a mix of its side's factors only says that those and the offsets go together. What
is left of it adds a dimension to the matrix, and like a factor it must earn that.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from onebit.engines.interface import AXES
from onebit.model.lines import MEAN, OFFSETS, VARIANCE

Floats: TypeAlias = NDArray[np.float32]

NEEDED_DEVIATIONS = 3.5  # of a slope's effect, above what chance gives
FEWEST_CHANCES = 8  # keeps that test strict where the lines say next to nothing


def settle_slopes(
    posteriors: list[Floats], observed: list[NDArray[np.bool_]], least_effect: float
) -> int:
    """Count the slopes that add a dimension, and edit the others so that they add none.

    The posteriors are finished ones, whose last line has the prior's variance. If `least_effect`
    is zero, no slope is tested.
    """
    added, lift = 0, np.zeros(posteriors[0].shape[2], np.float32)
    for axis in AXES:
        own, other, slope = posteriors[axis], posteriors[1 - axis], 1 - axis
        if not own[-1, VARIANCE, slope]:
            continue
        seen, partners_seen = (np.flatnonzero(observed[at]) for at in (axis, 1 - axis))
        mix, rest = _regress(own[:, MEAN, slope], _factors(own, axis, lift), seen)

        # The rest multiplies the partners' offsets, of which their other coordinates span a part.
        offsets = other[:, MEAN, slope]
        partners = other[:, MEAN] + np.outer(offsets, mix)
        partners[:, own[-1, VARIANCE] == 0] = partners[:, slope] = 0
        spanned, apart = _regress(offsets, partners, partners_seen)
        novelty = (apart[partners_seen] ** 2).sum() / ((offsets[partners_seen] ** 2).sum() + 1e-30)

        variance = own[seen, VARIANCE, slope]
        share = np.maximum(1 - variance / own[-1, VARIANCE, slope], 0)
        effect = novelty * (share / variance * rest[seen] ** 2).sum()
        deviation = np.sqrt(2 * ((share**4).sum() + FEWEST_CHANCES))
        by_chance = (share**2).sum() + NEEDED_DEVIATIONS * deviation
        if not least_effect or effect > max(by_chance, least_effect):
            added += 1
        else:
            own[:, MEAN] += np.outer(rest, spanned)
            own[:, MEAN, slope], lift = _factors(own, axis, lift) @ mix, mix
    factors = posteriors[0].shape[2] - OFFSETS
    return min(added, min(int(lines.sum()) for lines in observed) - factors)


def _factors(posterior: Floats, axis: int, lift: Floats) -> Floats:
    """A constant and the factors, with the offset's part in them if the other slope is a mix."""
    factors = posterior[:, MEAN] + np.outer(posterior[:, MEAN, axis], lift)
    factors[:, axis], factors[:, 1 - axis] = 0, 1
    return factors


def _regress(target: Floats, basis: Floats, lines: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """Least squares over these lines: the coefficients, and the residual of every line."""
    seen = basis[lines]
    coefficients = np.linalg.lstsq(seen.T @ seen, target[lines] @ seen, rcond=1e-6)[0]
    coefficients = (coefficients * seen.any(axis=0)).astype(np.float32)
    return coefficients, target - basis @ coefficients
