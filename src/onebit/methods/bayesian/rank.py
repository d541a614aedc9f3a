"""Choosing the rank: drop factors that the data do not support, and add more if all are needed."""

import numpy as np
from numpy.typing import NDArray

from onebit.methods.bayesian.beliefs import NARROWEST
from onebit.methods.bayesian.factorisation import Factorisation
from onebit.model.side import OFFSETS

MOST_CHOSEN = 128 - OFFSETS
NEEDED_EVIDENCE = 3.0  # nats, for a factor of the settled fit
LARGEST_GAP = 20.0  # one with less stays if the next stronger is at most this far ahead
FADED_EVIDENCE = 0.02  # a factor that is below this and falling goes at once
SINKING, RISING = 0.95, 1.15  # a factor whose evidence changes so in a sweep has not settled
GROW_AT_CHANGE = 0.012
# (size, variance) of new factors. The first start large, since small ones fade before the scale
# of nearly separable data is found. Later ones start small, so as not to disturb the fit.
FIRST_START, LATER_START = (0.9, 0.5), (0.3, 0.1)


class RankSearch:
    """Starts the factors, and then adjusts their number unless it is `fixed`."""

    def __init__(self, state: Factorisation, fixed: int | None, rng: np.random.Generator) -> None:
        self._fixed, self._rng = fixed is not None, rng
        self._evidence = np.zeros(0)
        self._holding = self.settled = False
        # With more than half as many factors as lines, they can imitate the answers' own noise.
        self._most = min(MOST_CHOSEN, max(1, min(state.observed_shape) // 2))
        first = min(self._most, NARROWEST - OFFSETS) if fixed is None else fixed
        self._grow(state, first, FIRST_START)

    def grow(self, state: Factorisation, change: float) -> bool:
        """Double the width, if the fit is nearly settled and has needed every factor so far."""
        if self._holding and state.rank < self._most and change < GROW_AT_CHANGE:
            self._grow(state, min(self._most, 2 * state.width - OFFSETS), LATER_START)
            return True
        return False

    def prune(self, state: Factorisation, *, still: bool) -> bool:
        """Drop the factors that have faded, and if the fit has settled those that are weak.

        `still` says that the predictions have stopped moving.
        """
        if self._fixed:
            self.settled = still
            return False
        evidence, earlier = state.evidence(), self._evidence
        strong, sinking = evidence > NEEDED_EVIDENCE, evidence < SINKING * earlier
        self._holding = bool((strong & ~sinking).all())
        self.settled = still and not (strong & (sinking | (evidence > RISING * earlier))).any()
        faded = (evidence < np.minimum(earlier, FADED_EVIDENCE)) & (not state.shaken)
        dropped = _unsupported(evidence) if self.settled else faded
        self._evidence = evidence[~dropped]
        if dropped.any():
            state.drop_factors(dropped)
            self._most = state.rank
        return bool(dropped.any())

    def _grow(self, state: Factorisation, rank: int, start: tuple[float, float]) -> None:
        if rank:
            state.add_factors(rank, *start, self._rng)
        self._evidence = np.zeros(rank)


def _unsupported(evidence: NDArray[np.float64]) -> NDArray[np.bool_]:
    """The weak factors, unless they trail the strong ones closely.

    Real tables have a tail of ever weaker factors, and those help. Noise shows as a gap.
    """
    needed = 2 * NEEDED_EVIDENCE  # for the first, which is the largest of many chances
    for strength in np.sort(evidence)[::-1]:
        if strength >= needed:
            needed = np.clip(strength / LARGEST_GAP, FADED_EVIDENCE, NEEDED_EVIDENCE)
    return evidence < needed
