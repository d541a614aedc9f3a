"""What the commands that fit do. Results go to the output, and all else to standard error."""

import dataclasses
import json
import math
from pathlib import Path

import typer

import onebit
from onebit.analysis.scores import BASELINE, SAMPLING_NOTE
from onebit.cli import tables
from onebit.cli.destination import check_destination, is_parquet, require_space
from onebit.cli.methods import named_methods, one_method
from onebit.cli.options import (
    FitOptions,
    ReadOptions,
    TestOptions,
)
from onebit.cli.steps import (
    count,
    engine_options,
    fit_model,
    partitioned,
    read_for_fit,
    say,
    say_written,
)
from onebit.cli.writing import write
from onebit.data.paths import find_files
from onebit.progress import bar


def complete(
    paths: list[Path],
    output: Path | None,
    reading: ReadOptions,
    fitting: FitOptions,
    start: Path | None,
) -> None:
    files = find_files(paths)
    check_destination(output, *files, *fitting.feature_files, *filter(None, [start]), table=True)
    method, earlier = one_method(fitting), onebit.load(start) if start else None
    with engine_options(fitting) as where:
        source, features = read_for_fit(files, reading, fitting)
        completion = tables.Completion(source, features)
        require_space(output, completion.size(text=not is_parquet(output)), completion.cells)
        model = fit_model(source.data, method, features, where, start=earlier)
    with bar("Writing") as show:
        write(completion.listing(model, show), output)
    say_written(completion.cells, output)
    if model.has_posterior:
        say(SAMPLING_NOTE)


def fit(
    paths: list[Path], output: Path, reading: ReadOptions, fitting: FitOptions, start: Path | None
) -> None:
    files = find_files(paths)
    remote = fitting.scheduler and not fitting.feature_files
    spread = partitioned(files, reading) if remote else None
    check_destination(output, *files, *fitting.feature_files, *filter(None, [start]), table=False)
    method, earlier = one_method(fitting), onebit.load(start) if start else None
    with engine_options(fitting) as where:
        if spread:
            model = fit_model(spread, method, [], where, start=earlier)
            say(f"It has {count(model.shape[0], 'row')} x {count(model.shape[1], 'column')}.")
        else:
            source, features = read_for_fit(files, reading, fitting)
            model = fit_model(source.data, method, features, where, start=earlier)
    model.save(output)
    say(f"Saved the model to {output}.")


def evaluate(
    paths: list[Path],
    reading: ReadOptions,
    fitting: FitOptions,
    testing: TestOptions,
    *,
    as_json: bool,
) -> None:
    if testing.k is None and testing.among != "unseen":
        raise onebit.InputError("--among needs -k.")
    methods = named_methods(fitting) | {"offsets": BASELINE}
    with engine_options(fitting) as where:
        source, features = read_for_fit(find_files(paths), reading, fitting)
        train, held = source.data.split(testing.test, fitting.seed, testing.split)
        shown = None
        if testing.split == "row":
            shown, held = held.split(0.5, fitting.seed)
        seen = None if testing.k is None else train.joined(shown, "keep") if shown else train
        results: dict[str, dict[str, float]] = {}
        for name, method in methods.items():
            model = fit_model(train, method, [] if name == "offsets" else features, where, name)
            model = model.fold_in(shown, threads=fitting.threads) if shown else model
            scores = onebit.evaluate(model, held, k=testing.k, train=seen, among=testing.among)
            results[name] = {"rank": model.rank, **dataclasses.asdict(scores)}
            popular = {key: results[name].pop(f"popular_{key}", 0.0) for key in ("recall", "ndcg")}
    results |= {"popularity": popular} if testing.k else {}
    say(f"Scores on {len(held):,} held-out answers:")
    if as_json:  # which has no NaN
        plain = {
            name: {key: None if math.isnan(value) else value for key, value in row.items()}
            for name, row in results.items()
        }
        typer.echo(json.dumps(plain, indent=2))
    else:
        typer.echo(tables.score_table(results))


def reproduce(
    folder: Path, trials: int | None, ratings: Path | None, processes: int | None, *, quick: bool
) -> None:
    from onebit.reproduce import figures, run

    trials = trials or (1 if quick else run.PAPERS_TRIALS)
    planned = run.plan(trials, ratings, quick=quick)
    if folder.is_file():
        raise onebit.InputError(f"{folder} is a file. Name a folder to write into.")
    folder.mkdir(parents=True, exist_ok=True)
    check_destination(folder / "recovery.csv", table=True)
    with bar("Reproducing") as show:
        results = run.run(planned, processes, show)
    written = figures.write(results, folder)
    typer.echo(figures.summary(results))
    say(f"Wrote {', '.join(written)} to {folder}.")
    if ratings is None:
        say("For Table 1 and Davenport's protocol, name MovieLens 100k's u.data with --movielens.")
