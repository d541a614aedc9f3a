"""`onebit.read` beside pandas, which is only asked to parse a file and number its labels."""

import csv
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import onebit

LINES, ROWS, COLUMNS, ROUNDS = 10_000_000, 200_000, 20_000, 5


def long_frame(rng, lines):
    rows, cols = np.divmod(rng.choice(ROWS * COLUMNS, lines, replace=False), COLUMNS)
    users, items = (
        np.array([f"{kind}_{number}" for number in range(count)], object)
        for kind, count in (("user", ROWS), ("item", COLUMNS))
    )
    return pd.DataFrame(
        {"user": users[rows], "item": items[cols], "y": rng.integers(2, size=lines)}
    )


def numbered(frame):
    return pd.factorize(frame["user"]), pd.factorize(frame["item"])


def compare(name, ours, theirs):
    seconds = np.zeros((ROUNDS, 2))
    for turn, side in np.ndindex(seconds.shape):
        start = time.perf_counter()
        (ours, theirs)[side]()
        seconds[turn, side] = time.perf_counter() - start
    mine, other = seconds.min(axis=0)
    print(f"{name:40} {mine:5.2f} s, {mine / other:4.2f} times pandas {pd.__version__}", flush=True)


def main(folder):
    rng = np.random.default_rng(0)
    frame, text, parquet = long_frame(rng, LINES), folder / "a.csv", folder / "a.parquet"
    frame.to_csv(text, index=False)
    compare("CSV, 10 million lines", lambda: onebit.read(text), lambda: numbered(pd.read_csv(text)))
    frame.to_csv(text, index=False, quoting=csv.QUOTE_NONNUMERIC)
    compare("CSV, labels in quotes", lambda: onebit.read(text), lambda: numbered(pd.read_csv(text)))
    frame.to_parquet(parquet)
    compare("Parquet", lambda: onebit.read(parquet), lambda: numbered(pd.read_parquet(parquet)))
    compare(
        "a pandas frame",
        lambda: onebit.Observations.from_frame(frame, "user", "item"),
        lambda: numbered(frame),
    )
    frame[: LINES // 10].to_json(text, orient="records", lines=True)
    compare(
        "JSON Lines, 1 million",
        lambda: onebit.read(text),
        lambda: numbered(pd.read_json(text, lines=True)),
    )
    pd.DataFrame(rng.choice(["0", "1", ""], (20_000, 500))).add_prefix("q").to_csv(text)
    compare(
        "wide CSV, 20,000 x 500",
        lambda: onebit.read(text),
        lambda: np.nonzero(pd.read_csv(text, index_col=0).notna().to_numpy()),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
