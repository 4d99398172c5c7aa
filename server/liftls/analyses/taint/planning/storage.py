"""Who writes the fields, module variables and captured variables that a definition reads."""

from __future__ import annotations

import re
from typing import NamedTuple

from liftls.analyses.taint.planning.dependences import RELAYED
from liftls.db.queries import Database, FileFact, Query
from liftls.models.library import words
from liftls.semantic import symbols
from liftls.semantic.constants import UNKNOWN, slot_constant
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Symbol, definition, headings, keys, members, text_of
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key, ScopeKind

# A statement that calls a name's method, or assigns its element or attribute; and one that aliases a name.
_CHANGE = re.compile(r"\n[ \t]*+((?:\w++\.)??\w++)(?:(?:\[.*\])?\.(\w++)\(|(\[.*\]|\.\w++) *+\+?= )")
_ALIAS = re.compile(r"\n[ \t]*+(\w++) = ((?:\w++\.)?\w++)\s")


class Writer(NamedTuple):
    """A definition that writes something, with its own name for that."""

    key: Key
    variable: str
    # Whether it is the function around the reader, whose parameters then count too.
    is_captured: bool = False
    # Whether it only changes an object that others assign.
    only_changes: bool = False


def writers(ctx: FunctionContext, read: nodes.Expr | Key) -> tuple[Writer, ...]:
    """`read` is a name or an attribute, or else the definition that passes values to a callback."""
    db = ctx.db
    if isinstance(read, Key):
        return (Writer(read, RELAYED),)
    if isinstance(read, nodes.Name):
        binder = symbols.binder_of(db, ctx.definition, read.id)
        if binder and binder.key != ctx.key:
            return (Writer(binder.key, read.id, is_captured=True),)
        slot = slot_of(ctx, read)
    else:
        assert isinstance(read, nodes.Attribute)
        owner = ctx.resolve_wide(read.value)
        if owner and owner.name in words("request-globals"):
            name = nodes.dotted(read) or ""
            return tuple(Writer(key, name) for key in _changers(db, ctx.key.path).get(name, ()))
        slot = symbols.home_of(db, (owner, read.name)) if owner and owner.path else None
    return _slot_writers(db, slot) if slot else ()


def slot_of(ctx: FunctionContext, name: nodes.Name) -> Symbol | None:
    """The module variable that a name stands for, past any import."""
    if ctx.scope.node and (binder := symbols.binder_of(ctx.db, ctx.definition, name.id)):
        ref = ctx.resolve_wide(name) if type(binder.scope.bindings[name.id][0].node) is nodes.Alias else None
        return Symbol(ref.path, "", ref.name) if ref and ref.path and ref.name.isidentifier() else None
    return symbols.home_of(ctx.db, (Ref("", ctx.key.path), name.id))


@Query
def _slot_writers(db: Database, slot: Symbol) -> tuple[Writer, ...]:
    found = members(db, slot)
    constant = slot_constant(db, slot)
    if any(how == "definition" for how, _ in found) or not (constant is UNKNOWN or type(constant) is tuple):
        return ()
    assigning = [
        Writer(key, _spelled(db, key, slot) if how == "attribute" else slot.name) for how, key in found
    ]
    name = f"self.{slot.name}" if slot.namespace else slot.name
    changing = [
        Writer(key, name, only_changes=True)
        for key in _changers(db, slot.path).get(name, ())
        if all(key != writer.key for writer in assigning) and _refers_to(db, key, slot)
    ]
    return (*assigning, *changing)


def _spelled(db: Database, key: Key, field: Symbol) -> str:
    heading = headings(db, key)
    return f"{heading.parameters[0].name if heading else 'self'}.{field.name}"


def _refers_to(db: Database, key: Key, slot: Symbol) -> bool:
    if not slot.namespace:
        here = definition(db, key)
        return here.scope.kind is not ScopeKind.FUNCTION or not symbols.binder_of(db, here, slot.name)
    heading = headings(db, key)
    owner = heading and heading.owner
    return bool(owner) and symbols.home_of(db, (Ref(owner or "", key.path), slot.name)) == slot


@FileFact
def _changers(db: Database, path: str) -> dict[str, tuple[Key, ...]]:
    """For each name, the definitions whose text seems to change its object. None is lifted to tell."""
    found: dict[str, tuple[Key, ...]] = {}
    for key in sorted(keys(db, path)):
        for name in _changed_names(db, key):
            found[name] = (*found.get(name, ()), key)
    return found


@Query
def _changed_names(db: Database, key: Key) -> tuple[str, ...]:
    text, names = f"\n{text_of(db, key)}\n", set()
    for name, method, part in _CHANGE.findall(text):
        if part or method in words("mutators"):
            names.add(name)
        if part[:1] == ".":
            names.add(name + part)
    names.update([field for alias, field in _ALIAS.findall(text) if alias in names] if names else ())
    return tuple(sorted(names))
