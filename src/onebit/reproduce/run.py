"""Which trials to run, and running them on all cores."""

import functools
import itertools
import multiprocessing
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import TypeAlias

import pandas as pd
from threadpoolctl import threadpool_limits

import onebit
from onebit.reproduce import movielens, simulations
from onebit.reproduce.simulations import SIGMA, Records

Trial: TypeAlias = Callable[[], Records]

PAPERS_TRIALS = 20
SETTING = ["size", "rank", "observed", "sigma"]
QUICK_POINTS = "x in (0.2, 0.5, 0.8) and (size == 100 or panel == '1') and panel != '2f'"
NOISE_PANEL = "2f"
NOISE_PANEL_OBSERVED = 0.8  # the paper does not say; this agrees with its other panels


@functools.cache
def published_curves() -> pd.DataFrame:
    """Each point's setting and error. `x` is the share observed, or the log10 of sigma."""
    curves = pd.read_csv(Path(__file__).with_name("published.csv"), dtype={"panel": str})
    by_noise = curves["panel"] == NOISE_PANEL
    return curves.assign(
        observed=curves["x"].mask(by_noise, NOISE_PANEL_OBSERVED),
        sigma=(10.0 ** curves["x"]).where(by_noise, SIGMA),
    )


def plan(trials: int, ratings_file: Path | None, *, quick: bool) -> dict[str, list[Trial]]:
    """Each table's trials. `trials` is for Figures 1 and 2; the rest take a half or a quarter."""
    seeds, half, quarter = (range(-(-trials // share)) for share in (1, 2, 4))
    counts = [5_000 * 2**power for power in range(0, 8, 3 if quick else 1)]
    links = onebit.Probit(SIGMA), onebit.Logistic()
    tables: dict[str, list[Trial]] = {
        "recovery": [
            partial(simulations.recovery, *point, seed)
            for seed in seeds
            for point in _points(quick=quick)
        ],
        "greedy": [
            partial(simulations.greedy_course, 100 if quick else 200, rank, link, 20, seed)
            for rank, link, seed in itertools.product((3,) if quick else (3, 5, 10), links, quarter)
        ],
        "rate": [
            partial(simulations.rate, 200, 3, *setting)
            for setting in itertools.product(counts, ("uniform", "skewed"), quarter)
        ],
    }
    if ratings_file:
        ratings = movielens.read_ratings(ratings_file)
        shares = itertools.product([0.5] if quick else [0.5, 0.7, 0.9], half)
        tables["table1"] = [partial(movielens.table_1, ratings, *setting) for setting in shares]
        tables["davenport"] = [partial(movielens.davenport, ratings, seed) for seed in quarter]
    return tables


def _points(*, quick: bool) -> list[tuple[int, int, float, float, bool]]:
    """The settings of the published points. One in both figures is run once, with the baselines."""
    curves = published_curves()
    if quick:
        curves = curves.query(QUICK_POINTS)
    in_figure_2 = (curves["panel"] != "1").groupby([curves[name] for name in SETTING]).any()
    return list(in_figure_2.reset_index().itertuples(index=False, name=None))


def run(
    tables: dict[str, list[Trial]], processes: int | None, show: Callable[[float, str], None]
) -> dict[str, pd.DataFrame]:
    """Small fits are mostly Python, so they run in processes and not in threads."""
    work = [(name, trial) for name, trials in tables.items() for trial in trials][::-1]
    records: dict[str, Records] = {name: [] for name in tables}
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"))
    try:
        results = pool.map(_attempt, [trial for _, trial in work])
        for done, ((name, _), result) in enumerate(zip(work, results, strict=True), 1):
            records[name][:0] = result
            show(done / len(work), name)
    finally:
        pool.shutdown(cancel_futures=True)
    return {name: pd.DataFrame(lines) for name, lines in records.items()}


def _attempt(trial: Trial) -> Records:
    with (
        warnings.catch_warnings(action="ignore", category=onebit.ConvergenceWarning),
        threadpool_limits(1),
    ):
        return trial()
