"""Ideal points beside pscl, and item response beside mirt: time, and how well the two agree."""

import argparse
import subprocess
import tempfile
import timeit
from pathlib import Path

import numpy as np
import pandas as pd

import onebit

# Each reads a wide table, and writes a number for each row and the seconds that the fit took.
PEERS = {
    "pscl": "fit <- function() ideal(rollcall(answers), normalize = TRUE)$xbar[, 1]",
    "mirt": """varied <- answers[, apply(answers, 2, var, na.rm = TRUE) > 0]
        fit <- function() fscores(mirt(varied, 1, "2PL", verbose = FALSE))[, 1]""",
}
FRAME = """library({package})
answers <- as.matrix(read.csv("answers.csv"))
{fit}
seconds <- system.time(scale <- fit())[["elapsed"]]
write.csv(data.frame(scale, seconds), "result.csv")
"""


def run_peer(rscript, package, data):
    table = data.to_frame().pivot(index="row", columns="col", values="y")
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(Path(folder, "answers.csv"), index=False)
        Path(folder, "peer.R").write_text(FRAME.format(package=package, fit=PEERS[package]))
        subprocess.run([rscript, "peer.R"], cwd=folder, check=True, capture_output=True)
        result = pd.read_csv(Path(folder, "result.csv"))
    return result.scale.to_numpy(), result.seconds[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rscript", default="Rscript")
    options = parser.parse_args()
    ours = {
        "pscl": lambda data: onebit.ideal_points(data, threads=1).voters.dim1,
        "mirt": lambda data: onebit.item_response(data, threads=1).persons.ability,
    }
    for package, name in ("pscl", "senate117"), ("mirt", "llm_swebench"), ("mirt", "ability"):
        data = onebit.read(options.folder / f"{name}.csv.gz")
        seconds = min(timeit.repeat(lambda: ours[package](data), number=1, repeat=3))  # noqa: B023
        theirs, their_seconds = run_peer(options.rscript, package, data)
        usual = np.bincount(data.positions[0]) >= min(100, data.shape[1])
        agreement = abs(np.corrcoef(ours[package](data)[usual], theirs[usual])[0, 1])
        print(
            f"{name}: {seconds:.3f} s, {their_seconds / seconds:.0f} times as fast as {package}, "
            f"correlation {agreement:.4f}"
        )


if __name__ == "__main__":
    main()
