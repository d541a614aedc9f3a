"""Which files make up a data set."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

from onebit.errors import InputError

OnePath: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = OnePath | Iterable[OnePath]

STANDARD_INPUT = Path("-")
PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def name_of(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def find_files(paths: Paths) -> list[Path]:
    """Each file once, in the order given. A pattern's matches come in their natural order."""
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    if hasattr(given, "read") or not isinstance(given, Iterable):
        given = [given]  # type: ignore[list-item]
    files: dict[str, Path] = {}
    for path in given:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"Give a file's name or a list of names, not a {type(path).__name__}.")
        for match in _matches(Path(path)):
            files.setdefault(os.path.realpath(match), match)
    if not files:
        raise InputError("The list of files is empty.")
    return list(files.values())


def _matches(path: Path) -> list[Path]:
    if os.path.isdir(path) and path != STANDARD_INPUT:  # noqa: PTH112 (a name can be too long)
        patterns = f"'{path / '*.csv'}' or '{path / '**' / '*.parquet'}'"
        raise InputError(f"{path} is a folder. Name its files, as in {patterns}.")
    if os.path.lexists(path) or not glob.has_magic(str(path)):
        return [path]
    found = [Path(match) for match in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    if not (files := [match for match in found if not match.is_dir()]):
        raise InputError(f"No file matches {path}.")
    return sorted(files, key=natural_order)


def natural_order(path: Path) -> tuple[str, Path]:
    """part2 comes before part10, which matters to `duplicates="last"`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(32), str(path)), path
