"""Choosing the rank: drop factors that the data do not support, and add more if all are needed."""

import numpy as np
from numpy.typing import NDArray

from onebit.methods.bayesian.beliefs import NARROWEST
from onebit.methods.bayesian.factorisation import Factorisation
from onebit.model.lines import OFFSETS

MOST_CHOSEN = 128 - OFFSETS
STRONG_EVIDENCE, SURE_EVIDENCE = 3.0, 10.0  # nats; noise can reach the first, but hardly the second
LEAST_GAP, LARGEST_GAP = 16.0, 40.0  # how far an unsure factor may trail the next stronger one
# A factor that is falling goes at once if it is below this, or this far behind all the strong ones.
FADED_EVIDENCE, PLAIN_GAP = 0.02, 1000.0
FAINT_EVIDENCE = 1.0  # factors that end below this are the tail of a real table, not a true rank
SINKING, RISING = 0.95, 1.4  # a factor whose evidence changes so in a sweep has not settled
GROW_AT_CHANGE = 0.02
# (size, variance) of new factors. The first start large, since small ones fade before the scale
# of nearly separable data is found. Later ones start small, so as not to disturb the fit.
FIRST_START, LATER_START = (0.62, 0.2), (0.3, 0.06)


class RankSearch:
    """Starts the factors, and then adjusts their number unless it is `fixed`."""

    def __init__(self, state: Factorisation, fixed: int | None, rng: np.random.Generator) -> None:
        self._fixed, self._rng = fixed is not None, rng
        self._evidence = np.zeros(0)
        self._holding = self.settled = False
        # With more than half as many factors as lines, they can imitate the answers' own noise.
        self._most = min(MOST_CHOSEN, max(1, min(state.observed_shape) // 2))
        # Past a factor for each answer of the usual line, its variance is mostly counted twice.
        self._usual_answers = min(map(_usual_count, state.engine.counts))
        first = min(self._most, NARROWEST - OFFSETS) if fixed is None else fixed
        self._grow(state, first, FIRST_START)

    def grow(self, state: Factorisation, change: float) -> bool:
        """Double the width, if the fit is nearly settled and has needed every factor so far."""
        wider = min(self._most, 2 * state.width - OFFSETS)
        if self._holding and state.rank < wider <= self._usual_answers and change < GROW_AT_CHANGE:
            self._grow(state, wider, LATER_START)
            return True
        return False

    def prune(self, state: Factorisation, *, still: bool) -> bool:
        """Drop the factors that have faded, and if the fit has settled those that are weak.

        `still` says that the predictions have stopped moving.
        """
        if self._fixed:
            self.settled, self._evidence = still, state.evidence()
            return False
        evidence, earlier = state.evidence(), self._evidence
        strong, sinking = evidence > STRONG_EVIDENCE, evidence < SINKING * earlier
        self._holding = bool((strong & ~sinking).all())
        self.settled = still and not (strong & (sinking | (evidence > RISING * earlier))).any()
        outclassed = min(evidence[strong], default=0.0) / PLAIN_GAP
        faint = np.clip(outclassed, FADED_EVIDENCE, STRONG_EVIDENCE)
        faded = (evidence < np.minimum(earlier, faint)) & (not state.shaken)
        dropped = _unsupported(evidence) if self.settled else faded
        self._evidence = evidence[~dropped]
        if dropped.any():
            state.drop_factors(dropped)
            self._most = state.rank
        return bool(dropped.any())

    @property
    def least_slope_effect(self) -> float:
        """What a slope needs to follow the factors: nothing, if they end in a faint tail."""
        weakest = float(min(self._evidence, default=STRONG_EVIDENCE))
        return weakest if weakest >= FAINT_EVIDENCE else 0.0

    def _grow(self, state: Factorisation, rank: int, start: tuple[float, float]) -> None:
        if rank > state.rank:
            state.add_factors(rank, *start, self._rng)
        self._evidence = np.zeros(rank)


def _usual_count(counts: NDArray[np.int64]) -> int:
    """The median over the answers of how many their line has."""
    answers = np.cumsum(np.bincount(counts, weights=counts))
    return int(np.searchsorted(answers, answers[-1] / 2))


def _unsupported(evidence: NDArray[np.float64]) -> NDArray[np.bool_]:
    """The weak factors, unless together they trail the stronger ones closely.

    Real tables have a tail of ever weaker factors, and those help. Noise shows as a gap,
    wider than the span of the factors above it.
    """
    falling = np.sort(evidence)[::-1]
    needed = SURE_EVIDENCE
    for strength, with_weaker in zip(falling, np.cumsum(falling[::-1])[::-1], strict=True):
        if with_weaker < needed:
            return evidence <= float(strength)
        gap = np.clip(falling[0] / max(strength, FADED_EVIDENCE), LEAST_GAP, LARGEST_GAP)
        needed = np.clip(strength / gap, FADED_EVIDENCE, SURE_EVIDENCE)
    return np.zeros(len(evidence), bool)
