"""Pictures of ideal points and of item response."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from onebit.analysis.ideal_points import IdealPoints
from onebit.analysis.item_response import ItemResponse
from onebit.data.members import display_names
from onebit.errors import InputError, require_whole
from onebit.plot.style import (
    BLUE,
    FAINT,
    GREEN,
    GREY,
    MANY_POINTS,
    PALETTE,
    RED,
    SMALL_TEXT,
    evenly,
    legend_above,
    plain,
    prepared,
    require_kind,
)

Scale = IdealPoints | ItemResponse

SOURCE = "`ideal_points` or `item_response`"
PARTY_COLOURS = {"Democrat": BLUE, "Republican": RED, "Independent": GREEN, "D": BLUE, "R": RED}
MOST_LINES, MOST_CURVES, NAMED_CURVES = 500, 150, 4
POINTS_PER_NAME, CHARACTERS_PER_INCH = 1.3 * SMALL_TEXT, 7


def ideal_points(
    scaled: Scale, ax: Axes | None = None, dim: int = 1, least_answers: float | None = None
) -> Axes:
    """Voters or persons in their order, with 95% intervals and as many names as fit.

    Of more than 500, an even sample is drawn. Those with under `least_answers` are left out: by
    default a tenth of the usual number.
    """
    require_kind(scaled, Scale, SOURCE)
    require_whole("dim", dim, 1, scaled.model.rank)
    table, key, answers = (
        (scaled.voters, f"dim{dim}", "votes")
        if isinstance(scaled, IdealPoints)
        else (scaled.persons, "ability", "answers")
    )
    if least_answers is None:
        least_answers = float(table[answers][table[answers] > 0].median() / 10)
    table = table[table[answers] >= least_answers].sort_values(key)
    if table.empty:
        raise InputError(f"No row has {least_answers:,} answers. Lower `least_answers`.")
    table = table.iloc[evenly(len(table), MOST_LINES)]
    ax = prepared(ax, f"{key.replace('dim', 'dimension ')}, with its 95% interval", "")
    heights, values, reach = (
        np.arange(len(table)),
        table[key].to_numpy(),
        1.96 * table[f"{key}_se"].to_numpy(),
    )
    groups = _parties(table)
    size = float(np.clip(1200 / len(table), 3, 24))
    dots = []
    for colour, own in groups.values():
        style: Any = {"color": colour, "rasterized": len(table) > MANY_POINTS}
        ax.hlines(
            heights[own],
            (values - reach)[own],
            (values + reach)[own],
            alpha=0.45,
            linewidth=min(1.2, size / 6),
            **style,
        )
        dots.append(ax.scatter(values[own], heights[own], size, linewidths=0, zorder=3, **style))
    if len(groups) > 1:
        legend_above(ax, dots, groups)

    room = ax.get_window_extent().height * 72 / ax.figure.dpi
    step = int(np.ceil(len(table) * POINTS_PER_NAME / room))
    named = np.arange(len(table))[::-step]
    longest = int(CHARACTERS_PER_INCH * ax.get_window_extent().width / ax.figure.dpi)
    ax.set_yticks(
        named,
        [plain(name, longest) for name in display_names(table).iloc[named]],
        fontsize=SMALL_TEXT,
    )
    ax.grid(axis="y", color=FAINT, linewidth=0.5)
    ax.set_axisbelow(True)
    ax.set_ylim(-0.5 - step / 2, len(table) - 0.5 + step / 2)
    return ax


def _parties(table: Any) -> dict[str, tuple[str, Any]]:
    """The colour and the members of each of the largest parties, and of the rest."""
    if "party" not in table:
        return {"": (BLUE, np.ones(len(table), bool))}
    largest = table.party.value_counts().index[: len(PALETTE) - 1]
    spare = iter(colour for colour in PALETTE if colour not in map(PARTY_COLOURS.get, largest))
    groups = {
        name: (PARTY_COLOURS.get(name) or next(spare), (table.party == name).to_numpy())
        for name in largest
    }
    rest = ~table.party.isin(largest).to_numpy()
    return groups | {"other": (GREY, rest)} if rest.any() else groups


def item_curves(scaled: Scale, items: ArrayLike | None = None, ax: Axes | None = None) -> Axes:
    """The probability of a yes along the scale, for each item or vote.

    `items` are the labels of those to name: by default a few from the easiest to the hardest. A
    sample of the others is in grey.
    """
    require_kind(scaled, Scale, SOURCE)
    model = scaled.model
    offsets, slopes = model.cols.means[:, 1:3].T
    answered = np.flatnonzero(model.cols.whole.answered)
    if items is None:
        telling = answered[np.abs(slopes[answered]) >= np.median(np.abs(slopes[answered]))]
        telling = telling[np.argsort(-offsets[telling] / slopes[telling])]
        named = np.unique(
            telling[(len(telling) * (np.arange(NAMED_CURVES) + 0.5) / NAMED_CURVES).astype(int)]
        )
    else:
        named = model.cols.positions(items).ravel()
    ax = prepared(
        ax, "dimension 1" if isinstance(scaled, IdealPoints) else "ability", "probability of a yes"
    )
    along = np.linspace(-3, 3, 121)

    def curves(some: Any) -> Any:
        return model.link.probability(offsets[some] + np.outer(along, slopes[some]))

    others = answered[evenly(len(answered), MOST_CURVES)]
    ax.plot(
        along,
        curves(others),
        color=GREY,
        alpha=float(np.clip(6 / len(others), 0.15, 0.5)),
        linewidth=0.7,
    )
    ax.set_prop_cycle(color=PALETTE)
    legend_above(ax, ax.plot(along, curves(named), linewidth=2), model.cols.labels.values[named], 2)
    ax.set(xlim=(-3, 3), ylim=(-0.02, 1.02))
    return ax
