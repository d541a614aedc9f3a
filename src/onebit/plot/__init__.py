"""Pictures of a fit. Each function draws on `ax`, or on a new figure's, and returns it."""

from onebit.plot.fit import calibration, convergence, factor_map, sorted_table, strengths
from onebit.plot.scales import ideal_points, item_curves

__all__ = [
    "calibration",
    "convergence",
    "factor_map",
    "ideal_points",
    "item_curves",
    "sorted_table",
    "strengths",
]
