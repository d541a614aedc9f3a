"""A Parquet file as a `Table`. Only the columns that are used are read."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from onebit.data.formats.table import BYTES_PER_FIELD, SAMPLE_RECORDS, Table, named_table
from onebit.data.labels import MIDNIGHT
from onebit.data.paths import folder_keys
from onebit.data.roles import role_of
from onebit.errors import InputError
from onebit.limits import require_memory_to_read

_FEWEST_USED = 3
_NUMBER_BYTES = 8


def parquet_table(path: Path) -> Table:
    import pyarrow.parquet as pq

    path.open("rb").close()  # for the system's own words on a file that cannot be opened
    file = pq.ParquetFile(pa.OSFile(str(path)))
    schema, records = file.schema_arrow, file.metadata.num_rows
    if len(set(schema.names)) < len(schema.names) or not schema.names:
        raise InputError(f"The columns of {path} need names, all different.")
    # pandas stores a frame's index last, or only as a range, and row labels belong first.
    stored = (schema.pandas_metadata or {}).get("index_columns", [])
    index = [name for name in stored if name in schema.names]
    names = index + [name for name in schema.names if name not in index]
    ranges = [each for each in stored if _is_labelling_range(each, records)]
    implied = [pa.chunked_array([np.arange(r["start"], r["stop"], r["step"])]) for r in ranges]
    titles = [str(each["name"] or "") for each in ranges]
    # Only a folder's key that is named like a label or an answer: any folder may have a = in it.
    for key, value in folder_keys(path).items():
        if role_of(key) and key not in names + titles:
            titles.append(key)
            implied.append(pa.chunked_array([pa.repeat(pa.scalar(value, pa.string()), records)]))

    def columns(numbers: Sequence[int]) -> list[Any]:
        fields = records * max(len(numbers), _FEWEST_USED)
        require_memory_to_read(str(path), fields * (BYTES_PER_FIELD + _NUMBER_BYTES))
        read = file.read([names[at - len(titles)] for at in numbers if at >= len(titles)])
        return [
            implied[at] if at < len(titles) else read[names[at - len(titles)]] for at in numbers
        ]

    batch = next(file.iter_batches(SAMPLE_RECORDS), None)
    head = pa.Table.from_batches([batch] if batch else [], schema).select(names).columns
    header = titles + [
        "" if name.startswith("__index_level_") else name.removesuffix(MIDNIGHT) for name in names
    ]
    return named_table(str(path), header, implied + head, columns, lambda at: f"record {at + 1:,}")


def _is_labelling_range(index: Any, records: int) -> bool:
    """Whether an index is a range that says more than the records' positions."""
    if not isinstance(index, dict):
        return False
    values = range(index["start"], index["stop"], index["step"])
    return len(values) == records and (index["name"] is not None or values != range(records))
