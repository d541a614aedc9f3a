"""Steps that commands share, each of which tells standard error what it did."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pyarrow
import typer

import onebit
from onebit.cli.options import (
    FeatureOptions,
    FitOptions,
    ReadOptions,
    items,
)
from onebit.data.coding import Coding
from onebit.data.feature_files import read_features
from onebit.data.features import Feature, Features
from onebit.data.formats.opening import Storage
from onebit.data.labels import Labels
from onebit.data.layout import Request, shown
from onebit.data.paths import PARQUET
from onebit.data.reading import Preset, Reading, read_files
from onebit.engines.card import Card
from onebit.limits import require_threads
from onebit.methods.interface import Method
from onebit.model.folding import FEATURE_NAMES
from onebit.model.side import KINDS
from onebit.progress import bar
from onebit.workers import default_threads

CONNECT_SECONDS = 10


def read_answers(
    files: list[Path], options: ReadOptions, threads: int | None, preset: Preset | None = None
) -> Reading:
    if threads is not None:
        require_threads(threads)
    pyarrow.set_cpu_count(threads or default_threads())
    row, col, value, ignore = (
        items(names) or [] for names in (options.row, options.col, options.value, options.ignore)
    )
    request = Request(
        row, col, value, options.weight, ignore, options.layout, options.header, options.time
    )
    coding = Coding.of(
        items(options.yes), items(options.no), items(options.missing), options.threshold
    )
    storage = Storage(options.encoding, options.sheet)
    with bar("Reading"):
        source = read_files(files, request, coding, options.duplicates, storage, preset)
    say(describe_reading(source, len(files)))
    return source


def describe_reading(source: Reading, files: int) -> str:
    data, yeses = source.data, int(source.data.y.sum())
    layout, header = "wide" if source.wide else "long", "a" if source.header else "no"
    what = f"{files:,} files as a" if files > 1 else "a"
    dropped = f", {count(source.repeats, 'repeat')} dropped" if source.repeats else ""
    return (
        f"Read {what} {layout} table with {header} header: {count(data.shape[0], 'row')} x "
        f"{count(data.shape[1], 'column')}, {yeses:,} yes, {len(data) - yeses:,} no, "
        f"{source.missing:,} missing{dropped} ({source.columns})."
    )


def read_for_fit(
    files: list[Path], reading: ReadOptions, fitting: FitOptions, preset: Preset | None = None
) -> tuple[Reading, list[Features | None]]:
    source = read_answers(files, reading, fitting.threads, preset)
    if reading.threshold is not None and not source.data.y.any():
        raise onebit.InputError("No value reaches the `threshold`, so there is no yes. Lower it.")
    known = source.data.row_labels, source.data.col_labels
    return source, read_feature_files(fitting, files, known, reading.encoding)


def read_feature_files(
    options: FeatureOptions,
    answers: list[Path],
    known: Sequence[Labels],
    encoding: str | None,
    learned: Sequence[Sequence[Feature]] = ((), ()),
) -> list[Features | None]:
    def read(axis: int, path: Path, columns: list[Any]) -> Features:
        flag = f"--{FEATURE_NAMES[axis][:3]}-feature-columns"
        if len(columns) < 2 and path.resolve() in map(Path.resolve, answers):
            raise onebit.InputError(
                f"{path} holds the answers too, which must not be features. Name its labels and "
                f"then its features in {flag}."
            )
        storage = Storage(encoding, options.feature_sheet)
        try:
            frame = read_features(path, storage, known[axis], columns, learned[axis])
        except onebit.InputError as error:
            raise onebit.InputError(str(error).replace("`sheet`", "--feature-sheet")) from None
        features = Features.of(frame, FEATURE_NAMES[axis], known[axis])
        numbers = sum(kind.kind == "f" for kind in frame.dtypes)
        new = int((known[axis].find(features.labels.values) < 0).sum())
        say(
            f"Read the features of {count(len(frame), KINDS[axis])}, {new:,} of them new: "
            f"{numbers:,} of numbers and {frame.shape[1] - numbers:,} of categories (labels: "
            f"{frame.index.name})."
        )
        return features

    given = [
        (options.row_features, options.row_feature_columns),
        (options.col_features, options.col_feature_columns),
    ]
    return [
        read(axis, path, items(columns) or []) if path else None
        for axis, (path, columns) in enumerate(given)
    ]


@contextmanager
def engine_options(options: FitOptions) -> Iterator[dict[str, Any]]:
    """The arguments of `fit` that say where to work. They are checked before any reading."""
    if options.device == "cuda":
        Card()
    with ExitStack() as stack:
        client = stack.enter_context(_connect(options.scheduler)) if options.scheduler else None
        yield {
            "threads": options.threads,
            "device": options.device,
            "client": client,
            "seed": options.seed,
        }


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise onebit.InputError("--scheduler needs `pip install onebit[dask]`.") from error
    try:
        return Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise onebit.InputError(f"Cannot reach a Dask scheduler at {address}: {error}.") from error


def partitioned(paths: list[Path], options: ReadOptions) -> onebit.Partitioned | None:
    """For workers to read, if the files are all Parquet and no option needs them read here."""
    if not all(path.suffix.lower() in PARQUET for path in paths):
        return None
    if options.layout == "wide" or options.time or options.ignore:
        return None
    row, col, yes, no, missing = map(
        items, (options.row, options.col, options.yes, options.no, options.missing)
    )
    source = onebit.Partitioned(
        paths,
        row,
        col,
        options.value,
        options.weight,
        yes=yes,
        no=no,
        missing=missing,
        threshold=options.threshold,
        duplicates=options.duplicates,
    )
    roles = {role: getattr(source.reader, role) for role in ("row", "col", "value", "weight")}
    used = "; ".join(f"{role}: {shown(names)}" for role, names in roles.items() if names)
    say(f"The workers read {count(len(source.pieces), 'piece')} of a long table ({used}).")
    return source


def fit_model(
    data: onebit.Observations | onebit.Partitioned,
    method: Method,
    features: Sequence[Features | None],
    where: dict[str, Any],
    name: str = "the model",
    start: onebit.Model | None = None,
) -> onebit.Model:
    model = onebit.fit(data, method, *features, start=start, progress=True, **where)
    ended = model.diagnostics
    course = count(ended.iterations, "iteration")
    course += "" if ended.gap is None else f", within {ended.gap:.1e} of the optimum"
    chosen = "".join(f" Chose --{name} {value:.6g}." for name, value in ended.chosen.items())
    say(f"Fitted {name}: rank {model.rank}, in {course}.{chosen}")
    for given, kind, used in zip(features, KINDS, model.used_features.values(), strict=False):
        if given:
            say(f"The {kind} features that tell more than chance: {shown(used) or 'none'}.")
    if model.rank == 0 and getattr(method, "lam", None):
        say("No factor is worth this --lam. Lower it, or leave it out to have it chosen.")
    return model


def count(number: int, one: str, many: str = "") -> str:
    return f"1 {one}" if number == 1 else f"{number:,} {many or one + 's'}"


def say_written(cells: int, output: Path | None) -> None:
    say(f"Wrote {count(cells, 'probability', 'probabilities')} to {output or 'standard output'}.")


def say(message: str) -> None:
    typer.echo(message, err=True)
