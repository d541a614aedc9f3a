"""The published methods: against dense proximal gradient, at scale, and tuning themselves."""

import argparse
import math
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import compare
import numpy as np
import peers
from scipy import special
from threadpoolctl import threadpool_limits

import onebit

GAP = 1e-4
RANK = 10
# A tenth of the answers, with as many in each row and column.
SIZES = ((10_000, 2_000), 1_000_000), ((100_000, 20_000), 10_000_000)


def timed(function, *arguments, **settings):
    start = time.perf_counter()
    return function(*arguments, **settings), time.perf_counter() - start


def proximal_gradient(data, lam):
    """Accelerated, with restarts, a dense SVD in each step, and the same bound on the gap."""
    signs, step = 2.0 * data.y - 1, 4 * len(data)  # the inverse of the greatest curvature

    def gradient(matrix):
        whole = np.zeros(data.shape)
        whole[data.positions] = -signs * special.expit(-signs * matrix[data.positions]) / len(data)
        return whole

    matrix = ahead = np.zeros(data.shape)
    pace, last, steps = 1.0, math.inf, 0
    while True:
        steps += 1
        left, values, right = np.linalg.svd(ahead - step * gradient(ahead), full_matrices=False)
        values = values[values > step * lam] - step * lam
        before, matrix = matrix, left[:, : len(values)] * values @ right[: len(values)]
        margins = signs * matrix[data.positions]
        objective = np.logaddexp(0, -margins).mean() + lam * values.sum()
        if steps % 5 == 0:  # the bound costs a third of a step
            slope = gradient(matrix)
            spectral = math.sqrt(np.linalg.eigvalsh(slope @ slope.T)[-1])
            dual = min(1, lam / spectral) * special.expit(-margins)
            if objective - np.mean(special.entr(dual) + special.entr(1 - dual)) <= GAP:
                return objective, steps
        earlier_pace = 1.0 if objective > last else pace
        pace, last = (1 + math.sqrt(1 + 4 * earlier_pace**2)) / 2, objective
        ahead = matrix + (earlier_pace - 1) / pace * (matrix - before)


def against_dense(path):
    data = onebit.read(path)
    lam = 0.3 * onebit.lam_max(data)
    for alpha in 1.5, None:
        method = onebit.NuclearPenalized(lam, alpha, tol=GAP)
        runs = [timed(onebit.fit, data, method, threads=1) for _ in range(3)]
        model, ours = min(runs, key=lambda run: run[1])
        print(f"NuclearPenalized, alpha={alpha}: {ours:.2f} s, rank {model.rank}, ", end="")
        print(f"objective {model.diagnostics.objective:.5f}")
    (objective, steps), theirs = timed(proximal_gradient, data, lam)
    print(f"proximal gradient: {theirs:.2f} s, {steps} steps, objective {objective:.5f}")
    print(f"{theirs / ours:.0f} times as fast")


def self_tuning(path):
    problem = compare.load(path)
    train, test, shape = problem
    search = compare.measure(peers.libmf_search, *problem)
    print(f"{'LIBMF search':18} {search['log_loss']:.4f} {search['seconds']:6.2f} s")
    for name in scale_settings(shape, 1):
        data = onebit.Observations(*train.T, shape=shape)
        for offsets in "none", "both":
            method = getattr(onebit, name)(offsets=offsets)
            model, seconds = timed(onebit.fit, data, method, threads=1)
            loss = peers.log_loss(test[:, 2], model.predict(test[:, 0], test[:, 1]))
            print(f"{name:18} {loss:.4f} {seconds:6.2f} s  offsets={offsets}", end="")
            print(f"  {search['seconds'] / seconds:.0f} times as fast")


def scale_settings(shape, lam_max):
    return {
        "RankConstrained": {"rank": RANK, "ridge": 0.2 * lam_max},
        "NuclearPenalized": {"lam": 0.6 * lam_max},
        "NuclearConstrained": {"radius": 1.2 * math.sqrt(math.prod(shape))},
        "MaxNorm": {"radius": 1.0},
        "SquaredLoss": {"lam": 1.2 * lam_max},
    }


def fit_at_scale(name, shape, count):
    data, truth = onebit.datasets.simulate(shape, RANK, count / math.prod(shape))
    method = getattr(onebit, name)(**scale_settings(shape, onebit.lam_max(data))[name])
    onebit.fit(np.eye(RANK), method)  # loads the code
    model, seconds = timed(onebit.fit, data, method, threads=1)
    cells = [np.random.default_rng(axis).integers(shape[axis], size=100_000) for axis in (0, 1)]
    correlation = np.corrcoef(model.latent(*cells), truth.latent(*cells))[0, 1]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"{name:18} {count:10,} {seconds:7.2f} s {peak:5.2f} GB  correlation {correlation:.3f}")
    print(f"{'':18} {model}", flush=True)
    return seconds


def at_scale(_path):
    """Each fit has a process of its own, whose peak memory includes the simulation."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for name in scale_settings((1, 1), 1):
            small, large = (pool.submit(fit_at_scale, name, *size).result() for size in SIZES)
            print(f"{'':18} ten times the answers take {large / small:.1f} times as long")


if __name__ == "__main__":
    parts = {"dense": against_dense, "tuning": self_tuning, "scale": at_scale}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds ml100k.csv.gz")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    with threadpool_limits(1):
        for part in arguments.parts:
            parts[part](arguments.folder / "ml100k.csv.gz")
