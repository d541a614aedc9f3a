"""What a fit learned about its posterior as a whole."""

from dataclasses import dataclass

from onebit.errors import require_between, require_whole
from onebit.model.lines import OFFSETS


@dataclass(frozen=True)
class Summary:
    """The numbers that a `Model` needs besides its lines. The defaults suit a point estimate.

    Attributes:
        variance_share: The part of a cell's variance that blurs its probability.
        widening, size_doubt: An interval multiplies a cell's variance by the first, plus the second
            times its squared latent value. Answers tell a line's direction better than its length.
        slope_rank: The dimensions that the slopes add to those of the factors.
        ridge, radius: What holds a point estimate's new line: half its factors' squares times the
            first are added to its summed loss, or they are limited to the second.
        dispersion: By how much repeated trials agreed more than independent ones would.
        random_pattern: Whether the observed cells were found to lie as if at random.
        method: The `repr` of the settings that it was fitted with.
        chosen_on: How many cells were observed when the rank and other settings were last chosen.
        unchanged: At most what share of the cells were among those.
    """

    variance_share: float = 1.0
    widening: float = 1.0
    size_doubt: float = 0.0
    slope_rank: int = 0
    ridge: float | None = None
    radius: float | None = None
    dispersion: float = 1.0
    random_pattern: bool = False
    method: str = ""
    chosen_on: int = 0
    unchanged: float = 1.0

    def __post_init__(self) -> None:
        require_between("variance_share", self.variance_share, 0)
        require_between("widening", self.widening, 0)
        if self.size_doubt:
            require_between("size_doubt", self.size_doubt, 0)
        require_whole("slope_rank", self.slope_rank, 0, OFFSETS)
        require_between("dispersion", self.dispersion, 0)
        require_between("unchanged", self.unchanged, 0)
        require_whole("chosen_on", self.chosen_on, 0)
        for name in "ridge", "radius":
            if getattr(self, name) is not None:
                require_between(name, getattr(self, name), 0)
