"""One sweep at width 16 against one LIBMF epoch at k=16, and two threads against one."""

import statistics
import time

import numpy as np
import peers

import onebit

SHAPE, OBSERVATIONS, RANK = (100_000, 20_000), 10_000_000, 10
ROUNDS = 3


def sweep_seconds(data, threads):
    """The median time from one sweep's end to the next, with all that a fit does in between."""
    ends = []
    method = onebit.Bayesian(rank=14)
    model = onebit.fit(
        data, method, threads=threads, progress=lambda _: ends.append(time.perf_counter())
    )
    return np.median(np.diff(ends)), model.rows.posterior.tobytes() + model.cols.posterior.tobytes()


def epoch_seconds(cells):
    """The difference between a long fit and a short one, which leaves out LIBMF's set-up."""
    seconds = {}
    for epochs in 2, 12:
        start = time.perf_counter()
        peers.libmf(cells, None, SHAPE, (16, 0.03, epochs))
        seconds[epochs] = time.perf_counter() - start
    return (seconds[12] - seconds[2]) / 10


def main():
    data, _ = onebit.datasets.simulate(SHAPE, RANK, OBSERVATIONS / np.prod(SHAPE))
    cells = np.column_stack([data.rows, data.cols, data.y])
    rounds, results = [], set()
    for _ in range(ROUNDS):
        (one, first), (two, second) = (sweep_seconds(data, threads) for threads in (1, 2))
        rounds.append((one, two, epoch_seconds(cells)))
        results |= {first, second}
    one, two, epoch = map(statistics.median, zip(*rounds, strict=True))
    print(f"LIBMF epoch        {epoch:.3f} s")
    print(f"sweep, one thread  {one:.3f} s   {epoch / one:.2f} times as fast as the epoch")
    print(f"sweep, two threads {two:.3f} s   {one / two:.2f} times as fast as one")
    print(f"identical bytes    {len(results) == 1}")


if __name__ == "__main__":
    main()
