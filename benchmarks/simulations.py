"""The default on random simulated tables: the coverage of 95% intervals, and the rank it finds."""

import numpy as np
import pandas as pd

import onebit

TABLES, MOST_ANSWERS, CELLS_ASKED = 400, 200_000, 20_000
LINKS = onebit.Logistic(), onebit.Probit()


def trial(rng):
    """One table, or `None` if its lines would be too short for its rank."""
    shape = tuple(np.exp(rng.uniform(np.log([60, 12]), np.log([6000, 600]))).astype(int).tolist())
    observed, rank = np.exp(rng.uniform(np.log(0.05), 0)), int(rng.choice([0, 1, 2, 3, 5]))
    if observed * min(shape) < max(8, 6 * rank) or observed * np.prod(shape) > MOST_ANSWERS:
        return None
    link, seed = LINKS[rng.integers(2)], int(rng.integers(2**32))
    offsets = rng.integers(2) if rank else 1  # with neither, every probability is exactly a half
    data, truth = onebit.datasets.simulate(shape, rank, observed, link, seed=seed, offsets=offsets)
    model = onebit.fit(data, onebit.Bayesian(link=link))
    cells = [rng.integers(size, size=CELLS_ASKED) for size in shape]
    (low, high), true = model.interval(*cells), truth.predict(*cells)
    covered = 100 * np.mean((low <= true) & (true <= high))
    return {"link": type(link).__name__, "coverage": covered, "found": model.rank == rank}


def main():
    rng = np.random.default_rng(0)
    trials = filter(None, (trial(rng) for _ in range(100 * TABLES)))
    results = pd.DataFrame(next(trials) for _ in range(TABLES))
    print(results.groupby("link").coverage.describe([0.05, 0.5, 0.95]).round(1))
    print(f"Coverage from 93 to 98% in {results.coverage.between(93, 98).sum()} of {TABLES}")
    print(f"Rank found in {results.found.sum()} of {TABLES}")


if __name__ == "__main__":
    main()
