"""When an earlier model is a sound start, and how little is then left to do."""

from onebit.engines.interface import AXES
from onebit.errors import InputError
from onebit.methods.interface import OFFSET_AXES, Offsets, Start
from onebit.model.diagnostics import Diagnostics
from onebit.model.lines import OFFSETS, VARIANCE

MOST_GROWTH = 1.3  # of the data, for an earlier model's rank to be kept
MOST_LOSS_CHANGE = 0.02  # with no growth; past it, that model was of other answers
SMALL_GROWTH, LOOSEST = 0.22, 4.0


def can_resume(start: Start, rank: int | None, offsets: Offsets, settings: str) -> bool:
    """Whether it has the coordinates that a method with these settings would learn."""
    if not start.has_posterior:
        raise InputError("The default method can only `start` from a model of its own.")
    free = [(side[-1, VARIANCE, :OFFSETS] > 0).tolist() for side in start.posteriors]
    has_offset = [axis in OFFSET_AXES[offsets] for axis in AXES]
    wanted = [
        [has and (at == axis or rank is None) for at, has in enumerate(has_offset)] for axis in AXES
    ]
    if rank is not None:
        return free == wanted and rank == start.posteriors[0].shape[2] - OFFSETS
    # Free slopes show that its rank was chosen. Without offsets there are none to show it.
    chosen = any(has_offset) or start.summary.method == settings
    return free == wanted and chosen and start.growth <= MOST_GROWTH


def looseness(start: Start) -> float:
    """A factor for `tol`. After little growth, two sweeps do nearly all that there is."""
    return min(max(SMALL_GROWTH / max(start.growth - 1, 1e-9), 1), LOOSEST)


def was_of_these_answers(start: Start, resumed: Diagnostics) -> bool:
    moved = abs(resumed.objective - start.diagnostics.objective)
    return moved < MOST_LOSS_CHANGE * start.growth**4
