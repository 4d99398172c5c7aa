"""Memoised queries that are recomputed only when something they read has changed.

A query is a pure function of a `Database` and one hashable key. The database records what each
run reads. Changing an input marks its readers, transitively, as doubtful; asking a doubtful query
first re-asks what it read, and runs it again only if one of those came out different.
Queries must not form a cycle.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar, cast

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Query(Generic[K, V]):
    """Decorator that memoises `compute(db, key)`."""

    def __init__(self, compute: Callable[[Database, K], V]) -> None:
        self.compute = compute
        self.name = compute.__name__

    def __call__(self, db: Database, key: K) -> V:
        return db.ask(self, key)  # type: ignore[return-value]


class Input(Query[K, V]):
    """A value set from outside. Reading an unset key gives `default`, and is a dependency too."""

    def __init__(self, name: str, default: V) -> None:
        super().__init__(lambda db, key: cast(V, db.inputs.get((self, key), default)))
        self.name = name
        self.default = default


class Probe(Query[K, V]):
    """A fact about the outside, which the database asks its owner for when a query first reads it."""

    def __init__(self, name: str, default: V) -> None:
        super().__init__(lambda db, key: cast(V, db.probes[self](key)) if self in db.probes else default)
        self.name = name


class _Entry:
    __slots__ = ("doubtful", "key", "query", "readers", "reads", "value")

    def __init__(self, query: Query[Any, Any], key: Hashable) -> None:
        self.query = query
        self.key = key
        self.value: object = None
        self.doubtful = True
        # What the last run read, with the value that it saw. None until a run has completed.
        self.reads: dict[_Entry, object] | None = None
        self.readers: set[_Entry] = set()


Slot = tuple[Query[Any, Any], Hashable]


class Database:
    """Inputs and memoised results. `runs` counts computations by query name."""

    def __init__(self) -> None:
        self.inputs: dict[Slot, object] = {}
        self.probes: dict[Query[Any, Any], Callable[[Any], object]] = {}
        self.runs: Counter[str] = Counter()
        # Rises whenever some result may have changed.
        self.revision = 0
        self._probed: set[_Entry] = set()
        self._entries: dict[Slot, _Entry] = {}
        self._reading: dict[_Entry, object] | None = None
        self._unread: set[_Entry] = set()
        self._kept: set[Slot] = set()

    def __len__(self) -> int:
        return len(self._entries)

    def assign(self, source: Input[K, V], key: K, value: V) -> None:
        """Change an input. Setting its default removes it."""
        slot = (source, key)
        if self.inputs.get(slot, source.default) == value:
            return
        if value == source.default:
            del self.inputs[slot]
        else:
            self.inputs[slot] = value
        if entry := self._entries.get(slot):
            self._doubt(entry)

    def peek(self, source: Input[K, V], key: K) -> V:
        """An input's value, for its owner. No query comes to depend on it."""
        return cast(V, self.inputs.get((source, key), source.default))

    def probed(self, probe: Probe[K, Any]) -> list[K]:
        """The keys for which some result rests on a probe."""
        return [cast(K, entry.key) for entry in self._probed if entry.query is probe]

    def reprobe(self, probe: Probe[K, Any], key: K) -> None:
        entry = self._entries.get((probe, key))
        if entry and not entry.doubtful and probe.compute(self, key) != entry.value:
            self._doubt(entry)

    def _doubt(self, entry: _Entry) -> None:
        self.revision += 1
        entry.reads = None
        pending = [entry]
        while pending:
            entry = pending.pop()
            if not entry.doubtful:
                entry.doubtful = True
                pending.extend(entry.readers)

    def ask(self, query: Query[Any, Any], key: Hashable) -> object:
        entry = self._entries.get((query, key))
        if entry is None:
            entry = self._entries[query, key] = _Entry(query, key)
            self._unread.add(entry)
            if type(query) is Probe:
                self._probed.add(entry)
        if entry.doubtful:
            self._refresh(entry)
        if self._reading is not None:
            self._reading[entry] = entry.value
        if isinstance(entry.value, Exception):
            raise entry.value.with_traceback(None)
        return entry.value

    def keep(self, query: Query[K, Any], key: K) -> None:
        """Protect a result, and all that it reads, from `collect`."""
        self._kept.add((query, key))

    def release(self, query: Query[K, Any], key: K) -> None:
        self._kept.discard((query, key))
        if entry := self._entries.get((query, key)):
            self._unread.add(entry)

    def collect(self) -> None:
        """Drop the results that nothing kept reads any more."""
        while self._unread:
            entry = self._unread.pop()
            slot = (entry.query, entry.key)
            if not entry.readers and slot not in self._kept:
                self._entries.pop(slot, None)
                self._probed.discard(entry)
                self._unlink(entry)

    def _refresh(self, entry: _Entry) -> None:
        revision = None
        # A probe may load a file in the middle of a run, and so cast doubt on what was read before.
        while revision != self.revision:
            revision = self.revision
            if entry.reads is None or self._outdated(entry.reads):
                self._run(entry)
        entry.doubtful = False

    def _outdated(self, reads: dict[_Entry, object]) -> bool:
        for source, seen in reads.items():
            if source.doubtful:
                self._refresh(source)
            if source.value is not seen:
                return True
        return False

    def _run(self, entry: _Entry) -> None:
        self.runs[entry.query.name] += 1
        self._unlink(entry)
        outer, reads = self._reading, dict[_Entry, object]()
        self._reading = reads
        try:
            value = entry.query.compute(self, entry.key)
        except Exception as error:
            # A failure is a result too: a reader that survives it runs again when its cause changes.
            value = error
        finally:
            self._reading = outer
        # Keeping the old object when the new one is equal lets readers compare by identity.
        if type(value) is not type(entry.value) or value != entry.value:
            entry.value = value
        entry.reads = reads
        for source in reads:
            source.readers.add(entry)

    def _unlink(self, entry: _Entry) -> None:
        for source in entry.reads or ():
            source.readers.discard(entry)
            if not source.readers:
                self._unread.add(source)
        entry.reads = None
