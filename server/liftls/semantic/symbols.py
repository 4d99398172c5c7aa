"""What a name, an import or an access path refers to: a definition of the project, or a library's name.

`lookup` and `lookup_import` follow imports to the module that binds a name. `follow_wide` goes on through
assignments, attributes and base classes. Both read the project's other files. `follow` is the same resolver
held within one file: it stops at an import, and gives the imported name as it does a library's.

A library's name stays as it is spelled, since models know it so; `libraries.py` finds its declaration.
Each cycle of imports, aliases or bases ends where it meets itself, and gives no result.
"""

from __future__ import annotations

import builtins
import itertools
from collections.abc import Callable, Container, Sequence
from functools import partial
from typing import NamedTuple

from liftls.db.queries import Database, Query
from liftls.models.library import tables
from liftls.semantic import modules
from liftls.semantic.access_paths import (
    CALL,
    AccessPath,
    binder_of,
    chain_of,
    class_bases,
    decorator_name,
    has_decorator,
    is_class_key,
    receiver_of,
    slot_bindings,
    slot_chain,
)
from liftls.semantic.inputs import Symbol, is_loaded, members
from liftls.semantic.libraries import MARKERS, Environment, environment_of
from liftls.semantic.mro import calculate_mro
from liftls.semantic.star_imports import direct_sources, star_sources
from liftls.syntax.facts import Key

__all__ = [
    "CALL", "AccessPath", "binder_of", "chain_of", "class_bases", "decorator_name", "has_decorator",
    "receiver_of", "slot_bindings", "slot_chain",
]  # fmt: skip

# No model or stub has a longer name. A chain of library calls would make ever longer ones.
_LONGEST_LIBRARY_NAME = 250


class Ref(NamedTuple):
    """A dotted name in which `()` marks a call's result. `path` is None for a library's names.

    A module of the project has an empty name.
    """

    name: str
    path: str | None = None


OBJECT = Ref("builtins.object")
UNKNOWN_BASE = Ref("?")


def fresh(name: str, taken: Container[str | None]) -> str:
    """`name`, or the first of `name_2`, `name_3`, ... that is not taken."""
    numbered = (f"{name}_{number}" for number in itertools.count(2))
    return next(candidate for candidate in itertools.chain([name], numbered) if candidate not in taken)


def is_class(db: Database, ref: Ref) -> bool:
    """Whether it is a class of the project."""
    return ref.path is not None and is_class_key(db, Key(ref.path, ref.name))


@Query
def lookup(db: Database, wanted: tuple[str, str]) -> Ref | None:
    """For a file and a name that its code reads as a global: where that is bound. None for a builtin."""
    return Imports(db).global_name(*wanted)


@Query
def lookup_import(db: Database, wanted: tuple[str, str]) -> Ref | None:
    """For a file and a dotted name that it imports: the module, or where the name is bound."""
    return Imports(db).target(*wanted)


@Query
def lookup_attribute(db: Database, wanted: tuple[str, str]) -> Ref | None:
    """For a module of the project and an attribute: the submodule, or where the name is bound."""
    return Imports(db).attribute(*wanted)


