"""A Dask client, with a home for each shard, and waiting that notices when one is lost."""

from collections.abc import Callable
from typing import Any

import distributed
import numpy as np

from onebit.kernels.memory import aligned_zeros

SMALL = 2**17  # bytes, which travel more quickly inside a task
LOOK_EVERY = 1.0  # seconds


class LostWorkerError(Exception):
    """A shard's scores have gone with its worker."""


class Parcel:
    """Hides its contents from Dask, which would take a tuple for a task or look through a list."""

    def __init__(self, contents: tuple[Any, ...]) -> None:
        self._contents, self._opened = contents, False

    def open(self) -> tuple[Any, ...]:
        """Arrays from the network lie anywhere, and may be read-only. Shards share one copy."""
        if not self._opened:
            self._contents, self._opened = tuple(map(_aligned, self._contents)), True
        return self._contents


def _aligned(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return value
    copy = aligned_zeros(value.shape, value.dtype)
    copy[:] = value
    return copy


class Homes:
    """Shards change in place, so they are actors, which Dask never copies or spills.

    They are called by ordinary tasks, which can share one copy of a table on each worker.
    """

    def __init__(self, client: Any, addresses: list[str]) -> None:
        self.client, self.addresses = client, addresses
        self._direct = client.direct_to_workers is not False

    def scatter(self, value: Any, home: str | None = None) -> Any:
        homes = [home] if home else None
        return self.client.scatter([value], homes, direct=self._direct, hash=False)[0]

    def pack(self, values: tuple[Any, ...], home: str | None = None) -> Any:
        small = sum(getattr(value, "nbytes", 0) for value in values) < SMALL
        return Parcel(values) if small else self.scatter(Parcel(values), home)

    def settle(self, make: Callable[..., Any], arguments: list[tuple[Any, ...]]) -> list[Any]:
        """A shard at each home, which lives as long as its future."""
        shards = self._submit(make, arguments, actor=True)
        for shard in shards:
            if shard.status == "error":
                raise shard.exception()
        return shards

    def run(self, task: Callable[..., Any], arguments: list[tuple[Any, ...]]) -> list[Any]:
        return list(self.client.gather(self._submit(task, arguments), direct=self._direct))

    def all_there(self) -> bool:
        return set(self.addresses).issubset(self.client.nthreads())

    def _submit(
        self, task: Callable[..., Any], arguments: list[tuple[Any, ...]], **options: Any
    ) -> list[Any]:
        """A task for a home that is gone would wait for ever."""
        futures = [
            self.client.submit(task, *own, workers=[home], pure=False, **options)
            for home, own in zip(self.addresses, arguments, strict=True)
        ]
        while True:
            try:
                with self.client.as_current():
                    distributed.wait(futures, LOOK_EVERY)
                return futures
            except TimeoutError:
                if not self.all_there():
                    raise LostWorkerError from None


def resident(key: str) -> Any:
    """On a worker: the shard of this future."""
    if (shard := distributed.get_worker().state.actors.get(key)) is None:
        raise LostWorkerError
    return shard
