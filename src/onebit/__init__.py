"""1-bit matrix completion: calibrated probabilities for the missing cells of a yes/no table."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from onebit import datasets as datasets
    from onebit import metrics as metrics
    from onebit import plot as plot
    from onebit import theory as theory
    from onebit.analysis.ideal_points import IdealPoints as IdealPoints
    from onebit.analysis.ideal_points import ideal_points as ideal_points
    from onebit.analysis.item_response import ItemResponse as ItemResponse
    from onebit.analysis.item_response import item_response as item_response
    from onebit.analysis.scores import ListScores as ListScores
    from onebit.analysis.scores import Scores as Scores
    from onebit.analysis.scores import evaluate as evaluate
    from onebit.data.observations import Observations as Observations
    from onebit.data.partitioned import Partitioned as Partitioned
    from onebit.data.reading import read as read
    from onebit.data.voteview import read_voteview as read_voteview
    from onebit.errors import ConvergenceWarning as ConvergenceWarning
    from onebit.errors import InputError as InputError
    from onebit.fitting import fit as fit
    from onebit.fitting import lam_max as lam_max
    from onebit.links import Logistic as Logistic
    from onebit.links import Probit as Probit
    from onebit.methods.bayesian import Bayesian as Bayesian
    from onebit.methods.interface import Progress as Progress
    from onebit.methods.published.convex import MaxNorm as MaxNorm
    from onebit.methods.published.convex import NuclearConstrained as NuclearConstrained
    from onebit.methods.published.convex import NuclearPenalized as NuclearPenalized
    from onebit.methods.published.convex import SquaredLoss as SquaredLoss
    from onebit.methods.published.rank_constrained import RankConstrained as RankConstrained
    from onebit.model.diagnostics import Diagnostics as Diagnostics
    from onebit.model.model import Model as Model
    from onebit.model.model import load as load
    from onebit.report.page import write_report as write_report

__version__ = "0.3.0"

# Each name is imported on first use, so that `import onebit` and `onebit --help` skip Numba.
_HOMES = {
    "analysis.ideal_points": ("IdealPoints", "ideal_points"),
    "analysis.item_response": ("ItemResponse", "item_response"),
    "analysis.scores": ("ListScores", "Scores", "evaluate"),
    "data.observations": ("Observations",),
    "data.voteview": ("read_voteview",),
    "data.partitioned": ("Partitioned",),
    "data.reading": ("read",),
    "errors": ("ConvergenceWarning", "InputError"),
    "fitting": ("fit", "lam_max"),
    "links": ("Logistic", "Probit"),
    "methods.bayesian": ("Bayesian",),
    "methods.interface": ("Progress",),
    "methods.published.convex": (
        "MaxNorm",
        "NuclearConstrained",
        "NuclearPenalized",
        "SquaredLoss",
    ),
    "methods.published.rank_constrained": ("RankConstrained",),
    "model.diagnostics": ("Diagnostics",),
    "model.model": ("Model", "load"),
    "report.page": ("write_report",),
}
_MODULES = ("datasets", "metrics", "plot", "theory")
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}

__all__ = [*_HOME_OF, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in (*_MODULES, "sklearn"):  # which is not in `__all__`, since it needs an extra
        return importlib.import_module(f"onebit.{name}")
    if name not in _HOME_OF:
        raise AttributeError(f"module 'onebit' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"onebit.{_HOME_OF[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
