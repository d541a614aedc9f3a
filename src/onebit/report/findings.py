"""The fits and the scores that a report shows."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from onebit.analysis.ideal_points import IdealPoints, ideal_points
from onebit.analysis.item_response import ItemResponse, item_response
from onebit.analysis.residuals import surprises
from onebit.analysis.scores import BASELINE, BINS, Scores, by_level, calibration_bins, evaluate
from onebit.data.observations import Observations
from onebit.errors import InputError
from onebit.fitting import fit
from onebit.methods.interface import Method
from onebit.model.model import Model

if TYPE_CHECKING:
    import pandas as pd

SURPRISES = 15
FEWEST_ANSWERS = 20


@dataclass(frozen=True, eq=False)
class Findings:
    """`trial` is fitted without `test`, and `model` to all the answers."""

    data: Observations
    test: Observations
    trial: Model
    model: Model
    scores: Scores
    baseline: Scores
    gain_error: float  # the standard error of the difference between the two log-losses
    chance_calibration: float  # the calibration error that a perfect model would show
    scale: IdealPoints | ItemResponse | None
    surprises: pd.DataFrame

    @classmethod
    def of(
        cls,
        data: Observations,
        method: Method,
        members: pd.DataFrame | None,
        features: dict[str, Any],
        show: Callable[[float, str], object],
        where: dict[str, Any],
        **options: Any,
    ) -> Self:
        """With `members`, the rows are voters. `where` and `options` are arguments of `fit`."""
        if len(data) < FEWEST_ANSWERS:
            raise InputError(f"A report holds answers out, so it needs {FEWEST_ANSWERS} or more.")
        train, test = data.split(seed=options["seed"])
        trial, offsets = (
            fit(train, method, **features, **where, **options),
            fit(train, BASELINE, **where, **options),
        )
        show(0.3, "")
        model = fit(data, method, **features, **where, **options)
        show(0.6, "")
        scale: IdealPoints | ItemResponse | None = None
        with contextlib.suppress(InputError):  # the table is too small, or falls apart
            if members is None:
                scale = item_response(data, **options)
            else:
                scale = ideal_points(data, members=members if members.shape[1] else None, **options)
        show(0.8, "")

        chances = [
            each.predict(test.rows, test.cols).clip(1e-6, 1 - 1e-6) for each in (trial, offsets)
        ]
        gains = np.log(
            np.where(test.y, chances[0] / chances[1], (1 - chances[0]) / (1 - chances[1]))
        )
        gains -= np.average(gains, weights=test.trials)
        gain_error = float(np.linalg.norm(gains * test.trials) / test.trials.sum())
        predicted = calibration_bins(*by_level(chances[0], test.y, test.trials))[0]
        by_chance = np.sqrt(
            2 / np.pi * predicted * (1 - predicted) * BINS / test.trials.sum()
        ).mean()
        scores = evaluate(trial, test), evaluate(offsets, test)
        odd = surprises(model, data, SURPRISES)
        return cls(
            data, test, trial, model, scores[0], scores[1], gain_error, float(by_chance), scale, odd
        )
