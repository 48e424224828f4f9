"""A throwaway PostgreSQL on loopback, for the benchmarks and the tests."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import Self
from urllib.parse import quote

import psycopg


class PostgresServer:
    """From the `initdb` on PATH. It checks passwords."""

    def __init__(self, password: str | None = None, **settings: object) -> None:
        self.password = password or secrets.token_hex(8)
        self._programs = Path(shutil.which("initdb") or "initdb").resolve().parent
        self._home = Path(tempfile.mkdtemp(prefix="inkseek-postgres-"))
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(self._home, self._user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        (self._home / "password").write_text(self.password)
        options = "--username=inkseek --pwfile=password --auth=scram-sha-256 --encoding=UTF8"
        self._run("initdb", "--no-sync", "--no-locale", *options.split(), "data")
        settings |= {"port": self.port, "listen_addresses": "127.0.0.1"}
        settings |= {"unix_socket_directories": ""}
        with (self._home / "data/postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in settings.items())
        self.start()

    def url(self, database: str) -> str:
        password = quote(self.password, safe="")
        return f"postgresql://inkseek:{password}@127.0.0.1:{self.port}/{database}"

    def new_database(self, name: str | None = None) -> str:
        name = name or f"d{secrets.token_hex(6)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    @property
    def has_pgvector(self) -> bool:
        with psycopg.connect(self.url("postgres")) as connection:
            offered = "SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"
            return bool(connection.execute(offered).fetchone())

    def start(self) -> None:
        self._run("pg_ctl", "--pgdata=data", "--log=log", "start")

    def crash(self) -> None:
        """Stop with no checkpoint, so that the next start recovers from the log."""
        self._run("pg_ctl", "--pgdata=data", "--mode=immediate", "stop")

    def _run(self, program: str, *arguments: str) -> None:
        subprocess.run(
            [self._programs / program, *arguments],
            cwd=self._home,
            user=self._user,
            check=True,
            stdout=subprocess.DEVNULL,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.crash()
        shutil.rmtree(self._home)
