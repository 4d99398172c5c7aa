"""The call graph of a file."""

from __future__ import annotations

from collections.abc import Iterator

from liftls.db.components import Components
from liftls.db.queries import Database, Query
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import definition, keys, unread_words
from liftls.syntax import nodes
from liftls.syntax.facts import Key


@Query
def callees(db: Database, key: Key) -> frozenset[Key]:
    ctx = FunctionContext(db, key)
    return frozenset(callee for call in ctx.scope.calls if (callee := ctx.callee(call)))


group_of = Components[Key]("group_of", callees)


@Query
def mentions(db: Database, key: Key) -> frozenset[str]:
    """Every name and attribute that a definition reads."""
    scope = definition(db, key).scope
    return frozenset([*scope.uses, *(node.name for node in scope.nodes if type(node) is nodes.Attribute)])


def call_sites(db: Database, key: Key) -> list[tuple[FunctionContext, nodes.Call]] | None:
    """The calls of a function in its file. None if its name is also used in some other way."""
    holder, _, name = key.name.rpartition(".")
    spelled = holder.rpartition(".")[2] if name == "__init__" else name
    if spelled in unread_words(db, key.path):
        return None
    sites = []
    for other in keys(db, key.path):
        if spelled not in mentions(db, other):
            continue
        ctx = FunctionContext(db, other)
        attributes = [
            node for node in ctx.scope.nodes if type(node) is nodes.Attribute and node.name == spelled
        ]
        for node in (*ctx.scope.uses.get(spelled, ()), *attributes):
            call = ctx.scope.parents.get(node)
            callee = ctx.callee(call) if isinstance(call, nodes.Call) and call.func is node else None
            if callee is None:
                return None
            if callee == key and isinstance(call, nodes.Call):
                sites.append((ctx, call))
    return sites


def passed_for(ctx: FunctionContext, value: nodes.Expr) -> Iterator[tuple[FunctionContext, nodes.Expr]]:
    """If a value is a parameter, what the calls in the file pass for it, each with its caller."""
    if isinstance(value, nodes.Name) and any(param.name == value.id for param in ctx.scope.params):
        for caller, call in call_sites(ctx.db, ctx.key) or ():
            if given := caller.arguments(call, ctx.key).get(value.id):
                yield caller, given
