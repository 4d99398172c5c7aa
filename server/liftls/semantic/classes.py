"""The project's class hierarchy: subclasses, and the methods that override one another.

With `class Base`, `class Mixin` and `class Job(Mixin, Base)`, where the first two define `run`, a call of
`run` on a `Base` may run `Base.run`, or `Mixin.run` if the object is a `Job`. Those are its *overrides*.
"""

from __future__ import annotations

from typing import NamedTuple

from liftls.db.queries import Database, Firewall, Query
from liftls.semantic import symbols
from liftls.semantic.inputs import Symbol, all_files_with, definitions, is_loaded, keys, members
from liftls.semantic.symbols import Ref
from liftls.syntax.facts import Key, ScopeKind


class Override(NamedTuple):
    """A method, and the first class, from the top of the hierarchy, whose instances run it."""

    key: Key
    cls: Ref


def subclasses(db: Database, cls: Ref) -> tuple[Ref, ...]:
    """All that derive from one of the project's classes, directly or not, nearest first."""
    found, seen = [cls], {cls}
    for base in found:
        new = [subclass for subclass in direct_subclasses(db, base) if subclass not in seen]
        found += new
        seen.update(new)
    return tuple(found[1:])


@Query
def direct_subclasses(db: Database, cls: Ref) -> tuple[Ref, ...]:
    if cls.path is None:
        return ()
    name = cls.name.rpartition(".")[2]
    paths = [cls.path, *all_files_with(db, (cls.path, f"class {name}"))]
    return tuple(
        Ref(key.name, path)
        for path in paths
        if is_loaded(db, path)
        for key, base in _classes_by_base(db, path).get(name, ())
        if symbols.follow_wide(db, base) == cls
    )


@Firewall
def _classes_by_base(db: Database, path: str) -> dict[str, list[tuple[Key, symbols.AccessPath]]]:
    """A file's classes, each with a base, under that base's last name. No other file is read."""
    found: dict[str, list[tuple[Key, symbols.AccessPath]]] = {}
    for key in keys(db, path):
        here = None if key.variant else definitions(db, key)
        if here and here.scope.kind is ScopeKind.CLASS:
            for base in symbols.class_bases(db, key) or ():
                if base and (ref := symbols.follow(db, base)):
                    found.setdefault(ref.name.rpartition(".")[2], []).append((key, base))
    return found


def overrides(db: Database, cls: Ref, name: str) -> tuple[Override, ...]:
    """The distinct methods that `name` may be on an instance of `cls` or a subclass. Its own comes first."""
    return _overrides(db, (cls, name))


@Query
def _overrides(db: Database, wanted: tuple[Ref, str]) -> tuple[Override, ...]:
    cls, name = wanted
    found: dict[Key, Override] = {}
    for receiver in (cls, *(subclasses(db, cls) if _may_be_redefined(db, cls, name) else ())):
        ref = symbols.attribute_of(db, (receiver, name))
        here = definitions(db, Key(ref.path, ref.name)) if ref and ref.path else None
        if here and here.scope.kind is ScopeKind.FUNCTION:
            found.setdefault(here.key, Override(here.key, receiver))
    return tuple(found.values())


def _may_be_redefined(db: Database, cls: Ref, name: str) -> bool:
    """Whether any class outside the MRO of `cls` may have the name, judged without loading more files."""
    if cls.path is None:
        return False
    ancestors = symbols.mro_wide(db, cls)
    own_files = {ancestor.path for ancestor in ancestors if ancestor.path}
    for identifier in (f"{name}(", name):
        if not own_files.issuperset(all_files_with(db, (cls.path, identifier))):
            return True
    return any(
        Ref(other, path) not in ancestors and members(db, Symbol(path, other, name))
        for path in sorted(own_files)
        for other in _class_names(db, path)
    )


@Firewall
def _class_names(db: Database, path: str) -> tuple[str, ...]:
    found = (definitions(db, key) for key in keys(db, path))
    return tuple(here.key.name for here in found if here and here.scope.kind is ScopeKind.CLASS)


@Query
def overridden(db: Database, key: Key) -> tuple[Key, ...]:
    """The methods of the project that a method overrides in its own class's MRO, nearest first."""
    owner, _, name = key.name.rpartition(".")
    ancestors = symbols.mro_wide(db, Ref(owner, key.path))[1:] if owner else ()
    return tuple(
        member.key
        for ancestor in ancestors
        if ancestor.path
        for member in members(db, Symbol(ancestor.path, ancestor.name, name))
        if member.how == "definition"
    )
