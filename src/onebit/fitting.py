"""`fit`: run a method on an engine, and label the result."""

import warnings
from typing import Any

import numpy as np

from onebit.data.observations import Observations
from onebit.engines.cpu import CpuEngine
from onebit.engines.workers import start_workers
from onebit.errors import ConvergenceWarning, InputError, require_choice, require_whole
from onebit.limits import require_memory
from onebit.methods.bayesian import Bayesian
from onebit.methods.interface import Method, Reporter
from onebit.model.model import Model
from onebit.model.side import Side
from onebit.progress import fit_reporter

ONE_SIDED_FROM = 20  # fewer answers can all agree by chance
BYTES_PER_OBSERVATION, BYTES_PER_LINE = 16, 700  # at the narrowest width
MOST_THREADS = 1024


def fit(
    data: Observations | Any,
    method: Method = Bayesian(),
    *,
    threads: int | None = None,
    device: str = "cpu",
    seed: int = 0,
    progress: bool | Reporter | None = None,
) -> Model:
    """Recover the low-rank matrix behind yes/no answers.

    Args:
        data: `Observations`, or anything that `Observations.from_matrix` takes.
        method: The estimator and its settings.
        threads: How many threads to use; by default one for each core. It never changes the result.
        device: Where the sweeps run. "cpu" is the only engine.
        seed: Seeds the start. The same data and seed give the same bytes.
        progress: `True` shows a bar on standard error. A function is called with a `Progress`
            after each iteration.
    """
    if not isinstance(data, Observations):
        data = Observations.from_matrix(data)
    if not isinstance(method, Method):
        raise InputError(f"`method` must be a method such as onebit.Bayesian(), not {method!r}.")
    if threads is not None:
        require_whole("threads", threads, 1, MOST_THREADS)
    require_choice("device", device, ("cpu",))
    require_whole("seed", seed, 0)
    _require_both_answers(data)
    require_memory(
        BYTES_PER_OBSERVATION * len(data) + BYTES_PER_LINE * sum(data.shape),
        f"Fitting {len(data):,} observations in {data.shape[0]:,} x {data.shape[1]:,} cells",
        "Fit fewer rows, or use a larger machine.",
    )

    with start_workers(threads) as workers, fit_reporter(progress) as report:
        estimate = method.estimate(CpuEngine(data, workers), np.random.default_rng(seed), report)
    if not estimate.diagnostics.converged:
        warnings.warn(
            f"The fit had not converged after {estimate.diagnostics.iterations} iterations, so its "
            "probabilities may be off. Allow it more, or loosen `tol`.",
            ConvergenceWarning,
            stacklevel=2,
        )
    rows, cols = map(Side, (data.row_labels, data.col_labels), estimate.posteriors)
    return Model(rows, cols, estimate.link, estimate.diagnostics)


def _require_both_answers(data: Observations) -> None:
    answers = data.y if data.weight is None else data.y[data.weight > 0]
    if len(answers) == 0:
        raise InputError("There is nothing to fit: every value is missing, or has a weight of 0.")
    if len(answers) >= ONE_SIDED_FROM and answers.all():
        raise InputError(
            f"All {len(answers):,} answers are yeses, and noes are needed too: an absent cell "
            "counts as unknown, never as a no. Add the noes. If a sparse matrix was made from a "
            "0/1 array, which drops the zeros, pass the array."
        )