class Imports:
    """Follows one name from module to module. `passed` has the globals on its way, in order."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self.passed: dict[Symbol, None] = {}

    def global_name(self, path: str, name: str) -> Ref | None:
        slot = Symbol(path, "", name)
        return self._chase(slot if members(self._db, slot) else self._starred(slot))

    def target(self, path: str, target: str) -> Ref | None:
        return self._chase(self._imported(path, target))

    def attribute(self, path: str, name: str) -> Ref | None:
        return self._chase(Symbol(path, "", name))

    def _chase(self, current: Symbol | Ref | None) -> Ref | None:
        db, submodule = self._db, None
        while isinstance(current, Symbol) and current not in self.passed:
            self.passed[current] = None
            path, _, name = current
            if is_loaded(db, path) and members(db, current):
                bound = slot_chain(db, current)
                if not bound or bound.root != "import" or bound.steps:
                    return Ref(name, path)
                # In `from . import name`, the package's name leads back to itself.
                submodule = modules.submodule(db, path, name) or submodule
                current = self._imported(path, bound.head.name)
            elif inner := modules.submodule(db, path, name):
                return Ref("", inner)
            else:
                current = self._starred(current) if is_loaded(db, path) else None
        return current if isinstance(current, Ref) else Ref("", submodule) if submodule else None

    def _imported(self, path: str, target: str) -> Symbol | Ref | None:
        if not (found := modules.imported(self._db, (path, target))):
            return Ref(target)
        module, steps = found
        if not steps:
            return Ref("", module)
        # In `from a.b import c`, `b` is the module even if `a` has bound that name to something else.
        module, between = modules.descend(self._db, module, steps[:-1])
        for index, step in enumerate(between):
            holder = self.attribute(module, step)
            if holder and not holder.path:
                return Ref(".".join([holder.name, *between[index + 1 :], steps[-1]]))
            if not (holder and holder.path) or holder.name:
                return None
            module = holder.path
        return Symbol(module, "", steps[-1])

    def _starred(self, slot: Symbol) -> Symbol | Ref | None:
        path, _, name = slot
        for module, is_own in star_sources(self._db, path, name, hasattr(builtins, name)):
            if is_own:
                return Symbol(module, "", name)
            if _is_starred_from(self._db, path, module, name):
                return Ref(f"{module}.{name}")
        return None


def _is_starred_from(db: Database, path: str, library: str, name: str) -> bool:
    return f"{library}.{name}" in tables().names or bool(environment_of(db, path).exporter(name, library))


@Query
def follow(db: Database, chain: AccessPath) -> Ref | None:
    """What an access path refers to, as far as its own file tells."""
    return _Resolver(db, False, partial(mro, db)).follow(chain)


@Query
def follow_wide(db: Database, chain: AccessPath) -> Ref | None:
    return _Resolver(db, True, partial(mro_wide, db)).follow(chain)


@Query
def attribute_of(db: Database, attribute: tuple[Ref, str]) -> Ref | None:
    return _Resolver(db, True, partial(mro_wide, db)).step(*attribute)


@Query
def home_of(db: Database, attribute: tuple[Ref, str]) -> Symbol | None:
    """Where an attribute of a project's module, class or instance is assigned, past any import of it."""
    (holder, path), name = attribute
    if path and not holder:
        found = lookup_attribute(db, (path, name))
        return Symbol(found.path, "", found.name) if found and found.path and found.name else None
    cls = Ref(holder.removesuffix(CALL), path)
    ancestors = mro_wide(db, cls) if is_class(db, cls) else ()
    slots = (Symbol(ancestor.path, ancestor.name, name) for ancestor in ancestors if ancestor.path)
    return next((slot for slot in slots if members(db, slot)), None)


@Query
def bases_of(db: Database, cls: Ref) -> tuple[Ref, ...]:
    """The bases of a project's class, without `object`."""
    return _Resolver(db, True).bases(cls)


@Query
def mro(db: Database, cls: Ref) -> tuple[Ref, ...]:
    """A class and its ancestors, as far as its own file tells."""
    return _Resolver(db, False).mro(cls)


@Query
def mro_wide(db: Database, cls: Ref) -> tuple[Ref, ...]:
    """The part of the MRO that the project's code names, with library classes as it spells them."""
    written = calculate_mro(cls, lambda ancestor: bases_of(db, ancestor) if ancestor.path else ())
    foreign = [ancestor for ancestor in written if not ancestor.path and ancestor.name not in MARKERS]
    # Libraries are read only if their classes could be related, and so change the order.
    if len(foreign) < 2 or not cls.path:
        return written
    order = full_mro(db, cls.path, cls)
    environment = environment_of(db, cls.path)
    return tuple(sorted(written, key=lambda ancestor: order.index(canonical(environment, ancestor))))


def full_mro(db: Database, path: str, cls: Ref) -> tuple[Ref, ...]:
    """A class and all its ancestors but `object`, with the libraries that the file `path` can import.

    A library's class has the name that defines it. A base that cannot be resolved is `UNKNOWN_BASE`.
    """
    return _project_mro(db, cls) if cls.path else linearised(db, environment_of(db, path), cls)


@Query
def _project_mro(db: Database, cls: Ref) -> tuple[Ref, ...]:
    return linearised(db, environment_of(db, cls.path or ""), cls)


def linearised(db: Database, environment: Environment, cls: Ref) -> tuple[Ref, ...]:
    """`full_mro` for a caller that has the libraries at hand."""

    def bases(ancestor: Ref) -> list[Ref]:
        if ancestor.path:
            return [canonical(environment, base) for base in bases_of(db, ancestor)]
        return [Ref(name) for name in environment.bases(ancestor.name) if name != OBJECT.name]

    return calculate_mro(canonical(environment, cls), bases)


def canonical(environment: Environment, cls: Ref) -> Ref:
    """One name for all the aliases of a library's class: `socket.error` is `builtins.OSError`."""
    return cls if cls.path else Ref(environment.find_class(cls.name) or cls.name)


