"""The commands' arguments and help, and how their errors reach the user."""

import atexit
import gc
import logging
import os
import re
import signal
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import onebit
from onebit.cli.options import (
    DataFiles,
    FeatureOptions,
    FitOptions,
    Members,
    NewModel,
    Output,
    PairOptions,
    ReadOptions,
    SavedModel,
    ScaleOptions,
    Start,
    TestOptions,
    TopOptions,
    with_groups,
)
from onebit.errors import InputError

BAD_INPUT = 2
COLLECT_EVERY = 500_000  # new objects

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback(invoke_without_command=True)
def about(
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Calibrated probabilities for the missing cells of a yes/no table."""
    if version:
        typer.echo(f"onebit {onebit.__version__}")
        raise typer.Exit


@app.command()
@with_groups
def complete(
    files: DataFiles,
    reading: ReadOptions,
    fitting: FitOptions,
    output: Output = None,
    start: Start = None,
) -> None:
    """Write a probability for every missing cell, laid out like the input."""
    from onebit.cli import jobs

    jobs.complete(files, output, reading, fitting, start)


@app.command()
@with_groups
def fit(
    files: DataFiles,
    output: NewModel,
    reading: ReadOptions,
    fitting: FitOptions,
    start: Start = None,
) -> None:
    """Fit a model and save it."""
    from onebit.cli import jobs

    jobs.fit(files, output, reading, fitting, start)


@app.command()
@with_groups
def fold_in(
    model: SavedModel,
    output: NewModel,
    reading: ReadOptions,
    features: FeatureOptions,
    files: Annotated[
        list[Path] | None, typer.Argument(help="Answers of new rows, or to new columns.")
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Rescore known rows, from these answers alone.")
    ] = False,
    replace_cols: Annotated[
        bool, typer.Option("--replace-cols", help="Rescore known columns instead.")
    ] = False,
    threads: Annotated[int | None, typer.Option(help="One for each core if left out.")] = None,
) -> None:
    """Save a model that also knows new rows and columns. The others do not move."""
    from onebit.cli import serving

    if replace and replace_cols:
        raise InputError("Pass either --replace or --replace-cols.")
    replaced: Any = "cols" if replace_cols else replace
    serving.fold_in(model, files or [], output, reading, features, replaced, threads)


@app.command()
@with_groups
def predict(
    model: SavedModel,
    pairs: Annotated[Path, typer.Argument(help="A row label and a column label on each line.")],
    reading: PairOptions,
    output: Output = None,
    level: Annotated[float | None, typer.Option(help="Of low to high. 0.95 if left out.")] = None,
    unknown: Annotated[
        Literal["error", "prior"], typer.Option(help="What to do with a label never seen.")
    ] = "error",
) -> None:
    """Write a probability for each listed cell, and an interval if the method has them."""
    from onebit.cli import serving

    serving.predict(model, pairs, output, reading, level, unknown)


@app.command()
@with_groups
def top(
    model: SavedModel,
    choice: TopOptions,
    reading: ReadOptions,
    output: Output = None,
) -> None:
    """Write each row's most likely columns. The reading options are for --exclude."""
    from onebit.cli import serving

    serving.top(model, output, choice, reading)


@app.command()
@with_groups
def evaluate(
    files: DataFiles,
    reading: ReadOptions,
    fitting: FitOptions,
    testing: TestOptions,
    json: Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")] = False,
) -> None:
    """Score the fit on held-out answers, beside offsets alone. Repeat --method to compare."""
    from onebit.cli import jobs

    jobs.evaluate(files, reading, fitting, testing, as_json=json)


@app.command()
@with_groups
def report(
    files: DataFiles,
    output: Annotated[Path, typer.Option("--output", "-o", help="The .html file to write.")],
    reading: ReadOptions,
    fitting: FitOptions,
    title: Annotated[str | None, typer.Option(help="The file's name if left out.")] = None,
    members: Members = None,
) -> None:
    """Write one page with held-out scores, pictures and the most surprising answers."""
    from onebit.cli import scaling

    scaling.report(files, output, reading, fitting, title, members)


@app.command()
@with_groups
def ideal_points(
    files: DataFiles,
    options: ScaleOptions,
    reading: ReadOptions,
    dims: Annotated[int, typer.Option(help="The number of dimensions.")] = 1,
    anchor: Annotated[
        list[str] | None,
        typer.Option(
            help="A voter's sign, as Sanders=-1, or Sanders=-1,1 for two. Can be repeated."
        ),
    ] = None,
    members: Members = None,
    votes: Annotated[Path | None, typer.Option(help="Write the table of votes here.")] = None,
) -> None:
    """Write each voter's position, from yeas and nays. Voteview's files need no options."""
    from onebit.cli import scaling

    scaling.ideal_points(files, reading, options, votes, dims, anchor or [], members)


@app.command()
@with_groups
def item_response(
    files: DataFiles,
    options: ScaleOptions,
    reading: ReadOptions,
    model: Annotated[
        Literal["2pl", "rasch"],
        typer.Option(case_sensitive=False, help="Rasch's items are equally steep."),
    ] = "2pl",
    items: Annotated[Path | None, typer.Option(help="Write the table of items here.")] = None,
    score: Annotated[
        list[Path] | None,
        typer.Option(help="Score these persons instead, against the fitted items."),
    ] = None,
) -> None:
    """Write each person's ability and expected score, from right and wrong answers."""
    from onebit.cli import scaling

    scaling.item_response(files, reading, options, items, model, score or [])


@app.command()
def reproduce(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder for the pictures and tables.")
    ] = Path("reproduction"),
    movielens: Annotated[
        Path | None, typer.Option(help="A file of user, film and rating, such as u.data.")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="One trial of a few points.")] = False,
    trials: Annotated[int | None, typer.Option(min=1, help="The papers' 20 if left out.")] = None,
    threads: Annotated[int | None, typer.Option(min=1, help="One a core if left out.")] = None,
) -> None:
    """Run the papers' experiments, and draw them beside the published curves."""
    from onebit.cli import jobs

    jobs.reproduce(output, trials, movielens, threads, quick=quick)


