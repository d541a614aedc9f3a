"""Item response: Rasch's model and the two-parameter logistic one.

P(right) = 1 / (1 + exp(-discrimination * (ability - difficulty)))
"""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from onebit.analysis.leaderboard import WholeTest
from onebit.analysis.residuals import Floats
from onebit.analysis.traits import (
    apart,
    counts,
    covariances,
    discounted,
    ratio,
    require_one_scale,
    summed,
    turned,
    yeses_along,
)
from onebit.data.observations import Observations, as_observations
from onebit.engines.interface import COLS, ROWS
from onebit.errors import InputError, require_between, require_choice
from onebit.fitting import fit
from onebit.methods.bayesian.traits import Traits
from onebit.methods.interface import Reporter
from onebit.model.lines import OFFSETS, VARIANCE, Lines
from onebit.model.model import Model
from onebit.model.side import Fitted, Side

if TYPE_CHECKING:
    import pandas as pd

CLEARLY = 1.96  # standard errors
FLAT = 0.5  # an item that clearly discriminates less is of little use
ABILITIES = np.linspace(-4, 4, 81)


@dataclass(frozen=True, eq=False, repr=False)
class ItemResponse:
    """Persons and items on one scale. docs/scaling.md lists the tables' columns.

    Attributes:
        reliability: The share of the persons' variance in ability that the test measures.
        model: For predictions, and with `fold_in` and `next_questions` for an adaptive test.
        data: The answers, from which `expected_scores` starts.
        norm_size: How many persons set the scale. Its own error is part of each standard error.
    """

    persons: pd.DataFrame
    items: pd.DataFrame
    reliability: float
    model: Model
    data: Observations
    norm_size: int

    def score(self, new_data: Observations | Any) -> ItemResponse:
        """The same items, held fixed, with these persons in place of the first ones."""
        data = as_observations(new_data)
        self.model.cols.positions(data.col_labels.values, "Only the fitted items can be scored.")
        persons, model = _persons(self.model, data, self.norm_size)
        return dataclasses.replace(self, persons=persons, model=model, data=data)

    def item_information(self, abilities: ArrayLike = ABILITIES) -> pd.DataFrame:
        """Fisher's, with a line for each ability and a column for each item."""
        import pandas as pd

        at, (offset, slope) = np.ravel(abilities).astype(float), self.model.cols.means[:, COLS:].T
        values = (slope * self.model.cols.whole.answered) ** 2 * self.model.link.information(
            offset + np.outer(at, slope)
        )
        return pd.DataFrame(values, pd.Index(at, name="ability"), self.items.index)

    def test_information(self, abilities: ArrayLike = ABILITIES) -> pd.Series[float]:
        """The sum over the items. The error of one who takes them all is about its inverse root."""
        return self.item_information(abilities).sum(axis=1).rename("information")

    def expected_scores(self, level: float = 0.95) -> pd.DataFrame:
        """Each person's share of right answers on the whole test: `score`, `low` and `high`.

        The answers given count as they are, and the rest are predicted.
        """
        import pandas as pd

        require_between("level", level, 0, 1)
        whole = WholeTest.of(self.model, self.data)
        reach = special.ndtri((1 + level) / 2) * np.sqrt(whole.variance)
        # Scores are whole numbers of items, so the interval is too.
        low = np.maximum(np.floor(whole.mean - reach + 0.5), whole.least)
        high = np.minimum(np.ceil(whole.mean + reach - 0.5), whole.most)
        columns = {
            "score": whole.mean,
            "low": np.minimum(low, whole.mean),
            "high": np.maximum(high, whole.mean),
        }
        return pd.DataFrame(columns, self.persons.index) / len(self.items)

    def beats(
        self, first: ArrayLike, second: ArrayLike, on: Literal["ability", "score"] = "ability"
    ) -> Floats:
        """The probability that the first person is above the second. Labels are broadcast.

        `on="ability"` asks about items like these, and "score" about these very ones, where a tie
        counts as half.
        """
        require_choice("on", on, ("ability", "score"))
        if on == "ability":
            mean, variance = self.model.rows.posterior[:-1, :, OFFSETS].astype(np.float64).T
        else:
            mean, variance, *_ = WholeTest.of(self.model, self.data)
        one, other = map(self.model.rows.positions, (first, second))
        spread = np.sqrt(variance[one] + variance[other] + 1e-18)
        return np.asarray(special.ndtr((mean[one] - mean[other]) / spread))[()]

    def __repr__(self) -> str:
        return (
            f"<onebit.ItemResponse {len(self.persons):,} persons x {len(self.items):,} items: "
            f"reliability {self.reliability:.3f}, {(self.items.flag != '').sum():,} flagged>"
        )


def item_response(
    data: Observations | Any,
    model: Literal["2pl", "rasch"] = "2pl",
    *,
    threads: int | None = None,
    seed: int = 0,
    progress: bool | Reporter | None = None,
) -> ItemResponse:
    """Measure the rows (persons) and the columns (items) of a table of right and wrong answers.

    Abilities are standard normal in both models, so Rasch's items share one discrimination, which
    is the standard deviation of ability in logits. The other arguments are as for `fit`.
    """
    require_choice("model", model, ("2pl", "rasch"))
    data = as_observations(data)
    require_one_scale(data)
    fitted = fit(data, Traits(model), threads=threads, seed=seed, progress=progress)
    if yeses_along(fitted, data).sum() < 0:  # the abler get more right
        fitted = turned(fitted, -np.eye(1))
    norm_size = int(fitted.rows.whole.answered.sum())
    # From the fit, in which no person has shaped the items that measure them.
    ability, variance = fitted.rows.posterior[:-1, :, OFFSETS][fitted.rows.whole.answered].T
    reliability = float(ability.var() / (ability.var() + variance.mean()))
    persons, scored = _persons(fitted, data, norm_size)
    return ItemResponse(
        persons, _items(fitted, data, norm_size), reliability, scored, data, norm_size
    )


