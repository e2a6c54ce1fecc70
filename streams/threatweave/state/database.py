"""The SQLite file behind a writer. It is a cache of two topics.

Rows go in and out in bulk: sqlite3 gives up the GIL at every row, and in a busy worker each
turn to get it back can take milliseconds.
"""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import cramjam
import msgspec

ANY_OF = "(SELECT value FROM json_each(?))"
"""After IN, with a list as the parameter."""

UNPACKED_BODY = "iif(typeof(body) = 'blob', unpacked(body), body)"
"""The JSON of a `body` that `packed` has made."""

_SHORTEST_PACKED = 1000
_ROWS_A_STATEMENT = 256
COMMON_TABLES = """
CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID;

-- The evidence topic. `due` is 0 if the topic's copy must be replaced now, else the time that
-- retention counts from, or NULL if it never expires.
CREATE TABLE records (key TEXT UNIQUE, due INTEGER, body TEXT);
CREATE INDEX records_due ON records (due) WHERE due IS NOT NULL;

-- The names whose events may differ from what the evidence gives.
CREATE TABLE dirty (name TEXT PRIMARY KEY) WITHOUT ROWID;
"""

Layouts = Mapping[int, str]
"""By a file's format, the script that takes it to the current one: the highest here, plus one.

A new file has format 0.
"""


def to_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def packed(value: object) -> str | bytes:
    """Long JSON is compressed. Short is not, since each row to unpack is a call into Python."""
    encoded = msgspec.json.encode(value)
    if len(encoded) < _SHORTEST_PACKED:
        return encoded.decode()
    return bytes(cramjam.zstd.compress(encoded, level=1))


def _unpacked(body: bytes) -> str:
    return bytes(cramjam.zstd.decompress(body)).decode()


def row_id(text: str) -> int:
    """A digest that fits an INTEGER column."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


class Database:
    """Raises sqlite3.Error when the file fails. After any error, open it anew."""

    def __init__(self, layouts: Layouts, path: Path | str = ":memory:") -> None:
        current = max(layouts) + 1
        self._connection = sqlite3.connect(path, isolation_level=None)
        self._connection.create_function("unpacked", 1, _unpacked, deterministic=True)
        try:
            self._connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "PRAGMA secure_delete = ON; PRAGMA cache_size = -131072;"
                "PRAGMA wal_autocheckpoint = 50000; PRAGMA journal_size_limit = 300000000;"
            )
            if upgrade := layouts.get(self.value("PRAGMA user_version")):
                self._connection.executescript(
                    f"BEGIN; {upgrade} PRAGMA user_version = {current}; COMMIT;"
                )
            self.is_current: bool = self.value("PRAGMA user_version") == current
            """False for a file of a later release."""
        except sqlite3.Error:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self._connection.execute("BEGIN IMMEDIATE")
        with self._connection:
            yield

    def run(self, sql: str, *parameters: object) -> sqlite3.Cursor:
        """Lists among the parameters are passed as JSON."""
        bound = [to_json(item) if isinstance(item, list) else item for item in parameters]
        return self._connection.execute(sql, bound)

    def value(self, sql: str, *parameters: object) -> Any:
        row = self.run(sql, *parameters).fetchone()
        return row[0] if row else None

    def select(self, row_type: Any, sql: str, *parameters: object) -> list[Any]:
        """Decodes a query whose one column, `item`, is JSON. The order is not defined."""
        joined = self.value(f"SELECT group_concat(item) FROM ({sql})", *parameters)
        rows: list[Any] = msgspec.json.decode(f"[{joined or ''}]", type=list[row_type])
        return rows

    def put(self, table: str, rows: Iterable[Sequence[object]]) -> None:
        self.run_on_rows(f"INSERT OR REPLACE INTO {table} VALUES {{}}", rows)

    def delete(self, table: str, columns: str, rows: Iterable[Sequence[object]]) -> None:
        """Deletes by a key of two columns."""
        self.run_on_rows(
            f"DELETE FROM {table} WHERE ({columns}) IN"
            " (SELECT column1, column2 FROM (VALUES {}))",
            rows,
        )

    def run_on_rows(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        """The rows take the place of `{}`, after VALUES."""
        listed = list(rows)
        for start in range(0, len(listed), _ROWS_A_STATEMENT):
            chunk = listed[start : start + _ROWS_A_STATEMENT]
            values = ",".join([f"({','.join('?' * len(chunk[0]))})"] * len(chunk))
            self._connection.execute(sql.format(values), list(chain.from_iterable(chunk)))

    def recall(self, name: str, default: Any = None) -> Any:
        stored = self.value("SELECT value FROM meta WHERE name = ?", name)
        return default if stored is None else msgspec.json.decode(stored)

    def remember(self, name: str, value: object) -> None:
        self.put("meta", [(name, to_json(value))])

    def mark_dirty(self, names: Iterable[str]) -> None:
        self.run("INSERT OR IGNORE INTO dirty SELECT value FROM json_each(?)", sorted(names))

    def erase_free_space(self) -> bool:
        """Leaves no deleted bytes in the file or its log. False if a reader was in the way."""
        self.run("VACUUM")
        return not self.value("PRAGMA wal_checkpoint(TRUNCATE)")
