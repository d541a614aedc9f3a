"""Test log-loss and fitting time of onebit's default beside its peers, on one thread."""

import argparse
import functools
import re
import time
from pathlib import Path

import numpy as np
import pandas as pd
import peers
from threadpoolctl import threadpool_limits

import onebit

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
    """The test log-loss, and the least time from arrays to a fitted model."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        predict = fit(train, test, shape)
        seconds.append(time.perf_counter() - start)
    return {"log_loss": peers.log_loss(test[:, 2], predict()), "seconds": min(seconds)}


def libmf_setting(text):
    width, ridge, epochs = re.findall(r"=([\d.]+)", text)
    return int(width), float(ridge), int(epochs)


def show(name, method, result, rest):
    line = f"{name:20} {method:13} {result['log_loss']:8.4f} {result['seconds']:8.3f} {rest}"
    print(line, flush=True)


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
    arguments = parser.parse_args()

    recorded = pd.read_csv(arguments.folder / "peers.csv", index_col=0)
    print(f"{'set':20} {'method':13} log-loss  seconds  time/onebit's  best recorded peer")
    for name in arguments.sets or recorded.index:
        problem = load(arguments.folder / f"{name}.csv.gz")
        fits = {peer: getattr(peers, peer) for peer in arguments.peers}
        if "libmf" in fits:
            setting = libmf_setting(recorded.libmf_setting[name])
            fits["libmf"] = functools.partial(peers.libmf, setting=setting)
        ours = measure(default, *problem, repeats=3)  # the first may compile
        show(name, "onebit", ours, f"{recorded.best[name]:34.4f}")
        for peer, fit in fits.items():
            theirs = measure(fit, *problem, repeats=3 if peer == "libmf" else 1)
            show("", peer, theirs, f"{theirs['seconds'] / ours['seconds']:14.1f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
