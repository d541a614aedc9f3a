"""Which observations to hold out."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from onebit.data.cells import Cells
from onebit.errors import InputError, require_between, require_choice, require_whole

By: TypeAlias = Literal["cell", "row", "time"]

UNITS = {"cell": "observed cells", "row": "rows with answers", "time": "different times"}


def held_out(cells: Cells, share: float, seed: int, by: By) -> NDArray[np.bool_]:
    """Each observation draws a lot, and the lowest are held out. Equal lots stay together."""
    require_between("test", share, 0, 1)
    require_whole("seed", seed, 0)
    require_choice("by", by, UNITS)
    if by == "time":
        lots = _latest_first(cells)
    else:
        lots = scrambled(
            cells.keys() if by == "cell" else cells.positions[0].astype(np.int64), seed
        )
    if len(lots) == 0 or lots.min() == lots.max():
        raise InputError(f"Splitting needs at least two {UNITS[by]}.")
    last = max(round(share * len(lots)), 1) - 1
    return np.asarray(lots <= min(np.partition(lots, last)[last], lots.max() - 1))


def _latest_first(cells: Cells) -> NDArray[Any]:
    """A repeated cell goes by its last answer, so that none is trained on from the future."""
    if cells.time is None:
        raise InputError("The answers have no times to split by. Name their column in `time`.")
    cell_of = np.unique(cells.keys(), return_inverse=True)[1]
    lots = np.full(len(cell_of), len(cell_of))
    np.minimum.at(lots, cell_of, np.unique(-cells.time, return_inverse=True)[1])
    return lots[cell_of]


def scrambled(keys: NDArray[np.int64], seed: int) -> NDArray[np.uint64]:
    """A seeded one-to-one hash, so that equal cells draw the same lot and no others do."""
    mixed = keys.view(np.uint64)
    for multiplier in np.random.default_rng(seed).integers(2**64, size=3, dtype=np.uint64):
        mixed += multiplier
        mixed *= multiplier | np.uint64(1)
        mixed ^= mixed >> np.uint64(32)
    return mixed
