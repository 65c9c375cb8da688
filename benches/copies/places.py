"""The ends of a copy: tables, files and topics."""

import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from databases import Database
from harness import Command, measure, shell
from pyarrow import dataset as arrow_dataset
from pyarrow import fs

from copies.checksum import Checksum, checksum_sql, of_batches, of_text
from copies.datasets import Dataset
from copies.forms import Form

REGION = "us-east-1"


def column_blocks(data: Dataset, settings: str = "") -> str:
    return "\n".join(f'column "{name}" {{\ntype = "{kind}"\n{settings}\n}}' for name, kind in data.columns.items())


@dataclass(frozen=True)
class Table:
    """The table `items`, which need not exist yet."""

    database: Database
    data: Dataset

    def create(self, keyed: bool = True) -> None:
        types = self.database.types
        parts = [f"{name} {types.get(kind, kind)} NOT NULL" for name, kind in self.data.columns.items()]
        self.database.query(f"CREATE TABLE items ({', '.join(parts + [self.key_sql] * keyed)})")

    @property
    def key_sql(self) -> str:
        return f"PRIMARY KEY ({', '.join(self.data.key)})"

    @property
    def merge_sql(self) -> str:
        """Upserts the rows of the table `staged`."""
        if self.database.kind == "mysql":
            return "REPLACE INTO items SELECT * FROM staged"
        updates = ", ".join(f"{name} = excluded.{name}" for name in self.data.columns if name not in self.data.key)
        return (
            f"INSERT INTO items SELECT * FROM staged ON CONFLICT ({', '.join(self.data.key)}) DO UPDATE SET {updates}"
        )

    def load(self, file: Path | None, merges: bool = False, options: str = "DELIMITER '|'") -> Command:
        """Has the database's own loader read a file, or else its input. The options are PostgreSQL's."""
        if self.database.kind == "sqlite":
            return self.database.client(f".import '{file}' items")
        if self.database.kind == "mysql":
            load = f"LOAD DATA LOCAL INFILE '{file or '/dev/stdin'}' {'REPLACE' * merges} INTO TABLE items"
            return self.database.client(f"{load} FIELDS TERMINATED BY '|'")
        origin = f"'{file}'" if file else "pstdin"
        if not merges:
            return self.database.client(rf"\copy items FROM {origin} ({options})")
        return self.database.client(
            "CREATE TEMP TABLE staged (LIKE items)", rf"\copy staged FROM {origin} ({options})", self.merge_sql
        )

    def dump(self, where: str) -> Command:
        """Prints rows as `load` reads them."""
        if self.database.kind == "mysql":
            return self.database.client(
                f"SELECT concat_ws('|', {', '.join(self.data.columns)}) FROM items WHERE {where}"
            )
        return self.database.client(f"COPY (SELECT * FROM items WHERE {where}) TO STDOUT (DELIMITER '|')")

    def save(self, file: Path | str, where: str = "true") -> Command:
        """Reads rows in the way that costs the database least."""
        select = f"SELECT * FROM items WHERE {where}"
        sql = f"COPY ({select}) TO STDOUT (FORMAT binary)" if self.database.kind == "postgres" else select
        return shell(f"{{}} >'{file}'", self.database.client(sql))

    def fill(self, data: Dataset) -> None:
        loads = [self.load(file) for file in data.files]
        for together in [[each] for each in loads] if self.database.kind == "sqlite" else [loads]:
            measure(together)

    def analyze(self) -> None:
        statements = {"mysql": "ANALYZE TABLE items", "postgres": "VACUUM ANALYZE items", "sqlite": "ANALYZE"}
        self.database.query(statements[self.database.kind])

    def checksum(self) -> Checksum:
        if self.database.kind != "sqlite":
            sums = self.database.query(checksum_sql(self.database.kind, "items", self.data.columns))
            return Checksum(*map(int, sums.split()))
        with tempfile.NamedTemporaryFile() as file:
            measure([self.save(file.name)])
            return of_text(Path(file.name), self.data.columns)


@dataclass(frozen=True)
class Bucket:
    endpoint: str
    key: str
    secret: str
    name: str

    @staticmethod
    def from_environment() -> Bucket:
        return Bucket(*(os.environ[f"SYNCFORM_TEST_S3{part}"] for part in ("", "_KEY", "_SECRET", "_BUCKET")))

    def filesystem(self) -> Any:
        return fs.S3FileSystem(
            access_key=self.key, secret_key=self.secret, endpoint_override=self.endpoint, region=REGION
        )


@dataclass(frozen=True)
class Folder:
    path: str
    """On this machine, or else starting with the bucket's name."""
    bucket: Bucket | None = None

    @property
    def url(self) -> str:
        return f"s3://{self.path}" if self.bucket else self.path

    def schema_block(self, label: str) -> str:
        settings = {"location": self.url}
        if bucket := self.bucket:
            settings |= {"endpoint": bucket.endpoint, "access_key_id": bucket.key, "access_key_secret": bucket.secret}
            settings |= {"region": REGION}
        lines = "\n".join(f"{name} = {json.dumps(value)}" for name, value in settings.items())
        return f'schema "oss" "{label}" {{\n{lines}\n}}\n'


@dataclass(frozen=True)
class Files:
    folder: Folder
    form: Form

    @property
    def glob(self) -> str:
        return f"{self.folder.url}/*{self.form.suffix}"

    @property
    def local_files(self) -> list[Path]:
        return sorted(Path(self.folder.path).glob(f"*{self.form.suffix}"))


@dataclass(frozen=True)
class Parquet:
    """The files in and below a folder."""

    folder: Folder
    data: Dataset

    def checksum(self) -> Checksum:
        filesystem = self.folder.bucket.filesystem() if self.folder.bucket else fs.LocalFileSystem()
        found = filesystem.get_file_info(fs.FileSelector(self.folder.path, recursive=True, allow_not_found=True))
        paths = [each.path for each in found if each.is_file and each.path.endswith(".parquet")]
        return of_batches(arrow_dataset.dataset(paths, filesystem=filesystem).to_batches(), self.data.columns)


@dataclass(frozen=True)
class Topic:
    name: str
    brokers: str
    shards = 4