def as_flags(message: str) -> str:
    """Respell the library's `missing=[0, 9]` as the command's --missing 0,9."""
    options = {*ReadOptions.__dataclass_fields__, *FitOptions.__dataclass_fields__}
    options |= {"unknown", "level", "test", "exclude", "candidates", "replace", "start"}
    options |= {"dims", "members"}

    def flag(match: re.Match[str]) -> str:
        name, value = match[1].replace("_", "-"), match[2]
        if match[1] not in options:
            return match[0]
        if value in (None, "True", "False"):
            return f"--no-{name}" if value == "False" else f"--{name}"
        value = value.strip('[]"').replace(", ", ",")
        return f"--{name} {value or repr('')}"

    return re.sub(r"`(\w+)(?:=([^`]*))?`", flag, message)


def main() -> None:
    def complain(kind: str, message: object) -> None:
        typer.echo(f"{kind}: {as_flags(str(message))}", err=True)

    warnings.showwarning = lambda message, *_place, **_file: complain("Warning", message)
    logger = logging.getLogger("onebit")
    logger.setLevel(logging.INFO)
    logger.handlers = [logging.StreamHandler()]
    # Imports make many objects and no garbage. Looking for it takes a fifth of a short run.
    gc.set_threshold(COLLECT_EVERY)
    atexit.register(gc.freeze)
    # Arrow's own allocator would hold on to memory that the fit needs.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Unwind as for Ctrl-C, which removes drafts and temporary files.
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    try:
        app(prog_name="onebit")
    except InputError as error:
        complain("Error", error)
        sys.exit(BAD_INPUT)
    except MemoryError:
        complain("Error", "The memory ran out. Use less data, a lower `rank`, or a larger machine.")
        sys.exit(BAD_INPUT)
    except OSError as error:
        complain("Error", f"Cannot write {error.filename or 'the output'}: {error.strerror}.")
        sys.exit(BAD_INPUT)
