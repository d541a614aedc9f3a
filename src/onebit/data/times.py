"""Times, as numbers that keep their order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from onebit.data.coding import keys_of


def as_numbers(distinct: NDArray[Any]) -> NDArray[np.float64]:
    """NaN for a value that is no number."""
    if distinct.dtype.kind in "iuf":
        return distinct.astype(np.float64)
    return np.array([key if isinstance(key, float) else np.nan for key in keys_of(distinct)])


def as_times(distinct: NDArray[Any]) -> NDArray[np.float64]:
    """Numbers if most are, or else ISO dates as seconds, and NaN for the rest.

    A date such as 03/04/2024 has two readings, so it has none here.
    """
    numbers = as_numbers(distinct)
    if 2 * np.isnan(numbers).sum() <= len(numbers):
        return numbers
    import pandas as pd

    dates = pd.to_datetime(distinct.astype(str), format="ISO8601", errors="coerce", utc=True)
    return np.asarray((dates - pd.Timestamp(0, tz="UTC")).total_seconds())
