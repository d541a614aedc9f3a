"""What `fit` asks of a method, and what it gets back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from onebit.engines.interface import Engine
from onebit.links import Link
from onebit.model.diagnostics import Diagnostics
from onebit.model.summary import Summary

Offsets: TypeAlias = Literal["both", "rows", "cols", "none"]
OFFSET_AXES = {"both": (0, 1), "rows": (0,), "cols": (1,), "none": ()}


class Progress(NamedTuple):
    """The state of a running fit, after an iteration."""

    iteration: int
    rank: int
    objective: float
    done: float  # a guess from 0 to 1, by how near the stopping rule is


Reporter: TypeAlias = Callable[[Progress], object]


class Start(NamedTuple):
    """An earlier fit, with its lines in the engine's order. One that it lacked has its prior."""

    posteriors: Sequence[NDArray[np.floating]]
    answered: Sequence[NDArray[np.bool_]]
    link: Link
    diagnostics: Diagnostics
    summary: Summary
    has_posterior: bool
    growth: float  # by what factor the data have changed since its settings were chosen
    unchanged: float  # as in `Summary`, for a fit that keeps them

    @staticmethod
    def age(kept: "Start | None", engine: Engine) -> dict[str, Any]:
        """The fields of `Summary` that say how old a fit's choices are."""
        if kept is None:
            return {"chosen_on": int(engine.counts[0].sum())}
        return {"chosen_on": kept.summary.chosen_on, "unchanged": kept.unchanged}


class Hints(NamedTuple):
    """What is known besides the answers."""

    features: Sequence[NDArray[np.float32] | None] = (None, None)  # a row for each line
    start: Start | None = None


class Estimate(NamedTuple):
    """A fit without its labels. `model.lines` describes the posteriors and the effects' tables."""

    posteriors: Sequence[NDArray[np.floating]]
    link: Link
    diagnostics: Diagnostics
    summary: Summary
    effects: Sequence[NDArray[np.floating] | None] = (None, None)


@dataclass(frozen=True)
class Method(ABC):
    """An estimator with its settings."""

    @property
    def precision(self) -> type[np.floating]:
        """That of the engine that it runs on."""
        return np.float32

    @abstractmethod
    def estimate(
        self, engine: Engine, hints: Hints, rng: np.random.Generator, report: Reporter
    ) -> Estimate:
        """Fit the engine's observations."""
