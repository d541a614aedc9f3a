"""Where a command's output goes, and the checks that are made before any long work."""

import gzip
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from onebit.data.paths import PARQUET
from onebit.errors import InputError
from onebit.files import is_stream, replacing
from onebit.limits import size_text

_OTHER_FORMATS = {".xlsx", ".xls", ".ods", ".json", ".jsonl", ".feather", ".zip"}


def is_parquet(output: Path | None) -> bool:
    return output is not None and output.suffix.lower() in PARQUET


def check_destination(output: Path | None, *inputs: Path, table: bool) -> None:
    if output is None:
        return
    if output.is_dir():
        raise InputError(f"{output} is a folder. Name a file to write.")
    if is_stream(output):
        return
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"{output} is also an input. Write to another file.")
    folder = output.resolve().parent
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"Cannot write {output}: its folder does not exist, or is read-only.")
    if table and output.suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"Cannot write {output.suffix}. End the name in .csv, .tsv or .parquet.")


def check_destinations(outputs: list[Path | None], inputs: list[Path], *, table: bool) -> None:
    files = [output for output in outputs if output and not is_stream(output)]
    for at, output in enumerate(files):
        check_destination(output, *inputs, table=table)
        if output.resolve() in map(Path.resolve, files[:at]):
            raise InputError(f"{output} is named for two outputs. Give each a file of its own.")


def require_space(output: Path | None, size: int, cells: int) -> None:
    if output is None or is_stream(output):
        return
    free = shutil.disk_usage(output.resolve().parent).free
    if size > free:
        raise InputError(
            f"The {cells:,} missing cells would take about {size_text(size)}, and the disk has "
            f"{size_text(free)} free. Use `onebit fit` and then `onebit predict` for the cells "
            "that you need."
        )


@contextmanager
def open_destination(output: Path | None) -> Iterator[BinaryIO]:
    if output is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif output.suffix.lower() == ".gz":
        with replacing(output) as file, gzip.GzipFile("", "wb", 1, file, mtime=0) as packed:
            yield cast("BinaryIO", packed)
    else:
        with replacing(output) as file:
            yield file
