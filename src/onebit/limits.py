"""How large an input may be, so that a larger one is refused before any work."""

import contextlib
import sys
from pathlib import Path

import numpy as np
import psutil

from onebit.errors import InputError, require_whole

MOST_LINES = 10**9  # rows, or columns: twice a position must fit 31 bits
HEAVIEST_WEIGHT = 1e9
MOST_THREADS = 1024
NEGLIGIBLE_BYTES = 2**23  # not worth asking the system
CGROUP = Path("/sys/fs/cgroup")  # a container's limits, in either of two layouts


def require_shape(shape: tuple[int, int]) -> None:
    if np.shape(shape) != (2,):
        raise InputError(f"`shape` must be (rows, columns), not {shape!r}.")
    for size in shape:
        require_whole("shape", size, 1, MOST_LINES)


def require_threads(threads: int) -> None:
    require_whole("threads", threads, 1, MOST_THREADS)


def require_memory(needed: float, what: str, advice: str) -> None:
    if needed > NEGLIGIBLE_BYTES and needed > (free := free_memory()):
        raise InputError(
            f"{what} needs about {size_text(needed)} of memory, and {size_text(free)} is free. "
            f"{advice}"
        )


def require_memory_to_read(name: str, needed: float) -> None:
    require_memory(needed, f"Reading {name}", "Read a part of it, or use a larger machine.")


def free_memory() -> int:
    """The least of what the machine, a container and `ulimit` leave to this process."""
    process = psutil.Process()
    used, room = process.memory_info(), [psutil.virtual_memory().available]
    for name in "memory.max", "memory/memory.limit_in_bytes":
        with contextlib.suppress(OSError, ValueError):  # absent, or "max"
            room.append(int((CGROUP / name).read_text("ascii")) - used.rss)
    if sys.platform == "linux":
        for limit, spent in (psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data):
            if (cap := process.rlimit(limit)[0]) != psutil.RLIM_INFINITY:
                room.append(cap - spent)
    return max(0, min(room))


def cpu_quota() -> int:
    """How many cores' time a container may use."""
    for names in ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]:
        with contextlib.suppress(OSError, ValueError):  # absent, or "max"
            quota, period = map(
                int, " ".join((CGROUP / name).read_text("ascii") for name in names).split()
            )
            if quota > 0:
                return -(-quota // period)
    return MOST_THREADS


def has_address_cap() -> bool:
    if sys.platform == "linux":
        return psutil.Process().rlimit(psutil.RLIMIT_AS)[0] != psutil.RLIM_INFINITY
    return False


def size_text(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"
