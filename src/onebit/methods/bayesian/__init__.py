"""The default method. `estimator.py` holds the outer loop and is the place to start reading."""

from onebit.methods.bayesian.estimator import Bayesian

__all__ = ["Bayesian"]