class _Resolver:
    """Follows assignments and attributes within one query, since they may be circular.

    A base may be an inherited attribute. So bases are resolved without the memoised MRO, which needs them.
    """

    def __init__(
        self, db: Database, is_wide: bool, memoised_mro: Callable[[Ref], tuple[Ref, ...]] | None = None
    ) -> None:
        self._db, self._is_wide, self._memoised_mro = db, is_wide, memoised_mro
        # What is being worked out stands here with no result.
        self._values: dict[Symbol, Ref | None] = {}
        self._bases: dict[Ref, tuple[Ref, ...]] = {}

    def bases(self, cls: Ref) -> tuple[Ref, ...]:
        if cls.path and cls not in self._bases:
            self._bases[cls] = ()
            paths = class_bases(self._db, Key(cls.path, cls.name)) or ()
            bases = [(path and self.follow(path)) or UNKNOWN_BASE for path in paths]
            # Only some classes name `object`, so it would stand ahead of the others' ancestors.
            self._bases[cls] = tuple(base for base in bases if base != OBJECT)
        return self._bases.get(cls, ())

    def mro(self, cls: Ref) -> tuple[Ref, ...]:
        return self._memoised_mro(cls) if self._memoised_mro else calculate_mro(cls, self.bases)

    def follow(self, chain: AccessPath) -> Ref | None:
        db, (root, (path, namespace, name), steps) = self._db, chain
        ref: Ref | None
        if root == "definition":
            ref = Ref(name, path)
        elif root == "import":
            ref = self._value(lookup_import(db, (path, name))) if self._is_wide else Ref(name)
        elif root == "super":
            cls = Ref(name, path)
            ref, steps = self._inherited(path, self.mro(cls)[1:], steps[0]) if steps else None, steps[1:]
        elif namespace or members(db, chain.head):
            ref = self._slot(chain.head)
        else:
            ref = self._starred(path, name) or Ref(f"builtins.{name}" if hasattr(builtins, name) else name)
        for step in steps:
            if ref is None:
                break
            ref = self.step(ref, step)
        return ref

    def step(self, ref: Ref, step: str) -> Ref | None:
        name, path = ref
        if step == CALL or path is None:
            name += step if step == CALL else f".{step}"
            return Ref(name, path) if path or len(name) <= _LONGEST_LIBRARY_NAME else None
        if not name:
            return self._value(lookup_attribute(self._db, (path, step)))
        cls = Ref(name.removesuffix(CALL), path)
        if not is_class(self._db, cls):
            return None
        # A class's own member spares the reading of its bases' files.
        own = Symbol(path, cls.name, step)
        return self._slot(own) if members(self._db, own) else self._inherited(path, self.mro(cls)[1:], step)

    def _value(self, binding: Ref | None) -> Ref | None:
        """What the global that a lookup has found is assigned."""
        if binding and binding.path and binding.name:
            return self._slot(Symbol(binding.path, "", binding.name))
        return binding

    def _slot(self, slot: Symbol) -> Ref | None:
        if slot not in self._values:
            self._values[slot] = None
            chain = slot_chain(self._db, slot)
            self._values[slot] = chain and self.follow(chain)
        return self._values[slot]

    def _starred(self, path: str, name: str) -> Ref | None:
        db = self._db
        if not (sources := direct_sources(db, path)):
            return None
        if self._is_wide or not any(source.is_own for source in sources):
            return self._value(lookup(db, (path, name)))
        return None

    def _inherited(self, path: str, ancestors: Sequence[Ref], name: str) -> Ref | None:
        """The member that the first of some classes has. A library's is named after the project's base."""
        foreign: list[Ref] = []
        for ancestor in ancestors:
            if not ancestor.path:
                foreign.append(ancestor)
            elif own := members(self._db, slot := Symbol(ancestor.path, ancestor.name, name)):
                is_on_instance = any(member.how == "attribute" for member in own)
                before = None if is_on_instance else self._declaring(path, foreign, name, ancestor)
                return Ref(f"{before.name}{CALL}.{name}") if before else self._slot(slot)
        if self._is_wide and len(foreign) > 1:
            # Among mixins, the base that our models know is the one that matters.
            modelled = (ancestor for ancestor in foreign if ancestor.name in tables().names)
            found = next(modelled, None) or self._declaring(path, foreign, name)
            foreign = [found] if found else []
        return Ref(f"{foreign[0].name}{CALL}.{name}") if len(foreign) == 1 else None

    def _declaring(self, path: str, bases: Sequence[Ref], name: str, rival: Ref | None = None) -> Ref | None:
        """The first of some library classes that has a member, unless from an ancestor of `rival` too."""
        if not (self._is_wide and self._memoised_mro and bases):
            return None
        environment, shared = environment_of(self._db, path), full_mro(self._db, path, rival) if rival else ()
        for base in bases:
            owners = (owner for owner in full_mro(self._db, path, base) if owner not in shared)
            declarations = (environment.find(owner.name) for owner in owners)
            if any(found and found.name and environment.member(found, name) for found in declarations):
                return base
        return None
