"""How much each column's answer would tell about a row."""

import numpy as np
from numpy.typing import NDArray

from onebit.links import Link


def information(
    row: NDArray[np.floating], cols: NDArray[np.floating], link: Link
) -> NDArray[np.float64]:
    """In nats, by how much each answer would be expected to narrow the row's posterior.

    Only the row's own doubt can be removed. That of a column acts as noise, so a column of which
    little is known tells little.
    """
    mean, variance = row.astype(np.float64)
    from_row = cols[:, 0] ** 2 @ variance
    from_col = cols[:, 1] @ (mean**2 + variance)
    stretch = np.sqrt(1 + link.blur * (from_row + from_col) / link.sigma**2)
    latent = cols[:, 0] @ mean / stretch
    fisher = link.loss_terms(latent)[1] * link.loss_terms(-latent)[1] / stretch**2
    return np.asarray(-0.5 * np.log1p(-fisher * from_row))
