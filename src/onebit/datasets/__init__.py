"""Data to try onebit on: one real table, and simulations whose truth is known."""

from onebit.datasets.roll_calls import senate, senate_path
from onebit.datasets.simulation import Truth, simulate

__all__ = ["Truth", "senate", "senate_path", "simulate"]
