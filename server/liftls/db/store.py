"""The SQLite file that holds results, and the graph of what they depend on.

Each node of the graph is a number. A stored result's is odd, and is a digest of its query and key. The others
are inputs, whose values are kept, and the queries in between, of which only the edges are kept.

Invariant: a result holds for the inputs in the store, unless it is listed as outdated.
"""

from __future__ import annotations

import os
import sqlite3
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

_WAIT_SECONDS = 60
_SCHEMA = (
    "CREATE TABLE state (build TEXT, generation INTEGER, writes INTEGER)",
    "CREATE TABLE results (node INTEGER PRIMARY KEY, version BLOB, question BLOB, upstream BLOB, value BLOB)",
    "CREATE TABLE outdated (node INTEGER PRIMARY KEY, status INTEGER)",
    "CREATE TABLE edges (checksum INTEGER, readers BLOB, ends BLOB, sources BLOB)",
    "CREATE TABLE inputs (subject BLOB, fingerprint TEXT, nodes BLOB, facts BLOB)",
    "CREATE INDEX subjects ON inputs (subject, fingerprint)",
)
_TABLES = ("results", "outdated", "edges", "inputs", "state")


class Status(IntEnum):
    VALID = 0
    # Another stored result that it depends on may have changed.
    SUSPECT = 1
    # An input that it read has changed.
    STALE = 2


class Result(NamedTuple):
    node: int
    # It changes when the value does.
    version: bytes
    question: bytes
    # The node and version of each stored result that it read, in the order of reading.
    upstream: bytes
    value: bytes


class Inputs(NamedTuple):
    """Some inputs that come from one subject, such as a file, as it was when it had this fingerprint."""

    subject: str
    fingerprint: str
    nodes: Sequence[int]
    facts: bytes


@dataclass(slots=True)
class Edges:
    """Reader `n` read `sources[ends[n - 1] : ends[n]]`. A source comes before its readers."""

    readers: array[int] = field(default_factory=lambda: array("q"))
    ends: array[int] = field(default_factory=lambda: array("q"))
    sources: array[int] = field(default_factory=lambda: array("q"))


