"""Pictures of any model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from onebit.analysis.scores import BINS, by_level, calibration_bins
from onebit.data.observations import Observations, as_observations
from onebit.errors import InputError
from onebit.model.model import Model, Unknown
from onebit.plot.style import (
    BLUE,
    FAINT,
    GREEN,
    GREY,
    MANY_POINTS,
    PURPLE,
    RED,
    evenly,
    legend_above,
    name_points,
    prepared,
    require_kind,
)

MOST_POINTS, NAMED_POINTS, DIRECTIONS = 20_000, 8, 16
MOST_PIXELS, ANSWERS_IN_A_PIXEL = 400, 4
MOST_BARS = 40
NO_TO_YES = LinearSegmentedColormap.from_list("no to yes", [RED, "#e9dfd3", BLUE])


def calibration(
    model: Model, test: Observations | Any, ax: Axes | None = None, unknown: Unknown = "error"
) -> Axes:
    """The real share of yeses against the predicted one, with 95% bars, for held-out answers."""
    require_kind(model, Model, "`fit`")
    test = as_observations(test)
    if not test.trials.any():
        raise InputError("There are no answers to draw.")
    chances = model.predict(test.rows, test.cols, unknown)
    predicted, real = calibration_bins(*by_level(chances, test.y, test.trials))
    # Wilson's interval, which stays between 0 and 1 and never has no length.
    pull = 1.96**2 * BINS / test.trials.sum()
    middle = (real + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * (real * (1 - real)).clip(0) + pull**2 / 4) / (1 + pull)
    ax = prepared(ax, "predicted probability", "share of yeses")
    top = min(1.0, 1.15 * max(predicted.max(), (middle + reach).max()))
    ax.plot([0, top], [0, top], color=GREY, linewidth=1, linestyle="--")
    ax.vlines(predicted, middle - reach, middle + reach, BLUE, linewidth=1.2)
    ax.plot(predicted, real, "o", color=BLUE, markersize=5)
    return ax


def convergence(model: Model, ax: Axes | None = None) -> Axes:
    """The objective after each iteration."""
    require_kind(model, Model, "`fit`")
    history = model.diagnostics.history
    ax = prepared(ax, "iteration", "loss of an answer" if model.has_posterior else "objective")
    ax.plot(np.arange(1, len(history) + 1), history, "o-", color=BLUE, markersize=3)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set_ylim(0, 1.1 * max(history) or 1)
    return ax


def strengths(model: Model, ax: Axes | None = None) -> Axes:
    """How far the offsets and each factor move a latent value, as a standard deviation."""
    rows, cols = _answered_tables(model)
    factors = np.sqrt((cols.to_numpy()[:, 1 : 1 + MOST_BARS] ** 2).mean(axis=0))
    ax = prepared(ax, "factor", "standard deviation of its effect")
    offsets = [table.offset.std(ddof=0) for table in (rows, cols)]
    bars = [
        ax.bar(at - 2, size, color=colour)
        for at, size, colour in zip((0, 1), offsets, (GREY, FAINT), strict=True)
    ]
    names = ["row offsets", "column offsets"]
    if model.rank:
        bars.append(ax.bar(np.arange(1, len(factors) + 1), factors, color=BLUE))
        names.append("factors")
    ax.set_xticks(np.arange(1, len(factors) + 1, 1 + len(factors) // 12))
    ax.set_xlabel("factor" if model.rank else "")
    legend_above(ax, bars, names)
    return ax


def factor_map(
    model: Model, ax: Axes | None = None, names: Mapping[Any, str] | None = None
) -> Axes:
    """Rows and columns on the first two factors. A row says yes to the columns in its direction.

    With fewer factors the offsets stand in. `names` replaces the labels of rows.
    """
    tables = _answered_tables(model)
    axes = (
        ["factor1", "factor2"]
        if model.rank > 1
        else ["factor1", "offset"]
        if model.rank
        else ["offset"]
    )
    titles = [name.replace("factor", "factor ") for name in axes]
    ax = prepared(ax, titles[0], titles[1] if model.rank else "share of lines with a lower offset")
    dots = []
    outermost: list[list[Any]] = []
    # Each factor's size is shared between the two sides, so that they overlap.
    sizes = np.where(
        np.char.startswith(axes, "factor"), np.sqrt((tables[1][axes] ** 2).mean()), 1
    ).clip(1e-9)
    for table, scale, colour, marker in zip(
        tables, (1, 1 / sizes), (PURPLE, GREEN), "o^", strict=True
    ):
        points = table[axes].to_numpy() * scale
        if model.rank == 0:
            points = np.column_stack([points, table.offset.rank(pct=True)])
        x, y = points[evenly(len(points), MOST_POINTS)].T
        size = float(np.clip(500 / np.sqrt(len(x)) - 6, 3, 22))
        dots.append(
            ax.scatter(
                x,
                y,
                size,
                colour,
                marker=marker,
                alpha=float(np.clip(20 / np.sqrt(len(x)), 0.25, 0.8)),
                linewidths=0,
                rasterized=len(x) > MANY_POINTS,
                zorder=2 + 1 / len(x),
            )
        )
        angles = 2 * np.pi * (np.arange(DIRECTIONS) * 7 % DIRECTIONS) / DIRECTIONS
        farthest = dict.fromkeys((points @ [np.cos(angles), np.sin(angles)]).argmax(axis=0))
        renamed = names if names is not None and table is tables[0] else {}
        outermost.append(
            [
                (*points[at], renamed.get(table.index[at], table.index[at]), colour)
                for at in farthest
            ]
        )
    ax.margins(0.1)
    legend_above(ax, dots, ["rows", "columns"])
    in_turn = sorted(
        ((turn, point) for side in outermost for turn, point in enumerate(side)),
        key=lambda each: each[0],
    )
    name_points(ax, (point for _, point in in_turn), NAMED_POINTS)
    return ax


def sorted_table(model: Model, data: Observations | Any, ax: Axes | None = None) -> Axes:
    """The answers, with rows and columns in the order of the first factor, or else of the offsets.

    In a large or sparse table, a pixel is the share of yeses in a block of cells.
    """
    require_kind(model, Model, "`fit`")
    data, key = as_observations(data), "factor1" if model.rank else "offset"
    side = min(MOST_PIXELS, int(np.sqrt(len(data) / ANSWERS_IN_A_PIXEL)) + 1)
    dense = 2 * len(data) > data.shape[0] * data.shape[1]
    shape = np.minimum(data.shape, MOST_PIXELS if dense else side)
    tables = model.row_table(standard_errors=False), model.col_table(standard_errors=False)
    pixels = []
    for axis, (lines, labels) in enumerate(
        ((model.rows, data.row_labels), (model.cols, data.col_labels))
    ):
        values = tables[axis][key].to_numpy()[lines.positions(labels.values)]
        order = values.argsort(kind="stable")
        # In a sparse table a line's width goes by its answers, or most pixels would hold none.
        widths = (
            np.bincount(data.positions[axis], minlength=len(values))[order] * (not dense) + dense
        )
        starts = (np.cumsum(widths) - widths) * shape[axis] // widths.sum()
        used, places = np.unique(starts, return_inverse=True)
        shape[axis] = len(used)
        pixels.append(places[order.argsort()][data.positions[axis]])
    cells = np.ravel_multi_index(pixels, shape)
    yeses, trials = (
        np.bincount(cells, each, shape.prod()) for each in (data.y * data.trials, data.trials)
    )
    shares = np.ma.divide(yeses, trials).reshape(shape)

    by = "factor 1" if model.rank else "offset"
    ax = prepared(ax, f"{data.shape[1]:,} columns, by {by}", f"{data.shape[0]:,} rows, by {by}")
    ax.imshow(
        shares, NO_TO_YES, vmin=0, vmax=1, aspect="auto", origin="lower", interpolation="nearest"
    )
    ax.set(xticks=[], yticks=[])
    keys = [
        Patch(facecolor=colour, edgecolor=GREY, linewidth=0.5) for colour in (BLUE, RED, "white")
    ]
    legend_above(ax, keys, ["yes", "no", "no answer"])
    return ax


def _answered_tables(model: Model) -> list[Any]:
    require_kind(model, Model, "`fit`")
    return [
        model.row_table(standard_errors=False)[model.rows.whole.answered],
        model.col_table(standard_errors=False)[model.cols.whole.answered],
    ]
