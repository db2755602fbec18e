"""Open a PostgreSQL checkpoint database, in one read-only transaction."""

import base64
import json
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any, TypeVar
from urllib.parse import quote

import psycopg
from psycopg import sql

from ..layout import OLD_SENDS
from . import postgres_address
from .database import Blob, CommandError, check_layout, text

S = TypeVar("S", bound="PostgreSQLSession")
_TABLES = ("checkpoints", "checkpoint_blobs", "checkpoint_writes")
_OTHER_SCHEMAS = """
SELECT n.nspname FROM pg_class t JOIN pg_namespace n ON n.oid = t.relnamespace
  JOIN pg_attribute a ON a.attrelid = t.oid AND a.attname = 'checkpoint_ns'
WHERE t.relname = 'checkpoints' AND t.relpersistence <> 't'
  AND t.oid IS DISTINCT FROM to_regclass('checkpoints') ORDER BY 1
"""


def say_that_we_wait(table: str) -> None:
    warnings.warn(
        f"waiting for a lock on the table {table}, which another session holds for a command such "
        "as CREATE INDEX, VACUUM FULL or ALTER TABLE. pg_stat_activity shows which",
        stacklevel=1,
    )


def lock_tables(connection: psycopg.Connection[Any]) -> None:
    """Keep the tables from being rewritten, which would make them look empty to our snapshot.

    TRUNCATE and ALTER TABLE do that. So this comes before a transaction's first query, which takes
    the snapshot. It blocks no write.
    """
    for table in _TABLES:
        lock = f"LOCK TABLE {table} IN ACCESS SHARE MODE"
        try:
            with connection.transaction():
                connection.execute(f"{lock} NOWAIT")
        except psycopg.errors.LockNotAvailable:
            say_that_we_wait(table)
            connection.execute(lock)


def inline_sends(stored: str) -> Blob:
    """Decode the list of Sends that savers 1.0.0 to 1.0.4 keep in a checkpoint: [type, base64]."""
    with suppress(ValueError, RecursionError):
        match json.loads(stored):
            case [str(kind), str(data)]:
                return OLD_SENDS, kind, base64.b64decode(data, validate=True)
    return OLD_SENDS, "json", b""  # which reads as corrupt


class PostgreSQLSession:
    def __init__(self, connection: psycopg.Connection[Any], *, schema_named: bool) -> None:
        self.connection = connection
        # Settings end with the transaction. Compiling a query takes longer than running it.
        # As in pg_dump, a query that a row-level policy would filter is an error.
        connection.execute("SET LOCAL jit = off; SET LOCAL row_security = off")
        named_below = psycopg.errors.UndefinedTable, psycopg.errors.InsufficientPrivilege
        with suppress(*named_below), connection.transaction():
            lock_tables(connection)
        others = self._check_schemas(schema_named)
        self.not_read: Sequence[str] = [f"the schema {name}" for name in others]
        check_layout(self.columns("checkpoints"))
        unchecked = connection.info.parameter_status("server_encoding") == "SQL_ASCII"
        self.encoding = "SQL_ASCII" if unchecked else "UTF8"

    def columns(self, table: str) -> set[str]:
        query = "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass(%s)"
        return {name for (name,) in self.connection.execute(query, [table])}

    def _has_rows(self, *table: str) -> bool:
        query = sql.SQL("SELECT FROM {} LIMIT 1").format(sql.Identifier(*table))
        return self.connection.execute(query).fetchone() is not None

    def _may_have_rows(self, schema: str) -> bool:
        try:
            with self.connection.transaction(force_rollback=True):  # which frees its lock
                return self._has_rows(schema, "checkpoints")
        except psycopg.errors.InsufficientPrivilege:
            return True

    def _check_schemas(self, schema_named: bool) -> list[str]:
        """The other schemas with checkpoints. If ours has none, we are in the wrong one."""
        found = self.connection.execute(_OTHER_SCHEMAS).fetchall()
        others = [name for (name,) in found if self._may_have_rows(name)]
        has_table = bool(self.columns("checkpoints"))
        if others and not (has_table and (schema_named or self._has_rows("checkpoints"))):
            raise CommandError(
                "there is no checkpoint on this role's search path, but there are some in the "
                f"schema {', '.join(others[:10])}. Select it by adding schema={quote(others[0])} "
                "to the URI's options, with a role that may use that schema"
            )
        return others

    def rows(self, query: str, values: Sequence[str]) -> list[tuple[str, ...]]:
        filled = query.format(writes="checkpoint_writes", mark="%s")
        return [tuple(map(text, row)) for row in self.connection.execute(filled, values)]


@contextmanager
def open_read_only(address: str, kind: type[S]) -> Iterator[S]:
    conninfo, schema = postgres_address.parse(address)
    try:
        # No prepared statements, which a pooler may not keep.
        opened = psycopg.connect(conninfo, client_encoding="utf8", prepare_threshold=None)
        with closing(opened) as connection:
            connection.read_only = True
            connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            if schema:
                names = sql.SQL(", ").join(map(sql.Identifier, schema.split(",")))
                connection.execute(sql.SQL("SET LOCAL search_path = {}").format(names))
            yield kind(connection, schema_named=bool(schema) or "search_path" in conninfo)
    except psycopg.Error as error:
        cause = str(error).partition("\n")[0]
        raise CommandError(f"cannot read PostgreSQL: {cause}") from None
