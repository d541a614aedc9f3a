"""The default on 10 million simulated answers beside LIBMF, and its cost at 100 million."""

import argparse
import functools
import multiprocessing
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import peers
import psutil
from compare import default, measure
from threadpoolctl import threadpool_limits

import onebit

RANK, TEST_CELLS, LIBMF_SETTING = 10, 400_000, (32, 0.03, 20)
SMALL = (100_000, 20_000), 10_000_000
LARGE = [((500_000, 20_000), 100_000_000), ((1_000_000, 200_000), 100_000_000)]


def simulated(shape, count):
    """Rows, columns and answers, in random order."""
    data, _ = onebit.datasets.simulate(shape, RANK, count / np.prod(shape))
    return [*data.positions, data.y]


def beside_libmf(threads):
    shape, count = SMALL
    cells = np.column_stack(simulated(shape, count + TEST_CELLS)).astype(np.int64)
    fits = {"onebit": default, "libmf": functools.partial(peers.libmf, setting=LIBMF_SETTING)}
    ours, theirs = (
        measure(functools.partial(fit, threads=threads), cells[:count], cells[count:], shape, 3)
        for fit in fits.values()
    )
    print(
        f"{threads} thread(s): {ours['seconds']:.2f} s, {theirs['seconds'] / ours['seconds']:.1f} "
        f"times as fast as LIBMF; log-loss {ours['log_loss']:.4f} against {theirs['log_loss']:.4f}",
        flush=True,
    )


def save(path, shape, count):
    np.savez(path, *simulated(shape, count))


def cost(path, shape):
    """The least seconds, and the peak bytes beyond the input. It needs a fresh Linux process."""
    onebit.fit(onebit.datasets.senate())  # loads the compiled code
    arrays = list(np.load(path).values())
    before, seconds = psutil.Process().memory_info().rss, []
    for _ in range(3):  # a virtual machine is slow to supply memory for the first time
        start = time.perf_counter()
        model = onebit.fit(onebit.Observations(*arrays, shape=shape), threads=1)
        seconds.append(time.perf_counter() - start)
        course = f"rank {model.rank} in {model.diagnostics.iterations} sweeps"
        del model
    peak = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return min(seconds), 1024 * int(peak[1]) - before, course


def growth():
    fresh = {"mp_context": multiprocessing.get_context("spawn"), "max_tasks_per_child": 1}
    first = None
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, **fresh) as pool:
        path = Path(folder, "answers.npz")
        for shape, count in [SMALL, *LARGE]:
            pool.submit(save, path, shape, count).result()
            seconds, peak, course = pool.submit(cost, path, shape).result()
            first = first or seconds
            print(
                f"{count:,} in {shape[0]:,} x {shape[1]:,}: {seconds:.1f} s, {seconds / first:.1f} "
                f"times the first, {peak / count:.1f} bytes an answer, {course}",
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=["libmf", "growth"])
    parts = parser.parse_args().parts
    if "libmf" in parts:
        for threads in 1, 2:
            beside_libmf(threads)
    if "growth" in parts:
        growth()


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
