"""JSON Lines as a `Table`: one flat object on each line, or py-irt's nested `responses`."""

import itertools
import json
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from onebit.data.formats.table import BYTES_PER_FIELD, Table, named_table
from onebit.data.formats.text import Block
from onebit.errors import InputError
from onebit.limits import require_memory_to_read

Record: TypeAlias = dict[str, Any]

NESTED, ITEM, RESPONSE = "responses", "item", "response"
# Numbers stay as they are written, so that no label is rounded.
_decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str).raw_decode


def json_table(name: str, blocks: Iterable[Block]) -> Table:
    keys: dict[str, None] = {}
    parts, lines, first_line, count, size = [], [], 1, 0, 0
    some_item, silent = None, []
    for text, done in blocks:
        records, numbers = [], []
        for number, record in _objects(name, text, first_line):
            responses = record.get(NESTED)
            if not isinstance(responses, dict):
                records.append(record)
                numbers.append(number)
                continue
            del record[NESTED]
            records += [record | {ITEM: item, RESPONSE: y} for item, y in responses.items()]
            numbers += [number] * len(responses)
            some_item = next(iter(responses), some_item)
            silent += [] if responses else [(number, record)]
        first_line += text.count("\n")
        own_keys = dict.fromkeys(itertools.chain.from_iterable(records))
        keys |= own_keys
        count, size = count + len(records), size + len(text)
        require_memory_to_read(name, (size + BYTES_PER_FIELD * count * len(keys)) / done)
        parts.append(_as_arrow(records, own_keys or keys))
        lines.append(np.array(numbers, np.int64))
    if not keys:
        raise InputError(f"{name} has no answers.")
    if silent and some_item is not None:  # a missing response keeps such a subject's label
        records = [record | {ITEM: some_item} for _, record in silent]
        parts.append(_as_arrow(records, [key for key in keys if key != RESPONSE]))
        lines.append(np.array([number for number, _ in silent]))
    table, line_of = pa.concat_tables(parts, promote_options="default"), np.concatenate(lines)
    return named_table(
        name,
        table.column_names,
        table.columns,
        lambda numbers: [table.column(at) for at in numbers],
        lambda at: f"line {line_of[at]:,}",
    )


def _objects(name: str, text: str, first_line: int) -> Iterator[tuple[int, Record]]:
    for number, line in enumerate(map(str.strip, text.split("\n")), first_line):
        if not line:
            continue
        try:
            record, end = _decode(line)
        except (ValueError, RecursionError):
            record, end = None, 0
        if end < len(line) or not isinstance(record, dict):
            raise InputError(
                f"Line {number:,} of {name} is not a JSON object: {line[:60]!r}. JSON Lines has "
                "one whole object on each line. If it is the last, the file may be cut short."
            )
        yield number, record


def _as_arrow(records: list[Record], keys: Iterable[str]) -> Any:
    def column(key: str) -> Any:
        values = [record.get(key) for record in records]
        if not set(map(type, values)) <= {str, type(None)}:
            values = [None if value is None else str(value) for value in values]
        return pa.array(values, pa.string())

    return pa.table({key: column(key) for key in keys})
