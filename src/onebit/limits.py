"""How large an input may be, so that a larger one is refused before any work."""

import numpy as np
import psutil

from onebit.errors import InputError, require_whole

MOST_LINES = 10**9  # rows, or columns: twice a position must fit 31 bits
HEAVIEST_WEIGHT = 1e9


def require_shape(shape: tuple[int, int]) -> None:
    if np.shape(shape) != (2,):
        raise InputError(f"`shape` must be (rows, columns), not {shape!r}.")
    for size in shape:
        require_whole("shape", size, 1, MOST_LINES)


def require_memory(needed: float, what: str, advice: str) -> None:
    available = psutil.virtual_memory().available
    if needed > available:
        raise InputError(
            f"{what} needs about {size_text(needed)} of memory, and {size_text(available)} is "
            f"free. {advice}"
        )


def size_text(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"
