"""An `Engine` whose calls go to the shards, and a fit that outlives the loss of a worker."""

import itertools
import math
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from onebit.data.labels import Labels
from onebit.data.observations import Observations
from onebit.data.partitioned import Partitioned
from onebit.engines.cluster.shard import LostScoresError, Shard
from onebit.engines.cluster.shuffle import shuffle, survey
from onebit.engines.cpu import HostTables
from onebit.engines.interface import AXES, ROWS, Array, Engine, require_both_answers
from onebit.errors import InputError
from onebit.kernels.memory import aligned_zeros
from onebit.kernels.sweep import Settings
from onebit.links import Link

Result = TypeVar("Result")

ATTEMPTS = 5
WAIT_FOR_WORKERS = 60  # seconds
SMALL = 2**17  # bytes, which travel more quickly inside a task


class Parcel:
    """Hides its contents from Dask, which would take a tuple for a task or look through a list."""

    def __init__(self, contents: Any) -> None:
        self._contents, self._opened = contents, False

    def open(self) -> Any:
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


class Cluster:
    """A client, with a home for each shard."""

    def __init__(self, client: Any, homes: list[str]) -> None:
        self.client, self.homes = client, homes
        self.direct = client.direct_to_workers is not False

    def scatter(self, value: Any, home: str | None = None) -> Any:
        (future,) = self.client.scatter(
            [value], [home] if home else None, direct=self.direct, hash=False
        )
        return future

    def pack(self, values: tuple[Any, ...], home: str | None = None) -> Any:
        small = sum(getattr(value, "nbytes", 0) for value in values) < SMALL
        return Parcel(values) if small else self.scatter(Parcel(values), home)

    def submit(self, home: str, function: Callable[..., Any], *arguments: Any) -> Any:
        return self.client.submit(
            function, *arguments, workers=[home], allow_other_workers=True, pure=False
        )


class DaskEngine(HostTables):
    """Only tables travel. The shards' results are summed in order, so a fit repeats exactly."""

    def __init__(
        self, cluster: Cluster, shards: list[Any], cuts: Sequence[Any], dtype: type[np.floating]
    ) -> None:
        self._cluster, self._shards, self._cuts, self.dtype = cluster, shards, cuts, dtype
        self._runs = [
            list(itertools.starmap(slice, itertools.pairwise(each.tolist()))) for each in cuts
        ]
        self._calls = 0
        self._features: list[Array | None] = [None, None]
        sides = [list(zip(*self._call("describe", axis, ()), strict=True)) for axis in AXES]
        self.counts = tuple(np.concatenate(side[0]) for side in sides)
        self.trials, self.has_dissent = float(sum(sides[ROWS][1])), any(sides[ROWS][2])

    def update(
        self, axis: int, own: Array, other: Array, features: Array, prior: Array, settings: Settings
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        fresh, self._features[axis] = (
            None if features is self._features[axis] else features,
            features,
        )
        results = self._call("update", axis, (other, prior, settings), own, fresh)
        lines, fits, sums = zip(*results, strict=True)
        np.concatenate(lines, out=own)
        return np.sum(fits, axis=0), np.sum(sums, axis=0)

    def evaluate(
        self, axis: int, own: Array, other: Array, link: Link, *, curvatures: bool = False
    ) -> float:
        own, other = own.astype(self.dtype), other.astype(self.dtype)
        return float(sum(self._call("evaluate", axis, (other, link, curvatures), own)))

    def multiply(self, axis: int, dense: Array) -> Array:
        return np.concatenate(self._call("multiply", axis, (dense.astype(self.dtype),)))

    def multiply_and_return(
        self, axis: int, dense: Array, weights: Array, *, by_scores: bool
    ) -> tuple[Array, Array]:
        results = self._call("multiply_and_return", axis, (dense, by_scores), weights)
        products, returned = zip(*results, strict=True)
        return np.concatenate(products), np.sum(returned, axis=0)

    def forget_scores(self) -> None:
        for axis in AXES:
            self._call("forget_scores", axis, ())

    def split(self, share: float, seed: int) -> tuple[Engine, Engine]:
        """The cells that `Observations.split` would hold out, found from the lots near the last."""
        cells = int(self.counts[ROWS].sum())
        wanted, doubt = max(round(share * cells), 1), 10 * math.sqrt(share * cells) + 50
        low, high = (
            min(max(int((wanted + by) / cells * 2**64), 0), 2**64 - 1) for by in (-doubt, doubt)
        )
        below, near = zip(*self._call("lots", ROWS, (seed, low, high)), strict=True)
        last = int(np.sort(np.concatenate(near))[wanted - 1 - sum(below)])

        def part(held: bool) -> Engine:
            placed = zip(self._cluster.homes, self._shards, strict=True)
            shards = [
                self._cluster.submit(home, Shard.part, shard, seed, last, held)
                for home, shard in placed
            ]
            return DaskEngine(self._cluster, shards, self._cuts, self.dtype)

        return part(False), part(True)

    def _call(
        self, name: str, axis: int, shared: tuple[Any, ...], *by_line: Array | None
    ) -> list[Any]:
        """Each shard gets all that is `shared`, and its own run of the other arrays."""
        cluster, futures = self._cluster, []
        common = cluster.pack(shared)
        for home, shard, run in zip(cluster.homes, self._shards, self._runs[axis], strict=True):
            own = cluster.pack(tuple(None if each is None else each[run] for each in by_line), home)
            futures.append(cluster.submit(home, _run, shard, self._calls, name, axis, common, own))
        self._calls += 1
        return list(cluster.client.gather(futures, direct=cluster.direct))


def _run(shard: Shard, calls: int, name: str, axis: int, shared: Parcel, own: Parcel) -> Any:
    return shard.call(calls, name, axis, shared.open(), own.open())


def on_cluster(
    client: Any,
    data: Observations | Partitioned,
    dtype: type[np.floating],
    job: Callable[[Engine, tuple[Labels, Labels]], Result],
) -> Result:
    """Run a job that depends only on its seed. If a worker is lost, so are scores, and it restarts.

    The number of shards stays that of the first attempt, so the result is the same.
    """
    shards = 0
    for attempt in itertools.count(1):
        threads = _threads(client)
        shards = shards or len(threads)
        cluster = Cluster(client, list(itertools.islice(itertools.cycle(threads), shards)))
        try:
            found = survey(client, data, cluster.scatter)
            require_both_answers(found.census.answers, found.census.yeses)
            labels = found.labels
            placed = shuffle(client, found, cluster.homes, dtype, cluster.scatter)
            del found  # so that the workers can free the partitions
            return job(DaskEngine(cluster, *placed, dtype), labels)
        except Exception as error:
            lost = isinstance(error, LostScoresError | CancelledError | OSError)
            lost = lost or not set(threads).issubset(client.nthreads())
            if not lost or isinstance(error, InputError) or attempt == ATTEMPTS:
                raise
    raise AssertionError


def _threads(client: Any) -> list[str]:
    """Each worker's address, once for each of its threads."""
    try:
        client.wait_for_workers(1, WAIT_FOR_WORKERS)
    except TimeoutError as error:
        raise InputError(
            f"The cluster has had no worker for {WAIT_FOR_WORKERS} seconds."
        ) from error
    return [address for address, count in sorted(client.nthreads().items()) for _ in range(count)]
