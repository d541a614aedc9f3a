"""What onebit raises and warns of, and the checks that settings share."""

import math
import numbers
from collections.abc import Collection


class InputError(ValueError):
    """Data, a file or a setting that cannot be used. The message names the cause and the mend."""


class ConvergenceWarning(UserWarning):
    """A fit reached its limit of iterations before its stopping rule was met."""


def require_whole(name: str, value: object, low: int, high: float = math.inf) -> None:
    whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not (whole and low <= value <= high):  # type: ignore[operator]
        limits = f"from {low:,} to {high:,}" if math.isfinite(high) else f"of at least {low:,}"
        raise InputError(f"`{name}` must be a whole number {limits}, not {value!r}.")


def require_between(name: str, value: object, low: float, high: float = math.inf) -> None:
    """Both limits are excluded."""
    if not (isinstance(value, numbers.Real) and low < float(value) < high):
        limits = f"between {low:g} and {high:g}" if math.isfinite(high) else f"above {low:g}"
        raise InputError(f"`{name}` must be a number {limits}, not {value!r}.")


def require_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in tuple(choices):
        raise InputError(f"`{name}` must be one of {', '.join(map(repr, choices))}, not {value!r}.")
