"""Classes: their MRO, subclasses, overrides, fields and properties.

With `class Base`, `class Mixin` and `class Job(Mixin, Base)`, where the first two define `run`, a call of
`run` on a `Base` may run `Base.run`, or `Mixin.run` if the object is a `Job`. Those are its *overrides*.
"""

from __future__ import annotations

from typing import NamedTuple

from liftls.db.queries import Database, Firewall, Query
from liftls.models.library import words
from liftls.semantic import symbols
from liftls.semantic.fields import Field as Field
from liftls.semantic.fields import fields as fields
from liftls.semantic.inputs import Symbol, all_files_with, definitions, is_loaded, keys, members
from liftls.semantic.libraries import environment_of
from liftls.semantic.symbols import Ref
from liftls.syntax.facts import Key, ScopeKind


class Override(NamedTuple):
    """A method, and the first class, from the top of the hierarchy, whose instances run it."""

    key: Key
    cls: Ref


class Property(NamedTuple):
    getter: Key
    setter: Key | None
    deleter: Key | None


def is_subclass(db: Database, path: str, cls: Ref, base: Ref) -> bool | None:
    """Whether one class is or derives from another, as the file `path` sees libraries. None if unknown."""
    ancestors = symbols.full_mro(db, path, cls)
    if base == symbols.OBJECT or symbols.canonical(environment_of(db, path), base) in ancestors:
        return True
    unread = [ancestor for ancestor in ancestors if not is_known(db, path, ancestor)]
    if base.path:  # No library derives from a class of the project.
        is_open = any(ancestor.path or ancestor == symbols.UNKNOWN_BASE for ancestor in unread)
        return None if is_open or not is_known(db, path, base) else False
    # A class that cannot be read may be another name for an ancestor from its own package.
    is_alias = not is_known(db, path, base) and any(
        _package(ancestor) == _package(base) for ancestor in ancestors
    )
    return None if unread or is_alias else False


def is_known(db: Database, path: str, cls: Ref) -> bool:
    """Whether a class's declaration can be read."""
    return (
        symbols.is_class(db, cls) if cls.path else environment_of(db, path).find_class(cls.name) is not None
    )


def _package(cls: Ref) -> str | None:
    return None if cls.path else cls.name.partition(".")[0]


def property_of(db: Database, cls: Ref, name: str) -> Property | None:
    """The accessors behind an attribute of a class's instances, if it is a property of the project."""
    ref = symbols.attribute_of(db, (cls, name))
    here = definitions(db, Key(ref.path, ref.name)) if ref and ref.path else None
    if not (here and symbols.has_decorator(here, *words("property-decorators"))):
        return None
    setter, deleter = (here.key._replace(variant=variant) for variant in ("setter", "deleter"))
    return Property(
        here.key, setter if definitions(db, setter) else None, deleter if definitions(db, deleter) else None
    )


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
