"""What `fit` asks of a method, and what it gets back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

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


class Estimate(NamedTuple):
    """A fit without its labels. `model.side.Side` describes the posteriors."""

    posteriors: Sequence[NDArray[np.floating]]
    link: Link
    diagnostics: Diagnostics
    summary: Summary = Summary()


@dataclass(frozen=True)
class Method(ABC):
    """An estimator with its settings."""

    @property
    def precision(self) -> type[np.floating]:
        """That of the engine that it runs on."""
        return np.float32

    @abstractmethod
    def estimate(self, engine: Engine, rng: np.random.Generator, report: Reporter) -> Estimate:
        """Fit the engine's observations."""
