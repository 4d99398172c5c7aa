"""Share a database's results through a store: record what runs, and recall what still holds."""

from __future__ import annotations

import logging
import pickle
import secrets
import sqlite3
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import blake2b
from itertools import chain, count
from operator import attrgetter
from typing import Any, Protocol

from liftls.db import serialisation
from liftls.db.queries import Database, Entry, FileFact, Input, Probe, Query, Stored
from liftls.db.store import Edges, Inputs, Result, Status, Store

_SIZE = 8
# Other processes see results once so many have gathered.
_RESULTS_PER_WRITE = 200
_INPUTS = (Input, Probe, FileFact)
_node_of, _upstream_of = attrgetter("node"), attrgetter("upstream")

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
    """

    def __init__(self, db: Database, store: Store, subjects: Subjects | None) -> None:
        self._db, self._store, self._subjects = db, store, subjects
        self.fault: Exception | None = None
        self._numbers = count(secrets.randbits(61) * 2 + 2, 2)
        self._results: dict[int, Result] = {}
        self._confirmed: list[int] = []
        self._edges = Edges()
        self._inputs: dict[str, list[tuple[int, tuple[str, Hashable, object]]]] = {}
        # The outdated results that are being worked out again.
        self._old: dict[int, Result] = {}

    def recall(self, entry: Entry, may_revalidate: bool) -> bool:
        query = entry.query
        assert isinstance(query, Stored)
        node = node_of(query.full_name, entry.key)
        result = self.holding(node, may_revalidate and query.is_revalidated)
        if result:
            with suppress(pickle.UnpicklingError):
                entry.value = serialisation.loads(result.value)
                entry.node, entry.upstream = node, (_reference(result),)
                return True
            log.warning("the results of %s are not plain data", query.full_name)
        return False

    def status(self, node: int, question: bytes) -> Status:
        found = self._fetch(node)
        return found[1] if found and found[0].question == question else Status.STALE

    def holding(self, node: int, may_revalidate: bool) -> Result | None:
        """A stored result, if it still holds."""
        if not (found := self._fetch(node)):
            return None
        result, status = found
        if status is Status.VALID:
            return result
        if status is Status.SUSPECT and may_revalidate and all(map(self._holds, _references(result))):
            self._confirmed.append(node)
            return result
        self._old[node] = result
        return None

    def _fetch(self, node: int) -> tuple[Result, Status] | None:
        if node in self._results:
            return self._results[node], Status.VALID
        with self._guarded():
            found = None if self.fault else self._store.result(node)
            if found and found[0].version[_SIZE:] != _digest(found[0].value):
                raise sqlite3.DatabaseError("a result does not match its checksum")
            return found
        return None

    def _holds(self, reference: bytes) -> bool:
        if not (found := self._fetch(int.from_bytes(reference[:_SIZE]))):
            return False
        result, status = found
        if status is Status.VALID:
            return _reference(result) == reference
        name, key = serialisation.loads(result.question)
        with self._db.untracked():
            return name in Query.all and self._db.entry(Query.all[name], key).upstream == (reference,)

    def record(self, entry: Entry) -> None:
        query = entry.query
        if isinstance(query, Stored) and not entry.has_failed:
            entry.node = node = node_of(query.full_name, entry.key)
            upstream = self._link(node, entry.reads or ())
            question = serialisation.dumps((query.full_name, entry.key))
            result = self._keep(node, question, upstream if query.is_revalidated else (), entry.value)
            entry.upstream = (_reference(result),)
        elif not self._subjects:
            return
        elif isinstance(query, _INPUTS):
            entry.node = entry.node or next(self._numbers)
            if (subject := self._subjects.of(query, entry.key)) is not None:
                fact = query.full_name, entry.key, None if self._subjects.is_covered(query) else entry.value
                self._inputs.setdefault(subject, []).append((entry.node, fact))
        else:
            entry.node = entry.node or next(self._numbers)
            entry.upstream = self._link(entry.node, entry.reads or ())

    def keep(self, node: int, question: bytes, value: object, reads: Sequence[Entry]) -> None:
        """Store something that was made from the results of queries, for `holding`."""
        self._keep(node, question, self._link(node, reads), value)

    def _link(self, node: int, reads: Iterable[Entry]) -> tuple[bytes, ...]:
        """Add a node's edges to the graph, and give the nearest stored results among all that it read."""
        if not (reads and self._subjects):
            return ()
        edges = self._edges
        edges.readers.append(node)
        edges.sources.extend(map(_node_of, reads))
        edges.ends.append(len(edges.sources))
        above = [*filter(None, map(_upstream_of, reads))]
        return above[0] if len(above) == 1 else tuple(dict.fromkeys(chain.from_iterable(above)))

    def _keep(self, node: int, question: bytes, upstream: Sequence[bytes], value: object) -> Result:
        data = serialisation.dumps(value)
        identity = checksum = _digest(data)
        # Equal values may be written differently, and the readers of an equal value still hold.
        if (old := self._old.pop(node, None)) and old.value != data:
            with suppress(pickle.UnpicklingError):
                identity = old.version[:_SIZE] if serialisation.loads(old.value) == value else checksum
        elif old:
            identity = old.version[:_SIZE]
        result = self._results[node] = Result(node, identity + checksum, question, b"".join(upstream), data)
        if len(self._results) >= _RESULTS_PER_WRITE:
            self.flush()
        return result

    def flush(self) -> None:
        results, confirmed, edges, inputs = self._results, self._confirmed, self._edges, self._inputs
        self._results, self._confirmed, self._edges, self._inputs = {}, [], Edges(), {}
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
    return int.from_bytes(_digest(f"{name} {key!a}".encode())) >> 1 | 1


def _digest(data: bytes) -> bytes:
    return blake2b(data, digest_size=_SIZE).digest()


def _reference(result: Result) -> bytes:
    return result.node.to_bytes(_SIZE) + result.version[:_SIZE]


def _references(result: Result) -> Iterator[bytes]:
    return (result.upstream[start : start + 2 * _SIZE] for start in range(0, len(result.upstream), 2 * _SIZE))
