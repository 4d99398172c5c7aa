"""Share a database's results through a store: record what runs, and recall what still holds."""

from __future__ import annotations

import logging
import pickle
import secrets
import sqlite3
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from hashlib import blake2b
from itertools import count
from operator import attrgetter
from typing import Any, Protocol, TypeVar

from liftls.db import serialisation
from liftls.db.graph import Edges, Status
from liftls.db.queries import Database, Entry, FileFact, Input, Probe, Query, Stored
from liftls.db.store import Inputs, Result, Store

V = TypeVar("V")

_SIZE = 8
# Other processes see results once so many have gathered.
_RESULTS_PER_WRITE = 200
_INPUTS = (Input, Probe, FileFact)
_node_of = attrgetter("node")

log = logging.getLogger(__name__)


class Subjects(Protocol):
    """Where inputs come from."""

    def of(self, query: Query[Any, Any], key: Any) -> str | None:
        """None for an input that cannot change from run to run."""

    def fingerprint(self, subject: str) -> str:
        """Of the subject as the database has seen it. If it is empty, its inputs are checked in every run."""

    def is_covered(self, query: Query[Any, Any]) -> bool:
        """Whether the fingerprint says all about such an input, so that its value need not be kept."""


class Recorder:
    """A fault of the store only ends the sharing, and is left in `fault`.

    With no `subjects`, the store is for this run alone, and nothing is recorded of what results depend on.
    With them, the database must not be incremental.
    """

    def __init__(self, db: Database, store: Store, subjects: Subjects | None) -> None:
        self._db, self._store, self._subjects = db, store, subjects
        self.fault: Exception | None = None
        self._numbers = count(secrets.randbits(61) * 2 + 2, 2)
        self._results: dict[int, Result] = {}
        self._confirmed: set[int] = set()
        self._edges = Edges()
        self._inputs: dict[str, list[tuple[int, tuple[str, Hashable, object]]]] = {}
        # The outdated results that are being worked out again.
        self._old: dict[int, Result] = {}

    def recall(self, entry: Entry, may_revalidate: bool) -> bool:
        query = entry.query
        assert isinstance(query, Stored)
        node = node_of(query.full_name, entry.key)
        if result := self.holding(node, may_revalidate and query.is_revalidated):
            with suppress(pickle.UnpicklingError):
                entry.value, entry.node = serialisation.loads(result.value), node
                return True
            log.warning("the results of %s are not plain data", query.full_name)
        return False

    def memoised(self, name: str, compute: Callable[[], V]) -> V:
        question = blake2b(name.encode(errors="surrogatepass"), digest_size=2 * _SIZE).digest()
        node = _node_for(question[:_SIZE])
        if (found := self._fetch(node)) and found.question == question:
            with suppress(pickle.UnpicklingError):
                return serialisation.loads(found.value)  # type: ignore[no-any-return]
        value = compute()
        with suppress(RecursionError):  # What is too deep to store is computed each time.
            self._keep(node, question, value)
        return value

    def status(self, node: int, question: bytes) -> Status:
        found = self._fetch(node)
        return found.status if found and found.question == question else Status.STALE

    def holding(self, node: int, may_revalidate: bool) -> Result | None:
        """A stored result, if it still holds."""
        if not (result := self._fetch(node)) or result.status is Status.VALID:
            return result
        if result.status is Status.SUSPECT and may_revalidate and all(map(self._holds, result.upstream)):
            self._confirmed.add(node)
            return result
        self._old[node] = result
        return None

    def _fetch(self, node: int) -> Result | None:
        if node in self._results:
            return self._results[node]
        if self.fault or node not in self._store:
            return None
        with self._guarded():
            found = self._store.result(node)
            if found and found.checksum != _digest(found.value):
                raise sqlite3.DatabaseError("a result does not match its checksum")
            return found._replace(status=Status.VALID) if found and node in self._confirmed else found
        return None

    def _holds(self, reference: tuple[int, bytes]) -> bool:
        """Whether another result still has the version that was read."""
        node, version = reference
        if (result := self._fetch(node)) and result.status is not Status.VALID:
            name, key = serialisation.loads(result.question)
            with self._db.untracked():
                is_known = name in Query.all and self._db.entry(Query.all[name], key).node == node
            result = self._fetch(node) if is_known else None
        return result is not None and result.status is Status.VALID and result.version == version

    def record(self, entry: Entry, reads: Iterable[Entry]) -> None:
        query = entry.query
        if isinstance(query, Stored) and not entry.has_failed:
            entry.node = node_of(query.full_name, entry.key)
            self.keep(entry.node, serialisation.dumps((query.full_name, entry.key)), entry.value, reads)
        elif not self._subjects:
            return
        elif isinstance(query, _INPUTS):
            if (subject := self._subjects.of(query, entry.key)) is not None:
                entry.node = next(self._numbers)
                fact = query.full_name, entry.key, None if self._subjects.is_covered(query) else entry.value
                self._inputs.setdefault(subject, []).append((entry.node, fact))
        elif len(sources := _nodes_of(reads)) > 1:
            entry.node = next(self._numbers)
            self._edges.add(entry.node, sources)
        else:  # It changes only with its one source, which can stand for it.
            entry.node = next(iter(sources), 0)

    def keep(self, node: int, question: bytes, value: object, reads: Iterable[Entry]) -> None:
        """Store something that was made from the results of queries, for `holding`."""
        if self._subjects:
            self._edges.add(node, _nodes_of(reads))
        self._keep(node, question, value)

    def _keep(self, node: int, question: bytes, value: object) -> None:
        data = serialisation.dumps(value)
        version = checksum = _digest(data)
        # Equal values may be written differently, and the readers of an equal value still hold.
        if old := self._old.pop(node, None):
            with suppress(pickle.UnpicklingError):
                is_equal = old.value == data or serialisation.loads(old.value) == value
                version = old.version if is_equal else checksum
        self._results[node] = Result(version, checksum, question, data)
        if len(self._results) >= _RESULTS_PER_WRITE:
            self.flush()

    def flush(self) -> None:
        results, confirmed, edges, inputs = self._results, self._confirmed, self._edges, self._inputs
        self._results, self._confirmed, self._edges, self._inputs = {}, set(), Edges(), {}
        if self.fault or not (results or confirmed or edges.readers or inputs):
            return
        groups = []
        for subject, rows in inputs.items():
            assert self._subjects
            nodes, facts = zip(*rows, strict=True)
            groups.append(
                Inputs(subject, self._subjects.fingerprint(subject), nodes, serialisation.dumps(facts))
            )
        with self._guarded():
            self._store.add(results, confirmed, edges, groups)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            self.fault = error


def changed_inputs(group: Inputs, holds: Callable[[Query[Any, Any], Any, object], bool]) -> Iterator[int]:
    """The nodes of those inputs of a group that no longer have their stored values."""
    try:
        facts = serialisation.loads(group.facts)
    except pickle.UnpicklingError:
        yield from filter(None, group.nodes)
        return
    for node, (name, key, value) in zip(group.nodes, facts, strict=True):
        if node and not (name in Query.all and holds(Query.all[name], key, value)):
            yield node


def node_of(name: str, key: Hashable) -> int:
    return _node_for(_digest(f"{name} {key!a}".encode()))


def _node_for(digest: bytes) -> int:
    return int.from_bytes(digest) >> 1 | 1


def _digest(data: bytes) -> bytes:
    return blake2b(data, digest_size=_SIZE).digest()


def _nodes_of(entries: Iterable[Entry]) -> dict[int, None]:
    """In the order of reading."""
    return dict.fromkeys(filter(None, map(_node_of, entries)))
