"""The ways in which a set of rows is laid out as files."""

import csv
import gzip
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import batched, chain
from pathlib import Path
from typing import Literal, TextIO

from copies.datasets import Dataset, Row, cached, read_rows

ROWS_IN_SMALL_FILE = 3
GOOD_ROWS_PER_BAD_ROW = 99
INSERT_BYTES = 1 << 20


@dataclass(frozen=True)
class Form:
    name: str
    write: Callable[[Dataset, Iterable[Row], TextIO], None]
    format: Literal["text", "csv", "jsonl", "sql"] = "text"
    suffix: str = ".tbl"
    encoding: str = "utf-8"
    split: Callable[[Dataset], Iterable[Iterable[Row]]] = lambda data: map(read_rows, data.files)
    """Gives the rows of each file."""

    def open(self, path: Path) -> TextIO:
        if self.suffix.endswith(".gz"):
            return gzip.open(path, "wt", compresslevel=6, encoding=self.encoding)
        return path.open("w", encoding=self.encoding)

    def folder(self, data: Dataset) -> Path:
        def fill(folder: Path) -> None:
            for number, rows in enumerate(self.split(data)):
                with self.open(folder / f"{number:07}{self.suffix}") as file:
                    self.write(data, rows, file)

        return cached(data.folder.with_name(self.name), fill)

    def with_header(self) -> Form:
        def write(data: Dataset, rows: Iterable[Row], file: TextIO) -> None:
            self.write(data, chain([list(data.columns)], rows), file)

        return replace(self, name=f"{self.name}-with-header", write=write)


def write_text(_data: Dataset, rows: Iterable[Row], file: TextIO) -> None:
    file.writelines("|".join(row) + "\n" for row in rows)


def write_csv(data: Dataset, rows: Iterable[Row], file: TextIO) -> None:
    writer = csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writerow(data.columns)
    writer.writerows(rows)


def write_jsonl(data: Dataset, rows: Iterable[Row], file: TextIO) -> None:
    members = [
        (f'"{name}":', str if "int" in kind or "decimal" in kind else json.dumps) for name, kind in data.columns.items()
    ]
    objects = (",".join(key + spell(value) for (key, spell), value in zip(members, row)) for row in rows)
    file.writelines("{" + each + "}\n" for each in objects)


def write_with_bad_rows(data: Dataset, rows: Iterable[Row], file: TextIO) -> None:
    """A bad row has a word for its first number."""
    for good in batched(rows, GOOD_ROWS_PER_BAD_ROW):
        write_text(data, [*good, ["unknown", *good[-1][1:]]], file)


def write_inserts(_data: Dataset, rows: Iterable[Row], file: TextIO) -> None:
    """As mysqldump does: long statements, in one transaction."""
    file.write("BEGIN")
    size = INSERT_BYTES
    for row in rows:
        opening, size = (";\nINSERT INTO items VALUES ", 0) if size >= INSERT_BYTES else (",", size)
        size += file.write(opening + "('" + "','".join(value.replace("'", "''") for value in row) + "')")
    file.write(";\nCOMMIT;\n")


def small_files(data: Dataset) -> Iterator[Iterable[Row]]:
    return batched(data.rows(), ROWS_IN_SMALL_FILE)


TEXT = Form("text", write_text)
ONE_FILE = Form("one-file", write_text, split=lambda data: [data.rows()])
SMALL_FILES = Form("small-files", write_text, split=small_files)
BAD_ROWS = Form("bad-rows", write_with_bad_rows)
GZIP = Form("gzip", write_text, suffix=".tbl.gz")
GBK = Form("gbk", write_text, encoding="gbk")
CSV = Form("csv", write_csv, "csv", ".csv")
JSONL = Form("jsonl", write_jsonl, "jsonl", ".jsonl")
INSERTS = Form("inserts", write_inserts, "sql", ".sql")
