"""The trials' results as pictures and tables."""

from pathlib import Path
from typing import TypeAlias

import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from onebit.files import replacing
from onebit.reproduce.run import NOISE_PANEL, SETTING, published_curves

Results: TypeAlias = dict[str, pd.DataFrame]

ERROR = "relative squared error"
PUBLISHED_AS = {"rank": "Algorithm 1", "nuclear": "nuclear", "max": "max-norm"}
COLOURS = {"Algorithm 1": "C3", "nuclear": "C0", "max-norm": "C2", "Bayesian": "black"}
STYLES = {"": "-o", "tuned": "-o", "textbook": "--", "published": ":x"}


def write(results: Results, folder: Path) -> list[str]:
    """Save every trial as CSV, and the pictures. Returns the files' names."""
    for name, table in results.items():
        with replacing(folder / f"{name}.csv") as file:
            table.to_csv(file, index=False)
    curves = _beside_published(results["recovery"])
    pictures = {
        "figure1.png": _figure_1(curves[curves["panel"] == "1"]),
        "figure2.png": _figure_2(curves[curves["panel"] != "1"]),
        "greedy.png": _greedy(results["greedy"]),
        "rate.png": _rate(results["rate"]),
    }
    for name, figure in pictures.items():
        with replacing(folder / name) as file:
            figure.savefig(file, format="png", dpi=90)
    return [*pictures, *(f"{name}.csv" for name in results)]


def summary(results: Results) -> str:
    curves = _beside_published(results["recovery"]).query("panel == '1' and x in (0.2, 0.5, 0.8)")
    curves = curves[curves["estimator"].str.startswith(("Algorithm 1", "Bayesian"))]
    at_rank = results["greedy"].query("step == rank").drop(columns=["seed", "step"])
    rate = results["rate"].drop(columns="seed")
    tables = {
        f"Figure 1: {ERROR}": curves.pivot_table(
            "error", ["size", "rank", "observed"], "estimator"
        ).dropna(),
        "Algorithm 1 after as many steps as the rank": at_rank.groupby(["link", "rank"]).mean(),
        "NuclearPenalized's rate": rate.groupby(["sampling", "observations"]).mean(),
    }
    if "table1" in results:
        tables["Table 1: mean absolute error"] = results["table1"].pivot_table(
            "mae", "estimator", "training"
        )
        tables["Davenport's protocol: accuracy"] = results["davenport"].pivot_table(
            "accuracy", "estimator", "offsets"
        )
    return "\n\n".join(
        f"{title}\n{table.to_string(float_format='{:.3g}'.format, na_rep='')}"
        for title, table in tables.items()
    )


def _beside_published(recovery: pd.DataFrame) -> pd.DataFrame:
    """Our mean errors at the points of each panel, and the published ones."""
    published = published_curves()
    points = published[["panel", "x", *SETTING]].drop_duplicates()
    means = recovery.groupby([*SETTING, "estimator"], as_index=False)["error"].mean()
    named = published["estimator"].map(PUBLISHED_AS) + ", published"
    return pd.concat([points.merge(means), published.assign(estimator=named)])


def _panels(rows: int, cols: int) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(4.2 * cols, 3.4 * rows + 0.6), layout="constrained")
    figure.subplots(rows, cols)
    for axes in figure.axes:
        axes.grid(alpha=0.25)
    return figure, figure.axes


def _with_legend(figure: Figure) -> Figure:
    lines = {str(line.get_label()): line for axes in figure.axes for line in axes.lines}
    figure.legend(lines.values(), lines, loc="outside lower center", ncols=4, frameon=False)
    return figure


def _draw_errors(axes: Axes, curves: pd.DataFrame, title: str, along: str) -> None:
    for name, curve in curves.sort_values("x").groupby("estimator"):
        family, _, kind = str(name).partition(", ")
        look = {"color": COLOURS[family], "markersize": 4, "label": name}
        axes.semilogy(curve["x"], curve["error"], STYLES[kind], **look)
    axes.set(title=title, xlabel=along, ylabel=ERROR)
    axes.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(ticker.NullFormatter())


def _figure_1(curves: pd.DataFrame) -> Figure:
    figure, panels = _panels(3, 3)
    curves = curves[curves["estimator"].str.startswith(("Algorithm 1", "Bayesian"))]
    for axes, ((rank, size), part) in zip(panels, curves.groupby(["rank", "size"]), strict=True):
        _draw_errors(axes, part, f"n = {size}, r = {rank}", "share observed")
    return _with_legend(figure)


def _figure_2(curves: pd.DataFrame) -> Figure:
    figure, panels = _panels(2, 3)
    parts = curves.groupby(["panel", "size", "rank"])
    for axes, ((panel, size, rank), part) in zip(panels, parts, strict=True):
        along = "log10 of sigma" if panel == NOISE_PANEL else "share observed"
        _draw_errors(axes, part, f"{panel}: n = {size}, r = {rank}", along)
    return _with_legend(figure)


def _greedy(course: pd.DataFrame) -> Figure:
    figure, panels = _panels(1, 2)
    for axes, (link, part) in zip(panels, course.groupby("link"), strict=True):
        for colour, (rank, trials) in enumerate(part.groupby("rank")):
            means = trials.groupby("step")[["excess", "bound"]].mean()
            axes.plot(means["excess"], f"-C{colour}", label=f"Algorithm 1, r = {rank}")
            axes.plot(means["bound"], f":C{colour}", label=f"Theorem 3.5, r = {rank}")
        axes.set(title=f"{link} link", xlabel="step", ylabel="loss: 1 at X = 0, 0 at the optimum")
        axes.locator_params("x", integer=True)
    return _with_legend(figure)


def _rate(trials: pd.DataFrame) -> Figure:
    figure, panels = _panels(1, 2)
    for axes, (sampling, part) in zip(panels, trials.groupby("sampling"), strict=True):
        means = part.groupby("observations")[["kl", "kl_bayesian"]].mean()
        counts = means.index.to_numpy()
        axes.loglog(means["kl"], "-oC0", label="NuclearPenalized")
        axes.loglog(means["kl_bayesian"], "-ok", label="Bayesian")
        axes.loglog(counts, means["kl"].iloc[-1] * counts[-1] / counts, ":C7", label="1 / N")
        axes.set(title=f"{sampling} sampling", xlabel="observations, N", ylabel="KL divergence")
    return _with_legend(figure)
