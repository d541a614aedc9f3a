"""What a fit learned about its posterior as a whole."""

from dataclasses import dataclass

from onebit.errors import require_between, require_whole
from onebit.model.side import OFFSETS


@dataclass(frozen=True)
class Summary:
    """The numbers that a `Model` needs besides its lines. The defaults suit a point estimate.

    Attributes:
        variance_share: The part of a cell's variance that blurs its probability.
        widening, size_doubt: An interval multiplies a cell's variance by the first, plus the second
            times its squared latent value. Answers tell a line's direction better than its length.
        slope_rank: The dimensions that the slopes add to those of the factors.
    """

    variance_share: float = 1.0
    widening: float = 1.0
    size_doubt: float = 0.0
    slope_rank: int = 0

    def __post_init__(self) -> None:
        require_between("variance_share", self.variance_share, 0)
        require_between("widening", self.widening, 0)
        if self.size_doubt:
            require_between("size_doubt", self.size_doubt, 0)
        require_whole("slope_rank", self.slope_rank, 0, OFFSETS)
