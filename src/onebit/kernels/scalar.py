"""The CPU kernels' mathematics for one cell, compiled again for one thread of a GPU.

Those functions only reach their vectors through a few operations. Here the same code is given
operations on single numbers in their place, so the links and the messages are written once.
"""

import math
import types
from typing import Any

from numba import cuda

from onebit.kernels import links, sweep
from onebit.kernels.special import EXP_FLOOR

FAR_TAIL = 25.0  # where erfc is about to underflow, and three terms of a series are exact


def _hazard_excess(x: float) -> float:
    if x > FAR_TAIL:
        return (1 - (2 - 10 / (x * x)) / (x * x)) / x
    return math.sqrt(2 / math.pi) * math.exp(-x * x / 2) / math.erfc(x / math.sqrt(2)) - x


def _store(array: Any, at: int, value: float) -> None:
    array[at] = value


def _add_to(array: Any, at: int, value: float) -> None:
    array[at] += value


_OPERATIONS = {
    "absolute": lambda x: abs(x),
    "sqrt": lambda x: math.sqrt(x),
    "log": lambda x: math.log(x),
    "exp_of_negative": lambda x: math.exp(max(x, EXP_FLOOR)),
    "hazard_excess": _hazard_excess,
    "minimum": lambda x, y: x if x < y else y,
    "maximum": lambda x, y: x if x > y else y,
    "where_less": lambda x, y, then, otherwise: then if x < y else otherwise,
    "filled": lambda like, number: number,
    "keep_first": lambda x, count: x,
    "load": lambda array, at: array[at],
    "load_fours": lambda array, at: (array[at], array[at + 1], array[at + 2], array[at + 3]),
    "load_signs": lambda codes, at, like: 1.0 if codes[at] & 1 else -1.0,
    "store": _store,
    "add_to": _add_to,
    "_fetch_means": lambda chunk, begin, count, other: None,
}
_SHARED = {
    links: (
        *("_logistic", "_probit", "_squared", "link_terms", "cell_terms"),
        *("steepen_lanes", "blurred_terms", "gain_of", "worth_of"),
    ),
    sweep: ("_find_cavities", "_apply_link", "_update_scores"),
}
_STAGE_NAMES = "CAVITY SCALE FROM_LINE FROM_PARTNER FROM_BOTH CELL_LOSS SLOPE BEND DRAG INFORMATION"

STAGES = len(sweep.STAGES)
_names: dict[str, Any] = vars(links) | vars(sweep) | {"LANES": 1}
_names |= {name: _names[name] // sweep.BATCH for name in _STAGE_NAMES.split()}
_names |= {name: cuda.jit(function, device=True) for name, function in _OPERATIONS.items()}
for _module, _functions in _SHARED.items():
    for _name in _functions:
        _twin = types.FunctionType(getattr(_module, _name).py_func.__code__, _names)
        _names[_name] = cuda.jit(_twin, device=True)

DRAG, INFORMATION = _names["DRAG"], _names["INFORMATION"]
cell_terms = _names["cell_terms"]
find_cavities, apply_link = _names["_find_cavities"], _names["_apply_link"]
update_scores = _names["_update_scores"]
