"""Choosing the rank: drop factors that the data do not support, and add more if all are needed."""

import numpy as np

from onebit.methods.bayesian.beliefs import NARROWEST
from onebit.methods.bayesian.factorisation import Factorisation
from onebit.model.side import OFFSETS

MOST_CHOSEN = 128 - OFFSETS
NEEDED_EVIDENCE = 3.0  # nats, for a factor of the settled fit
FADED_EVIDENCE = 0.1  # a factor that is below this and falling goes at once
SHAKEN_SWEEPS = 2  # evidence swings for this long after factors are added
GROW_AT_CHANGE = 5e-3
# (size, variance) of new factors. The first start large, since small ones fade before the scale
# of nearly separable data is found. Later ones start small, so as not to disturb the fit.
FIRST_START, LATER_START = (0.5, 0.5), (0.2, 0.15)


class RankSearch:
    """Starts the factors, and then adjusts their number unless it is `fixed`."""

    def __init__(self, state: Factorisation, fixed: int | None, rng: np.random.Generator) -> None:
        self._fixed, self._rng = fixed is not None, rng
        # With more than half as many factors as lines, they can imitate the answers' own noise.
        self._most = min(MOST_CHOSEN, max(1, min(state.observed_shape) // 2))
        first = min(self._most, NARROWEST - OFFSETS) if fixed is None else fixed
        self._grow(state, first, FIRST_START)

    def grow(self, state: Factorisation, change: float) -> bool:
        """Double the width, if the fit is nearly settled and has needed every factor so far."""
        wanted = not self._fixed and state.rank < self._most and change < GROW_AT_CHANGE
        if wanted and state.evidence().min(initial=np.inf) > NEEDED_EVIDENCE:
            self._grow(state, min(self._most, 2 * state.width - OFFSETS), LATER_START)
            return True
        return False

    def prune(self, state: Factorisation, *, settled: bool) -> bool:
        """Drop the factors that have faded, and in a settled fit those that are weak."""
        if self._fixed:
            return False
        evidence, self._age = state.evidence(), self._age + 1
        fading = (evidence < np.minimum(self._evidence, FADED_EVIDENCE)) & (
            self._age > SHAKEN_SWEEPS
        )
        dropped = evidence < NEEDED_EVIDENCE if settled else fading
        self._evidence = evidence[~dropped]
        if dropped.any():
            state.drop_factors(dropped)
            self._most = state.rank
        return bool(dropped.any())

    def _grow(self, state: Factorisation, rank: int, start: tuple[float, float]) -> None:
        if rank:
            state.add_factors(rank, *start, self._rng)
        self._evidence, self._age = np.zeros(rank), 0
