"""The values of an attribute: a module's name, a bound method, a field, or what a property gives."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from liftls.db.queries import Database, Query
from liftls.plain import replace
from liftls.semantic import classes, symbols
from liftls.semantic.calls import evaluator, registrations, results
from liftls.semantic.calls.sites import Actual
from liftls.semantic.calls.values import (
    ANYTHING,
    Class,
    Function,
    Instance,
    Module,
    Object,
    Partial,
    Property,
    Super,
    Table,
    TableMethod,
    Value,
    Values,
    join,
    unknown_part,
)
from liftls.semantic.inputs import Definition, Symbol, defined_names, is_loaded, members
from liftls.semantic.symbols import CALL, AccessPath, Ref
from liftls.syntax import nodes

if TYPE_CHECKING:
    from liftls.semantic.calls.evaluator import Evaluator

_FIELD = re.compile(r"%(?:\(\w+\))?[sd]|\{[^{}]*\}")


class _Homes(NamedTuple):
    """Where the classes of an MRO have a name."""

    # The first class whose body binds it.
    in_class: Symbol | None
    # Those whose methods assign it on the instance.
    fields: tuple[Symbol, ...]
    # Its dotted name, if it comes from a library's base class.
    inherited: str


@Query
def homes_of(db: Database, wanted: tuple[Ref, str, Ref | None]) -> _Homes:
    """For a class and a name, and the class after which `super()` starts to look."""
    cls, name, after = wanted
    own = Symbol(cls.path or "", cls.name, name)
    if not after and [how for how, _ in members(db, own)] == ["definition"]:
        return _Homes(own, (), "")  # This spares the reading of its bases' files.
    order = symbols.mro_wide(db, cls)
    order = order[order.index(after) + 1 :] if after in order else order
    in_class, fields = None, []
    for slot in [Symbol(ancestor.path, ancestor.name, name) for ancestor in order if ancestor.path]:
        ways = {how for how, _ in members(db, slot)}
        if "attribute" in ways and not after:
            fields.append(slot)
        if not in_class and not ways.isdisjoint(("definition", "assignment")):
            in_class = slot
    if not fields and not all(ancestor.path for ancestor in order):
        start = AccessPath(
            "super" if after else "definition", Symbol(own.path, "", (after or cls).name), (name,)
        )
        ref = symbols.follow_wide(db, start) if after in (None, cls) else None
        if ref and not ref.path and ref.name.endswith(f"{CALL}.{name}"):
            return _Homes(None, (), "" if ref.name.startswith("?") else ref.name)
    return _Homes(in_class, tuple(fields), "")


@Query
def redefiners_of(db: Database, wanted: tuple[Ref, str, Ref | None]) -> tuple[Ref, ...]:
    """For the same, one subclass for each other meaning that the name has among them."""
    cls, name, after = wanted
    home = homes_of(db, wanted).in_class
    is_assigned = home is not None and any(how == "assignment" for how, _ in members(db, home))
    if not (after or is_assigned):
        return tuple(override.cls for override in classes.overrides(db, cls, name) if override.cls != cls)
    found = {home: cls}
    order = symbols.mro_wide(db, cls)
    for subclass in classes.subclasses(db, cls):
        if not after or symbols.mro_wide(db, subclass)[-len(order) :] != order:
            found.setdefault(homes_of(db, (subclass, name, after)).in_class, subclass)
    return tuple(found.values())[1:]


def read(ev: Evaluator, here: Definition, node: nodes.Attribute, is_called: bool = False) -> Values:
    holders = ev.holder(here, node.value, node.name)
    if len(holders) == 1 and type(holders[0]) is str:
        return _of_library(holders[0], node.name)
    if is_called:
        holders = registrations.filled(ev, here, holders)
    found = [
        attribute(ev, holder, node.name, Actual(node.value, home=here.key), is_called) for holder in holders
    ]
    # What this function assigns to a field of some other object than its own.
    name = f"{node.value.id}.{node.name}" if type(node.value) is nodes.Name else ""
    if name in here.scope.bindings and not any(
        getattr(holder, "precision", "") == "own" for holder in holders
    ):
        found.append(ev.once(_assigned_here, here, name))
    return found[0] if len(found) == 1 else join(found)


def _assigned_here(ev: Evaluator, here: Definition, name: str) -> Iterator[Values]:
    for binding in here.scope.bindings[name]:
        yield evaluator.assigned(ev, here, name, binding)


def _of_library(holder: str, name: str) -> Values:
    return results.library_name(f"{holder}.{name}")


def attribute(
    ev: Evaluator, holder: Value, name: str, receiver: Actual | None = None, is_called: bool = False
) -> Values:
    """`receiver` is the expression for `holder`."""
    if isinstance(holder, Object) and name == "__class__":
        return (Class(holder.cls, holder.precision),) if type(holder) is Instance else ANYTHING
    if isinstance(holder, Object | Super):
        found = lookup(ev, holder, name, receiver, is_called)
        if all(type(value) is not Property for value in found):
            return found
        return join(
            [results.of(ev, value.getter) if type(value) is Property else (value,) for value in found]
        )
    match holder:
        case str():
            return _of_library(holder, name)
        case Module():
            return ev.at(symbols.lookup_attribute(ev.db, (holder.path, name)))
        case Table():
            return (TableMethod(holder, name),)
    return unknown_part(holder)


def lookup(
    ev: Evaluator, holder: Object | Super, name: str, receiver: Actual | None = None, is_called: bool = True
) -> Values:
    """An attribute with its methods bound. A property or a descriptor stays a `Property`, and is not run."""
    owner, after = (holder.receiver, holder.after) if isinstance(holder, Super) else (holder, None)
    found = _lookup(ev, owner, name, after, receiver)
    if owner.precision == "exact" or not (
        is_called or any(type(value) in (Function, Property) for value in found)
    ):
        return found
    if not (subclasses := ev.redefiners(owner, name, after)):
        return found
    others = [
        _lookup(ev, type(owner)(subclass, "declared"), name, after, receiver) for subclass in subclasses
    ]
    return join([found, *others])


def may_be_property(ev: Evaluator, holder: Object | Super, name: str) -> bool:
    """It spares the evaluation of fields, of which most are never called or looked into."""
    owner, after = (holder.receiver, holder.after) if isinstance(holder, Super) else (holder, None)
    home = homes_of(ev.db, (owner.cls, name, after)).in_class
    values = ev.shared(evaluator.slot_values, home) if home else ()
    return any(type(value) is Property or type(value) is Instance for value in values)


def _lookup(ev: Evaluator, owner: Object, name: str, after: Ref | None, receiver: Actual | None) -> Values:
    in_class, fields, inherited = homes_of(ev.db, (owner.cls, name, after))
    if inherited:
        return (inherited,)
    if type(owner) is Class:
        fields = ()
    if not (in_class or fields):
        return ANYTHING
    values = ev.shared(evaluator.slot_values, in_class) if in_class else ()
    found = tuple([_bound(ev, value, owner, receiver) for value in values])
    if not fields or any(type(value) is Property and value.setter for value in found):
        return found
    assigned = [results.for_owner(ev, ev.shared(evaluator.slot_values, slot, True), owner) for slot in fields]
    return join([found, *assigned])


def _bound(ev: Evaluator, value: Value, owner: Object, receiver: Actual | None) -> Value:
    """A class's member, as it is when taken from the class or an instance."""
    match value:
        case Function(owner=None):
            return Function(value.target, value.binds, value.is_decorated, owner, receiver, value.captured)
        case Partial(is_method=True):
            callees = tuple([_bound(ev, callee, owner, receiver) for callee in value.callees])
            return replace(value, callees=callees, is_method=False)
        case Property():
            parts = [[_bound(ev, part, owner, receiver) for part in parts] for parts in _accessors(value)]
            is_run = type(owner) is Instance or any(
                type(part) is Function and part.is_bound for part in parts[0]
            )
            return Property(*map(tuple, parts)) if is_run else ANYTHING[0]
        case Instance() if homes_of(ev.db, (value.cls, "__get__", None)).in_class:
            instance = receiver or Actual(None)
            getter, setter, deleter = (
                special(ev, value, name) for name in ("__get__", "__set__", "__delete__")
            )
            return Property(
                (Partial(getter, (instance, Actual(None))),),
                (Partial(setter, (instance,)),) if setter else (),
                (Partial(deleter, (instance,)),) if deleter else (),
            )
    return value


