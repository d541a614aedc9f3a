"""What each command does. Results go to the output, and everything else to standard error."""

import dataclasses
import json
import math
from pathlib import Path

import pyarrow
import typer

import onebit
from onebit.cli import tables
from onebit.cli.destination import check_destination, is_parquet, require_space
from onebit.cli.methods import named_methods, one_method
from onebit.cli.options import FitOptions, PairOptions, ReadOptions, TopOptions, items
from onebit.cli.writing import write
from onebit.data.coding import Coding
from onebit.data.formats.opening import Storage
from onebit.data.layout import Request
from onebit.data.pairs import read_list, read_pairs
from onebit.data.paths import find_files
from onebit.data.reading import Reading, read_files
from onebit.limits import require_threads
from onebit.methods.interface import Method
from onebit.model.model import Unknown
from onebit.progress import bar

SAMPLING_NOTE = (
    "These are calibrated for cells sampled like the observed ones. Where people choose what to "
    "answer, a cell picked at random can be less often a yes."
)


def complete(
    paths: list[Path], output: Path | None, reading: ReadOptions, fitting: FitOptions
) -> None:
    files = find_files(paths)
    check_destination(output, *files, table=True)
    method, source = one_method(fitting), _read(files, reading, fitting.threads)
    completion = tables.Completion(source)
    require_space(output, completion.size(text=not is_parquet(output)), completion.cells)
    model = _fit(source.data, method, fitting)
    with bar("Writing") as show:
        write(completion.listing(model, show), output)
    _say_written(completion.cells, output)
    if model.has_posterior:
        _say(SAMPLING_NOTE)


def fit(paths: list[Path], output: Path, reading: ReadOptions, fitting: FitOptions) -> None:
    files = find_files(paths)
    check_destination(output, *files, table=False)
    method = one_method(fitting)
    _fit(_read(files, reading, fitting.threads).data, method, fitting).save(output)
    _say(f"Saved the model to {output}.")


def predict(
    saved: Path,
    pairs: Path,
    output: Path | None,
    reading: PairOptions,
    level: float | None,
    unknown: Unknown,
) -> None:
    check_destination(output, saved, pairs, table=True)
    model = onebit.load(saved)
    names = items(reading.row) or [], items(reading.col) or []
    known = model.rows.labels, model.cols.labels
    rows, cols = read_pairs(
        pairs, known, names, reading.header, Storage(reading.encoding, reading.sheet)
    )
    labels = rows.distinct[rows.codes], cols.distinct[cols.codes]
    numbers = {"probability": model.predict(*labels, unknown)}
    if model.has_posterior or level is not None:
        level = 0.95 if level is None else level
        numbers["low"], numbers["high"] = model.interval(*labels, level, unknown)
    write(tables.listed_cells(rows, cols, numbers), output)
    _say_written(len(rows.codes), output)


def top(saved: Path, output: Path | None, choice: TopOptions, reading: ReadOptions) -> None:
    if choice.include_seen == bool(choice.exclude):
        raise onebit.InputError(
            "A model holds no training data. Pass either --exclude with the answers that it was "
            "fitted on, or --include-seen to list those cells too."
        )
    files = find_files(choice.exclude) if choice.exclude else []
    lists = [path for path in (choice.rows, choice.candidates) if path]
    check_destination(output, saved, *files, *lists, table=True)
    model, seen = onebit.load(saved), None
    if files:
        seen = _read(files, dataclasses.replace(reading, duplicates="keep"), choice.threads).data
    rows, candidates = (
        read_list(path, side.labels, reading.encoding) if path else side.labels.values
        for path, side in ((choice.rows, model.rows), (choice.candidates, model.cols))
    )
    parts = model.ranked(rows, choice.k, candidates, seen, choice.unknown, choice.threads)
    write(tables.ranked_cells(rows, model.cols.labels.values, parts), output)
    _say(f"Wrote the lists of {_count(len(rows), 'row')} to {output or 'standard output'}.")


def evaluate(
    paths: list[Path], reading: ReadOptions, fitting: FitOptions, test: float, *, as_json: bool
) -> None:
    methods = named_methods(fitting) | {"offsets": onebit.Bayesian(rank=0, pattern=False)}
    train, held = _read(find_files(paths), reading, fitting.threads).data.split(test, fitting.seed)
    results = {}
    for name, method in methods.items():
        model = _fit(train, method, fitting, name)
        results[name] = {"rank": model.rank, **dataclasses.asdict(onebit.evaluate(model, held))}
    _say(f"Scores on {len(held):,} held-out answers:")
    if as_json:
        for scores in results.values():
            scores["auc"] = None if math.isnan(scores["auc"]) else scores["auc"]  # JSON has no NaN
        typer.echo(json.dumps(results, indent=2))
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
    _say(f"Wrote {', '.join(written)} to {folder}.")
    if ratings is None:
        _say("For Table 1 and Davenport's protocol, name MovieLens 100k's u.data with --movielens.")


def _read(files: list[Path], options: ReadOptions, threads: int | None) -> Reading:
    if threads is not None:
        require_threads(threads)
        pyarrow.set_cpu_count(threads)
    row, col, value, ignore = (
        items(names) or [] for names in (options.row, options.col, options.value, options.ignore)
    )
    request = Request(row, col, value, options.weight, ignore, options.layout, options.header)
    coding = Coding.of(
        items(options.yes), items(options.no), items(options.missing), options.threshold
    )
    storage = Storage(options.encoding, options.sheet)
    with bar("Reading"):
        source = read_files(files, request, coding, options.duplicates, storage)
    data, yeses = source.data, int(source.data.y.sum())
    layout, header = "wide" if source.wide else "long", "a" if source.header else "no"
    what = f"{len(files):,} files as a" if len(files) > 1 else "a"
    dropped = f", {_count(source.repeats, 'repeat')} dropped" if source.repeats else ""
    _say(
        f"Read {what} {layout} table with {header} header: {data.shape[0]:,} rows x "
        f"{data.shape[1]:,} columns, {yeses:,} yes, {len(data) - yeses:,} no, "
        f"{source.missing:,} missing{dropped} ({source.columns})."
    )
    if yeses == 0 and options.threshold is not None:
        raise onebit.InputError("No value reaches the `threshold`, so there is no yes. Lower it.")
    return source


def _fit(
    data: onebit.Observations, method: Method, options: FitOptions, name: str = "the model"
) -> onebit.Model:
    model = onebit.fit(data, method, threads=options.threads, seed=options.seed, progress=True)
    ended = model.diagnostics
    course = _count(ended.iterations, "iteration")
    course += "" if ended.gap is None else f", within {ended.gap:.1e} of the optimum"
    chosen = "".join(f" Chose --{name} {value:.6g}." for name, value in ended.chosen.items())
    _say(f"Fitted {name}: rank {model.rank}, in {course}.{chosen}")
    if model.rank == 0 and getattr(method, "lam", None):
        _say("No factor is worth this --lam. Lower it, or leave it out to have it chosen.")
    return model


def _count(number: int, one: str, many: str = "") -> str:
    return f"1 {one}" if number == 1 else f"{number:,} {many or one + 's'}"


def _say_written(cells: int, output: Path | None) -> None:
    _say(f"Wrote {_count(cells, 'probability', 'probabilities')} to {output or 'standard output'}.")


def _say(message: str) -> None:
    typer.echo(message, err=True)
