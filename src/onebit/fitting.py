"""`fit`: run a method on an engine, and label the result."""

import dataclasses
import functools
import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onebit.data.features import Feature, Features, feature_matrix, learn_features
from onebit.data.labels import Labels
from onebit.data.observations import Observations, as_observations
from onebit.engines.choosing import on_engine
from onebit.engines.cpu import CpuEngine
from onebit.engines.interface import COLS, ROWS, Engine
from onebit.errors import ConvergenceWarning, InputError, require_whole
from onebit.links import Link, Logistic
from onebit.methods.bayesian import Bayesian
from onebit.methods.interface import Hints, Method, Offsets, Reporter, Start
from onebit.methods.published.convex import NuclearPenalized
from onebit.methods.published.greedy import zero_lam
from onebit.model.folding import FEATURE_NAMES, describe
from onebit.model.lines import FeatureEffects, Lines
from onebit.model.model import Model
from onebit.model.side import KINDS, Fitted, Side
from onebit.progress import fit_reporter
from onebit.workers import start_workers

LEAST_KNOWN = 0.5  # share of the answers, in lines that an earlier model knows
LEAST_TURNOVER = 0.02


def fit(
    data: Observations | Any,
    method: Method = Bayesian(),
    row_features: Any = None,
    col_features: Any = None,
    *,
    threads: int | None = None,
    device: str = "cpu",
    client: Any = None,
    seed: int = 0,
    start: Model | None = None,
    progress: bool | Reporter | None = None,
) -> Model:
    """Recover the low-rank matrix behind yes/no answers.

    Args:
        data: `Observations`, or anything that `Observations.from_matrix` takes.
        method: The estimator and its settings.
        row_features, col_features: pandas frames of numbers and categories, indexed by label. A
            label with features and no answers can be predicted.
        threads: How many threads to use; by default one for each core. It never changes the result.
        device: "cpu", or "cuda" for an NVIDIA GPU.
        client: A Dask client, whose workers then hold the answers. `data` may then also be a Dask
            frame, the path of Parquet files, or `Partitioned`.
        seed: Seeds the start. The same data and seed give the same bytes.
        start: An earlier model of much the same data, to go on from. Lines are matched by label.
        progress: `True` shows a bar on standard error. A function is called with a `Progress`
            after each iteration.
    """
    if not isinstance(method, Method):
        raise InputError(f"`method` must be a method such as onebit.Bayesian(), not {method!r}.")
    require_whole("seed", seed, 0)
    if not (start is None or isinstance(start, Model)):
        raise InputError(f"`start` must be a Model, not a {type(start).__name__}.")
    with fit_reporter(progress) as report:
        job = functools.partial(_fit_on, method, (row_features, col_features), start, seed, report)
        model = on_engine(
            data, method.precision, job, threads=threads, device=device, client=client
        )
    if not model.diagnostics.converged:
        limit = "max_sweeps" if isinstance(method, Bayesian) else "max_rounds"
        warnings.warn(
            f"The fit had not converged by iteration {model.diagnostics.iterations}, so its "
            f"probabilities may be off. Raise `{limit}`, or loosen `tol`.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return model


def _fit_on(
    method: Method,
    frames: tuple[Any, Any],
    start: Model | None,
    seed: int,
    report: Reporter,
    engine: Engine,
    labels: tuple[Labels, Labels],
) -> Model:
    given = [
        None if frame is None else Features.of(frame, name, known)
        for frame, name, known in zip(frames, FEATURE_NAMES, labels, strict=True)
    ]
    answered = [counts > 0 for counts in engine.counts]
    coded = list(map(_coded, given, labels, answered))
    earlier = None if start is None else _matched(start, labels, engine.counts)
    hints = Hints([matrix for _, matrix in coded], earlier)
    estimate = method.estimate(engine, hints, np.random.default_rng(seed), report)

    def side(axis: int) -> Side:
        lines = Lines(labels[axis], estimate.posteriors[axis], answered[axis]).checked()
        if (table := estimate.effects[axis]) is None:
            return Side(Fitted(axis, lines))
        effects = FeatureEffects(coded[axis][0], table)
        described = describe(Side(Fitted(axis, lines, effects)), given[axis])
        return Side(Fitted(axis, described.whole, effects), priors=described.priors)

    summary = dataclasses.replace(estimate.summary, method=repr(method))
    return Model(side(ROWS), side(COLS), estimate.link, estimate.diagnostics, summary)


def _coded(
    given: Features | None, labels: Labels, answered: NDArray[np.bool_]
) -> tuple[list[Feature], NDArray[np.float32] | None]:
    """How the features are coded, and their matrix for these labels: zeros where there are none."""
    if given is None:
        return [], None
    places = labels.find(given.labels.values)
    used = (places >= 0) & answered[places]
    if not used.any():
        raise InputError(
            f"No label with answers, such as {labels[int(answered.argmax())]!r}, is among those of "
            f"the features, such as {given.labels[0]!r}. Do they describe the other side?"
        )
    features = learn_features(given.frame[used])
    known = feature_matrix(features, given.frame[used])
    matrix = np.zeros((len(labels), known.shape[1]), np.float32)
    matrix[places[used]] = known
    return features, matrix


def _matched(
    start: Model, labels: Sequence[Labels], counts: Sequence[NDArray[np.int64]]
) -> Start | None:
    """`None` if the earlier model knows too few of these lines to be of use."""
    posteriors, answered = [], []
    for side, own, kind in zip((start.rows, start.cols), labels, KINDS, strict=True):
        places = side.labels.find(own.values)
        if places.max() < 0:
            raise InputError(
                f"The model in `start` knows none of these {kind}s, such as {own[0]!r}. Its own "
                f"look like {side.labels[0]!r}."
            )
        posteriors.append(side.posterior[np.append(places, -1)])
        answered.append(np.append(side.whole.answered, False)[places])
    shares = (each @ old / each.sum() for each, old in zip(counts, answered, strict=True))
    known = math.prod(shares)
    if known < LEAST_KNOWN:
        return None
    cells, before = int(counts[0].sum()), max(start.summary.chosen_on, 1)
    # Cells can change within known lines too, unseen, so every refit counts for something.
    unchanged = max(start.summary.unchanged * min(known, 1 - LEAST_TURNOVER), 1e-9)
    growth = max(cells / before, before / cells, 1 / unchanged)
    parts = start.link, start.diagnostics, start.summary, start.has_posterior
    return Start(posteriors, answered, *parts, growth, unchanged)


def lam_max(data: Observations | Any, link: Link = Logistic(), offsets: Offsets = "none") -> float:
    """The least `lam` at which `NuclearPenalized` has no factor: the gradient's spectral norm."""
    data = as_observations(data)
    method = NuclearPenalized(link=link, offsets=offsets)
    with start_workers(None) as workers:
        objective = method.objective(CpuEngine(data, workers, np.float64))
        return zero_lam(objective, np.random.default_rng(0))
