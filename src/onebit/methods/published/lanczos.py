"""The largest singular values of an operator, by block Lanczos: kernels multiply 16 at a time."""

import bisect
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from onebit.methods.published.lbfgs import Point

MOST_BLOCKS = 60
# A random block of 16 overlaps a given unit vector by less than this over the size, squared, about
# once in a million times.
LEAST_OVERLAP = 1.4
EXCESSES = np.geomspace(1e-16, 1e6, 512)  # over the largest eigenvalue found, as shares of it


class Spectrum(NamedTuple):
    values: Point  # estimates from below, largest first
    vectors: Point
    ceiling: float  # a bound on the largest value, from above


def top_singular(
    gram: Callable[[Point], Point], start: Point, enough: Callable[[float, float], bool]
) -> Spectrum:
    """`gram` applies A'A. Stops at `enough(largest value, its ceiling)`, or a spent space."""
    size, width = start.shape
    basis, block = np.empty((size, 0)), np.linalg.qr(start).Q
    projected = np.empty((0, 0))
    while True:
        image, done = gram(block), basis.shape[1]
        basis = np.hstack([basis, block])
        overlap = basis.T @ image
        projected = np.pad(projected, (0, block.shape[1]))
        projected[:, done:] = overlap
        squares, rotation = np.linalg.eigh(projected, "U")
        squares, rotation = np.maximum(squares[::-1], 0), rotation[:, ::-1]

        image -= basis @ overlap
        image -= basis @ (basis.T @ image)  # once leaves rounding of the size of what was removed
        lengths, turn = np.linalg.eigh(image.T @ image)
        residuals = rotation[done:].T @ turn * np.sqrt(np.maximum(lengths, 0))
        ceiling = _ceiling(squares, rotation[:width], residuals, size)
        fresh = lengths > max(1e-12 * lengths[-1], 1e-26 * squares[0] ** 2)
        spent = not fresh.any() or basis.shape[1] >= min(size, MOST_BLOCKS * width)
        if spent or enough(float(np.sqrt(squares[0])), ceiling):
            return Spectrum(np.sqrt(squares[:width]), basis @ rotation[:, :width], ceiling)
        block = image @ (turn[:, fresh] / np.sqrt(lengths[fresh]))
        block -= basis @ (basis.T @ block)
        block = block @ np.linalg.inv(np.linalg.cholesky(block.T @ block)).T


def _ceiling(squares: Point, in_start: Point, residuals: Point, size: int) -> float:
    """The least value above which a singular vector would have had to miss the random start.

    A small residual shows only that some singular value is near, and a larger one can still hide.
    But an eigenvector at x overlaps the start by at most |in_start (x - squares)^-1 residuals|.
    """

    def ruled_out(excess: float) -> bool:
        overlap = in_start / (squares[0] - squares + excess) @ residuals
        return bool(np.vdot(overlap, overlap) < LEAST_OVERLAP / size)

    excesses = EXCESSES * max(squares[0], 1e-100)
    first = bisect.bisect_left(excesses[:-1], True, key=ruled_out)
    return float(np.sqrt(squares[0] + excesses[first]))
