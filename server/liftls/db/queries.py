"""Memoised queries that are recomputed only when something they read has changed.

A query is a pure function of a `Database` and one hashable key. The database records what each
run reads. Changing an input marks its readers, transitively, as dirty; asking a dirty query
first re-asks what it read, and runs it again only if one of those came out different.
Queries must not form a cycle; `flow/fixpoint.py` solves those of a graph.

A database that is not *incremental* serves one pass over files that do not change. It keeps no dependencies,
which halves its memory, and so a change to an input that has been read drops every result.
"""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, ClassVar, Generic, Protocol, TypeVar, cast

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Query(Generic[K, V]):
    """Decorator that memoises `compute(db, key)`."""

    # Every query by its `full_name`, by which a store refers to it.
    all: ClassVar[dict[str, Query[Any, Any]]] = {}

    def __init__(self, compute: Callable[[Database, K], V], name: str = "") -> None:
        self.compute = compute
        self.name = name or compute.__name__
        self.full_name = name or f"{compute.__module__}.{compute.__qualname__}"
        self.all[self.full_name] = self

    def __call__(self, db: Database, key: K) -> V:
        # Most questions come from another query and have an answer, which is worth sparing a call.
        entry, reading = db._tables[self].get(key), db._reading
        if entry is None or reading is None or entry.dirty or entry.has_failed:
            return db.ask(self, key)  # type: ignore[return-value]
        value: V = entry.value
        reading[entry] = value
        return value


class Input(Query[K, V]):
    """A value set from outside. Reading an unset key gives `default`, and is a dependency too."""

    def __init__(self, name: str, default: V) -> None:
        super().__init__(lambda db, key: db.peek(self, key), name)
        self.default = default


class Probe(Query[K, V]):
    """A fact about the outside, which the database asks its owner for when a query first reads it."""

    def __init__(self, name: str, default: V) -> None:
        super().__init__(
            lambda db, key: cast(V, db.probes[self](key)) if self in db.probes else default, name
        )
        self.default = default


class Transient(Query[K, V]):
    """A query about one definition, whose results a single pass drops once it is done with their file.

    Its key is a definition's key, or a tuple that starts with one.
    """


class Firewall(Query[K, V]):
    """A query that many others read and that seldom changes, such as a fact about a whole file.

    Invalidation stops here: it is refreshed first, and its readers are dirty only if the new value differs.
    """


class FileFact(Firewall[K, V]):
    """A firewall that reads only the file that its key starts with, so it can stand for all that it reads."""


class Stored(Query[K, V]):
    """A query whose results are also kept on disk, and so shared among processes and runs.

    Its key is a path, or a tuple that starts with a key. Key and value are plain data that compares by value:
    tuples, frozensets, dictionaries, enums and dataclasses, but no syntax node and no sentinel object.
    """

    # Whether a stored result that may be outdated is checked against what it read, before it is run again.
    is_revalidated = True


class Persistence(Protocol):
    """What a database needs in order to share its results; see `db/recorder.py`."""

    def recall(self, entry: Entry, may_revalidate: bool) -> bool:
        """Give an entry its stored value, if there is one that still holds."""

    def record(self, entry: Entry, reads: Iterable[Entry]) -> None:
        """Note an entry that has just run."""

    def memoised(self, name: str, compute: Callable[[], V]) -> V:
        """Plain data that depends on nothing but its name."""


class Entry:
    __slots__ = ("dirty", "has_failed", "key", "node", "query", "readers", "reads", "value")

    def __init__(self, query: Query[Any, Any], key: Hashable) -> None:
        self.query = query
        self.key = key
        self.value: Any = None
        self.has_failed = False
        self.dirty = True
        # What the last run read, with the value that it saw. None until a run has completed.
        self.reads: dict[Entry, object] | None = None
        # Most have one reader or a few, for which a set is many times too large.
        self.readers: tuple[Entry, ...] | set[Entry] = ()
        # For a `Persistence`: what stands for it in the stored graph, or 0 if it depends on nothing.
        self.node = 0


QueryKey = tuple[Query[Any, Any], Hashable]


