"""The bound |X_ij| <= alpha on all m x n entries, without an m x n array.

An augmented Lagrangian holds a set of watched cells, and a scan of the matrix in blocks adds those
that break the bound. Clipping, rescaling, or watching only the observed cells all miss the optimum.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from onebit.kernels.cells import cell_products
from onebit.methods.published.lbfgs import Point
from onebit.model.lines import OFFSETS

SCAN_CELLS = 2**19
NEAR = 0.95  # of alpha: cells this close are watched too, which saves rounds
CELLS_PER_LINE = 20  # at most this many for each row and column are added in one scan
STIFFEST = 1e4
PATIENCE = 10  # rounds for which a slack cell stays watched, or the next round escapes through it


def largest_entries(
    left: Point, right: Point, floor: float, most: int
) -> tuple[NDArray[np.int64], float]:
    """The flat positions of up to `most` of the largest entries above `floor` in size.

    Also returns the size of the very largest, or `floor` if none is above it.
    """
    (row_offsets, row_norms), (col_offsets, col_norms) = (
        (np.abs(side[:, axis]), np.linalg.norm(side[:, OFFSETS:], axis=1))
        for axis, side in enumerate((left, right))
    )
    waiting = np.argsort(-(row_offsets + row_norms * col_norms.max()), kind="stable")
    cells, sizes = np.zeros(0, np.int64), np.zeros(0)
    while len(waiting):
        # No entry passes |a| + |b| + |u| |v|, so most columns need no look.
        reach = row_offsets[waiting].max() + col_offsets + row_norms[waiting].max() * col_norms
        cols = np.flatnonzero(reach > floor)
        if len(cols) == 0:
            break
        rows, waiting = np.split(waiting, [max(1, SCAN_CELLS // len(cols))])
        block = left[rows] @ right[cols].T
        found = np.flatnonzero(np.abs(block, out=block) > floor)
        cells = np.append(cells, rows[found // len(cols)] * len(right) + cols[found % len(cols)])
        sizes = np.append(sizes, block.take(found))
        if len(cells) > most:
            kept = np.argpartition(sizes, -most)[-most:]
            cells, sizes, floor = cells[kept], sizes[kept], sizes[kept].min()
    return cells, float(sizes.max(initial=floor))


class Box:
    """The watched cells and their signed multipliers. With `alpha=None` there are never any."""

    def __init__(self, alpha: float | None, shape: tuple[int, int], stiffness: float) -> None:
        """`stiffness` is the penalty's curvature at first: that of one observation suits."""
        self.alpha, self.shape = alpha or np.inf, shape
        self.stiffness, self._stiffest = stiffness, STIFFEST * stiffness
        self.largest = 0.0  # at the last scan, or a bound on it that is below alpha
        self._watch(np.zeros(0, np.int64), np.zeros(0))
        self._shift = np.inf
        self._idle = np.zeros(0, int)

    @property
    def shrink(self) -> float:
        """The factor that brings the last scanned matrix inside the box."""
        return min(1.0, self.alpha / self.largest) if self.largest else 1.0

    def forces(self, left: Point, right: Point) -> tuple[float, sparse.csr_array]:
        """The penalty, and its derivative in each watched entry."""
        entries = np.empty(len(self._cells))
        cell_products(left, right, self._rows, self._cols, entries)
        entries += self._multipliers / self.stiffness
        forces = self._matrix.data
        np.multiply(entries - np.clip(entries, -self.alpha, self.alpha), self.stiffness, out=forces)
        return float(forces @ forces) / (2 * self.stiffness), self._matrix

    def __bool__(self) -> bool:
        return len(self._cells) > 0

    def update(self, left: Point, right: Point) -> None:
        """End a round: the forces become the multipliers, and a scan renews the watched cells."""
        if self.alpha == np.inf:
            return
        forces = self.forces(left, right)[1].data
        most = len(self._cells) + CELLS_PER_LINE * sum(self.shape)
        near, self.largest = largest_entries(left, right, NEAR * self.alpha, most)

        shift = np.abs(forces - self._multipliers).max(initial=0) / self.stiffness
        escaped = self.largest - self.alpha > 2 * shift  # through a cell that was not watched
        if shift > self._shift / 2 and not escaped:  # a stiffer penalty settles faster
            self.stiffness = min(2 * self.stiffness, self._stiffest)
        self._shift = shift or np.inf

        idle = np.where(forces == 0, self._idle + 1, 0)
        kept = idle <= PATIENCE
        cells = np.union1d(self._cells[kept], near)
        places = np.searchsorted(cells, self._cells[kept])
        multipliers, self._idle = np.zeros(len(cells)), np.zeros(len(cells), int)
        multipliers[places], self._idle[places] = forces[kept], idle[kept]
        self._idle[np.searchsorted(cells, near)] = 0
        self._watch(cells, multipliers)

    def _watch(self, cells: NDArray[np.int64], multipliers: Point) -> None:
        self._cells, self._multipliers = cells, multipliers
        self._rows, self._cols = (part.astype(np.int32) for part in np.divmod(cells, self.shape[1]))
        starts = np.searchsorted(self._rows, np.arange(self.shape[0] + 1))
        self._matrix = sparse.csr_array((np.zeros(len(cells)), self._cols, starts), self.shape)
