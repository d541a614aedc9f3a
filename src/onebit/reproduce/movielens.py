"""One trial of each experiment on MovieLens ratings."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

import onebit
from onebit import metrics
from onebit.methods.interface import Method
from onebit.reproduce.simulations import LOOSE, Records

HIGHEST_RATING, LOWEST_YES = 5, 4
DAVENPORT_TEST = 0.05


def read_ratings(path: Path) -> onebit.Observations:
    """A yes is a rating of 4 or more, and each observation's weight holds the rating itself."""
    wanted = f"--movielens needs a user, a film and a rating of up to {HIGHEST_RATING} on each line"
    try:
        ratings = onebit.read(path, row=0, col=1, value=2, weight=2, threshold=LOWEST_YES)
    except onebit.InputError as error:
        raise onebit.InputError(f"{wanted}. {str(error).split('. ')[0].rstrip('.')}.") from error
    if not ratings.y.any() or np.max(ratings.weight) > HIGHEST_RATING:  # type: ignore[arg-type]
        raise onebit.InputError(f"{wanted}, some of them {LOWEST_YES} or more. {path} has not.")
    return ratings


def _published(**settings: Any) -> dict[str, Method]:
    return {
        "SquaredLoss": onebit.SquaredLoss(**settings),
        "NuclearConstrained": onebit.NuclearConstrained(**settings),
        "MaxNorm": onebit.MaxNorm(**settings),
        "RankConstrained, greedy": onebit.RankConstrained(solver="greedy", **settings),
        "RankConstrained, refined": onebit.RankConstrained(**settings),
    }


def table_1(ratings: onebit.Observations, training: float, seed: int) -> Records:
    """Ni and Gu's: draw bits with P(yes) = sigmoid(rating), and recover the ratings from them."""
    train, test = ratings.split(1 - training, seed)
    assert train.weight is not None
    assert test.weight is not None
    bits = np.random.default_rng(seed).random(len(train)) < special.expit(train.weight)
    data = onebit.Observations(*train.positions, bits, shape=train.shape)
    estimates = {
        name: onebit.fit(data, method, threads=1).latent(*test.positions)
        for name, method in _published(alpha=HIGHEST_RATING, **LOOSE).items()
    }
    estimates["Bayesian"] = onebit.fit(data, threads=1).latent(*test.positions)
    estimates["a constant"] = np.full(len(test), special.logit(bits.mean()))
    return [
        {
            "training": training,
            "seed": seed,
            "estimator": name,
            "mae": metrics.mae(latent, test.weight),
        }
        for name, latent in estimates.items()
    ]


def davenport(ratings: onebit.Observations, seed: int) -> Records:
    """Davenport et al.'s: the accuracy of the sign on a twentieth of the ratings."""
    train, test = onebit.Observations(ratings.rows, ratings.cols, ratings.y).split(
        DAVENPORT_TEST, seed
    )
    methods: dict[tuple[str, str], Method] = {("Bayesian", "both"): onebit.Bayesian()}
    for offsets in "none", "both":
        methods |= {(name, offsets): method for name, method in _published(offsets=offsets).items()}
    return [
        {"seed": seed, "estimator": name, "offsets": offsets}
        | {"accuracy": onebit.evaluate(onebit.fit(train, method, threads=1), test).accuracy}
        for (name, offsets), method in methods.items()
    ]
