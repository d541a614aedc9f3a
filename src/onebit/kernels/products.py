"""The observed cells, as a sparse matrix, times a dense one."""

import numpy as np

from onebit.kernels.compiling import kernel
from onebit.kernels.grouping import Chunk
from onebit.kernels.memory import Table, load, store
from onebit.kernels.vector import filled


@kernel
def multiply_lines(chunk: Chunk, by_scores: bool, dense: Table, product: Table) -> None:
    """Write the chunk's lines of the product. An observed cell holds its score, or 1."""
    for line in range(len(chunk.starts) - 1):
        sums = filled(load(dense, 0), 0.0)
        for at in range(np.uint64(chunk.starts[line]), np.uint64(chunk.starts[line + 1])):
            entry = chunk.scores[at] if by_scores else np.float32(1)
            sums += entry * load(dense, chunk.codes[at] >> 1)
        store(product, chunk.first_line + line, sums)
