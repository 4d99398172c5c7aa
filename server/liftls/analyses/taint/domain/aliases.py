"""Make a write through one name of an object reach its other names.

A value lists the `objects` that it may be. After `clauses = query["where"]`, `query` is `("query",)` and
`clauses` is `("query", "where")`. So a write to `clauses` changes every value that shares its identity, and
the entry "where" of every value that is `("query",)`.
"""

from __future__ import annotations

from collections.abc import Iterator
from operator import is_

from liftls.analyses.taint.domain.values import Identity, Value, join
from liftls.plain import replace
from liftls.semantic.constants import UNKNOWN

_LONGEST = 4
_MOST_APART = 8


def parts_of(objects: frozenset[Identity], key: object) -> frozenset[Identity]:
    """The identities of an attribute or an element. All that lies deep within an object counts as one."""
    key = key if len(objects) <= _MOST_APART else UNKNOWN
    return frozenset(
        (*whole, key) if len(whole) < _LONGEST else (*whole[: _LONGEST - 1], UNKNOWN) for whole in objects
    )


def after_write(value: Value, old: Value, new: Value) -> Value:
    """A value once the object `old` has become `new`. It is overwritten only if it is surely that object."""
    if value is new or not (value.objects or value.depth):
        return value
    if not value.objects.isdisjoint(new.objects):
        return new if value is old else join(value, new)
    if value.depth:
        items = tuple([after_write(item, old, new) for item in value.items])
        entries = {key: after_write(entry, old, new) for key, entry in value.entries.items()}
        if not all(map(is_, (*items, *entries.values()), (*value.items, *value.entries.values()))):
            return replace(value, items=items, entries=entries)
    # Identities are sets, so the paths are sorted to keep results independent of hash order.
    paths = [part[n:] for part in new.objects for n in range(1, len(part)) if part[:n] in value.objects]
    for path in sorted(paths, key=repr):
        value = _stored(value, path, new)
    return value


def _stored(whole: Value, path: Identity, new: Value) -> Value:
    key, part = path[0], whole.at(path[0])
    if key is not UNKNOWN and (part.objects or part.constant is not UNKNOWN):
        return whole  # Another object has taken that place, or this one is there already.
    if path[1:]:
        return whole.with_entry(key, _stored(part, path[1:], new))
    return whole.with_entry(key, new if len(new.objects) == 1 else join(part, new))


def paths_to(whole: Value, objects: frozenset[Identity], path: Identity) -> Iterator[Identity]:
    """Where one of some objects is held within a value, which itself lies at `path`."""
    if not whole.objects.isdisjoint(objects):
        yield path
    for key, part in (*enumerate(whole.items), *whole.entries.items()):
        yield from paths_to(part, objects, (*path, key))


def without_identities(value: Value) -> Value:
    if not (value.objects or value.depth):
        return value
    return replace(
        value,
        objects=frozenset(),
        items=tuple(map(without_identities, value.items)),
        entries={key: without_identities(entry) for key, entry in value.entries.items()},
    )
