"""One checksum of rows in any order, which files and databases agree on: a sum over each row's text."""

from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import md5
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import compute, csv

Columns = dict[str, str]
"""Types by name."""


@dataclass(frozen=True)
class Checksum:
    rows: int = 0
    hashes: int = 0

    def __add__(self, other: Checksum) -> Checksum:
        return Checksum(self.rows + other.rows, self.hashes + other.hashes)


def checksum_sql(kind: str, table: str, columns: Columns) -> str:
    if kind == "mysql":
        values = (f"CAST({name} AS datetime)" if columns[name] == "datetime" else name for name in columns)
        hashed = f"CAST(conv(left(md5(concat_ws('|', {', '.join(values)})), 8), 16, 10) AS unsigned)"
    else:
        row = f"array_to_string(ARRAY[{', '.join(f'{name}::text' for name in columns)}], '|')"
        hashed = f"('x' || left(md5({row}), 8))::bit(32)::bigint"
    return f"SELECT count(*), coalesce(sum({hashed}), 0) FROM {table}"


def as_text(values: Any, type_name: str) -> Any:
    """Forgives a Parquet file its choice of types and its padding, but no other value."""
    if type_name.startswith("decimal"):
        values = values.cast(pa.string()).cast(pa.decimal128(38, int(type_name.rstrip(")").split(",")[1])))
    elif type_name == "date":
        values = values.cast(pa.date32())
    text = values.cast(pa.string())
    return compute.utf8_rtrim(text, " ") if type_name.startswith("char") else text


def of_batches(batches: Iterable[Any], columns: Columns) -> Checksum:
    total = Checksum()
    for batch in batches:
        fields = (as_text(batch[name], type_name) for name, type_name in columns.items())
        rows = compute.binary_join_element_wise(*fields, "|", null_handling="skip").cast(pa.binary()).to_pylist()
        total += Checksum(len(rows), sum(int.from_bytes(md5(row).digest()[:4]) for row in rows))
    return total


def of_text(file: Path, columns: Columns) -> Checksum:
    if not file.stat().st_size:
        return Checksum()
    reading = csv.ReadOptions(column_names=list(columns), block_size=8 << 20)
    parsing = csv.ParseOptions(delimiter="|", quote_char=False)
    converting = csv.ConvertOptions(column_types=dict.fromkeys(columns, pa.string()))
    return of_batches(csv.open_csv(file, reading, parsing, converting), columns)
