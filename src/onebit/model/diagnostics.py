"""How a fit ended."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Diagnostics:
    """Whether to trust a fit.

    Attributes:
        converged: Whether the stopping rule was met.
        iterations: How many iterations ran. For `Bayesian` they are sweeps.
        objective: That of the returned iterate: the last in `history`, if the fit converged.
        gap: For a convex method, a bound on how far `objective` is above the optimum.
        history: The objective after each iteration. For `Bayesian` it is the mean loss of each
            answer, predicted with its own effect removed. That flatters short rows, so it is no
            held-out score.
        chosen: The settings that were left out, and the values that held-out answers chose.
    """

    converged: bool
    iterations: int
    objective: float
    gap: float | None
    history: tuple[float, ...] = field(repr=False)
    chosen: dict[str, float] = field(default_factory=dict)

    @property
    def ending(self) -> str:
        return f"{'' if self.converged else 'NOT '}converged after {self.iterations} iterations"