def _scale_variance(position: Floats, norm_size: int) -> Floats:
    """From taking a sample's mean and deviation for its population's."""
    return (1 + position**2 / 2) / norm_size


def _persons(fitted: Model, data: Observations, norm_size: int) -> tuple[pd.DataFrame, Model]:
    """Every person is scored as a new one would be, so equal answers get equal numbers."""
    import pandas as pd

    blank = Lines(
        data.row_labels,
        fitted.rows.whole.prior_lines(data.shape[ROWS]),
        np.zeros(data.shape[ROWS], bool),
    )
    model = dataclasses.replace(fitted, rows=Side(Fitted(ROWS, blank))).fold_in(data)
    model = dataclasses.replace(model, rows=Side(Fitted(ROWS, model.rows.whole)))
    ability, variance = model.rows.posterior[:-1, :, OFFSETS].astype(np.float64).T
    answers = summed(data, ROWS, 1.0)
    if not answers.any():
        raise InputError("There are no answers to score.")
    persons = {
        "ability": ability,
        "ability_se": np.sqrt(variance + _scale_variance(ability, norm_size)),
    }
    persons |= {"answers": counts(answers), "right": counts(summed(data, ROWS, data.y))}
    return pd.DataFrame(persons, data.row_labels.values), model


def _items(model: Model, data: Observations, norm_size: int) -> pd.DataFrame:
    import pandas as pd

    offset, slope = model.cols.means[:, COLS:].T
    covariance = covariances(model, counted := discounted(data, model), COLS)[:, COLS:, COLS:]
    sums = _residual_sums(model, counted)
    answers, right = summed(data, COLS, 1.0), summed(data, COLS, data.y)
    slope_variance = covariance[:, 1, 1] + slope**2 / (2 * norm_size)
    if not covariance[:, 1, 1].any():  # Rasch's is the abilities' deviation, seen through errors
        doubt = model.rows.posterior[:-1, VARIANCE, OFFSETS].astype(np.float64)
        slope_variance = slope**2 / (2 * ((1 - doubt) ** 2).sum() + 1)

    difficulty = -offset / slope
    gradient = np.column_stack([np.ones(len(slope)), difficulty]) / slope[:, None]
    own_variance = np.einsum("ij,ijk,ik->i", gradient, covariance, gradient)
    columns = {
        "difficulty": difficulty,
        "difficulty_se": np.sqrt(own_variance + _scale_variance(difficulty, norm_size)),
        "discrimination": slope,
        "discrimination_se": np.sqrt(slope_variance),
        "answers": counts(answers),
        "right": counts(right),
        "infit": ratio(sums["squared miss"], sums["spread"]),
        "outfit": ratio(sums["standard miss"], sums["answers"]),
        "flag": _flags(sums, slope, np.sqrt(slope_variance)),
    }
    return pd.DataFrame(columns, data.col_labels.values)


def _residual_sums(model: Model, data: Observations) -> dict[str, Floats]:
    """Over each item's answers, with each person's ability taken from their other answers."""
    sums: dict[str, Floats] = defaultdict(lambda: np.zeros(data.shape[COLS]))
    for block, partner, _, latent, variance in apart(model, data, COLS):
        chance = model.link.probability(latent, variance).clip(1e-9, 1 - 1e-9)
        spread, square, ability = (
            chance * (1 - chance),
            (block.y - chance) ** 2,
            partner[:, OFFSETS],
        )
        terms = {"squared miss": square, "spread": spread, "standard miss": square / spread}
        terms |= {
            "ability": ability,
            "squared ability": ability**2,
            "right ability": block.y * ability,
        }
        terms |= {"answers": np.ones(len(chance)), "right": 1.0 * block.y}
        for name, term in terms.items():
            np.add.at(sums[name], block.cols, block.weight * term)
    return sums


def _flags(sums: dict[str, Floats], slope: Floats, error: Floats) -> NDArray[np.str_]:
    """A sign comes from an item's correlation with ability, which owes little to its prior."""
    answers, right = sums["answers"], sums["right"]
    mean = np.nan_to_num(ratio(sums["ability"], answers))
    variation = (sums["squared ability"] - answers * mean**2) * right * (answers - right)
    deviation = np.sqrt(variation.clip(0)) / answers.clip(1e-9)
    deviations = np.nan_to_num(ratio(sums["right ability"] - right * mean, deviation))
    constant = np.isclose(right, 0) | np.isclose(right, answers)
    kinds = {
        "unanswered": answers == 0,
        "constant": constant,
        "negative": deviations < -CLEARLY,
        "flat": slope + CLEARLY * error < FLAT,
        "unclear": deviations < CLEARLY,
    }
    return np.select(list(kinds.values()), list(kinds), "")
