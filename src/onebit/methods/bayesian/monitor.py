"""Watching a fit: has it settled, is it swinging or running away, and how long may its steps be?

Message passing has no objective that must fall. So the monitor watches the predictions for a fixed
sample of cells, which also ignores rotations and rescalings of the factors that change nothing.
"""

import math

import numpy as np

from onebit.methods.bayesian.factorisation import Factorisation

PROBES = 2048
SHORTEST_STEP = 0.1
FASTEST_FALL = 0.55  # a change that once falls faster may be a turning point, or a pause
# Cosines between two successive changes of the predictions.
SWINGING, DRIFTING, STEADY = -0.65, 0.1, 0.8


class Monitor:
    def __init__(
        self, state: Factorisation, tol: float, rng: np.random.Generator, *, resumed: bool = False
    ) -> None:
        self.tol, self._sweeps_due = tol, 2 * resumed  # the first has no scores for its cavities
        self._fastest_fall = 0.0 if resumed else FASTEST_FALL  # new answers are taken up at once
        # Busy lines are probed as often as they answer, whatever the order of the input.
        self._rows, self._cols = (
            rng.choice(len(counts), PROBES, p=counts / counts.sum()).astype(np.int32)
            for counts in state.engine.counts
        )
        self._move = np.zeros(PROBES)
        self._losses: list[float] = []
        self.step, self.change, self._measured, self._cosine = 1.0, 0.0, 0.0, 0.0
        self.rebase(state)

    @property
    def drifting(self) -> bool:
        """Whether the last two sweeps moved the same way, so that momentum will help."""
        return self._cosine > DRIFTING

    @property
    def still(self) -> bool:
        """Whether the predictions have stopped moving."""
        return self.change < self.tol and self._sweeps_due <= 0

    def rebase(self, state: Factorisation) -> None:
        """Measure the next change from this state."""
        self._predicted = state.probabilities(self._rows, self._cols)

    def restart(self, state: Factorisation) -> None:
        """Forget the course so far, after a jump."""
        self._losses.clear()
        self._move[:] = 0
        self.rebase(state)

    def accepts(self, loss: float) -> bool:
        """Whether a sweep was sound. If not, steps are halved and the caller goes back."""
        # The first loss after a jump comes from stale scores, and is no yardstick.
        if loss < 1.25 * min(self._losses[1:], default=math.inf) + 0.02:
            self._losses.append(loss)
            return True
        self.step = max(self.step / 2, SHORTEST_STEP)
        return False

    def observe(self, state: Factorisation) -> None:
        """Measure a sweep's change, and shorten or lengthen the step."""
        self._sweeps_due -= 1
        before, earlier_move = self._predicted, self._move
        self.rebase(state)
        move = self._move = self._predicted - before
        # Against the spread of an answer, so that rare yeses are held to the same standard.
        rate = float(self._predicted.mean())
        spread = 2 * math.sqrt(max(rate * (1 - rate), 1e-6))
        change = math.sqrt(move @ move / PROBES) / spread / self.step
        self.change, self._measured = max(change, self._fastest_fall * self._measured), change

        lengths = math.sqrt((move @ move) * (earlier_move @ earlier_move))
        self._cosine = float(move @ earlier_move) / lengths if lengths else 0.0
        if self._cosine < SWINGING and len(self._losses) > 2:
            self.step = max(0.7 * self.step, SHORTEST_STEP)
        elif self._cosine > STEADY:
            self.step = min(1.15 * self.step, 1.0)
