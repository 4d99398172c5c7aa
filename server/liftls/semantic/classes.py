"""Classes: their MRO, subclasses, overrides, fields and properties.

With `class Base`, `class Mixin` and `class Job(Mixin, Base)`, where the first two define `run`, a call of
`run` on a `Base` may run `Base.run`, or `Mixin.run` if the object is a `Job`. Those are its *overrides*.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from liftls.db.queries import Database, FileFact, Firewall, Query
from liftls.models.library import words
from liftls.semantic import symbols
from liftls.semantic.access_paths import is_class_key
from liftls.semantic.fields import Field as Field
from liftls.semantic.fields import fields as fields
from liftls.semantic.inputs import (
    MODULE,
    Symbol,
    all_files_with,
    all_named,
    headings,
    is_loaded,
    keys,
    members,
)
from liftls.semantic.libraries import environment_of
from liftls.semantic.symbols import Ref
from liftls.syntax.facts import Key, ScopeKind


class Override(NamedTuple):
    """A method, and the first class, from the top of the hierarchy, whose instances run it."""

    key: Key
    cls: Ref


class Accessors(NamedTuple):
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


def property_of(db: Database, cls: Ref, name: str) -> Accessors | None:
    """The accessors behind an attribute of a class's instances, if it is a property of the project."""
    getter = method_of(db, cls, name)
    heading = getter and headings(db, getter)
    if not (getter and heading) or words("property-decorators").isdisjoint(heading.decorators):
        return None
    accessors = (getter._replace(variant=variant) for variant in ("setter", "deleter"))
    return Accessors(getter, *(key if headings(db, key) else None for key in accessors))


def method_of(db: Database, cls: Ref, name: str) -> Key | None:
    """The project's method or property that a class has under a name, its own or inherited."""
    ref = symbols.attribute_of(db, (cls, name))
    key = Key(ref.path, ref.name) if ref and ref.path else None
    heading = key and headings(db, key)
    return key if heading and heading.kind is ScopeKind.FUNCTION else None


@Query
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
    found = (
        Ref(key.name, path)
        for name in _names_of(db, cls)
        for path in (cls.path, *all_files_with(db, (cls.path, f"class {name}")))
        if is_loaded(db, path)
        for key, base in _classes_by_base(db, path).get(name, ())
        if symbols.follow_wide(db, base) == cls
    )
    return tuple(dict.fromkeys(found))


def _names_of(db: Database, cls: Ref) -> list[str]:
    """A class's last name, and those that modules give it, as in `from .base import Base as Model`."""
    assert cls.path
    names = [cls.name.rpartition(".")[2]]
    for name in names:
        for path in filter(partial(is_loaded, db), (cls.path, *all_files_with(db, (cls.path, f"{name} as")))):
            names += [alias for alias in _aliases(db, path).get(name, ()) if alias not in names]
    return names


@Firewall
def _aliases(db: Database, path: str) -> dict[str, list[str]]:
    """For the last name of something that a file binds as a global of another name: those other names."""
    found: dict[str, list[str]] = {}
    for name in dict.fromkeys(name for here in all_named(db, path, MODULE) for name in here.scope.bindings):
        chain = symbols.slot_chain(db, Symbol(path, "", name))
        original = chain and (chain.steps[-1] if chain.steps else chain.head.name.rpartition(".")[2])
        if original and original != name:
            found.setdefault(original, []).append(name)
    return found


@Firewall
def _classes_by_base(db: Database, path: str) -> dict[str, list[tuple[Key, symbols.AccessPath]]]:
    """A file's classes, each with a base, under that base's last name. No other file is read."""
    found: dict[str, list[tuple[Key, symbols.AccessPath]]] = {}
    for key in (Key(path, name) for name in class_names(db, path)):
        for base in symbols.class_bases(db, key) or ():
            if base and (ref := symbols.follow(db, base)):
                found.setdefault(ref.name.rpartition(".")[2], []).append((key, base))
    return found


@FileFact
def class_names(db: Database, path: str) -> tuple[str, ...]:
    return tuple(key.name for key in keys(db, path) if not key.variant and is_class_key(db, key))


def overrides(db: Database, cls: Ref, name: str) -> tuple[Override, ...]:
    """The distinct methods that `name` may be on an instance of `cls` or a subclass. Its own comes first."""
    return _overrides(db, (cls, name))


@Query
def _overrides(db: Database, wanted: tuple[Ref, str]) -> tuple[Override, ...]:
    cls, name = wanted
    found: dict[Key, Override] = {}
    for receiver in (cls, *_redefining(db, cls, name)):
        if key := method_of(db, receiver, name):
            found.setdefault(key, Override(key, receiver))
    return tuple(found.values())


def _redefining(db: Database, cls: Ref, name: str) -> list[Ref]:
    """The subclasses that have the name from a class outside the MRO of `cls`."""
    if cls.path is None:
        return []
    files = {cls.path, *all_files_with(db, (cls.path, f"def {name}")), *all_files_with(db, (cls.path, name))}
    inherited = set(symbols.mro_wide(db, cls))

    def has_name(other: Ref) -> bool:
        is_new = other.path in files and other not in inherited
        return is_new and bool(members(db, Symbol(other.path or "", other.name, name)))

    # If only files that are loaded anyway may have the name, they tell whether to search for subclasses.
    if files <= {ancestor.path for ancestor in inherited} and not any(
        has_name(Ref(other, path)) for path in sorted(files) for other in class_names(db, path)
    ):
        return []
    return [
        subclass for subclass in subclasses(db, cls) if any(map(has_name, symbols.mro_wide(db, subclass)))
    ]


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
