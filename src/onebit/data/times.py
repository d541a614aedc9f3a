"""Times, as numbers that keep their order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from onebit.data.coding import keys_of

_WITH_A_MONTH = r"(\d{1,2}[ -][A-Za-z]{3,9}|[A-Za-z]{3,9} \d{1,2},?)[ -]\d{4}"


def as_numbers(distinct: NDArray[Any]) -> NDArray[np.float64]:
    """NaN for a value that is no number."""
    if distinct.dtype.kind in "iuf":
        return distinct.astype(np.float64)
    return np.array([key if isinstance(key, float) else np.nan for key in keys_of(distinct)])


def as_times(distinct: NDArray[Any]) -> NDArray[np.float64]:
    """Numbers if most are, or else dates as seconds, and NaN for the rest.

    A date such as 03/04/2024 has two readings, so it has none here.
    """
    numbers = as_numbers(distinct)
    if 2 * np.isnan(numbers).sum() <= len(numbers):
        return numbers
    import pandas as pd

    texts = pd.Series(distinct.astype(str))
    dates = pd.to_datetime(texts, format="ISO8601", errors="coerce", utc=True)
    if (worded := texts.str.fullmatch(_WITH_A_MONTH)).any():
        dates = dates.fillna(
            pd.to_datetime(texts[worded], format="mixed", errors="coerce", utc=True)
        )
    return np.asarray((dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds())
