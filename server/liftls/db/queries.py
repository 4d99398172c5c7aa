"""Memoised queries that are recomputed only when something they read has changed.

A query is a pure function of a `Database` and one hashable key. The database records what each
run reads. Changing an input marks its readers, transitively, as dirty; asking a dirty query
first re-asks what it read, and runs it again only if one of those came out different.
Queries must not form a cycle; `flow/fixpoint.py` solves those of a graph.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Generic, TypeVar, cast

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Query(Generic[K, V]):
    """Decorator that memoises `compute(db, key)`."""

    def __init__(self, compute: Callable[[Database, K], V], name: str = "") -> None:
        self.compute = compute
        self.name = name or compute.__name__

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


class Firewall(Query[K, V]):
    """A query that many others read and that seldom changes, such as a fact about a whole file.

    Invalidation stops here: it is refreshed first, and its readers are dirty only if the new value differs.
    """


class FileFact(Firewall[str, V]):
    """A firewall that reads only the file whose path is its key, so it can stand for all that it reads."""

    all: ClassVar[list[FileFact[Any]]] = []

    def __init__(self, compute: Callable[[Database, str], V]) -> None:
        super().__init__(compute)
        self.all.append(self)


class Stored(Query[K, V]):
    """A query whose results are also kept on disk, and so shared among processes and runs.

    Its key is a path, or a tuple that starts with a key. Key and value are plain data that compares by value:
    tuples, frozensets, dictionaries, enums and dataclasses, but no syntax node and no sentinel object.
    """


class _Entry:
    __slots__ = ("dirty", "has_failed", "key", "query", "readers", "reads", "value")

    def __init__(self, query: Query[Any, Any], key: Hashable) -> None:
        self.query = query
        self.key = key
        self.value: Any = None
        self.has_failed = False
        self.dirty = True
        # What the last run read, with the value that it saw. None until a run has completed.
        self.reads: dict[_Entry, object] | None = None
        # Most have one reader or a few, for which a set is many times too large.
        self.readers: tuple[_Entry, ...] | set[_Entry] = ()


QueryKey = tuple[Query[Any, Any], Hashable]


class _Unwind(BaseException):
    """Abandons the queries under way, outermost last, so that they start again on an empty stack."""

    def __init__(self) -> None:
        self.entries: list[_Entry] = []


# How deep queries may nest before they are unwound. It bounds the stack, and no result depends on it.
_DEEPEST = 100
_FEW_READERS = 16
_NOTHING: dict[_Entry, object] = {}


class Database:
    """Inputs and memoised results. `runs` counts computations by query name."""

    def __init__(self) -> None:
        self.probes: dict[Query[Any, Any], Callable[[Any], object]] = {}
        self.runs: Counter[str] = Counter()
        # Rises whenever some result may have changed.
        self.revision = 0
        self._inputs: defaultdict[Query[Any, Any], dict[Any, Any]] = defaultdict(dict)
        self._tables: defaultdict[Query[Any, Any], dict[Any, _Entry]] = defaultdict(dict)
        self._reading: dict[_Entry, object] | None = None
        self._depth = 0
        self._unread: set[_Entry] = set()
        self._kept: set[QueryKey] = set()
        # The firewalls that are dirty, each with the value that its readers saw.
        self._dirty_firewalls: dict[_Entry, object] = {}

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

    def dependencies(self, *asked: QueryKey) -> Iterator[tuple[Query[Any, Any], Any, Any]]:
        """The inputs, probes and file facts that some results depend on, each with its key and its value."""
        kinds = {Input, Probe, FileFact}
        for query, key in asked:
            self.ask(query, key)
        seen = frontier = {self._tables[query][key] for query, key in asked}
        while frontier:
            inner = [entry.reads for entry in frontier if entry.reads and type(entry.query) not in kinds]
            frontier = set[_Entry]().union(*inner) - seen
            seen |= frontier
        return ((entry.query, entry.key, entry.value) for entry in seen if type(entry.query) in kinds)

    def _invalidate(self, entry: _Entry) -> None:
        self.revision += 1
        entry.reads = None
        self._mark_dirty([entry])

    def _mark_dirty(self, pending: list[_Entry]) -> None:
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
        table = self._tables[query]
        entry = table.get(key)
        if entry is None:
            entry = table[key] = _Entry(query, key)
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
        entry = self._tables[query].get(key)
        return entry is not None and not entry.dirty

    def settle(self, query: Query[K, V], key: K, compute: Callable[[Database, K], V]) -> None:
        """Give a query a result that was found on the way to another. `compute` reads what it rests on."""
        table = self._tables[query]
        entry = table.get(key) or table.setdefault(key, _Entry(query, key))
        self._run(entry, compute)
        entry.dirty = False
        self._unread.add(entry)

    @contextmanager
    def untracked(self) -> Iterator[None]:
        """The running query does not come to depend on what is read meanwhile."""
        outer, reads = self._reading, dict[_Entry, object]()
        self._reading = reads
        try:
            yield
        finally:
            self._reading = outer
            self._unread.update(reads)

    def keep(self, query: Query[K, Any], key: K) -> None:
        """Protect a result, and all that it reads, from `collect`."""
        self._kept.add((query, key))

    def release(self, query: Query[K, Any], key: K) -> None:
        self._kept.discard((query, key))
        if entry := self._tables[query].get(key):
            self._unread.add(entry)

    def collect(self) -> None:
        """Drop the results that nothing kept reads any more."""
        while self._unread:
            entry = self._unread.pop()
            if not entry.readers and (entry.query, entry.key) not in self._kept:
                self._tables[entry.query].pop(entry.key, None)
                self._unlink(entry)

    def _refresh(self, entry: _Entry) -> None:
        if not self._depth:
            return self._refresh_outermost(entry)
        self._depth += 1
        try:
            if self._depth > _DEEPEST:
                raise _Unwind
            revision = None
            # A probe may load a file in the middle of a run, and so invalidate what was read before.
            while revision != self.revision:
                revision = self.revision
                # Checking what it read may have settled it.
                if (entry.reads is None or self._outdated(entry.reads)) and entry.dirty:
                    self._run(entry, entry.query.compute)
            entry.dirty = False
        except _Unwind as unwind:
            unwind.entries.append(entry)
            raise
        finally:
            self._depth -= 1

    def _refresh_outermost(self, entry: _Entry) -> None:
        waiting = {entry: None}
        self._depth = 1
        try:
            while waiting:
                try:
                    if (entry := next(reversed(waiting))).dirty:
                        self._refresh(entry)
                    del waiting[entry]
                except _Unwind as unwind:
                    for inner in reversed(unwind.entries[:-1]):
                        if inner in waiting:
                            self.settle(inner.query, inner.key, _circular)
                            break
                        waiting[inner] = None
        finally:
            self._depth = 0

    def _outdated(self, reads: dict[_Entry, object]) -> bool:
        for source, seen in reads.items():
            if source.dirty:
                self._refresh(source)
            if source.value is not seen:
                return True
        return False

    def _run(self, entry: _Entry, compute: Callable[[Database, Any], object]) -> None:
        self.runs[entry.query.name] += 1
        if entry.reads:
            self._unlink(entry)
        outer = self._reading
        reads: dict[_Entry, object] = {}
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
        entry.reads = reads or _NOTHING
        for source in reads:
            if isinstance(readers := source.readers, set):
                readers.add(entry)
            else:
                source.readers = (*readers, entry) if len(readers) < _FEW_READERS else {*readers, entry}

    def _unlink(self, entry: _Entry) -> None:
        for source in entry.reads or ():
            if isinstance(readers := source.readers, set):
                readers.discard(entry)
            else:
                source.readers = tuple([reader for reader in readers if reader is not entry])
            if not source.readers:
                self._unread.add(source)
        entry.reads = None


def _circular(db: Database, key: object) -> object:
    raise RecursionError(f"a query about {key} depends on itself")
