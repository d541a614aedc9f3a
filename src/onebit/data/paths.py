"""Which files make up a data set."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias
from urllib.parse import unquote

from onebit.errors import InputError

OnePath: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = OnePath | Iterable[OnePath]

STANDARD_INPUT = Path("-")
PARQUET = (".parquet", ".pq")
NULL_KEY = "__HIVE_DEFAULT_PARTITION__"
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
        if files := _parquet_in(path):
            return files
        patterns = f"'{path / '*.csv'}' or '{path / '**' / '*.tsv'}'"
        raise InputError(f"{path} is a folder. Name its files, as in {patterns}.")
    if os.path.lexists(path) or not glob.has_magic(str(path)):
        return [path]
    found = [Path(match) for match in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    if not (files := [match for match in found if not match.is_dir()]):
        raise InputError(f"No file matches {path}.")
    return sorted(files, key=natural_order)


def _parquet_in(folder: Path) -> list[Path]:
    """A folder of nothing but Parquet is one data set. Writers hide drafts behind a _ or a dot."""
    files = [
        path
        for path in folder.rglob("*")
        if path.is_file() and not any(part[0] in "_." for part in path.relative_to(folder).parts)
    ]
    return (
        sorted(files, key=natural_order)
        if all(path.suffix.lower() in PARQUET for path in files)
        else []
    )


def folder_keys(path: Path) -> dict[str, str | None]:
    """The columns that a partitioned data set keeps in the names of its folders, as in item=7."""
    pairs = (part.partition("=") for part in path.parent.parts)
    values = {unquote(key): unquote(value) for key, sign, value in pairs if key and sign}
    return {key: None if value == NULL_KEY else value for key, value in values.items()}


def natural_order(path: Path) -> tuple[str, Path]:
    """part2 comes before part10, which matters to `duplicates="last"`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(32), str(path)), path
