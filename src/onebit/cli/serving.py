"""What the commands over a saved model do."""

import dataclasses
from pathlib import Path

import onebit
from onebit.cli import tables
from onebit.cli.destination import check_destination
from onebit.cli.options import (
    FeatureOptions,
    PairOptions,
    ReadOptions,
    TopOptions,
    items,
)
from onebit.cli.steps import count, read_answers, read_feature_files, say, say_written
from onebit.cli.writing import write
from onebit.data.formats.opening import Storage
from onebit.data.pairs import read_list, read_pairs
from onebit.data.paths import find_files
from onebit.model.folding import Replace
from onebit.model.model import Unknown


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
    say_written(len(rows.codes), output)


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
        seen = read_answers(
            files, dataclasses.replace(reading, duplicates="keep"), choice.threads
        ).data
    rows, candidates = (
        read_list(path, side.labels, reading.encoding) if path else side.labels.values
        for path, side in ((choice.rows, model.rows), (choice.candidates, model.cols))
    )
    parts = model.ranked(rows, choice.k, candidates, seen, choice.unknown, choice.threads)
    write(tables.ranked_cells(rows, model.cols.labels.values, parts), output)
    say(f"Wrote the lists of {count(len(rows), 'row')} to {output or 'standard output'}.")


def fold_in(
    saved: Path,
    paths: list[Path],
    output: Path,
    reading: ReadOptions,
    options: FeatureOptions,
    replace: Replace,
    threads: int | None,
) -> None:
    files = find_files(paths) if paths else []
    check_destination(output, saved, *files, *options.feature_files, table=False)
    model = onebit.load(saved)
    data = read_answers(files, reading, threads).data if files else None
    known, learned = [model.rows.labels, model.cols.labels], []
    for axis, side in enumerate((model.rows, model.cols)):
        if data is not None:
            known[axis] = known[axis].extended((data.row_labels, data.col_labels)[axis])[0]
        learned.append(side.fitted.effects.features if side.fitted.effects else [])
    rows, cols = read_feature_files(options, files, known, reading.encoding, learned)
    larger = model.fold_in(data, replace, row_features=rows, col_features=cols, threads=threads)
    larger.save(output)
    added = map(count, map(int.__sub__, larger.shape, model.shape), ("row", "column"))
    say(f"Saved the model to {output}, with {' and '.join(added)} more.")
