"""Running a job on the engine that the user asked for."""

import os
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from onebit.data.labels import Labels
from onebit.data.observations import Observations, as_observations
from onebit.data.partitioned import Partitioned, is_dask_frame
from onebit.engines.card import Card
from onebit.engines.cpu import CpuEngine
from onebit.engines.interface import Engine, require_both_answers
from onebit.errors import InputError, require_choice
from onebit.limits import require_memory, require_threads
from onebit.workers import start_workers

Result = TypeVar("Result")

BYTES_PER_LINE = 700  # at the narrowest width


def on_engine(
    data: Any,
    dtype: type[np.floating],
    job: Callable[[Engine, tuple[Labels, Labels]], Result],
    *,
    threads: int | None = None,
    device: str = "cpu",
    client: Any = None,
) -> Result:
    """`job(engine, labels)`. The other arguments are those of `fit`."""
    if threads is not None:
        require_threads(threads)
    require_choice("device", device, ("cpu", "cuda"))
    with start_workers(threads) as workers:
        if client is not None:
            return _on_cluster(data, dtype, job, device, client)
        if isinstance(data, Partitioned) or is_dask_frame(data):
            raise InputError("Partitioned answers need a Dask `client`.")
        card = Card() if device == "cuda" else None
        data = as_observations(data)
        answers = data.y if data.weight is None else data.y[data.weight > 0]
        require_both_answers(len(answers), int(np.count_nonzero(answers)))
        labels = data.row_labels, data.col_labels
        if card:
            from onebit.engines.cuda import CudaEngine

            return job(CudaEngine(data, card, dtype), labels)
        require_memory(
            _bytes_per_observation(data, dtype) * len(data) + BYTES_PER_LINE * sum(data.shape),
            f"Fitting {len(data):,} observations in {data.shape[0]:,} x {data.shape[1]:,} cells",
            "Fit fewer rows, or use a larger machine.",
        )
        return job(CpuEngine(data, workers, dtype), labels)


def _on_cluster(
    data: Any,
    dtype: type[np.floating],
    job: Callable[[Engine, tuple[Labels, Labels]], Result],
    device: str,
    client: Any,
) -> Result:
    if not ("distributed" in sys.modules and isinstance(client, sys.modules["distributed"].Client)):
        raise InputError(
            f"`client` must be a dask.distributed.Client, not a {type(client).__name__}."
        )
    if device != "cpu":
        raise InputError("A cluster works on its CPUs. Leave out `device`, or the cluster.")
    from onebit.engines.cluster.engine import on_cluster

    first = data[0] if isinstance(data, list | tuple) and data else data
    if is_dask_frame(data) or isinstance(first, str | os.PathLike):
        data = Partitioned(data)
    return on_cluster(
        client, data if isinstance(data, Partitioned) else as_observations(data), dtype, job
    )


def _bytes_per_observation(data: Observations, dtype: type[np.floating]) -> int:
    """A code and a score by row and by column. Weights are copied and sorted too."""
    number = np.dtype(dtype).itemsize
    return 2 * (4 + number) + (0 if data.weight is None else 2 * number + 32)
