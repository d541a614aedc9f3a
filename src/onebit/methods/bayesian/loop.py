"""Sweeping until a fit has settled, with momentum, and undoing any sweep that is not sound."""

import math
from collections.abc import Callable

import numpy as np

from onebit.methods.bayesian.factorisation import Factorisation
from onebit.methods.bayesian.monitor import Monitor
from onebit.methods.interface import Progress, Reporter
from onebit.model.diagnostics import Diagnostics

MOMENTUM = 0.78


def sweep_until_settled(
    state: Factorisation,
    monitor: Monitor,
    adjust: Callable[[Factorisation], bool],
    max_sweeps: int,
    report: Reporter,
) -> tuple[Factorisation, Diagnostics]:
    """`adjust` may change the state after each sweep, and says whether it has settled."""
    last_sound = state.copy()
    history: list[float] = []
    converged = False
    while len(history) < max_sweeps and not converged:
        loss = state.sweep(monitor.step)
        if not monitor.accepts(loss):
            state = last_sound.copy()
            state.engine.forget_scores()
            monitor.restart(state)
            history.append(history[-1] if history else math.log(2))
            continue
        history.append(loss)
        monitor.observe(state)
        report(Progress(len(history), state.rank, loss, _share_done(monitor)))

        rank = state.rank
        converged = adjust(state) and state.rank == rank
        if monitor.drifting and state.rank == rank:
            state, last_sound = state.extrapolated(last_sound, MOMENTUM), state
        else:
            last_sound = state.copy()
    return last_sound, Diagnostics(converged, len(history), history[-1], None, tuple(history))


def _share_done(monitor: Monitor) -> float:
    """The change falls about geometrically, from near 0.1 to `tol`."""
    fallen = np.log(max(monitor.change, monitor.tol) / 0.1)
    return float(np.clip(fallen / np.log(monitor.tol / 0.11), 0, 1))
