"""What the commands for ideal points, item response and the report do."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import typer

import onebit
from onebit.cli.destination import check_destinations
from onebit.cli.methods import one_method
from onebit.cli.options import FitOptions, ReadOptions, ScaleOptions, items
from onebit.cli.steps import (
    count,
    describe_reading,
    engine_options,
    read_answers,
    read_for_fit,
    say,
)
from onebit.cli.writing import write_frame
from onebit.data.layout import shown
from onebit.data.members import members_of
from onebit.data.paths import find_files, name_of
from onebit.data.voteview import MEMBER, voteview_preset
from onebit.files import replacing

PICTURES = (".png", ".svg", ".pdf")
INCHES_PER_ROW, PICTURE_WIDTH, PICTURE_HEIGHTS = 0.19, 7.0, (4.0, 28.0)


def ideal_points(
    paths: list[Path],
    reading: ReadOptions,
    options: ScaleOptions,
    votes: Path | None,
    dims: int,
    anchors: list[str],
    members: Path | None,
) -> None:
    files = find_files(paths)
    _check(options, votes, [*files, *filter(None, [members])])
    signs = dict(map(_anchor, anchors))
    data = read_answers(files, reading, options.threads, voteview_preset).data
    people = members_of(members, data.row_labels, reading.encoding) if members else None
    if people is not None and (absent := people.index[people.isna().all(axis=1)].tolist()):
        say(f"{members} lacks {count(len(absent), 'voter')}: {shown(list(map(str, absent)))}.")
    scaled = onebit.ideal_points(
        data, dims, signs, members=people, threads=options.threads, seed=options.seed, progress=True
    )
    say(
        f"Of the contested votes, {scaled.correct:.1%} are classified correctly: APRE "
        f"{scaled.apre:.3f}, geometric mean probability {scaled.gmp:.3f}."
    )
    figures = {"dims": dims, "correct": scaled.correct, "apre": scaled.apre, "gmp": scaled.gmp}
    tables = {
        "voters": scaled.voters.rename_axis("voter"),
        "votes": scaled.votes.rename_axis("vote"),
    }
    _write(scaled, figures, tables, votes, options)


def item_response(
    paths: list[Path],
    reading: ReadOptions,
    options: ScaleOptions,
    item_table: Path | None,
    model: Any,
    newcomers: list[Path],
) -> None:
    files, new_files = find_files(paths), find_files(newcomers) if newcomers else []
    _check(options, item_table, [*files, *new_files])
    data = read_answers(files, reading, options.threads).data
    new = read_answers(new_files, reading, options.threads).data if new_files else None
    scored = onebit.item_response(
        data, model, threads=options.threads, seed=options.seed, progress=True
    )
    flags = scored.items.flag[scored.items.flag != ""].value_counts()
    flagged = ", ".join(f"{number:,} {flag}" for flag, number in flags.items()) or "none"
    say(f"Reliability is {scored.reliability:.3f}. Items flagged: {flagged}.")
    figures = {"model": model, "reliability": scored.reliability}
    scored = scored if new is None else scored.score(new)
    whole = scored.expected_scores().rename(columns={"low": "score_low", "high": "score_high"})
    tables = {
        "persons": scored.persons.join(whole).rename_axis("person"),
        "items": scored.items.rename_axis("item"),
    }
    _write(scored, figures, tables, item_table, options)


def report(
    paths: list[Path],
    output: Path,
    reading: ReadOptions,
    fitting: FitOptions,
    title: str | None,
    members: Path | None,
) -> None:
    files = find_files(paths)
    if output.suffix.lower() not in (".html", ".htm", ""):
        raise onebit.InputError("A report is a web page. End its name in .html.")
    check_destinations(
        [output], [*files, *fitting.feature_files, *filter(None, [members])], table=False
    )
    method = one_method(fitting)
    with engine_options(fitting) as where:
        source, (row_features, col_features) = read_for_fit(
            files, reading, fitting, voteview_preset
        )
        more = f" and {count(len(files) - 1, 'more file')}" if len(files) > 1 else ""
        onebit.write_report(
            source.data,
            output,
            method,
            row_features,
            col_features,
            title=title or Path(name_of(files[0])).name + more,
            source=describe_reading(source, len(files)) + _coding(reading),
            members=members and members_of(members, source.data.row_labels, reading.encoding),
            voters=source.corner == MEMBER,
            progress=True,
            **where,
        )
    say(f"Wrote the report to {output}.")


def _coding(reading: ReadOptions) -> str:
    if reading.threshold is not None:
        return f" A yes is a value of {reading.threshold:g} or more."
    return f" A yes is {' or '.join(items(reading.yes) or [])}." if reading.yes else ""


def _anchor(text: str) -> tuple[str, list[float]]:
    voter, _, signs = text.rpartition("=")
    meanings = {"-1": -1, "-": -1, "0": 0, "1": 1, "+1": 1, "+": 1}
    listed = items(signs) or []
    if not (voter.strip() and listed and all(sign in meanings for sign in listed)):
        raise onebit.InputError(
            f"Write an anchor with its sign, as in --anchor Sanders=-1, not {text!r}."
        )
    return voter.strip(), [meanings[sign] for sign in listed]


def _check(options: ScaleOptions, columns: Path | None, inputs: list[Path]) -> None:
    if options.plot and options.plot.suffix.lower() not in PICTURES:
        raise onebit.InputError(f"End the name of --plot in one of {', '.join(PICTURES)}.")
    check_destinations([options.output, columns, options.plot, options.save], inputs, table=True)


def _write(
    scale: onebit.IdealPoints | onebit.ItemResponse,
    figures: dict[str, Any],
    tables: dict[str, pd.DataFrame],
    columns: Path | None,
    options: ScaleOptions,
) -> None:
    (row_name, rows), (col_name, cols) = tables.items()
    if options.json:
        records = {
            name: json.loads(table.reset_index().to_json(orient="records"))
            for name, table in tables.items()
        }
        typer.echo(json.dumps(figures | records, indent=2))
    writers: list[tuple[str, Path | None, Callable[[Any], object]]] = [
        (f"the {row_name}", options.output, lambda path: write_frame(rows, path)),
        (f"the {col_name}", columns, lambda path: write_frame(cols, path)),
        ("the model", options.save, scale.model.save),
        ("the picture", options.plot, lambda path: _draw(scale, len(rows), path)),
    ]
    if options.output is None and not options.json:
        write_frame(rows, None)
    for what, path, write in writers:
        if path:
            write(path)
            say(f"Wrote {what} to {path}.")


def _draw(scale: onebit.IdealPoints | onebit.ItemResponse, rows: int, path: Path) -> None:
    from matplotlib.figure import Figure

    height = min(max(1 + INCHES_PER_ROW * rows, PICTURE_HEIGHTS[0]), PICTURE_HEIGHTS[1])
    figure = Figure((PICTURE_WIDTH, height), layout="constrained")
    onebit.plot.ideal_points(scale, figure.add_subplot())
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=150)
