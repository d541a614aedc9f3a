"""Side features: a frame of numbers and categories, indexed by label, as a matrix."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from onebit.data.coding import BLANK, keys_of
from onebit.data.encoded import Encoded, encode
from onebit.data.labels import Labels, plain_labels, text_of
from onebit.data.times import as_times
from onebit.errors import InputError
from onebit.limits import require_memory

if TYPE_CHECKING:
    import pandas as pd

FEWEST_IN_A_CATEGORY = 3  # a rarer one could not be told from its own lines
MOST_CATEGORIES = 200  # of one feature
MOST_COLUMNS = 5000  # of the matrix, whose square must be decomposed
FARTHEST = 4.0  # deviations from the mean, so that one wild value cannot decide a prediction
BYTES_PER_ENTRY = 20
MOSTLY = 0.8  # of a column's values must be numbers or dates, for its few words to count as blanks
FEW_CODES = 12
_GROUPED = re.compile(r"0|[1-9]\d{0,2}(\.\d{3})*")
_LIKE_A_NUMBER = r"[^\w\s]?\s?\d[\d.,/:' \u00a0\u202f-]*(\s?[^\d\s]{1,4})?"


class Features(NamedTuple):
    """A frame with its index as labels."""

    labels: Labels
    frame: pd.DataFrame

    @classmethod
    def of(cls, given: Any, name: str, known: Labels, learned: Sequence[Feature] = ()) -> Self:
        """`name` is the argument's. `known` are labels that it should have some of."""
        import pandas as pd

        if isinstance(given, cls):
            return given
        if not isinstance(given, pd.DataFrame | pd.Series | np.ndarray) or given.ndim > 2:
            kind = f"{type(given).__module__.partition('.')[0]}.{type(given).__name__}"
            raise InputError(f"`{name}` must be a pandas frame indexed by label, not a {kind}.")
        frame = pd.DataFrame(given).infer_objects().rename(columns=str)
        for kind, names in ("label", frame.index), ("column", frame.columns):
            if names.has_duplicates:
                twice = names[names.duplicated()].tolist()[0]
                raise InputError(f"`{name}` has the {kind} {twice!r} twice. Keep one.")
        if frame.empty:
            raise InputError(f"`{name}` has no features.")
        labels = Labels(plain_labels(frame.index.to_numpy()))
        if frame.index.name is None and frame.index.equals(pd.RangeIndex(len(frame))):
            _refuse_line_numbers(frame, name, known, learned)
        return cls(labels, frame)


def _refuse_line_numbers(
    frame: pd.DataFrame, name: str, known: Labels, learned: Sequence[Feature]
) -> None:
    """A frame's default index would pass for integer labels, and be off by one or more."""
    matched = np.count_nonzero(known.find(frame.index.to_numpy()) >= 0)
    for title, column in frame.drop(
        columns=[each.name for each in learned], errors="ignore"
    ).items():
        if column.dtype.kind in "iuO" and column.is_unique and len(frame) > 1:
            found = np.count_nonzero(known.find(column.to_numpy()) >= 0)
            if (learned or (found and found >= matched)) and (column != frame.index).any():
                raise InputError(
                    f"The labels of `{name}` must be its index, but they seem to be in its column "
                    f"{title!r}. Call `set_index({title!r})`, or give its index a name."
                )
    if known.find(0) < 0:
        raise InputError(
            f"`{name}` is numbered from 0, and no label is 0. Index it by label, or give its "
            "index a name."
        )


@dataclass(frozen=True)
class Feature:
    """How one column of a frame becomes columns of a matrix, which are 0 where it is missing.

    A number is standardised. Each of the `categories` has a column, less its share in `centre`.
    """

    name: str
    categories: list[str] | None
    centre: list[float]
    scale: float = 1.0

    @classmethod
    def learned(cls, name: str, column: pd.Series[Any]) -> Self | None:
        """`None` if the column tells no lines apart."""
        if not _is_coded(column) and (numbers := _numbers(column)) is not None:
            numbers = numbers[~np.isnan(numbers)]
            if len(numbers) == 0 or numbers.min() == numbers.max():
                return None
            unit = np.abs(numbers).max()  # squares could overflow
            # Outliers would squeeze the rest together, unless the rest are all the same.
            usual = numbers.clip(*np.quantile(numbers, [0.01, 0.99], method="nearest")) / unit
            usual = usual if np.ptp(usual) else numbers / unit
            return cls(name, None, [float(unit * usual.mean())], float(unit * usual.std()))
        counts = (
            _texts(column).value_counts().sort_index().sort_values(ascending=False, kind="stable")
        )
        if not _is_coded(column):
            _refuse_unread_numbers(name, counts)
        common = counts[counts >= FEWEST_IN_A_CATEGORY][:MOST_CATEGORIES]
        if len(common) == 0 or len(counts) == 1:
            return None
        return cls(name, common.index.tolist(), (common / counts.sum()).tolist())

    def matrix(self, column: pd.Series[Any]) -> NDArray[np.float32]:
        import pandas as pd

        if self.categories is not None:
            # A spelling that is no category of its own joins the one that it looks like.
            places = {_loosely(text): at for at, text in reversed(list(enumerate(self.categories)))}
            exact = {text: at for at, text in enumerate(self.categories)}
            codes, texts = pd.factorize(_texts(column))
            found = [exact.get(text, places.get(_loosely(text), -1)) for text in texts]
            codes = np.array([*found, -1])[codes]
            table = np.eye(len(self.centre) + 1, len(self.centre)) - self.centre
            shares = table.astype(np.float32)[codes]
            shares[column.isna().to_numpy()] = 0
            return np.asarray(shares)
        if (numbers := _numbers(column)) is None:
            raise InputError(f"The feature {self.name!r} held numbers in the fit, and now text.")
        standard = ((numbers - self.centre[0]) / self.scale).clip(-FARTHEST, FARTHEST)
        return np.asarray(np.nan_to_num(standard)[:, None], np.float32)


