"""The databases that the benchmarks use, each through its own client."""

import os
import tempfile
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar
from urllib.parse import urlsplit

from harness import Command


class Database(ABC):
    kind: str
    types: ClassVar[dict[str, str]] = {}
    """Its own names for the portable types that it lacks."""

    def __init__(self, name: str) -> None:
        self.name = name

    @abstractmethod
    def client(self, *statements: str) -> Command: ...

    @abstractmethod
    def schema_block(self, label: str) -> str: ...

    def query(self, *statements: str) -> str:
        return self.client(*statements).output()


class Sqlite(Database):
    kind = "sqlite"
    types: ClassVar = {"string": "text"}

    def client(self, *statements: str) -> Command:
        return Command(["sqlite3", "-init", os.devnull, "-batch", "-bail", self.name, *statements])

    def schema_block(self, label: str) -> str:
        return f'schema "sqlite" "{label}" {{ path = "{self.name}" }}\n'


class Server(Database):
    """A database on a server."""

    admin_database: str
    jdbc_scheme: str
    jdbc_options: str
    drop_options = ""

    def __init__(self, name: str, server_url: str) -> None:
        super().__init__(name)
        self.server = urlsplit(server_url)
        self.url = f"{server_url}/{name}"
        self.clients = Path(os.environ["SYNCFORM_TEST_BIN"])

    @classmethod
    def admin(cls, server_url: str | None = None) -> Server:
        return cls(cls.admin_database, server_url or os.environ[f"SYNCFORM_TEST_{cls.kind.upper()}"])

    def jdbc_url(self) -> str:
        """With the options that make batches fast."""
        return f"jdbc:{self.jdbc_scheme}://{self.server.hostname}:{self.server.port}/{self.name}?{self.jdbc_options}"

    def schema_block(self, label: str) -> str:
        return f'schema "{self.kind}" "{label}" {{ url = "{self.url}" }}\n'


class MySql(Server):
    kind = "mysql"
    types: ClassVar = {"string": "longtext"}
    admin_database = "mysql"
    jdbc_scheme = "mysql"
    jdbc_options = "useSSL=false&allowPublicKeyRetrieval=true&characterEncoding=utf8&rewriteBatchedStatements=true"

    def client(self, *statements: str) -> Command:
        """With no statements, it reads them from its input."""
        # Syncform uses no TLS on loopback, so neither does any other side.
        options = ["--no-defaults", "--ssl-mode=DISABLED", "--get-server-public-key", "--local-infile", "-NB"]
        options += ["--quick", "--default-character-set=utf8mb4", "--max-allowed-packet=64M"]
        address = [f"--host={self.server.hostname}", f"--port={self.server.port}", f"--user={self.server.username}"]
        script = ["-e", "; ".join(statements)] if statements else []
        arguments = [str(self.clients / "mysql"), *options, *address, *script, self.name]
        return Command(arguments, {"MYSQL_PWD": self.server.password or ""})


class Postgres(Server):
    kind = "postgres"
    types: ClassVar = {"string": "text", "datetime": "timestamp"}
    admin_database = "postgres"
    jdbc_scheme = "postgresql"
    jdbc_options = "sslmode=disable&reWriteBatchedInserts=true&stringtype=unspecified"
    drop_options = "WITH (FORCE)"

    def client(self, *statements: str) -> Command:
        options = ["-XAtq", "-F", " ", "-v", "ON_ERROR_STOP=1", *(f"--command={each}" for each in statements)]
        return Command([str(self.clients / "psql"), *options, f"{self.url}?sslmode=disable"])


SERVERS: dict[str, type[Server]] = {"mysql": MySql, "postgres": Postgres}


@contextmanager
def fresh_database(kind: str, server_url: str | None = None) -> Iterator[Database]:
    if kind == "sqlite":
        with tempfile.TemporaryDirectory() as folder:
            yield Sqlite(f"{folder}/bench.db")
        return
    server, name = SERVERS[kind], f"bench_{uuid.uuid4().hex}"
    admin = server.admin(server_url)
    admin.query(f"CREATE DATABASE {name}")
    try:
        yield server(name, admin.server.geturl())
    finally:
        admin.query(f"DROP DATABASE {name} {server.drop_options}")
