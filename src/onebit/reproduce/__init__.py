"""The two papers' experiments, run with onebit's estimators. `run.py` joins them.

published.csv holds the curves of Ni and Gu's Figures 1 and 2, read from the paths in their PDF.
"""
