"""How large an input may be, so that a larger one is refused before any work."""

import psutil

from onebit.errors import InputError

MOST_LINES = 10**9  # rows, or columns: twice a position must fit 31 bits
HEAVIEST_WEIGHT = 1e9


def require_memory(needed: float, what: str, advice: str) -> None:
    available = psutil.virtual_memory().available
    if needed > available:
        raise InputError(
            f"{what} needs about {size_text(needed)} of memory, and {size_text(available)} is "
            f"free. {advice}"
        )


def size_text(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"
