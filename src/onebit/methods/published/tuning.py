"""Choosing a setting on held-out answers, along a path of warm-started fits."""

from collections.abc import Callable, Iterable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from onebit.engines.interface import Engine
from onebit.errors import InputError
from onebit.methods.published.lbfgs import Point

Setting = TypeVar("Setting")

HELD_OUT = 0.1
PATH_ROUNDS = 3  # a warm start needs few to rank its setting
LEAST_GAIN = 1e-4  # in held-out loss, for a path to go on
CLEAR_CHANGE = 5e-3  # and for it to have left a flat start


def hold_out(engine: Engine, rng: np.random.Generator) -> tuple[Engine, Engine]:
    kept, held = engine.split(HELD_OUT, int(rng.integers(2**31)))
    if not (kept.trials and held.trials):
        raise InputError("There are too few answers to choose a setting. Give it yourself.")
    return kept, held


class Trial(NamedTuple, Generic[Setting]):
    held_out_loss: float
    setting: Setting
    point: Point


def walk(
    settings: Iterable[Setting],
    attempt: Callable[[Setting, Point], Trial[Setting]],
    start: Point,
    patience: int = 1,
    first_patience: int = 16,
) -> Trial[Setting]:
    """The best of a path of fits, each started from the last. It ends when they stop improving.

    A few heavy cells can take up the first steps, so until there is a clear gain it waits longer.
    """
    remaining = iter(settings)
    first = best = trial = attempt(next(remaining), start)
    failures = 0
    for setting in remaining:
        trial = attempt(setting, trial.point)
        gained = trial.held_out_loss < best.held_out_loss - LEAST_GAIN
        best, failures = (trial, 0) if gained else (best, failures + 1)
        clear = max(first.held_out_loss, trial.held_out_loss) > best.held_out_loss + CLEAR_CHANGE
        if failures >= (patience if clear else first_patience):
            break
    return best
