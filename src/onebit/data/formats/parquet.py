"""A Parquet file as a `Table`. Only the columns that are used are read."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from onebit.data.formats.table import BYTES_PER_FIELD, SAMPLE_RECORDS, Table, named_table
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
    # pandas stores a frame's index last, and a table's row labels belong first.
    stored = (schema.pandas_metadata or {}).get("index_columns", [])
    index = [name for name in stored if name in schema.names]
    names = index + [name for name in schema.names if name not in index]

    def columns(numbers: Sequence[int]) -> list[Any]:
        fields = records * max(len(numbers), _FEWEST_USED)
        require_memory_to_read(str(path), fields * (BYTES_PER_FIELD + _NUMBER_BYTES))
        wanted = [names[at] for at in numbers]
        return list(file.read(wanted).select(wanted).columns)

    batch = next(file.iter_batches(SAMPLE_RECORDS), None)
    head = pa.Table.from_batches([batch] if batch else [], schema).select(names).columns
    header = ["" if name.startswith("__index_level_") else name for name in names]
    return named_table(str(path), header, head, columns, lambda at: f"record {at + 1:,}")
