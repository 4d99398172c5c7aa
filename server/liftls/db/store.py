"""The SQLite file that holds results, the inputs that they read, and the graph between those.

Results are only appended, since inserting by digest would rewrite most pages of the file at each write. Each
process keeps its own index of the rows, and learns of other processes' rows whenever it writes.

Invariant: a result holds for the inputs in the store, unless it is listed as outdated.
"""

from __future__ import annotations

import os
import sqlite3
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from liftls.db.graph import Edges, Status, affected

_WAIT_SECONDS = 60
_SCHEMA = (
    "CREATE TABLE state (build TEXT, generation INTEGER)",
    "CREATE TABLE results (id INTEGER PRIMARY KEY, version BLOB, checksum BLOB, question BLOB, value BLOB)",
    "CREATE TABLE outdated (id INTEGER PRIMARY KEY, status INTEGER, upstream BLOB, versions BLOB)",
    # One row for each write. `nodes` are those of its results, whose ids count up from `first`.
    "CREATE TABLE writes (first INT, checksum INT, nodes BLOB, readers BLOB, ends BLOB, sources BLOB)",
    "CREATE TABLE inputs (subject BLOB, fingerprint TEXT, nodes BLOB, facts BLOB)",
    "CREATE INDEX subjects ON inputs (subject, fingerprint)",
)
_TABLES = ("results", "outdated", "writes", "inputs", "state")


class Result(NamedTuple):
    # It changes when the value does.
    version: bytes
    checksum: bytes
    question: bytes
    value: bytes
    status: Status = Status.VALID
    # If it is suspect: the results that it read and that may have changed, each with the version that it saw.
    upstream: Sequence[tuple[int, bytes]] = ()


class Inputs(NamedTuple):
    """Some inputs that come from one subject, such as a file, as it was when it had this fingerprint."""

    subject: str
    fingerprint: str
    nodes: Sequence[int]
    facts: bytes


class Store:
    """Any number of processes may share one. Its methods raise `sqlite3.Error` or `OSError`.

    A process that finds changed inputs starts a new *generation*. Those that began in an earlier one saw
    other files, so from then on they neither read nor write.
    """

    def __init__(self, path: Path, build: str) -> None:
        self.path, self._build = path, build
        self._generation = -1
        # The id of each node's last result, and how many of the writes and ids that covers.
        self._ids: dict[int, int] = {}
        self._writes = self._last_id = 0

    def __contains__(self, node: int) -> bool:
        return node in self._ids

    @cached_property
    def _connection(self) -> sqlite3.Connection:
        self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
        connection = sqlite3.connect(self.path, timeout=_WAIT_SECONDS, isolation_level=None)
        connection.executescript(
            "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF"
        )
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
            [(self._generation,)] = connection.execute("SELECT generation FROM state")

    def _prepare(self, connection: sqlite3.Connection) -> None:
        """Start afresh for another build of liftls, and once most results have been replaced."""
        self._ids, self._writes, self._last_id = {}, 0, 0
        select = "SELECT name FROM sqlite_master WHERE type = 'table'"
        tables, generation = {name for (name,) in connection.execute(select)}, 0
        if "state" in tables:
            [(build, generation)] = connection.execute("SELECT build, generation FROM state")
            if build == self._build:
                self._read_index(connection)
                if self._last_id <= 2 * len(self._ids):
                    return
        for table in tables.intersection(_TABLES):
            connection.execute(f"DROP TABLE {table}")
        for statement in _SCHEMA:
            connection.execute(statement)
        connection.execute("INSERT INTO state VALUES (?, ?)", (self._build, generation + 1))
        self._ids, self._writes, self._last_id = {}, 0, 0

    def _read_index(self, connection: sqlite3.Connection) -> None:
        select = "SELECT rowid, first, nodes FROM writes WHERE rowid > ? ORDER BY rowid"
        for number, first, data in connection.execute(select, (self._writes,)):
            nodes = array("q", data)
            self._ids.update(zip(nodes, count(first)))
            self._writes, self._last_id = number, first + len(nodes) - 1

    def _outdate(self, connection: sqlite3.Connection, groups: Sequence[Inputs], gone: set[int]) -> None:
        graph, firsts = [], []
        for first, checksum, nodes, *columns in connection.execute("SELECT * FROM writes ORDER BY rowid"):
            if checksum != _checksum([nodes, *columns]):
                raise sqlite3.DatabaseError("its graph does not match its checksum")
            graph.append(Edges(*map(array, "qIq", columns)))
            firsts.append(first)
        firsts.append(self._last_id + 1)
        found = affected(gone, graph, lambda node, number: self._ids[node] < firsts[number + 1])
        select = "SELECT version FROM results WHERE id = ?"
        versions = {node: connection.execute(select, (self._ids[node],)).fetchone()[0] for node in found}
        # What was outdated already would have two lists to check, with no order between them.
        connection.executemany(
            f"INSERT INTO outdated VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET status = {Status.STALE:d}",
            [
                (self._ids[node], status, array("q", upstream), b"".join(map(versions.__getitem__, upstream)))
                for node, (status, upstream) in found.items()
            ],
        )
        # A changed input's number becomes 0, so that it is not reported again.
        for subject, fingerprint, nodes, _ in groups:
            if not gone.isdisjoint(nodes):
                left = array("q", [0 if node in gone else node for node in nodes])
                connection.execute(
                    "UPDATE inputs SET nodes = ? WHERE subject = ? AND fingerprint = ? AND nodes = ?",
                    (left, os.fsencode(subject), fingerprint, nodes),
                )

    def result(self, node: int) -> Result | None:
        row = self._connection.execute(
            "SELECT version, checksum, question, value, status, upstream, versions"
            " FROM state, results LEFT JOIN outdated USING (id) WHERE generation = ? AND results.id = ?",
            (self._generation, self._ids[node]),
        ).fetchone()
        if not row or row[4] is None:
            return row and Result(*row[:4])
        version, checksum, question, value, status, nodes, versions = row
        size = len(version)
        upstream = [(node, versions[n * size : (n + 1) * size]) for n, node in enumerate(array("q", nodes))]
        return Result(version, checksum, question, value, Status(status), upstream)

    def add(
        self, results: Mapping[int, Result], confirmed: Iterable[int], edges: Edges, inputs: Iterable[Inputs]
    ) -> None:
        """`confirmed` are the nodes of outdated results that turned out to hold."""
        with self._transaction() as connection:
            if connection.execute("SELECT generation FROM state").fetchone() != (self._generation,):
                self._ids = {}
                return
            connection.executemany("DELETE FROM outdated WHERE id = ?", zip(map(self._ids.get, confirmed)))
            self._read_index(connection)
            first, columns = (
                self._last_id + 1,
                (array("q", results), edges.readers, edges.ends, edges.sources),
            )
            connection.executemany(
                "INSERT INTO results VALUES (?, ?, ?, ?, ?)",
                [(number, *result[:4]) for number, result in enumerate(results.values(), first)],
            )
            connection.execute(
                "INSERT INTO writes VALUES (?, ?, ?, ?, ?, ?)", (first, _checksum(columns), *columns)
            )
            self._read_index(connection)
            connection.executemany(
                "INSERT INTO inputs VALUES (?, ?, ?, ?)",
                [
                    (os.fsencode(group.subject), group.fingerprint, array("q", group.nodes), group.facts)
                    for group in inputs
                ],
            )


def _checksum(columns: Iterable[bytes | array[int]]) -> int:
    return sum(map(crc32, columns))
