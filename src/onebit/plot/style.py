"""What the pictures share: colours, axes, and labels that never overlap."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.transforms import Bbox
from numpy.typing import NDArray

from onebit.errors import InputError

# Told apart with any common kind of colour blindness.
BLUE, RED, GREEN, AMBER, PURPLE, SKY = (
    "#1f63a8",
    "#d1492e",
    "#1b9e77",
    "#e69f00",
    "#8a5fb0",
    "#56b4e9",
)
PALETTE = BLUE, RED, GREEN, AMBER, PURPLE, SKY
INK, GREY, FAINT = "#22272e", "#8a929c", "#dde1e6"
SIZE, SMALL_TEXT = (5.0, 4.0), 8
LONGEST_LABEL = 22
MANY_POINTS = 400  # more are drawn as a picture, which keeps a vector file small


def require_kind(given: object, kind: Any, source: str) -> None:
    if not isinstance(given, kind):
        raise InputError(
            f"This picture takes the result of {source}, not a {type(given).__name__}."
        )


def prepared(ax: Axes | None, xlabel: str, ylabel: str, size: tuple[float, float] = SIZE) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=size, layout="constrained").add_subplot()
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY)
    return ax


def plain(label: object, longest: int = LONGEST_LABEL) -> str:
    """Short, on one line, and with no dollar sign for Matplotlib to take for mathematics."""
    text = str(label)
    if len(text) > longest:  # labels often differ only at their ends
        text = f"{text[: longest * 3 // 5]}\N{HORIZONTAL ELLIPSIS}{text[-(longest // 3) :]}"
    text = "".join(char if char.isprintable() else " " for char in text)
    return text.replace("$", r"\$")


def legend_above(
    ax: Axes, handles: Sequence[Any], names: Iterable[object], columns: int = 3
) -> None:
    """Outside the axes, where it can hide nothing."""
    legend = ax.legend(
        handles,
        list(map(plain, names)),
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=columns,
        frameon=False,
        fontsize=SMALL_TEXT + 1,
        borderaxespad=0.2,
        handletextpad=0.4,
        columnspacing=1.2,
    )
    for key in legend.legend_handles:
        if isinstance(key, PathCollection):  # the points themselves may be tiny and faint
            key.set(sizes=[25], alpha=1)


def evenly(count: int, most: int) -> NDArray[np.intp]:
    """Up to `most` places among `count`, with both ends."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def name_points(ax: Axes, points: Iterable[tuple[float, float, object, str]], most: int) -> None:
    """Name points in turn, each on the first side where its name hides little. Call it last."""
    ax.figure.draw_without_rendering()  # type: ignore[union-attr]
    frame, taken = ax.get_window_extent(), list[Bbox]()
    dots = ax.transData.transform(np.vstack([each.get_offsets() for each in ax.collections]))
    for x, y, name, colour in points:
        for across, up in (4, 3), (-4, 3), (4, -3), (-4, -3):
            text = ax.annotate(
                plain(name),
                (x, y),
                (across, up),
                textcoords="offset points",
                ha="left" if across > 0 else "right",
                va="bottom" if up > 0 else "top",
                fontsize=SMALL_TEXT,
                color=colour,
                in_layout=False,
            )
            # With room for a reader whose font is wider.
            box = text.get_window_extent().expanded(1.08, 1.25)
            inside = frame.contains(box.x0, box.y0) and frame.contains(box.x1, box.y1)
            if (
                inside
                and not box.count_overlaps(taken)
                and box.count_contains(dots) <= 2 + len(dots) / 200
            ):
                text.set_bbox({"color": "white", "alpha": 0.8, "pad": 0.5, "linewidth": 0})
                taken.append(box)
                break
            text.remove()
        if len(taken) == most:
            return
