"""The largest singular values of an operator, by block Lanczos: kernels multiply 16 at a time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from onebit.methods.published.lbfgs import Point

MOST_BLOCKS = 40


class Spectrum(NamedTuple):
    values: Point  # estimates from below, largest first
    vectors: Point
    ceiling: float  # the largest value with its error bound added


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
        squares, rotation = np.maximum(squares[::-1][:width], 0), rotation[:, ::-1][:, :width]

        image -= basis @ overlap
        image -= basis @ (basis.T @ image)  # once leaves rounding of the size of what was removed
        ceiling = float(np.sqrt(squares[0] + np.linalg.norm(image @ rotation[done:, 0])))
        lengths, turn = np.linalg.eigh(image.T @ image)
        fresh = lengths > max(1e-12 * lengths[-1], 1e-26 * squares[0] ** 2)
        spent = not fresh.any() or basis.shape[1] >= min(size, MOST_BLOCKS * width)
        # The first blocks of a random start can look settled before they have met the top.
        if spent or (done >= 2 * width and enough(float(np.sqrt(squares[0])), ceiling)):
            return Spectrum(np.sqrt(squares), basis @ rotation, ceiling)
        block = image @ (turn[:, fresh] / np.sqrt(lengths[fresh]))
        block -= basis @ (basis.T @ block)
        block = block @ np.linalg.inv(np.linalg.cholesky(block.T @ block)).T
