"""`fit`: run a method on an engine, and label the result."""

import warnings
from typing import Any

import numpy as np

from onebit.data.observations import Observations
from onebit.engines.cpu import CpuEngine
from onebit.errors import ConvergenceWarning, InputError, require_choice, require_whole
from onebit.limits import require_memory, require_threads
from onebit.links import Link, Logistic
from onebit.methods.bayesian import Bayesian
from onebit.methods.interface import Method, Offsets, Reporter
from onebit.methods.published.convex import NuclearPenalized
from onebit.methods.published.greedy import zero_lam
from onebit.model.model import Model
from onebit.model.side import Side
from onebit.progress import fit_reporter
from onebit.workers import start_workers

ONE_SIDED_FROM = 20  # fewer answers can all agree by chance
BYTES_PER_LINE = 700  # at the narrowest width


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
    if not isinstance(method, Method):
        raise InputError(f"`method` must be a method such as onebit.Bayesian(), not {method!r}.")
    if not isinstance(data, Observations):
        data = Observations.from_matrix(data)
    if threads is not None:
        require_threads(threads)
    require_choice("device", device, ("cpu",))
    require_whole("seed", seed, 0)
    _require_both_answers(data)
    require_memory(
        _bytes_per_observation(data, method) * len(data) + BYTES_PER_LINE * sum(data.shape),
        f"Fitting {len(data):,} observations in {data.shape[0]:,} x {data.shape[1]:,} cells",
        "Fit fewer rows, or use a larger machine.",
    )

    with start_workers(threads) as workers, fit_reporter(progress) as report:
        engine = CpuEngine(data, workers, method.precision)
        estimate = method.estimate(engine, np.random.default_rng(seed), report)
    if not estimate.diagnostics.converged:
        limit = "max_sweeps" if isinstance(method, Bayesian) else "max_rounds"
        warnings.warn(
            f"The fit had not converged by iteration {estimate.diagnostics.iterations}, so its "
            f"probabilities may be off. Raise `{limit}`, or loosen `tol`.",
            ConvergenceWarning,
            stacklevel=2,
        )
    rows, cols = map(Side, (data.row_labels, data.col_labels), estimate.posteriors)
    return Model(rows, cols, estimate.link, estimate.diagnostics, estimate.summary)


def _bytes_per_observation(data: Observations, method: Method) -> int:
    """A code and a score by row and by column. Weights are copied and sorted too."""
    number = np.dtype(method.precision).itemsize
    return 2 * (4 + number) + (0 if data.weight is None else 2 * number + 32)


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


def lam_max(data: Observations | Any, link: Link = Logistic(), offsets: Offsets = "none") -> float:
    """The least `lam` at which `NuclearPenalized` has no factor: the gradient's spectral norm."""
    if not isinstance(data, Observations):
        data = Observations.from_matrix(data)
    method = NuclearPenalized(link=link, offsets=offsets)
    with start_workers(None) as workers:
        objective = method.objective(CpuEngine(data, workers, np.float64))
        return zero_lam(objective, np.random.default_rng(0))
