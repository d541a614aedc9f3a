"""An imputer for scikit-learn, which is needed only here: `pip install onebit[sklearn]`."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from onebit.data.observations import Observations
from onebit.errors import InputError
from onebit.fitting import fit
from onebit.methods.bayesian import Bayesian
from onebit.methods.interface import Method


class OneBitImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fills each NaN of a 0/1 table with the probability of a 1.

    `transform` folds in every row as a new one, so a row gets the same numbers whether or not it
    was in `fit`, and whichever rows come with it.

    Args:
        method: By default `Bayesian(pattern=False)`, since folding in has no use for the pattern.
        threads, seed: As for `onebit.fit`.

    Attributes:
        model_: The fitted `Model`. Its labels are the positions in the table.
    """

    def __init__(self, method: Method | None = None, threads: int | None = None, seed: int = 0):
        self.method, self.threads, self.seed = method, threads, seed

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        method = Bayesian(pattern=False) if self.method is None else self.method
        table = self._checked(X, reset=True)
        self.model_ = fit(table, method, threads=self.threads, seed=self.seed)
        return self

    def transform(self, X: ArrayLike) -> NDArray[np.float64]:
        check_is_fitted(self)
        table, known = self._checked(X, reset=False), self.model_.shape[0]
        blank = np.isnan(table)
        rows, cols = np.nonzero(~blank)
        model = self.model_
        if len(rows):
            new = Observations(known + rows, cols, table[rows, cols])
            model = model.fold_in(new, threads=self.threads)
        rows, cols = np.nonzero(blank)
        table[rows, cols] = model.predict(known + rows, cols, unknown="prior")
        return table

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _checked(self, X: ArrayLike, *, reset: bool) -> NDArray[np.float64]:
        table: NDArray[np.float64] = validate_data(
            self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan", copy=True
        )
        strays = (table != 0) & (table != 1) & ~np.isnan(table)
        if strays.any():
            row, col = np.argwhere(strays)[0]
            raise InputError(
                f"The imputer takes only 0, 1 and NaN, but row {row}, column {col} holds "
                f"{table[row, col]:g}. Give it the yes/no columns alone."
            )
        return table
