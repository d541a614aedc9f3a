"""Compiled inner loops and the link mathematics, on plain arrays."""
