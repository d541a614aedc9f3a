"""Top 10 for 20,000 rows over 50,000 columns, with exclusions, beside `implicit` at one width."""

import time
import tracemalloc

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from scipy import sparse
from threadpoolctl import threadpool_limits

import onebit

SHAPE, RANK, OBSERVED, ROUNDS = (20_000, 50_000), 10, 0.005, 3


def least_seconds(call):
    seconds = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def main():
    data, _ = onebit.datasets.simulate(SHAPE, RANK, OBSERVED, offsets=0.5)
    model, rows = onebit.fit(data), np.arange(SHAPE[0])
    seen = sparse.csr_matrix((np.ones(len(data), np.float32), data.positions), SHAPE)
    for threads in 1, 2:
        with threadpool_limits(1, "blas"):
            peer = AlternatingLeastSquares(model.rank + 2, num_threads=threads)
        peer.user_factors, peer.item_factors = (
            side.means.astype(np.float32) for side in (model.rows, model.cols)
        )
        with threadpool_limits(threads):
            ours = least_seconds(lambda n=threads: model.top_k(exclude=data, threads=n))
            theirs = least_seconds(lambda als=peer: als.recommend(rows, seen, N=10))
        print(f"{threads} thread(s): {ours:.2f} s, {theirs / ours:.1f} times as fast as implicit")
    tracemalloc.start()
    model.top_k(exclude=data)
    print(f"peak memory {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
