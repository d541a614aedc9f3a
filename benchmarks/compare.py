"""Test log-loss and fitting time of onebit's default beside its peers."""

import argparse
import functools
import re
import time
from pathlib import Path

import numpy as np
import pandas as pd
import peers
from matplotlib.figure import Figure
from scipy import stats
from threadpoolctl import threadpool_limits

import onebit
from onebit.analysis.scores import score

LARGE = 50_000, 500_000  # observations, for a set to count in the two mean speeds
PEERS = ("libmf", "libmf_search", "myfm", "smurff")


def default(train, test, shape, threads=1):
    model = onebit.fit(onebit.Observations(*train.T, shape=shape), threads=threads)
    return lambda: model.predict(test[:, 0], test[:, 1])


def load(path):
    """(train, test, shape), with a fifth of the lines held out."""
    cells = pd.read_csv(path).to_numpy()
    held = np.random.default_rng(0).random(len(cells)) < 0.2
    return cells[~held], cells[held], tuple((cells[:, :2].max(axis=0) + 1).tolist())


def measure(fit, train, test, shape, repeats=1):
    """The test scores, and the least time from arrays to a fitted model."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        predict = fit(train, test, shape)
        seconds.append(time.perf_counter() - start)
    scores = score(np.asarray(predict(), float), test[:, 2], np.ones(len(test)))
    return {
        "log_loss": scores.log_loss,
        "calibration": scores.calibration_error,
        "seconds": min(seconds),
    }


def libmf_setting(text):
    width, ridge, epochs = re.findall(r"=([\d.]+)", text)
    return int(width), float(ridge), int(epochs)


def compare_on(name, folder, peer_names, recorded, threads):
    problem = load(folder / f"{name}.csv.gz")
    fits = {"onebit": functools.partial(default, threads=threads)}
    fits |= {peer: getattr(peers, peer) for peer in peer_names}
    if "libmf" in fits:
        setting = libmf_setting(recorded.libmf_setting[name])
        fits["libmf"] = functools.partial(peers.libmf, setting=setting, threads=threads)
    results = pd.DataFrame(
        {"set": name, "observations": len(problem[0]) + len(problem[1]), "method": method}
        | measure(fit, *problem, repeats=3 if method in ("onebit", "libmf") else 1)
        for method, fit in fits.items()
    )
    return results.assign(
        times_onebit=results.seconds / results.seconds[0], best_recorded=recorded.best[name]
    )


def show_uniform_coats(folder):
    """People chose the coats that they rated for training. These test cells were assigned."""
    chosen, assigned = (
        pd.read_csv(folder / f"{name}.csv.gz").to_numpy() for name in ("coat", "coat_uniform_test")
    )
    predicted = default(chosen, assigned, tuple((chosen[:, :2].max(axis=0) + 1).tolist()))()
    print(
        f"coat_uniform_test: log-loss {peers.log_loss(assigned[:, 2], predicted):.4f}, "
        f"{predicted.mean():.1%} yes predicted, {assigned[:, 2].mean():.1%} real"
    )


def plot(results, path):
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    for method, part in results.groupby("method", sort=False):
        excess = 100 * (part.log_loss / part.best_recorded - 1)
        axes.semilogx(1e6 * part.seconds / part.observations, excess, "o", label=method)
    axes.set_yscale("symlog", linthresh=2)
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set(xlabel="microseconds an observation", ylabel="log-loss above the best peer's, %")
    axes.grid(alpha=0.25)
    figure.legend(loc="outside upper center", ncols=5, frameon=False)
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+", help="all in peers.csv if left out")
    parser.add_argument(
        "--peers",
        nargs="*",
        choices=PEERS,
        default=["libmf"],
        help="the others take up to an hour each",
    )
    parser.add_argument("--plot", type=Path, help="a picture of loss against time to write")
    parser.add_argument("--threads", type=int, default=1, help="for onebit and for libmf")
    arguments = parser.parse_args()

    recorded = pd.read_csv(arguments.folder / "peers.csv", index_col=0)
    tables = []
    for name in arguments.sets or recorded.index:
        tables.append(
            compare_on(name, arguments.folder, arguments.peers, recorded, arguments.threads)
        )
        print(tables[-1].to_string(index=False, float_format="{:.4f}".format), flush=True)
    results = pd.concat(tables)
    for least in LARGE:
        large = results[results.observations >= least].groupby("method")
        print(f"Times onebit's, as a geometric mean over the sets of {least:,} answers or more:")
        print(large.times_onebit.agg(stats.gmean).round(1).to_string())
    show_uniform_coats(arguments.folder)
    if arguments.plot:
        plot(results, arguments.plot)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
