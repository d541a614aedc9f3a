"""Serving a model: top-k, one cell and one new row beside `implicit` or NumPy, and warm starts."""

import argparse
import functools
import timeit
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from implicit.cpu.als import AlternatingLeastSquares
from scipy import sparse
from threadpoolctl import threadpool_limits

import onebit

SHAPE, RANK, OBSERVED = (20_000, 50_000), 10, 0.005
NEW_ROW = 10**7


def least_seconds(*calls, number=1, rounds=3):
    """The calls take turns, so that a slow spell of the machine hits them all."""
    seconds = [[timeit.timeit(call, number=number) for call in calls] for _ in range(rounds)]
    return np.min(seconds, axis=0) / number


def peer_of(model, threads):
    with threadpool_limits(1, "blas"):
        peer = AlternatingLeastSquares(model.cols.means.shape[1], num_threads=threads)
    peer.user_factors, peer.item_factors = (
        side.means.astype(np.float32) for side in (model.rows, model.cols)
    )
    return peer


def top_k(model, data):
    rows = np.arange(SHAPE[0])
    seen = sparse.csr_matrix((np.ones(len(data), np.float32), data.positions), SHAPE)
    for threads in 1, 2:
        with threadpool_limits(threads):
            ours, theirs = least_seconds(
                functools.partial(model.top_k, exclude=data, threads=threads),
                functools.partial(peer_of(model, threads).recommend, rows, seen, N=10),
            )
        print(f"top 10, {threads} thread(s): {theirs / ours:.1f} times as fast as implicit")
    tracemalloc.start()
    model.top_k(exclude=data)
    print(f"top 10: peak memory {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
    tracemalloc.stop()


def one_cell(model):
    vector = np.ones(16)
    calls = lambda: model.predict(5, 7), lambda: model.predict([5], [7])
    dot, *ours = least_seconds(lambda: np.dot(vector, vector), *calls, number=2000, rounds=9)
    print(f"one cell: {ours[0] / dot:.1f} times numpy.dot, or {ours[1] / dot:.1f} given in lists")


def new_row(model, answers):
    rng = np.random.default_rng(answers)
    cols = rng.choice(model.shape[1], answers, replace=False)
    return onebit.Observations(
        [NEW_ROW] * answers, cols, rng.random(answers) < model.predict(0, cols)
    )


def one_row(model):
    peer = peer_of(model, 1)
    for answers in 5, 20, 100, 1000:
        row = new_row(model, answers)
        liked = sparse.csr_matrix(
            (np.ones(answers, np.float32), (0 * row.rows, row.cols)), (1, SHAPE[1])
        )
        calls = (
            functools.partial(model.fold_in, row),
            functools.partial(peer.recalculate_user, 0, liked),
        )
        ours, theirs = least_seconds(*calls, number=500, rounds=15)
        print(
            f"a row of {answers} answers: {ours * 1e6:.1f} us, {ours / theirs:.2f} times implicit's"
        )

    calls = []
    for rows in 1000, 1_000_000:
        data, _ = onebit.datasets.simulate((rows, 1000), RANK, 0.01)
        sized = onebit.fit(data, onebit.Bayesian(RANK, tol=0.1))
        calls.append(functools.partial(sized.fold_in, new_row(sized, 100)))
    few, many = least_seconds(*calls, number=500, rounds=15)
    print(f"a row into 1,000,000 rows: {many / few:.2f} times the time into 1,000")


def warm_start(name, data):
    train, test = data.split()
    fit = functools.partial(onebit.fit, train, threads=1)
    warm = functools.partial(fit, start=onebit.fit(train.split(1 - 1 / 1.05, seed=1)[0]))
    seconds = least_seconds(fit, warm, rounds=5)
    losses = [onebit.evaluate(each(), test).log_loss for each in (fit, warm)]
    print(f"{name:20} {seconds[1] / seconds[0]:.2f} of the time, loss {losses[1] - losses[0]:+.4f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="data sets for the warm starts")
    folder = parser.parse_args().folder
    data, _ = onebit.datasets.simulate(SHAPE, RANK, OBSERVED, offsets=0.5)
    model = onebit.fit(data)
    top_k(model, data)
    one_cell(model)
    one_row(model)
    print("a warm start after 5% more answers:")
    warm_start("simulated", data)
    for name in pd.read_csv(folder / "peers.csv", index_col=0).index if folder else []:
        warm_start(name, onebit.read(folder / f"{name}.csv.gz"))


if __name__ == "__main__":
    main()
