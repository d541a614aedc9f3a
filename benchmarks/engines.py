"""The CUDA and Dask engines beside the CPU's, on simulated answers of rank 10."""

import argparse
import functools
import multiprocessing
import os
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

import onebit

RANK, ROUNDS, RECORDS_IN_A_FILE = 10, 3, 2_500_000
CLUSTER_SHAPE = 100_000, 20_000


def simulate(shape, answers, *, skewed=False):
    """Skewed rows and columns follow Zipf's law, as far as no cell can be drawn twice."""
    _, truth = onebit.datasets.simulate(shape, RANK, 1000 / np.prod(shape), offsets=0.5)
    rng, keys = np.random.default_rng(0), np.zeros(0, np.int64)
    while len(keys) < answers:
        draws = rng.random((2, answers // 2))
        rows, cols = (
            (size**draw - 1 if skewed else size * draw).astype(np.int64)
            for size, draw in zip(shape, draws, strict=True)
        )
        keys = np.sort(np.append(keys, rows * shape[1] + cols))
        keys = keys[np.diff(keys, prepend=-1) > 0]
    rows, cols = np.divmod(rng.permutation(keys)[:answers], shape[1])
    y = np.concatenate(
        [
            rng.random(len(some[0])) < truth.predict(*some)
            for some in zip(np.array_split(rows, 100), np.array_split(cols, 100), strict=True)
        ]
    )
    return rows.astype(np.int32), cols.astype(np.int32), y.astype(np.int8)


def fastest(*calls):
    """Each call's least seconds. They take turns, so that a slow spell of the machine hits all."""
    return np.min([[timeit.timeit(call, number=1) for call in calls] for _ in range(ROUNDS)], 0)


def gpu(answers, *, skewed):
    shape = answers // 200, answers // 5000
    data = onebit.Observations(*simulate(shape, answers, skewed=skewed), shape=shape)
    fits = [functools.partial(onebit.fit, data, device=device) for device in ("cuda", "cpu")]
    losses = [f"{fit().diagnostics.objective:.4f}" for fit in fits]
    seconds, on_cpu = fastest(*fits)
    print(
        f"{'Zipf' if skewed else 'even'}: {seconds:.2f} s, {on_cpu / seconds:.1f} times as fast as "
        f"{os.cpu_count()} cores; loss {' against '.join(losses)}"
    )


def write_parquet(folder, shape, answers):
    table = pa.table(simulate(shape, answers), ["row", "col", "y"])
    for first in range(0, answers, RECORDS_IN_A_FILE):
        pq.write_table(table.slice(first, RECORDS_IN_A_FILE), Path(folder, f"{first}.parquet"))


def fit_through(address, folder):
    """In a process of its own, so that its peak memory is the client's alone."""
    from distributed import Client

    marks = []

    def mark(_progress):
        marks.append((time.perf_counter(), psutil.net_io_counters(pernic=True)["lo"].bytes_sent))

    with Client(address) as client:
        onebit.fit(folder, client=client, progress=mark)
    peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    return int(peak) / 1e3, *np.median(np.diff(marks, axis=0), axis=0)


def cluster(answers):
    from distributed import Client, LocalCluster

    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(n_workers=2, **settings) as workers,
        Client(workers) as client,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        write_parquet(folder, CLUSTER_SHAPE, answers)
        spread, local = fastest(
            lambda: onebit.fit(folder, client=client),
            lambda: onebit.fit(onebit.read(Path(folder, "*.parquet")), threads=2),
        )
        peak, seconds, sent = pool.submit(fit_through, workers.scheduler_address, folder).result()
    print(
        f"{answers:,} answers: {spread:.2f} s, {spread / local:.2f} times the local fit; a sweep "
        f"takes {seconds:.3f} s and sends {sent / 1e6:.0f} MB; the client's peak is {peak:.0f} MB"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=["cuda", "dask"])
    parser.add_argument("--answers", type=int, help="100 million for cuda, and 20 for dask")
    options = parser.parse_args()
    if options.engine == "cuda":
        for skewed in False, True:
            gpu(options.answers or 100_000_000, skewed=skewed)
    else:
        for share in 4, 1:
            cluster((options.answers or 20_000_000) // share)


if __name__ == "__main__":
    main()
