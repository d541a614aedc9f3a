"""Where a real table departs from the large, sparse, random one that the sweep is exact for.

The constants were chosen on held-out answers of real and simulated tables.
"""

import math
from typing import NamedTuple

# A full table needs all of an answer's leverage undone, and a sparse random one none. But with too
# little, very many short lines let factors grow from noise, each fitting the answers to one
# partner. So it is all undone for lines this short, and ever more of it past this aspect.
LEAST_LEVERAGE, SHORT_LINE, SLENDER = 0.5, 25, 64
# With few partners the full drag shuts off weak factors at a sharp threshold, which the exact
# posterior does not have.
RELIEF, MOST_RELIEF = 1.1, 0.3


class Correction(NamedTuple):
    """As in `kernels.sweep.Settings`."""

    partner_leverage: float
    line_leverage: float
    drag_share: float


def corrections(cells: int, shape: list[int]) -> list[Correction]:
    """For the rows and for the columns. `shape` counts only the lines with answers."""
    density = cells / math.prod(shape)
    spared = (1 - density**3) * min(1, SLENDER * min(shape) / max(shape)) ** 0.5
    leverage = 1 - (1 - LEAST_LEVERAGE) * spared
    return [
        Correction(
            partner_leverage=leverage,
            line_leverage=leverage * min(1, SHORT_LINE * lines / cells),
            drag_share=1 - min(MOST_RELIEF, RELIEF * math.sqrt(density / partners)),
        )
        for lines, partners in (shape, shape[::-1])
    ]
