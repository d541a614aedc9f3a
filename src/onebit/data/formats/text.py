"""A text file, gzipped or not, or standard input, in blocks of whole lines."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, NamedTuple

from onebit.data.paths import STANDARD_INPUT, name_of
from onebit.errors import InputError

BLOCK_CHARACTERS = 2**20
LONGEST_LINE = 2**22  # characters


class Block(NamedTuple):
    text: str  # with one kind of line end
    done: float  # the share of the file that has been read, or 1 if its size is unknown


def text_blocks(path: Path, encoding: str | None) -> Generator[Block, None, None]:
    name = name_of(path)
    try:
        with ExitStack() as stack:
            piped = path == STANDARD_INPUT
            raw = sys.stdin.buffer if piped else stack.enter_context(path.open("rb"))
            size = 0 if piped else os.fstat(raw.fileno()).st_size
            unpacked: IO[bytes] | gzip.GzipFile = raw
            if path.suffix.lower() == ".gz":
                unpacked = stack.enter_context(gzip.GzipFile(fileobj=raw))
            file = io.TextIOWrapper(unpacked, encoding or "utf-8")
            stack.callback(file.detach)  # standard input stays open
            mark = "\N{ZERO WIDTH NO-BREAK SPACE}"  # of the byte order, which only starts a file
            while text := file.read(BLOCK_CHARACTERS):
                begun = len(text) - text.rfind("\n") - 1
                rest = file.readline(LONGEST_LINE - begun + 1)
                if begun + len(rest.removesuffix("\n")) > LONGEST_LINE:
                    raise InputError(
                        f"A line of {name} is longer than {LONGEST_LINE:,} characters. Save the "
                        "table with one answer on each line, or as Parquet."
                    )
                if "\0" in text:
                    raise UnicodeError
                done = raw.tell() / size if size and raw.seekable() else 1.0
                yield Block((text + rest).removeprefix(mark), done)
                mark = ""
    except UnicodeError as error:
        raise InputError(
            f"{name} is not {(encoding or 'utf-8').upper()} text. Pass its `encoding`, such as "
            '"cp1252" or "utf-16". If it is packed or binary, it needs a name that ends in .gz, '
            ".parquet or .xlsx, or else to be saved as CSV."
        ) from error
    except (OSError, EOFError, zlib.error, LookupError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {name}: {cause}.") from error
