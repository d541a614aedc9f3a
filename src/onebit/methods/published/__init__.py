"""The published estimators. Each minimises the mean loss over the factors of a low-rank matrix.

`objective.py` defines the smooth problem that they share, and `lifted.py` the certified solver of
the convex ones.
"""
