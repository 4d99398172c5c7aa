"""The SQLite file that holds a project's trace evidence. All that is in it is JSON or plain text."""

from __future__ import annotations

import json
import os
import re
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from liftls.errors import LiftlsError
from liftls.source.boundary import Boundary
from liftls.trace.calls import RecordedCall, Support, calls_from, rows_of, values_from
from liftls.trace.invariants import Invariant
from liftls.trace.summary import Summary, decoded, summarise

NAME = "traces.db"
SCHEMA_VERSION = 2
# The version before the latest stays, so that undoing an edit brings its evidence back.
_VERSIONS_KEPT = 2
# What each version adds to the one before it.
_SCHEMA = (
    # `summary` serves the rules. `calls` lets a run of some tests keep what the others gave.
    """CREATE TABLE functions (
        path TEXT NOT NULL,
        name TEXT NOT NULL,
        version TEXT NOT NULL,
        summary TEXT NOT NULL,
        calls BLOB NOT NULL,
        UNIQUE (path, name, version)
    )""",
    """CREATE TABLE classes (
        path TEXT NOT NULL,
        name TEXT NOT NULL,
        summary TEXT NOT NULL,
        UNIQUE (path, name)
    )""",
)


class TracedClass(NamedTuple):
    """A class's invariants. `writers` has the name and version of each method that changed a field."""

    path: str
    name: str
    writers: tuple[tuple[str, str], ...]
    invariants: tuple[Invariant, ...]


class TraceStoreBusy(LiftlsError):
    """Another process held the store for longer than we could wait."""


def _text(path: str) -> str:
    """A path with surrogates escaped, since SQLite would refuse them."""
    return path.encode(errors="backslashreplace").decode()


class TraceStore:
    """One transaction. Paths start from the project's root."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute

    def is_empty(self) -> bool:
        return not self._execute("SELECT 1 FROM functions LIMIT 1").fetchone()

    def summaries(self, path: str) -> list[tuple[str, str, str]]:
        """The name, version and encoded summary of each function of a file, the latest first."""
        query = "SELECT name, version, summary FROM functions WHERE path = ? ORDER BY rowid DESC"
        return [(str(a), str(b), str(c)) for a, b, c in self._execute(query, (_text(path),))]

    def functions(self) -> list[tuple[str, str, str]]:
        return self._execute("SELECT path, name, version FROM functions ORDER BY rowid").fetchall()

    def calls(self, path: str, name: str, version: str) -> tuple[list[RecordedCall], bool]:
        """A function's stored calls, and whether they are only a sample."""
        query = "SELECT calls FROM functions WHERE path = ? AND name = ? AND version = ?"
        row = self._execute(query, (_text(path), name, version)).fetchone()
        try:
            values, rows, is_sampled = json.loads(zlib.decompress(row[0])) if row else ([], [], False)
            return calls_from(rows, values_from(values)), bool(is_sampled)
        except (ValueError, TypeError, IndexError, zlib.error):
            raise sqlite3.DatabaseError("a record in it is damaged") from None

    def put(
        self, path: str, name: str, version: str, summary: Summary, calls: Sequence[RecordedCall]
    ) -> None:
        packed = zlib.compress(
            json.dumps([*rows_of(calls), summary.is_sampled], check_circular=False).encode(), 1
        )
        row = (_text(path), name, version, summary.encoded(), packed)
        self._execute("INSERT OR REPLACE INTO functions VALUES (?, ?, ?, ?, ?)", row)

    def narrow(
        self, path: str, name: str, version: str, calls: Sequence[RecordedCall], is_sampled: bool
    ) -> None:
        """Keep only some of a function's calls."""
        where, key = "WHERE path = ? AND name = ? AND version = ?", (path, name, version)
        if not calls:
            self._execute(f"DELETE FROM functions {where}", key)
            return
        try:
            old = decoded(self._execute(f"SELECT summary FROM functions {where}", key).fetchone()[0])
        except (ValueError, TypeError, LookupError):
            raise sqlite3.DatabaseError("a record in it is damaged") from None
        # Fewer calls bring no new invariant, and the options in the old ones were spelled in the code.
        texts = [invariant.text for invariant in old.invariants]
        code = re.sub(r"self\.(\w+)", r" self . \1 ", " ".join(texts).replace("'", '"'))
        new = summarise(old.parameters, calls, is_sampled, code)
        still = tuple(invariant for invariant in new.invariants if invariant.text in texts)
        self.put(path, name, version, new._replace(invariants=still), calls)

    def traced_class(self, path: str, name: str) -> TracedClass | None:
        # A store of version 1 gets the table only when it is next written.
        if not self._execute("SELECT 1 FROM sqlite_master WHERE name = 'classes'").fetchone():
            return None
        query = "SELECT summary FROM classes WHERE path = ? AND name = ?"
        if not (row := self._execute(query, (_text(path), name)).fetchone()):
            return None
        try:
            writers, found = json.loads(row[0])
            invariants = tuple(Invariant(str(text), kind, Support(*seen)) for text, kind, seen in found)
            return TracedClass(path, name, tuple((str(a), str(b)) for a, b in writers), invariants)
        except (ValueError, TypeError):
            raise sqlite3.DatabaseError("a record in it is damaged") from None

    def replace_classes(self, classes: Sequence[TracedClass]) -> None:
        self._execute("DELETE FROM classes")
        for path, name, *summary in classes:
            self._execute("INSERT INTO classes VALUES (?, ?, ?)", (_text(path), name, json.dumps(summary)))

    def prune(self, path: str, name: str, variants: int) -> None:
        """Drop old versions. `variants` is how many functions share the name, as a property's do."""
        query = """DELETE FROM functions WHERE rowid IN (
                       SELECT rowid FROM functions WHERE path = ? AND name = ?
                       ORDER BY rowid DESC LIMIT -1 OFFSET ?)"""
        self._execute(query, (_text(path), name, variants * _VERSIONS_KEPT))


@contextmanager
def open_store(file: Path, writing: bool = False, wait: float = 60) -> Iterator[TraceStore]:
    """A transaction that is on disk when the block ends, or else is not made at all. Reading creates nothing.

    `file` is in the state folder of a project's root.

    Raises:
        LiftlsError: If the store cannot be used, or as `TraceStoreBusy` if it is locked for `wait` seconds.
    """
    Boundary(file.parent.parent).check_database(file, writing)
    try:
        name = file if writing or os.path.exists(file) else ":memory:"
        with closing(sqlite3.connect(name, timeout=wait, isolation_level=None)) as connection:
            # Changes wait in memory, so that readers are kept out only during the commit.
            connection.execute("PRAGMA cache_spill = OFF")
            connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version > SCHEMA_VERSION:
                raise LiftlsError(f"it has schema {version}, from a newer liftls; upgrade to open it")
            if version < 1 and connection.execute("SELECT 1 FROM sqlite_master").fetchone():
                raise sqlite3.DatabaseError("it is a database of some other program")
            with closing(sqlite3.connect(":memory:")) as blank:
                used = blank if version < 1 and not writing else connection
                if version < SCHEMA_VERSION and (writing or used is blank):
                    for statement in (*_SCHEMA[max(version, 0) :], f"PRAGMA user_version = {SCHEMA_VERSION}"):
                        used.execute(statement)
                yield TraceStore(used)
            connection.execute("COMMIT" if writing else "ROLLBACK")
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise TraceStoreBusy("another process holds it; try again") from None
        raise LiftlsError(f"it cannot be used ({error}); delete it, and trace again") from None