def _accessors(value: Property) -> tuple[Values, Values, Values]:
    return value.getter, value.setter, value.deleter


def special(ev: Evaluator, holder: Value, name: str, receiver: Actual | None = None) -> Values:
    """The project's own special method of an instance, if it has one."""
    if type(holder) is not Instance:
        return ()
    return tuple(
        [value for value in lookup(ev, holder, name, receiver) if type(value) in (Function, Partial)]
    )


def is_callable(ev: Evaluator, value: Value) -> bool:
    if type(value) is Instance:
        return homes_of(ev.db, (value.cls, "__call__", None)).in_class is not None
    return isinstance(value, Function | Partial | Class) or (type(value) is str and not value.endswith(CALL))


def computed(
    ev: Evaluator, here: Definition, holder: Value, name: nodes.Expr, receiver: Actual | None
) -> Values:
    """The values of `getattr(holder, name)`. A name with a constant part picks the definitions that fit."""
    found: list[Values] = []
    for spelling in _spellings(here, name, set()):
        if "\0" not in spelling:
            found.append(attribute(ev, holder, spelling, receiver))
        elif spelling.strip("\0_") and isinstance(holder, Object | Module):
            pattern = re.compile(".*".join(map(re.escape, re.split("\0+", spelling))))
            names = filter(pattern.fullmatch, _defined_in(ev, holder))
            found += [attribute(ev, holder, name, receiver, True) for name in names]
            found.append(ANYTHING)
        else:
            found.append(unknown_part(holder))
    return join(found)


