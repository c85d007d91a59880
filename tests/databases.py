"""Four databases behind one verb. The two servers are private: a folder of their own, and a socket in it."""

import contextlib
import datetime
import glob
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import duckdb
import polars as pl
import psycopg
import pymysql
import pytest
from filelock import FileLock
from serving import eventually

_TYPES = {pl.Float64: "DOUBLE PRECISION", pl.Int64: "BIGINT", pl.Boolean: "BOOLEAN", pl.Date: "DATE"}


def _program(name):
    folders = [os.environ["PATH"], "/usr/sbin", *glob.glob("/usr/lib/postgresql/*/bin")]  # noqa: PTH207
    if (path := shutil.which(name, path=os.pathsep.join(folders))) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed.")
    return path


@contextlib.contextmanager
def _server(record, commands, stop, socket):
    """The folder of a running server, which pytest's workers share through the file ``record``.

    The first to come runs the ``commands`` of a new folder, the last of them as the server. The last to go stops it.
    """
    lock, server = FileLock(f"{record}.lock"), None
    with lock:
        if not record.exists():
            folder = tempfile.mkdtemp(prefix="fairpick-db-")  # not pytest's, which no other user may enter
            if user := "nobody" if os.geteuid() == 0 else None:  # neither server runs as root
                shutil.chown(folder, user)
            with Path(f"{record}.log").open("w") as log:
                options = {"user": user, "cwd": folder, "stdout": log, "stderr": log}
                for command in commands[:-1]:
                    subprocess.run(command, check=True, **options)
                server = subprocess.Popen([part.format(folder=folder) for part in commands[-1]], **options)
            record.write_text(json.dumps([folder, server.pid, 0]))
        folder, pid, users = json.loads(record.read_text())
        record.write_text(json.dumps([folder, pid, users + 1]))
    try:
        eventually(lambda: Path(folder, socket).exists() or (server and server.poll() is not None))
        assert Path(folder, socket).exists(), Path(f"{record}.log").read_text()
        yield folder
    finally:
        with lock:
            record.write_text(json.dumps([folder, pid, users := json.loads(record.read_text())[2] - 1]))
            if not users:
                record.unlink()
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, stop)
                eventually(lambda: server.poll() is not None if server else not Path(folder, socket).exists())
                shutil.rmtree(folder, ignore_errors=True)


def _connected(connect, **options):
    """A server has its socket a moment before it takes connections."""

    def attempt():
        with contextlib.suppress(psycopg.OperationalError, pymysql.OperationalError):
            return connect(autocommit=True, **options)

    return contextlib.closing(eventually(attempt))


@contextlib.contextmanager
def _postgres(shared):
    commands = [
        [_program("initdb"), "-D", "data", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"],
        [_program("postgres"), "-D", "data", "-k", "{folder}", "-h", "", "-p", "5432", "-F"],
    ]
    with (
        _server(shared / "postgres.json", commands, signal.SIGINT, ".s.PGSQL.5432") as folder,
        _connected(psycopg.connect, host=folder, port=5432, user="test", dbname="postgres") as connection,
    ):
        connection.execute(f"CREATE SCHEMA worker_{os.getpid()}; SET search_path = worker_{os.getpid()}")
        yield connection


@contextlib.contextmanager
def _mariadb(shared):
    """Without grant tables and InnoDB, it needs no installation."""
    options = ["--skip-networking", "--skip-grant-tables", "--skip-innodb", "--default-storage-engine=Aria"]
    command = [_program("mariadbd"), "--no-defaults", "--datadir={folder}", "--socket={folder}/socket", *options]
    with (
        _server(shared / "mariadb.json", [command], signal.SIGTERM, "socket") as folder,
        _connected(pymysql.connect, unix_socket=f"{folder}/socket") as connection,
    ):
        connection.cursor().execute(f"CREATE DATABASE worker_{os.getpid()} CHARACTER SET utf8mb4")
        connection.select_db(f"worker_{os.getpid()}")
        yield connection


def _sqlite(shared):
    connection = sqlite3.connect(":memory:")
    connection.setlimit(sqlite3.SQLITE_LIMIT_EXPR_DEPTH, 200)  # a fifth of the usual, to need fewer columns
    return contextlib.closing(connection)


CONNECT = {"sqlite": _sqlite, "duckdb": lambda shared: duckdb.connect(), "postgres": _postgres, "mariadb": _mariadb}
ERRORS = (duckdb.Error, psycopg.Error, pymysql.Error)


class Database:
    """Its session is in New York's winter time, so that whatever depends on the zone shows."""

    def __init__(self, name, connection):
        self.name, self.cursor = name, connection.cursor()
        if name != "sqlite":
            self.cursor.execute("SET time_zone = '-05:00'" if name == "mariadb" else "SET TIME ZONE 'America/New_York'")

    def load(self, rows, types=None):
        """Make ``rows`` the table "rows". ``types`` overrides the type of some columns."""
        is_maria = self.name == "mariadb"
        quote, mark = "`" if is_maria else '"', "%s" if self.name in ("mariadb", "postgres") else "?"
        types = {name: self._type(kind) for name, kind in rows.schema.items()} | (types or {})
        columns = ", ".join(f"{quote}{name.replace(quote, 2 * quote)}{quote} {kind}" for name, kind in types.items())
        table = f"{quote}rows{quote}"
        self.cursor.execute(f"DROP TABLE IF EXISTS {table}")
        self.cursor.execute(f"CREATE TABLE {table} ({columns})")
        if is_maria:  # which has no NaN, and takes a moment in the session's zone
            floats, zoned = pl.selectors.float(), pl.selectors.datetime(time_zone="*")
            in_session = zoned.dt.convert_time_zone("UTC").dt.replace_time_zone(None) - datetime.timedelta(hours=5)
            rows = rows.with_columns(pl.when(floats.is_finite()).then(floats), in_session)
        rows = rows.with_columns(pl.selectors.temporal().cast(pl.String))
        if self.name == "duckdb":
            with tempfile.TemporaryDirectory() as folder:
                rows.write_parquet(path := f"{folder}/rows.parquet")
                self.cursor.execute(f"INSERT INTO {table} SELECT * FROM read_parquet(?)", [path])
        else:
            self.cursor.executemany(f"INSERT INTO {table} VALUES ({', '.join([mark] * rows.width)})", rows.rows())

    def _type(self, kind):
        if kind != pl.Datetime:
            return _TYPES.get(kind.base_type(), "TEXT")
        naive, zoned = ("DATETIME(6)", "TIMESTAMP(6) NULL") if self.name == "mariadb" else ("TIMESTAMP", "TIMESTAMPTZ")
        return zoned if kind.time_zone else naive

    def select(self, query):
        """The result's columns by name. Of two with one name, the first."""
        if self.name == "duckdb":  # which would need pytz to hand over a moment with a zone
            self.cursor.execute(f"CREATE OR REPLACE TEMP TABLE result AS {query}")
            zoned = self.cursor.execute("FROM (DESCRIBE result) WHERE column_type LIKE '%ZONE'").fetchall()
            query = f"SELECT * {''.join(f'EXCLUDE {name}' for name, *_ in zoned)} FROM result"
        self.cursor.execute(query)
        names = [column[0] for column in self.cursor.description]
        return dict(reversed(list(zip(names, map(list, zip(*self.cursor.fetchall(), strict=True)), strict=True))))
