"""The tables that the commands give."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onebit.cli.writing import NUMBER_LENGTH, Batch, Listing
from onebit.data.encoded import Encoded
from onebit.data.features import Features
from onebit.data.reading import Reading
from onebit.model.model import Model
from onebit.model.ranking import Ranked

LINES_AT_ONCE = 2**16
LEAST = 1e-6  # no prediction is nearer to 0 or 1, which in a wide table are the observed answers


class Completion:
    """The missing cells of a long table, or a whole wide table with its blanks filled."""

    def __init__(self, source: Reading, features: Sequence[Features | None]) -> None:
        """Labels that have only features come after the others, as in the model."""
        self._source, data = source, source.data
        self._labels = [
            (labels.extended(more.labels)[0] if more else labels).values
            for labels, more in zip((data.row_labels, data.col_labels), features, strict=True)
        ]
        keys = data.positions[0].astype(np.int64) * len(self._labels[1]) + data.positions[1]
        self._observed, first = np.unique(keys, return_index=True)
        self._answers = data.y[first]
        self.cells = math.prod(map(len, self._labels)) - len(self._observed)

    def size(self, *, text: bool) -> int:
        """About how many bytes it takes."""
        sides = self._labels if text and not self._source.wide else []
        labels = sum(np.mean([len(str(label).encode()) + 1 for label in side]) for side in sides)
        return int(self.cells * (NUMBER_LENGTH + labels))

    def listing(self, model: Model, show: Callable[[float, str], object]) -> Listing:
        source, (rows, cols), batches = self._source, self._labels, self._batches(model, show)
        if not source.wide:
            return Listing(["row", "col", "probability"], self._labels, batches)
        if source.corner is None:
            return Listing(cols.tolist(), [], batches, source.header)
        return Listing(
            [source.corner if source.header else "", *cols], [rows], batches, source.header
        )

    def _batches(self, model: Model, show: Callable[[float, str], object]) -> Iterator[Batch]:
        height, width = model.shape
        for rows, block in model.blocks():
            held = slice(*np.searchsorted(self._observed, [rows.start * width, rows.stop * width]))
            observed = self._observed[held] - rows.start * width
            block.clip(LEAST, 1 - LEAST, out=block)
            if self._source.wide:
                block.put(observed, self._answers[held])
                labelled = self._source.corner is not None
                yield Batch([np.arange(rows.start, rows.stop)] * labelled, block)
            else:
                missing = np.delete(np.arange(block.size), observed)
                at_row, at_col = np.divmod(missing, width)
                yield Batch([rows.start + at_row, at_col], block.take(missing)[:, None])
            show(rows.stop / height, "")


def listed_cells(rows: Encoded, cols: Encoded, numbers: dict[str, NDArray[np.float64]]) -> Listing:
    def batch(start: int) -> Batch:
        part = slice(start, start + LINES_AT_ONCE)
        columns = np.column_stack([column[part] for column in numbers.values()])
        return Batch([rows.codes[part], cols.codes[part]], columns.clip(LEAST, 1 - LEAST))

    batches = map(batch, range(0, len(rows.codes), LINES_AT_ONCE))
    return Listing(["row", "col", *numbers], [rows.distinct, cols.distinct], batches)


def ranked_cells(rows: NDArray[Any], cols: NDArray[Any], parts: Iterable[Ranked]) -> Listing:
    batches = (Batch(part[:2], part.probability.clip(LEAST, 1 - LEAST)[:, None]) for part in parts)
    return Listing(["row", "col", "probability"], [rows, cols], batches)


def score_table(results: dict[str, dict[str, float]]) -> str:
    names = list(next(iter(results.values())))

    def text(value: float | None) -> str:
        return "" if value is None else str(value) if isinstance(value, int) else f"{value:.4f}"

    lines = [["method", *names]]
    lines += [[method, *map(text, map(row.get, names))] for method, row in results.items()]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    return "\n".join(
        "  ".join([line[0].ljust(first), *map(str.rjust, line[1:], widths)]) for line in lines
    )
