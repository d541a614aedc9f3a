"""The report's sections and their words."""

import functools
import math
import os
from typing import Any

import numpy as np

import onebit
from onebit import plot
from onebit.analysis.ideal_points import IdealPoints
from onebit.analysis.scores import SAMPLING_NOTE
from onebit.data.members import display_names, members_of
from onebit.data.observations import Observations, as_observations
from onebit.files import replacing
from onebit.methods.bayesian import Bayesian
from onebit.methods.interface import Method
from onebit.progress import bar
from onebit.report.findings import Findings
from onebit.report.markup import Markup, document, picture, shortened, table, tag

SCORES = {
    "log_loss": "Log-loss (lower is better)",
    "auc": "AUC",
    "accuracy": "Accuracy",
    "brier": "Brier score (lower is better)",
    "calibration_error": "Calibration error",
}
SMALL_GAP = 0.02  # in calibration, even if a large test shows that it is real
SURPRISING = 0.1
LONGEST_SOURCE = 1000


def write_report(
    data: Observations | Any,
    path: str | os.PathLike[str],
    method: Method = Bayesian(),
    row_features: Any = None,
    col_features: Any = None,
    *,
    title: str = "A table of yes/no answers",
    source: str = "",
    members: Any = None,
    voters: bool = False,
    threads: int | None = None,
    device: str = "cpu",
    client: Any = None,
    seed: int = 0,
    progress: bool = False,
) -> None:
    """Fit the data, and write one self-contained HTML page that shows whether to trust the fit.

    The page names some rows and columns, and quotes a few answers.

    Args:
        source: A sentence on where the answers came from.
        members: The rows' names and parties, as for `ideal_points`.
        voters: Show ideal points in place of abilities, as `members` also does.
        method, row_features, col_features, threads, device, client, seed: As for `fit`.
        progress: Show a bar on standard error.
    """
    data = as_observations(data)
    if data.weight is not None:
        data = Observations.from_cells(data.cells.take(data.weight > 0))
    people = members_of(members, data.row_labels)
    names = display_names(people).to_dict() if "name" in people else {}
    with bar("Reporting", shown=progress) as show:
        named = people if voters or members is not None else None
        features = {"row_features": row_features, "col_features": col_features}
        found = Findings.of(
            data,
            method,
            named,
            features,
            show,
            {"device": device, "client": client},
            threads=threads,
            seed=seed,
        )
        page = document(
            shortened(title),
            tag("h1", shortened(title)),
            tag(
                "p",
                "What a low-rank model finds in these answers, and how far to trust it.",
                class_="quiet",
            ),
            _verdicts(found),
            *_what_was_read(data, source),
            *_held_out(found),
            *_structure(found, names),
            *_one_scale(found),
            *_surprises(found, names),
            tag("footer", f"Made by onebit {onebit.__version__} with {method!r}, seed {seed}."),
        )
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))


def _verdicts(found: Findings) -> Markup:
    def card(kind: str, title: str, text: str) -> Markup:
        return tag("div", tag("h3", title), tag("p", text), class_=f"card {kind}")

    gain, ended = found.baseline.log_loss - found.scores.log_loss, found.model.diagnostics
    share, gap = gain / found.baseline.log_loss, found.scores.calibration_error
    change = f"{abs(share):.1%} {'below' if gain > 0 else 'above'}"
    structure = (
        f"On answers that it had not seen, its loss is {change if abs(share) >= 0.001 else 'like'} "
        "that of row and column averages."
    )
    if abs(gain) < 2 * found.gain_error or abs(share) < 0.001:
        first = card("neutral", "Averages predict about as well", structure)
    else:
        titles = (
            ("good", "It finds real structure") if gain > 0 else ("warning", "Averages do better")
        )
        first = card(*titles, structure)

    misses = (
        f"They miss the real share of yeses by {100 * gap:.1f} points on average. On so many "
        f"answers, perfect ones would miss by {100 * found.chance_calibration:.1f}."
    )
    if gap > max(SMALL_GAP, 2 * found.chance_calibration):
        second = card("warning", "Its probabilities are off", misses)
    elif found.chance_calibration > 2 * SMALL_GAP:
        second = card("neutral", "Too few answers to check its probabilities", misses)
    else:
        second = card("good", "Its probabilities hold", misses)

    converged = ended.converged and found.trial.diagnostics.converged
    titles = ("good", "The fit converged") if converged else ("warning", "A fit did not converge")
    course = f"It ended with {found.model.rank or 'no'} factor{'s' * (found.model.rank != 1)}"
    third = card(*titles, f"{course} after {ended.iterations} iterations.")
    return tag("div", first, second, third, class_="cards")


