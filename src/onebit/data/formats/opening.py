"""Opening a file as a `Table`, whatever its format."""

import csv
import itertools
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from onebit.data.formats.delimited import delimited_table
from onebit.data.formats.json_lines import json_table
from onebit.data.formats.parquet import parquet_table
from onebit.data.formats.table import Table
from onebit.data.formats.text import Block, text_blocks
from onebit.data.formats.workbook import SEPARATOR, sheet_blocks
from onebit.data.paths import PARQUET, WORKBOOKS, name_of
from onebit.errors import InputError
from onebit.limits import has_address_cap

JSON_LINES = (".jsonl", ".ndjson")
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')


@dataclass(frozen=True)
class Storage:
    """What the user said of how a table is stored."""

    encoding: str | None = None
    sheet: str | int | None = None


@contextmanager
def open_table(path: Path, storage: Storage) -> Iterator[Table]:
    name, ending = name_of(path), path.suffix.lower()
    if has_address_cap():  # Arrow's own allocator would reserve a gigabyte of it at once
        pa.set_memory_pool(pa.system_memory_pool())
    try:
        with ExitStack() as stack:
            if ending in PARQUET:
                yield parquet_table(path)
                return
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="onebit-")))
            if ending in WORKBOOKS:
                yield delimited_table(name, sheet_blocks(path, storage.sheet), folder, SEPARATOR)
                return
            rest = stack.enter_context(closing(text_blocks(path, storage.encoding)))
            first = next(rest, Block("", 1))
            blocks = itertools.chain([first], rest)
            is_json = _JSON.match(first.text) or (ending in JSON_LINES and first.text.strip())
            yield json_table(name, blocks) if is_json else delimited_table(name, blocks, folder)
    except MemoryError as error:
        raise InputError(
            f"Reading {name} needs more memory than is free. Read a part of it."
        ) from error
    except (pa.ArrowException, csv.Error, OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())[:400]
        raise InputError(f"Cannot read {name}: {cause.rstrip('.')}.") from error
