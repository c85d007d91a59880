"""Four databases behind one verb. The two servers are private: a folder of their own, and a socket in it."""

import contextlib
import datetime
import glob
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
from serving import eventually

_TYPES = {pl.Float64: "DOUBLE PRECISION", pl.Int64: "BIGINT", pl.Boolean: "BOOLEAN", pl.Date: "DATE"}


def _program(name):
    folders = [os.environ["PATH"], "/usr/sbin", *glob.glob("/usr/lib/postgresql/*/bin")]  # noqa: PTH207
    if (path := shutil.which(name, path=os.pathsep.join(folders))) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed.")
    return path


@contextlib.contextmanager
def _server(commands, stop, connect):
    """Runs all ``commands`` of a new folder but the last, and then that as the server. Neither may run as root."""
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="fairpick-db-") as folder, tempfile.TemporaryFile() as log:
        if user:
            shutil.chown(folder, user)
        options = {"user": user, "cwd": folder, "stdout": log, "stderr": log}
        *setup, serve = commands(folder)
        for command in setup:
            subprocess.run(command, check=True, **options)

        def connected():
            assert server.poll() is None, (log.seek(0), log.read().decode())
            with contextlib.suppress(psycopg.OperationalError, pymysql.OperationalError):
                return connect(folder)

        with subprocess.Popen(serve, **options) as server:
            try:
                with contextlib.closing(eventually(connected)) as connection:
                    yield connection
            finally:
                server.send_signal(stop)


def _postgres():
    def commands(folder):
        return (
            [_program("initdb"), "-D", "data", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"],
            [_program("postgres"), "-D", "data", "-k", folder, "-h", "", "-p", "5432", "-F"],
        )

    def connect(folder):
        return psycopg.connect(host=folder, port=5432, user="test", dbname="postgres", autocommit=True)

    return _server(commands, signal.SIGQUIT, connect)


def _mariadb():
    """Without grant tables and InnoDB, it needs no installation."""

    def commands(folder):
        options = ["--skip-networking", "--skip-grant-tables", "--skip-innodb", "--default-storage-engine=Aria"]
        return ([_program("mariadbd"), "--no-defaults", f"--datadir={folder}", f"--socket={folder}/socket", *options],)

    def connect(folder):
        if not Path(folder, "socket").exists():
            return None
        connection = pymysql.connect(unix_socket=f"{folder}/socket", autocommit=True)
        connection.cursor().execute("CREATE DATABASE scoring CHARACTER SET utf8mb4")
        connection.select_db("scoring")
        return connection

    return _server(commands, signal.SIGKILL, connect)


def _sqlite():
    connection = sqlite3.connect(":memory:")
    connection.setlimit(sqlite3.SQLITE_LIMIT_EXPR_DEPTH, 200)  # a fifth of the usual, to need fewer columns
    return contextlib.closing(connection)


CONNECT = {"sqlite": _sqlite, "duckdb": duckdb.connect, "postgres": _postgres, "mariadb": _mariadb}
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