class Store:
    """Any number of processes may share one. Its methods raise `sqlite3.Error` or `OSError`.

    A process that finds changed inputs starts a new *generation*. Those that began in an earlier one saw
    other files, so from then on they neither read nor write.
    """

    def __init__(self, path: Path, build: str) -> None:
        self.path, self._build = path, build
        self._generation = -1

    @cached_property
    def _connection(self) -> sqlite3.Connection:
        self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
        connection = sqlite3.connect(self.path, timeout=_WAIT_SECONDS, isolation_level=None)
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF")
        return connection

    def close(self) -> None:
        """It opens again when it is next used. A connection must not be carried across a fork."""
        if connection := vars(self).pop("_connection", None):
            connection.close()

    def remove(self) -> None:
        self.close()
        for suffix in ("", "-wal", "-shm"):
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._connection as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    def advance(
        self, fingerprint_of: Callable[[str], str], changed: Callable[[Sequence[Inputs]], set[int]]
    ) -> None:
        """Bring the store up to date, before any other use.

        `changed` is given the inputs whose subjects have new fingerprints, and says which of them differ now.
        """
        with self._transaction() as connection:
            self._prepare(connection)
            subjects = connection.execute("SELECT DISTINCT subject, fingerprint FROM inputs").fetchall()
            moved = [row for row in subjects if not row[1] or row[1] != fingerprint_of(os.fsdecode(row[0]))]
            select = "SELECT nodes, facts FROM inputs WHERE subject = ? AND fingerprint = ?"
            groups = [
                Inputs(os.fsdecode(subject), fingerprint, array("q", nodes), facts)
                for subject, fingerprint in moved
                for nodes, facts in connection.execute(select, (subject, fingerprint))
            ]
            gone = changed(groups) if groups else set()
            renewed = [(fingerprint_of(os.fsdecode(subject)), subject, old) for subject, old in moved if old]
            if gone:
                self._outdate(connection, groups, gone)
            update = "UPDATE inputs SET fingerprint = ? WHERE subject = ? AND fingerprint = ?"
            connection.executemany(update, renewed)
            if gone or renewed:
                connection.execute("UPDATE state SET generation = generation + 1")
            (self._generation,) = connection.execute("SELECT generation FROM state").fetchone()

    def _prepare(self, connection: sqlite3.Connection) -> None:
        """Start afresh for another build of liftls, and once most of the graph is left from old results."""
        if not connection.execute("SELECT 1 FROM sqlite_master").fetchone():
            for statement in _SCHEMA:
                connection.execute(statement)
            connection.execute("INSERT INTO state VALUES (?, 0, 0)", (self._build,))
        build, generation, writes = connection.execute("SELECT * FROM state").fetchone()
        if build != self._build or writes > 3 * self._count(connection):
            for table in _TABLES:
                connection.execute(f"DELETE FROM {table}")
            connection.execute("INSERT INTO state VALUES (?, ?, 0)", (self._build, generation + 1))

    @staticmethod
    def _count(connection: sqlite3.Connection) -> int:
        return int(connection.execute("SELECT count(*) FROM results").fetchone()[0])

    def _outdate(self, connection: sqlite3.Connection, groups: Sequence[Inputs], gone: set[int]) -> None:
        statuses = affected(gone, list(self._edges(connection)))
        connection.executemany(
            "INSERT INTO outdated VALUES (?, ?) ON CONFLICT DO UPDATE"
            " SET status = max(status, excluded.status)",
            [(node, status) for node, status in statuses.items() if node & 1],
        )
        # A changed input's number becomes 0, so that it is not reported again.
        for subject, fingerprint, nodes, _ in groups:
            if not gone.isdisjoint(nodes):
                left = array("q", [0 if node in gone else node for node in nodes])
                connection.execute(
                    "UPDATE inputs SET nodes = ? WHERE subject = ? AND fingerprint = ? AND nodes = ?",
                    (left, os.fsencode(subject), fingerprint, nodes),
                )

    @staticmethod
    def _edges(connection: sqlite3.Connection) -> Iterator[Edges]:
        for checksum, *columns in connection.execute("SELECT * FROM edges ORDER BY rowid"):
            if checksum != _checksum(columns):
                raise sqlite3.DatabaseError("its graph does not match its checksum")
            yield Edges(*(array("q", column) for column in columns))

    def result(self, node: int) -> tuple[Result, Status] | None:
        row = self._connection.execute(
            "SELECT results.*, status FROM state, results LEFT JOIN outdated USING (node)"
            " WHERE generation = ? AND results.node = ?",
            (self._generation, node),
        ).fetchone()
        return row and (Result._make(row[:-1]), Status(row[-1] or 0))

    def add(
        self, results: Mapping[int, Result], confirmed: Iterable[int], edges: Edges, inputs: Iterable[Inputs]
    ) -> None:
        """`confirmed` are outdated results that turned out to hold."""
        with self._transaction() as connection:
            update = "UPDATE state SET writes = writes + ? WHERE generation = ?"
            if not connection.execute(update, (len(results), self._generation)).rowcount:
                return
            connection.executemany("REPLACE INTO results VALUES (?, ?, ?, ?, ?)", results.values())
            connection.executemany("DELETE FROM outdated WHERE node = ?", zip([*results, *confirmed]))
            if edges.readers:
                columns = edges.readers, edges.ends, edges.sources
                connection.execute("INSERT INTO edges VALUES (?, ?, ?, ?)", (_checksum(columns), *columns))
            connection.executemany(
                "INSERT INTO inputs VALUES (?, ?, ?, ?)",
                [
                    (os.fsencode(group.subject), group.fingerprint, array("q", group.nodes), group.facts)
                    for group in inputs
                ],
            )


def _checksum(columns: Iterable[bytes | array[int]]) -> int:
    return sum(map(crc32, columns))


def affected(inputs: set[int], graph: Sequence[Edges]) -> dict[int, Status]:
    """All that depends on some changed inputs. What is past the first stored result is only suspect."""
    statuses = dict.fromkeys(inputs, Status.STALE)
    # The nodes that make their readers stale, and those whose readers may not have been seen yet.
    spreading, news = set(inputs), set(inputs)
    while news:
        older, news = news, set()
        for edges in graph:
            if older.isdisjoint(edges.sources):
                continue
            for reader, (start, end) in zip(edges.readers, pairwise([0, *edges.ends]), strict=True):
                if older.isdisjoint(sources := edges.sources[start:end]):
                    continue
                status = Status.SUSPECT if spreading.isdisjoint(sources) else Status.STALE
                if status > statuses.get(reader, Status.VALID):
                    statuses[reader] = status
                    older.add(reader)
                    news.add(reader)
                    if status is Status.STALE and not reader & 1:
                        spreading.add(reader)
    return statuses