def learn_features(frame: pd.DataFrame) -> list[Feature]:
    learned = (Feature.learned(str(name), column) for name, column in frame.items())
    features = [feature for feature in learned if feature]
    width = sum(len(feature.centre) for feature in features)
    if width > MOST_COLUMNS:
        raise InputError(
            f"There are {width:,} features, counting each category, and {MOST_COLUMNS:,} is the "
            "limit. Leave some out."
        )
    return features


def feature_matrix(features: list[Feature], frame: pd.DataFrame) -> NDArray[np.float32]:
    if absent := [feature.name for feature in features if feature.name not in frame.columns]:
        raise InputError(f"The model was fitted with the feature {absent[0]!r}. Add that column.")
    width = sum(len(feature.centre) for feature in features)
    what = f"Coding {width:,} features of {len(frame):,} labels"
    require_memory(BYTES_PER_ENTRY * width * len(frame), what, "Leave some out.")
    parts = (feature.matrix(frame[feature.name]) for feature in features)
    return np.hstack([np.zeros((len(frame), 0), np.float32), *parts])


def is_blank(distinct: NDArray[Any]) -> NDArray[np.bool_]:
    return np.array([key in (BLANK, "-", "?", ".") for key in keys_of(distinct)], bool)


def numbers_in(column: Encoded) -> NDArray[np.float64] | None:
    """The values as numbers, if nearly all are numbers or dates. The few others are missing."""
    filled, numbers = ~is_blank(column.distinct), np.full(len(column.distinct), np.nan)
    if _has_thousands_points(column.distinct[filled]):
        return None
    truths = {"true": 1, "false": 0}
    spelled = [truths.get(str(value).lower(), value) for value in column.distinct[filled]]
    numbers[filled] = as_times(np.array(spelled, object))
    counts = np.bincount(column.codes, minlength=len(filled))
    return (
        numbers[column.codes] if counts @ ~np.isnan(numbers) >= MOSTLY * (counts @ filled) else None
    )


def _has_thousands_points(values: NDArray[Any]) -> bool:
    """As in 848 beside 8.976, with no other number of decimals."""
    if not all(isinstance(value, str) and _GROUPED.fullmatch(value) for value in values):
        return False
    plain = [int(value) for value in values if "." not in value]
    return len(values) - len(plain) > FEW_CODES and max(plain, default=0) >= 100


def _numbers(column: pd.Series[Any]) -> NDArray[np.float64] | None:
    """With NaN for a missing one. `None` if the column holds words."""
    if column.dtype.kind not in "biuf":
        return numbers_in(encode(column.astype(object).where(column.notna(), None).to_numpy()))
    numbers = column.to_numpy(float, na_value=np.nan)
    if np.isinf(numbers).any():
        raise InputError(f"The feature {column.name!r} has an infinite value. Blank it or cap it.")
    return numbers


def _is_coded(column: pd.Series[Any]) -> bool:
    """Whether it is meant as categories, even if its values spell numbers."""
    present = column.dropna()
    is_text = column.dtype.kind == "O" and all(isinstance(value, str) for value in present)
    return str(column.dtype) == "category" or (is_text and present.nunique() <= FEW_CODES)


def _refuse_unread_numbers(name: str, counts: pd.Series[int]) -> None:
    """As categories, they would nearly all be too rare to use."""
    odd = counts[[bool(re.fullmatch(_LIKE_A_NUMBER, text)) for text in counts.index]]
    if (
        len(odd) > FEW_CODES
        and odd.sum() > counts.sum() / 2 > odd[odd >= FEWEST_IN_A_CATEGORY].sum()
    ):
        example = max(odd.index, key=len)
        raise InputError(
            f"The feature {name!r} has values such as {example!r}. Write numbers with no "
            "unit or thousands separator, and dates with the year first, or leave the column out."
        )


def _loosely(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().strip(" .")


def _texts(column: pd.Series[Any]) -> pd.Series[Any]:
    return column.astype(object).map(text_of, na_action="ignore")