class _Unwind(BaseException):
    """Abandons the queries under way, outermost last, so that they start again on an empty stack."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []


class _Slice:
    """The time for one step. Replaying an unwound query up to its first new question is not counted."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._start, self._end = seconds, time.monotonic(), 0.0

    def is_over(self) -> bool:
        now = time.monotonic()
        self._end = self._end or now + max(self._seconds, now - self._start)
        return now > self._end


# How deep queries may nest before they are unwound. It bounds the stack, and no result depends on it.
_DEEPEST = 100
_FEW_READERS = 16
_NOTHING: dict[Entry, object] = {}


class Database:
    """Inputs and memoised results. `runs` counts computations by query name."""

    def __init__(self, is_incremental: bool = True) -> None:
        self.is_incremental = is_incremental
        self.probes: dict[Query[Any, Any], Callable[[Any], object]] = {}
        # Each is given a key before its query is first asked for that, so that the owner can assign inputs.
        self.suppliers: dict[Query[Any, Any], Callable[[Any], object]] = {}
        self.persistence: Persistence | None = None
        self.runs: Counter[str] = Counter()
        # Rises whenever some result may have changed.
        self.revision = 0
        self._inputs: defaultdict[Query[Any, Any], dict[Any, Any]] = defaultdict(dict)
        self._tables: defaultdict[Query[Any, Any], dict[Any, Entry]] = defaultdict(dict)
        self._reading: dict[Entry, object] | None = None
        self._depth = 0
        self._slice: _Slice | None = None
        # How many `steps` are under way. Nothing reads their partial results yet.
        self._unfinished = 0
        self._unread: set[Entry] = set()
        self._kept: set[QueryKey] = set()
        # The firewalls that are dirty, each with the value that its readers saw.
        self._dirty_firewalls: dict[Entry, object] = {}

    def __len__(self) -> int:
        """How many inputs and results it holds."""
        return sum(map(len, [*self._inputs.values(), *self._tables.values()]))

    def assign(self, source: Input[K, V], key: K, value: V) -> None:
        """Change an input. Setting its default removes it."""
        values = self._inputs[source]
        if values.get(key, source.default) == value:
            return
        if value == source.default:
            del values[key]
        else:
            values[key] = value
        if entry := self._tables[source].get(key):
            self._invalidate(entry)

    def peek(self, source: Input[K, V], key: K) -> V:
        """An input's value, for its owner. No query comes to depend on it."""
        return self._inputs[source].get(key, source.default)  # type: ignore[no-any-return]

    def probed(self, probe: Probe[K, Any]) -> list[K]:
        """The keys for which some result rests on a probe."""
        return list(self._tables[probe])

    def is_probed(self, probe: Probe[K, Any], key: K) -> bool:
        return key in self._tables[probe]

    def reprobe(self, probe: Probe[K, Any], key: K) -> None:
        entry = self._tables[probe].get(key)
        if entry and not entry.dirty and probe.compute(self, key) != entry.value:
            self._invalidate(entry)

    def unsettled(self, query: Query[K, Any], keys: Iterable[K]) -> list[K]:
        """The keys for which asking would take some work."""
        self._pass_firewalls()
        look_up = self._tables[query].get
        return [key for key in keys if not (entry := look_up(key)) or entry.dirty]

    def dependencies(self, query: Query[K, Any], key: K) -> Iterator[tuple[Query[Any, Any], Any]]:
        """All that a result depends on, directly or not."""
        seen = frontier = {self.entry(query, key)}
        while frontier:
            frontier = set[Entry]().union(*[entry.reads for entry in frontier if entry.reads]) - seen
            seen |= frontier
        return ((entry.query, entry.key) for entry in seen)

    def _invalidate(self, entry: Entry) -> None:
        self.revision += 1
        entry.reads = None
        self._mark_dirty([entry]) if self.is_incremental else self.forget()

    def _mark_dirty(self, pending: list[Entry]) -> None:
        while pending:
            entry = pending.pop()
            if not entry.dirty:
                entry.dirty = True
                # In the middle of a run there is no next question to wait for.
                if isinstance(entry.query, Firewall) and self._reading is None:
                    self._dirty_firewalls.setdefault(entry, entry.value)
                else:
                    pending.extend(entry.readers)

    def _pass_firewalls(self) -> None:
        while self._dirty_firewalls:
            entry, seen = next(iter(self._dirty_firewalls.items()))
            if entry.dirty and entry.readers:
                self._refresh(entry)
            del self._dirty_firewalls[entry]
            if entry.value is not seen:
                self._mark_dirty([*entry.readers])

    def ask(self, query: Query[Any, Any], key: Hashable) -> object:
        if self._dirty_firewalls and self._reading is None:
            self._pass_firewalls()
        entry = self._tables[query].get(key)
        if entry is None:
            if supply := self.suppliers.get(query):
                supply(key)
            entry = self._tables[query][key] = Entry(query, key)
        if entry.dirty:
            self._refresh(entry)
        value = entry.value
        if self._reading is None:
            self._unread.add(entry)
        else:
            self._reading[entry] = value
        if entry.has_failed:
            raise value.with_traceback(None)
        return value

    def is_settled(self, query: Query[K, Any], key: K) -> bool:
        """Whether a result is at hand without running any query."""
        entry = self._tables[query].get(key)
        if entry is None and self._recall(recalled := Entry(query, key), may_revalidate=False):
            entry = self._tables[query][key] = recalled
        return entry is not None and not entry.dirty

    def entry(self, query: Query[K, Any], key: K) -> Entry:
        """The entry behind an answer, which may be a failure."""
        with suppress(Exception):
            self.ask(query, key)
        return self._entry_for(query, key)

    def settle(self, query: Query[K, V], key: K, compute: Callable[[Database, K], V]) -> None:
        """Give a query a result that was found on the way to another. `compute` reads what it rests on."""
        entry = self._entry_for(query, key)
        self._run(entry, compute)
        entry.dirty = False
        self._unread.add(entry)

    @contextmanager
    def untracked(self) -> Iterator[None]:
        """The running query does not come to depend on what is read meanwhile."""
        outer, reads = self._reading, dict[Entry, object]()
        self._reading = reads
        try:
            yield
        finally:
            self._reading = outer
            self._unread.update(reads)

    def forget(self) -> None:
        """Drop every result, and keep the inputs."""
        for held in (self._tables, self._unread, self._kept, self._dirty_firewalls):
            held.clear()

    def drop_transient(self, paths: Container[str]) -> None:
        """Only for a database that is not incremental, where nothing refers to what it has read."""
        for query, table in self._tables.items():
            if isinstance(query, Transient):
                for key in [key for key in table if path_of(key) in paths]:
                    del table[key]

    def keep(self, query: Query[K, Any], key: K) -> None:
        """Protect a result, and all that it reads, from `collect`."""
        self._kept.add((query, key))

    def release(self, query: Query[K, Any], key: K) -> None:
        self._kept.discard((query, key))
        if entry := self._tables[query].get(key):
            self._unread.add(entry)

    def collect(self) -> None:
        """Drop the results that nothing kept reads any more."""
        if not self.is_incremental:
            self._unread.clear()
        while self._unread and not self._unfinished:
            entry = self._unread.pop()
            if not entry.readers and (entry.query, entry.key) not in self._kept:
                self._tables[entry.query].pop(entry.key, None)
                self._unlink(entry)

    def _refresh(self, entry: Entry) -> None:
        if not self._depth:
            return self._refresh_outermost(entry)
        self._depth += 1
        try:
            if self._depth > _DEEPEST or (self._slice and self._depth > 2 and self._slice.is_over()):
                raise _Unwind
            if self.persistence and entry.node == 0 and self._recall(entry, may_revalidate=True):
                return None
            revision = None
            # A probe may load a file in the middle of a run, and so invalidate what was read before.
            while revision != self.revision:
                revision = self.revision
                reads = entry.reads if self.is_incremental else None
                # Checking what it read may have settled it.
                if (reads is None or self._outdated(reads)) and entry.dirty:
                    self._run(entry, entry.query.compute)
            entry.dirty = False
        except _Unwind as unwind:
            unwind.entries.append(entry)
            raise
        finally:
            self._depth -= 1

    def steps(self, query: Query[K, Any], key: K, seconds: float) -> Iterator[None]:
        """Work out a result in steps of about `seconds`, between which the database may be used."""
        waiting: dict[QueryKey, None] = {(query, key): None}
        self._unfinished += 1
        try:
            while waiting:
                self._pass_firewalls()
                self._advance(waiting, seconds)
                yield
        finally:
            self._unfinished -= 1

    def _refresh_outermost(self, entry: Entry) -> None:
        waiting: dict[QueryKey, None] = {(entry.query, entry.key): None}
        while waiting:
            self._advance(waiting, None)

    def _advance(self, waiting: dict[QueryKey, None], seconds: float | None) -> None:
        """Refresh the innermost waiting query. If that is unwound, the queries under way join the waiting."""
        entry = self._entry_for(*next(reversed(waiting)))
        self._depth, self._slice = 1, _Slice(seconds) if seconds else None
        try:
            if entry.dirty:
                self._refresh(entry)
            waiting.popitem()
            self._unread.add(entry)
        except _Unwind as unwind:
            for inner in reversed(unwind.entries[:-1]):
                if (inner.query, inner.key) in waiting:
                    self._end_cycle(waiting, inner, seconds)
                    break
                waiting[inner.query, inner.key] = None
        finally:
            self._depth, self._slice = 0, None

    def _end_cycle(self, waiting: dict[QueryKey, None], entry: Entry, seconds: float | None) -> None:
        """A query waits for itself. Between steps the inputs may have changed, so that shows no cycle yet."""
        if seconds:
            outermost = next(iter(waiting))
            waiting.clear()
            self._depth, self._slice = 0, None
            self.entry(*outermost)
        else:
            self.settle(entry.query, entry.key, _circular)

    def _entry_for(self, query: Query[Any, Any], key: Hashable) -> Entry:
        table = self._tables[query]
        return table.get(key) or table.setdefault(key, Entry(query, key))

    def _recall(self, entry: Entry, may_revalidate: bool) -> bool:
        persistence = self.persistence
        if persistence and isinstance(entry.query, Stored) and persistence.recall(entry, may_revalidate):
            entry.reads, entry.dirty = _NOTHING, False
            return True
        return False

    def _outdated(self, reads: dict[Entry, object]) -> bool:
        for source, seen in reads.items():
            if source.dirty:
                self._refresh(source)
            if source.value is not seen:
                return True
        return False

    def _run(self, entry: Entry, compute: Callable[[Database, Any], object]) -> None:
        self.runs[entry.query.name] += 1
        if entry.reads:
            self._unlink(entry)
        outer = self._reading
        reads: dict[Entry, object] = {}
        self._reading = reads
        try:
            value, entry.has_failed = compute(self, entry.key), False
        except Exception as error:
            # A failure is a result too: a reader that survives it runs again when its cause changes.
            value, entry.has_failed = error, True
        except BaseException:
            self._unread.update(reads, [entry])
            raise
        finally:
            self._reading = outer
        # Keeping the old object when the new one is equal lets readers compare by identity.
        if type(value) is not type(entry.value) or value != entry.value:
            entry.value = value
        if self.persistence:
            self.persistence.record(entry, reads)
        if not self.is_incremental:
            return
        entry.reads = reads or _NOTHING
        for source in reads:
            if isinstance(readers := source.readers, set):
                readers.add(entry)
            else:
                source.readers = (*readers, entry) if len(readers) < _FEW_READERS else {*readers, entry}

    def _unlink(self, entry: Entry) -> None:
        for source in entry.reads or ():
            if isinstance(readers := source.readers, set):
                readers.discard(entry)
            else:
                source.readers = tuple([reader for reader in readers if reader is not entry])
            if not source.readers:
                self._unread.add(source)
        entry.reads = None


def path_of(key: object) -> object:
    """The innermost first item of a key. For a query about a file or a part of one, that is its path."""
    while isinstance(key, tuple):
        key = key[0]
    return key


def _circular(db: Database, key: object) -> object:
    raise RecursionError(f"a query about {key} depends on itself")
