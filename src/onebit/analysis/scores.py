"""How well a model predicts answers that it has not seen."""

import math
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onebit.analysis.lists import Among, popularity, recall_and_ndcg, require_apart
from onebit.data.observations import Observations, as_observations
from onebit.errors import InputError, require_choice, require_whole
from onebit.methods.bayesian import Bayesian
from onebit.model.model import Model, Unknown

CLIP = 1e-6  # one sure but wrong prediction would make the log-loss infinite
BINS = 10
BASELINE = Bayesian(rank=0, pattern=False)  # row and column offsets alone
SAMPLING_NOTE = (
    "The probabilities are calibrated for cells sampled like the observed ones. Where people "
    "choose what to answer, a cell picked at random can be less often a yes."
)

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Scores:
    """Weighted means over the test answers.

    Attributes:
        log_loss: Minus the log of the probability given to the answer. Lower is better.
        auc: The chance that a yes is ranked above a no; NaN if the test has only one kind.
        accuracy: The share on the right side of one half.
        brier: The squared error of the probability.
        calibration_error: The gap between the predicted and the real share of yeses, over 10 bins
            of equal count. Chance alone gives about 1.2 / sqrt(answers).
    """

    log_loss: float
    auc: float
    accuracy: float
    brier: float
    calibration_error: float


@dataclass(frozen=True)
class ListScores(Scores):
    """With scores of each row's top k, as means over the rows that have a held-out yes.

    Attributes:
        recall: The share of its yeses that are listed.
        ndcg: Its listed yeses, each over log2(1 + its place), as a share of the most there can be.
        popular_recall, popular_ndcg: The same for the columns with the most yeses in training.
    """

    recall: float
    ndcg: float
    popular_recall: float
    popular_ndcg: float


def evaluate(
    model: Model,
    test: Observations | Any,
    unknown: Unknown = "error",
    *,
    k: int | None = None,
    train: Observations | None = None,
    among: Among = "unseen",
) -> Scores:
    """Score a model on observations, or on anything that `Observations.from_matrix` takes.

    With `k` and `train`, the answers that the model rests on, the result is `ListScores`. A list is
    drawn from the columns that are "unseen" in `train`, or only from the row's "held-out" ones.
    """
    require_choice("among", among, ("unseen", "held-out"))
    if k is not None or train is not None or among != "unseen":
        require_whole("k", k, 1)
        if not isinstance(train, Observations):
            raise InputError("With `k`, pass the model's own Observations as `train`.")
    if isinstance(model, Observations):
        raise InputError("`evaluate` takes the model first, and then the test answers.")
    test = as_observations(test)
    weight = test.trials
    if not weight.any():
        raise InputError("There are no answers to score.")
    scores = score(model.predict(test.rows, test.cols, unknown), test.y, weight)
    if k is None or train is None:
        return scores
    require_apart(train, test)
    own = recall_and_ndcg(model, test, train, k, among, unknown)
    popular = recall_and_ndcg(popularity(train, model.cols.labels), test, train, k, among, "prior")
    return ListScores(*(*astuple(scores), *own, *popular))


def score(predicted: Floats, y: NDArray[np.int8], weight: Floats) -> Scores:
    def mean(values: NDArray[Any]) -> float:
        return float(np.average(values, weights=weight))

    given = np.clip(np.where(y, predicted, 1 - predicted), CLIP, 1 - CLIP)
    levels, yeses, noes = by_level(predicted, y, weight)
    return Scores(
        log_loss=mean(-np.log(given)),
        auc=_auc(yeses, noes),
        accuracy=mean((predicted >= 0.5) == y),
        brier=mean((predicted - y) ** 2),
        calibration_error=float(np.abs(np.subtract(*calibration_bins(levels, yeses, noes))).mean()),
    )


def by_level(
    predicted: Floats, y: NDArray[np.int8], weight: Floats
) -> tuple[Floats, Floats, Floats]:
    """The distinct predictions with their yeses and noes, whatever the order of the answers."""
    levels, level_of = np.unique(predicted, return_inverse=True)
    yeses, noes = (np.bincount(level_of, weight * (y == answer)).astype(float) for answer in (1, 0))
    return levels, yeses, noes


def _auc(yeses: Floats, noes: Floats) -> float:
    pairs = yeses.sum() * noes.sum()
    return float(yeses @ (np.cumsum(noes) - noes / 2) / pairs) if pairs else math.nan


def calibration_bins(levels: Floats, yeses: Floats, noes: Floats) -> tuple[Floats, Floats]:
    """The predicted and the real share of yeses, in bins of equal weight."""
    mass = np.append(0, np.cumsum(yeses + noes))
    edges = np.linspace(0, mass[-1], BINS + 1)
    predicted, real = (
        np.diff(np.interp(edges, mass, np.append(0, np.cumsum(each)))) / edges[1]
        for each in (levels * (yeses + noes), yeses)
    )
    return predicted, real
