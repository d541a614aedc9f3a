"""A CUDA card: its arrays, its memory, and launching kernels on it."""

import warnings
from typing import Any

import numpy as np

from onebit.engines.interface import Array
from onebit.errors import InputError
from onebit.limits import size_text

BLOCK, MOST_BLOCKS = 256, 4096  # each thread strides over the work that is left
SIMULATED_THREADS = 2


class Card:
    """Refuses at once if there is none. Under NUMBA_ENABLE_CUDASIM=1, NumPy stands in for CuPy."""

    def __init__(self) -> None:
        from numba.core import config

        self.simulated = bool(config.ENABLE_CUDASIM)
        self.arrays: Any = np if self.simulated else _cupy()

    def require_memory(self, needed: float, what: str) -> None:
        if self.simulated:
            return
        free = self.arrays.cuda.Device().mem_info[0]
        free += self.arrays.get_default_memory_pool().free_bytes()
        if needed > free:
            raise InputError(
                f"{what} needs about {size_text(needed)} on the GPU, and {size_text(free)} is "
                'free. Free some, or pass `device="cpu"`.'
            )

    def send(self, array: Array) -> Array:
        sent: Array = self.arrays.ascontiguousarray(self.arrays.asarray(array))
        return sent

    def fetch(self, array: Any) -> Array:
        fetched: Array = array if self.simulated else array.get()
        return fetched

    def threads(self, jobs: int) -> int:
        blocks, block = self._grid(jobs)
        return blocks * block

    def launch(self, kernel: Any, jobs: int, *arguments: object) -> None:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*Grid size")  # of a small job
            kernel[self._grid(jobs)](*arguments)

    def _grid(self, jobs: int) -> tuple[int, int]:
        if self.simulated:  # where each is a thread of the host's
            return 1, SIMULATED_THREADS
        return min(max(1, -(-jobs // BLOCK)), MOST_BLOCKS), BLOCK


def _cupy() -> Any:
    try:
        import cupy
        import numba_cuda  # noqa: F401
    except ImportError as error:
        raise InputError(
            f'`device="cuda"` needs an NVIDIA GPU and `pip install onebit[cuda]`: {error}.'
        ) from error
    try:
        float((cupy.eye(2) @ cupy.eye(2)).sum())  # which needs the driver, a card and cuBLAS
    except (RuntimeError, ImportError) as error:
        raise InputError(f'`device="cuda"` found no GPU that it can use: {error}.') from error
    return cupy
