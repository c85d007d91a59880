"""What sqlglot cannot know of each database: how to test a cell's type, compare text exactly and read a moment."""

from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from fairpick.errors import FairpickError

STANDARD = "standard"


@dataclass(frozen=True)
class Engine:
    """Templates in a database's own SQL. The defaults are what SQLite, DuckDB and PostgreSQL share.

    Attributes
    ----------
    text, exact : str
        A column as text; and such text, made to compare letter by letter.
    is_number, is_typed, is_plain : str
        Whether a cast reads the whole cell; whether the cell is stored as a number; whether text is plain digits.
    seconds : str
        Since 1970 in UTC, whatever the session's zone. Without it, the query reads the ISO text.
    barrier : str
        Ends a subquery, so that the database does not copy its expressions into every use of its columns.
    start, hint : str
        Before the query, and after its main SELECT, if it reads a date.
    renames : bool
        Whether the second of two columns of one name in a subquery gets another name.
    can_drop : bool
        Whether ``SELECT *`` can leave columns out.
    """

    text: str = "CAST({column} AS VARCHAR)"
    exact: str = "{text}"
    is_number: str = "{column} = CAST({column} AS DOUBLE PRECISION)"
    is_typed: str = "{column} + 0 = COALESCE({column}, 0)"  # in SQLite a function's result is not converted to compare
    is_plain: str = "LTRIM(RTRIM({text}, '0123456789'), '0123456789') IN ('', '.')"
    seconds: str = ""
    barrier: str = " LIMIT 1000000000000000000 OFFSET 0"
    start: str = ""
    hint: str = ""
    renames: bool = False
    can_drop: bool = False


_EPOCH = "DATE_PART('epoch', {column})"
_MYSQL_NUMBER = "CHARSET({column}) = 'binary' AND CAST({column} AS CHAR) REGEXP '^-?[0-9.]+(e[-+]?[0-9]+)?$'"
_MYSQL = Engine(
    text="CONVERT({column} USING utf8mb4)",
    exact="CAST({text} AS BINARY)",  # the usual collations ignore accents
    is_number=_MYSQL_NUMBER,
    is_typed=_MYSQL_NUMBER,
    is_plain="{text} REGEXP '^[0-9]+([.][0-9]+)?$'",
    seconds="IF(CHARSET({column}) = 'binary', TIMESTAMPDIFF(SECOND, '1970-01-01', {column}), NULL)",
    # A TIMESTAMP is shown in the session's zone, and no expression can tell it from a DATETIME, which is not.
    start="/*M! SET STATEMENT time_zone = '+00:00' FOR */\n",
    hint="SET_VAR(time_zone = '+00:00')",
)
# The tests run each of these against predict, MySQL's in MariaDB.
TESTED = {
    STANDARD: Engine(renames=True),
    "postgres": Engine(text='CAST({column} AS TEXT) COLLATE "default"', seconds=_EPOCH),
    "mysql": _MYSQL,
    "mariadb": _MYSQL,
    "sqlite": Engine(renames=True),
    "duckdb": Engine(
        text='CAST({column} AS TEXT) COLLATE "binary"', seconds=_EPOCH, barrier="", renames=True, can_drop=True
    ),
}
_ALIASES = {"postgresql": "postgres", "sqlserver": "tsql", "mssql": "tsql"}
_PARSED = ("bigquery", "clickhouse", "databricks", "redshift", "snowflake", "spark", "trino", "tsql")


@dataclass
class Dialect:
    """Writes one query. It keeps the database's own expressions aside while sqlglot translates the rest."""

    name: str
    engine: Engine
    _natives: list[tuple[str, dict[str, str]]] = field(default_factory=list)

    @classmethod
    def named(cls, name: str | None) -> "Dialect":
        known = STANDARD if name is None else _ALIASES.get(str(name).lower(), str(name).lower())
        if known not in (*TESTED, *_PARSED):
            raise FairpickError(f"There is no SQL dialect {name!r}. Choose from {', '.join([*TESTED, *_PARSED])}.")
        return cls(known, TESTED.get(known) or replace(Engine(), barrier=""))

    def native(self, template: str, **parts: str) -> str:
        """One of the engine's templates, filled in."""
        text = getattr(self.engine, template)
        if text == getattr(Engine, template):
            return text.format(**parts)
        if (text, parts) not in self._natives:
            self._natives.append((text, parts))
        return f":native_{self._natives.index((text, parts))}"

    def translate(self, query: str, reads_dates: bool) -> str:
        if self.name == STANDARD:
            return query
        import sqlglot
        from sqlglot import exp

        target = "mysql" if self.engine is _MYSQL else self.name

        @cache  # A query uses each one many times.
        def filled(name: str) -> str:
            text, parts = self._natives[int(name.removeprefix("native_"))]
            return text.format(**{key: tree(part).sql(target) for key, part in parts.items()})

        def fill(node: Any) -> Any:
            return exp.Var(this=filled(node.name)) if isinstance(node, exp.Placeholder) else node

        def tree(text: str) -> Any:
            return sqlglot.parse_one(text).transform(fill, copy=False)

        whole = tree(query)
        if reads_dates and self.engine.hint:
            whole.set("hint", exp.Hint(expressions=[exp.Var(this=self.engine.hint)]))
        # Indenting would change a name or a native expression that holds a line break.
        can_indent = not any("\n" in each.name for each in whole.find_all(exp.Identifier, exp.Var))
        return self.engine.start * reads_dates + whole.sql(target, copy=False, pretty=can_indent, max_text_width=120)