def _what_was_read(data: Observations, source: str) -> list[Markup]:
    by_row, by_col = (
        np.median(np.bincount(at, minlength=size))
        for at, size in zip(data.positions, data.shape, strict=True)
    )
    facts = {
        "rows": f"{data.shape[0]:,}",
        "columns": f"{data.shape[1]:,}",
        "answers": f"{len(data):,}",
        "are yes": _percent(float(np.average(data.y, weights=data.trials))),
        "of cells filled": _percent(len(np.unique(data.cells.keys())) / math.prod(data.shape)),
        "in a usual row": f"{by_row:,.0f}",
        "in a usual column": f"{by_col:,.0f}",
    }
    shown = (
        tag("div", tag("b", value), tag("span", name, class_="quiet"))
        for name, value in facts.items()
    )
    return [
        tag("h2", "What was read"),
        tag("div", *shown, class_="facts"),
        *[tag("p", shortened(source, LONGEST_SOURCE), class_="quiet")] * bool(source),
    ]


def _held_out(found: Findings) -> list[Markup]:
    def number(value: float) -> str:
        return "none" if math.isnan(value) else f"{value:.4f}"

    lines = [
        [title, *(number(getattr(each, name)) for each in (found.scores, found.baseline))]
        for name, title in SCORES.items()
    ]
    return [
        tag("h2", "How well it predicts"),
        tag(
            "p",
            f"{len(found.test):,} answers were held out at random, and predicted from the rest. "
            f"The baseline knows only how often each row and each column is a yes. {SAMPLING_NOTE}",
        ),
        _grid(
            tag("div", tag("h3", "Scores"), table(["Score", "Model", "Baseline"], lines, words=1)),
            picture(
                "Calibration",
                "Held-out answers in ten groups of equal size, with 95% bars. On the dashed line, "
                "a probability means what it says.",
                functools.partial(plot.calibration, found.trial, found.test),
            ),
        ),
    ]


def _structure(found: Findings, names: dict[Any, str]) -> list[Markup]:
    model = found.model
    return [
        tag("h2", "What it found"),
        _grid(
            picture(
                "The table, sorted",
                "Blocks of one colour are rows that answer a group of columns alike. Where cells "
                "share a pixel, its shade is their share of yeses.",
                functools.partial(plot.sorted_table, model, found.data),
            ),
            picture(
                "Map of rows and columns",
                "Rows that lie close answer alike, and lean to yes on the columns that lie in "
                "their direction. Some of the outermost are named."
                if model.rank
                else "With no factor, rows and columns differ only in how often they are a yes.",
                functools.partial(plot.factor_map, model, names=names),
            ),
            picture(
                "Strength of the factors",
                "How far each moves an answer, before the link. An offset is a row's or a column's "
                "general lean to yes.",
                functools.partial(plot.strengths, model),
            ),
            picture(
                "Convergence",
                "The course of the fit to all the answers. It should level off.",
                functools.partial(plot.convergence, model),
            ),
        ),
    ]


def _one_scale(found: Findings) -> list[Markup]:
    if (scale := found.scale) is None:
        return []
    if isinstance(scale, IdealPoints):
        summary = (
            f"Ideal points in one dimension classify {scale.correct:.1%} of the contested votes "
            f"correctly (APRE {scale.apre:.2f}, geometric mean probability {scale.gmp:.2f})."
        )
    else:
        flags = scale.items.flag
        summary = (
            f"A two-parameter logistic model puts each row on one scale, with a "
            f"reliability of {scale.reliability:.2f}. Of {len(flags):,} columns, "
            f"{(flags == '').sum():,} clearly rise with it and {(flags == 'negative').sum():,} "
            "clearly fall."
        )
    return [
        tag("h2", "On one scale"),
        tag("p", summary),
        _grid(
            picture(
                "Rows in order",
                "Some are named. Rows with under a tenth of the usual answers are left out, and of "
                "more than 500 an even sample is drawn.",
                lambda ax: plot.ideal_points(scale, ax).set_xlabel(
                    "position, with its 95% interval"
                ),
            ),
            picture(
                "Columns along the scale",
                "A steep curve tells rows apart well. A few steep ones are named, and a sample of "
                "the rest is grey.",
                lambda ax: plot.item_curves(scale, None, ax).set_xlabel("position"),
            ),
        ),
    ]


def _surprises(found: Findings, names: dict[Any, str]) -> list[Markup]:
    lines = [
        [names.get(row, row), col, "yes" if y else "no", _odds(chance)]
        for row, col, y, chance in found.surprises.itertuples(index=False)
        if chance < SURPRISING
    ]
    title = tag("h2", "The most surprising answers")
    if not lines:
        return [title, tag("p", f"None had a chance below {_odds(SURPRISING)}.")]
    return [
        title,
        tag(
            "p",
            "These are the least likely, roughly as judged from all the others. Check them first. "
            "They may be errors, though any large table has some true answers like them.",
        ),
        table(["Row", "Column", "Answer", "Chance"], lines, words=2),
    ]


def _grid(*pictures: Markup) -> Markup:
    return tag("div", *pictures, class_="grid")


def _percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 else f"{100 * share:.2g}%"


def _odds(chance: float) -> str:
    if chance < 1e-6:
        return "under 1 in a million"
    return f"1 in {float(f'{1 / chance:.2g}'):,.0f}"
