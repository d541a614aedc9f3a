"""How much each column's answer would tell about a row."""

import numpy as np
from numpy.typing import NDArray

from onebit.links import Link


def information(
    row: NDArray[np.floating], cols: NDArray[np.floating], link: Link
) -> NDArray[np.float64]:
    """By how many nats each answer should lower the row's log-loss, summed over all the columns.

    So an answer counts for what it says of the others. Only the row's own doubt can be removed.
    That of a column acts as noise, so a column of which little is known tells little.
    """
    (mean, variance), means = row.astype(np.float64), cols[:, 0].astype(np.float64)
    doubt = means**2 @ variance + cols[:, 1] @ (mean**2 + variance)
    stretch = np.sqrt(1 + link.blur * doubt / link.sigma**2)
    fisher = link.information(means @ mean / stretch) / stretch**2
    moves = means * variance  # of the row's mean, for a unit of each answer's score
    stakes = (means.T * fisher) @ means
    return np.asarray(fisher * np.vecdot(moves @ stakes, moves) / 2)
