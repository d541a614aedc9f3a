"""How every kernel is compiled: serial, without the GIL, on first use, and cached on disk."""

import contextlib
import logging
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import numba
from numba.core import event

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Kernels that allocate nothing run without Numba's reference counts and their atomic updates.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
_FINGERPRINT = zlib.crc32(b"".join(source.read_bytes() for source in _SOURCES))


class _Announcer(event.Listener):
    """Logs the first kernel that is not in the cache, since the wait could pass for a hang."""

    announced = False

    def on_start(self, started: Any) -> None:
        if not self.announced and started.data["dispatcher"].__module__.startswith("onebit."):
            self.announced = True
            logging.getLogger("onebit").info("Compiling for this machine. Later runs skip this.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile a function that Python calls."""
    return _cached(function, _OPTIONS)


def allocating_kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A kernel that makes its own arrays, where Python would take longer for that than the work."""
    return _cached(function, _OPTIONS | {"_nrt": True})


def _cached(
    function: Callable[Arguments, Result], options: dict[str, Any]
) -> Callable[Arguments, Result]:
    # Numba files its cache under this name, and would miss an edit to a callee in another file.
    function.__qualname__ += f"_{_FINGERPRINT:08x}"
    compiled = numba.njit(function, nogil=True, **options)
    with contextlib.suppress(RuntimeError):  # no folder is writable: compile in each process
        compiled.enable_caching()
    return cast("Callable[Arguments, Result]", compiled)


def inline(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile a function that only kernels call, so that its vectors stay in registers."""
    compiled = numba.njit(function, forceinline=True, no_cpython_wrapper=True, **_OPTIONS)
    return cast("Callable[Arguments, Result]", compiled)
