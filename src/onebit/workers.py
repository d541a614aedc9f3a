"""The threads of one fit, or of one ranking."""

import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from numba.core import config
from threadpoolctl import ThreadpoolController

from onebit.limits import cpu_quota

Item = TypeVar("Item")
Result = TypeVar("Result")


class Workers:
    """The calling thread and a pool of helpers, which take items in turn."""

    def __init__(self, count: int, pool: ThreadPoolExecutor | None) -> None:
        self.count, self._pool = count, pool

    def map(self, task: Callable[[Item, int], Result], items: Sequence[Item]) -> list[Result]:
        """`task(item, worker's number)` for every item, with the results in the items' order."""
        waiting = iter(list(enumerate(items)))
        results: dict[int, Result] = {}

        def work(worker: int) -> None:
            try:
                for at, item in waiting:
                    results[at] = task(item, worker)
            finally:
                list(waiting)  # after an error or Ctrl-C, leave the others nothing to start

        numbers = range(1, min(self.count, len(items)))
        helpers = [self._pool.submit(work, number) for number in numbers if self._pool]
        work(0)
        for helper in helpers:
            helper.result()
        return [results[at] for at in range(len(items))]


ALONE = Workers(1, None)


class _SerialBlas:
    """Holds BLAS to one thread while any fit runs, since its sums depend on its thread count."""

    def __init__(self) -> None:
        self._lock, self._fits, self._limit = threading.Lock(), 0, ExitStack()

    @functools.cached_property
    def _libraries(self) -> ThreadpoolController:
        return ThreadpoolController()

    def __enter__(self) -> None:
        with self._lock:
            if self._fits == 0:
                self._limit.enter_context(self._libraries.limit(limits=1, user_api="blas"))
            self._fits += 1

    def __exit__(self, *_error: object) -> None:
        with self._lock:
            self._fits -= 1
            if self._fits == 0:
                self._limit.close()


_SERIAL_BLAS = _SerialBlas()


@functools.cache
def default_threads() -> int:
    return int(min(config.NUMBA_NUM_THREADS, cpu_quota()))


@contextmanager
def start_workers(threads: int | None) -> Iterator[Workers]:
    """Threads that end with the fit, so that the process can fork afterwards."""
    count = threads or default_threads()
    with _SERIAL_BLAS, ThreadPoolExecutor(count, "onebit") as pool:
        yield Workers(count, pool)