def _defined_in(ev: Evaluator, holder: Object | Module) -> list[str]:
    if isinstance(holder, Module):
        return defined_names(ev.db, holder.path, "") if is_loaded(ev.db, holder.path) else []
    related = [holder.cls, *(ev.redefiners(holder, "", None) if holder.precision != "exact" else ())]
    ancestors = dict.fromkeys(ancestor for cls in related for ancestor in symbols.mro_wide(ev.db, cls))
    return sorted(
        {name for cls in ancestors if cls.path for name in defined_names(ev.db, cls.path, cls.name)}
    )


def _spellings(here: Definition, node: nodes.Expr, seen: set[str]) -> list[str]:
    """The texts that an expression may have, with a null character for each part that is unknown."""
    match node:
        case nodes.Str():
            return [node.literal_text]
        case nodes.BinOp(op="+"):
            sides = [_spellings(here, side, seen) for side in (node.left, node.right)]
            left, right = (side[0] if len(side) == 1 else "\0" for side in sides)
            return [left + right]
        case (
            nodes.BinOp(op="%", left=nodes.Str() as form)
            | nodes.Call(func=nodes.Attribute(name="format", value=nodes.Str() as form))
        ):
            return [_FIELD.sub("\0", form.literal_text)]
        case nodes.IfExp():
            return [*_spellings(here, node.body, seen), *_spellings(here, node.orelse, seen)]
        case nodes.Name() if node.id not in seen and node.id in here.scope.bindings:
            seen.add(node.id)
            found = []
            for binder, value in here.scope.bindings[node.id]:
                is_listed = isinstance(binder, nodes.For | nodes.Loop) and isinstance(
                    binder.iter, nodes.Display
                )
                for choice in nodes.items_of(binder.iter) if is_listed else [value]:  # type: ignore[attr-defined]
                    found += _spellings(here, choice, seen) if choice else ["\0"]
            return found
    return ["\0"]
