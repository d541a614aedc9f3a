"""An `Engine` whose calls go to the shards, and a fit that outlives the loss of a worker."""

import itertools
import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from onebit.data.labels import Labels
from onebit.data.observations import Observations
from onebit.data.partitioned import Partitioned
from onebit.engines.cluster.homes import Homes, LostWorkerError, Parcel, resident
from onebit.engines.cluster.shard import Shard
from onebit.engines.cluster.shuffle import shuffle, survey
from onebit.engines.cpu import HostTables
from onebit.engines.interface import AXES, ROWS, Array, Engine, require_both_answers
from onebit.errors import InputError
from onebit.kernels.sweep import Settings
from onebit.links import Link

Result = TypeVar("Result")

ATTEMPTS = 5
WAIT_FOR_WORKERS = 60  # seconds
NOTICE = 2.0  # seconds, for the scheduler to learn of a death that broke a connection


class DaskEngine(HostTables):
    """Only tables travel. The shards' results are summed in order, so a fit repeats exactly."""

    def __init__(
        self, homes: Homes, shards: list[Any], cuts: Sequence[Any], dtype: type[np.floating]
    ) -> None:
        self._homes, self._shards, self._cuts, self.dtype = homes, shards, cuts, dtype
        self._runs = [
            list(itertools.starmap(slice, itertools.pairwise(each.tolist()))) for each in cuts
        ]
        self._features: list[Array | None] = [None, None]
        sides = [list(zip(*self._call("describe", axis, ()), strict=True)) for axis in AXES]
        self.counts = tuple(np.concatenate(side[0]) for side in sides)
        _, trials, dissent, weighted = sides[ROWS]
        self.trials, self.has_dissent = float(sum(trials)), any(dissent)
        if any(weighted):  # a sweep sums the dispersion only over cells that have weights
            for axis in AXES:
                self._call("weigh", axis, ())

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
            shards = self._homes.settle(
                _part, [(Parcel((shard.key, seed, last, held)),) for shard in self._shards]
            )
            return DaskEngine(self._homes, shards, self._cuts, self.dtype)

        return part(False), part(True)

    def _call(
        self, name: str, axis: int, shared: tuple[Any, ...], *by_line: Array | None
    ) -> list[Any]:
        """Each shard gets all that is `shared`, and its own run of the other arrays."""
        homes, common, arguments = self._homes, self._homes.pack(shared), []
        for home, shard, run in zip(homes.addresses, self._shards, self._runs[axis], strict=True):
            own = homes.pack(tuple(None if each is None else each[run] for each in by_line), home)
            arguments.append((Parcel((shard.key, name, axis)), common, own))
        return homes.run(_run, arguments)


def _run(call: Parcel, shared: Parcel, own: Parcel) -> Any:
    key, name, axis = call.open()
    return getattr(resident(key), name)(axis, *shared.open(), *own.open())


def _part(call: Parcel) -> Shard:
    key, *choice = call.open()
    part: Shard = resident(key).part(*choice)
    return part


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
    for _ in range(ATTEMPTS):
        threads = _threads(client)
        shards = shards or len(threads)
        homes = Homes(client, list(itertools.islice(itertools.cycle(threads), shards)))
        try:
            found = survey(homes, data)
            require_both_answers(found.census.answers, found.census.yeses)
            labels, placed = found.labels, shuffle(homes, found, dtype)
            del found  # so that the workers can free the partitions
            return job(DaskEngine(homes, *placed, dtype), labels)
        except (LostWorkerError, CancelledError):
            continue
        except OSError:
            time.sleep(NOTICE)
            if set(threads).issubset(_threads(client)):
                raise
    raise InputError(f"A worker was lost in each of {ATTEMPTS} attempts. Have they memory enough?")


def _threads(client: Any) -> list[str]:
    """Each worker's address, once for each of its threads."""
    try:
        client.wait_for_workers(1, WAIT_FOR_WORKERS)
        counts = sorted(client.nthreads().items())
    except (OSError, RuntimeError) as error:
        raise InputError(f"The cluster has no worker, or its scheduler is gone: {error}") from error
    return [address for address, count in counts for _ in range(count)]
