"""Whether a private function's parameter only ever holds constants."""

from __future__ import annotations

from liftls.db.queries import Database, Query
from liftls.models.library import tables, words
from liftls.semantic import symbols
from liftls.semantic.calls.graph import call_sites
from liftls.semantic.constants import UNKNOWN
from liftls.semantic.context import FunctionContext
from liftls.semantic.roles import is_private_name, role
from liftls.syntax import nodes
from liftls.syntax.facts import Key

Seen = set[tuple[Key, str]]


@Query
def only_gets_constants(db: Database, parameter: tuple[Key, str]) -> bool:
    key, name = parameter
    binder = symbols.binder_of(db, FunctionContext(db, key).definition, name)
    return binder is not None and _parameter_is_constant(FunctionContext(db, binder.key), name, set())


def _parameter_is_constant(ctx: FunctionContext, name: str, seen: Seen) -> bool:
    kind = role(ctx.db, ctx.key)
    is_private = is_private_name(ctx.function.name.id) or ctx.definition.enclosing is not None
    # With no caller in sight, the callers are somewhere else.
    sites = call_sites(ctx.db, ctx.key) if is_private and not kind.active_decorator else None
    if not sites:
        return False
    param = next(one for one in ctx.scope.params if one.name == name)
    for caller, call in sites:
        if param.stars or any(arg.star for arg in call.args):
            passed = [arg.value for arg in call.args]
        else:
            passed = [one] if (one := caller.arguments(call, ctx.key).get(name)) else []
        if not all(_is_constant(caller, value, seen) for value in passed):
            return False
    return True


def _is_constant(ctx: FunctionContext, node: nodes.Node, seen: Seen) -> bool:
    match node:
        case nodes.Name():
            return _variable_is_constant(ctx, node, seen)
        case nodes.Attribute():
            return ctx.constant(node) is not UNKNOWN or node.name.startswith("__")
        case nodes.IfExp():
            return _is_constant(ctx, node.body, seen) and _is_constant(ctx, node.orelse, seen)
        case nodes.Call():
            return any(one.validates for one in ctx.model(node, tables().sanitisers.by_name) or ()) or (
                ctx.called(node) in ("builtins.len", "builtins.bool", "builtins.round", "builtins.range")
            )
        case nodes.Await() | nodes.Yield() | nodes.Lambda():
            return False
    return all(_is_constant(ctx, part, seen) for part in nodes.children(node))


def _variable_is_constant(ctx: FunctionContext, node: nodes.Name, seen: Seen) -> bool:
    binder = symbols.binder_of(ctx.db, ctx.definition, node.id)
    if binder is None:
        return ctx.constant(node) is not UNKNOWN
    if (binder.key, node.id) in seen:
        return True
    seen.add((binder.key, node.id))
    ctx = FunctionContext(ctx.db, binder.key)
    holders = (ctx.scope.parents.get(use) for use in ctx.scope.uses.get(node.id, ()))
    if any(isinstance(holder, nodes.Attribute) and holder.name in words("mutators") for holder in holders):
        return False
    for statement, value in ctx.scope.bindings[node.id]:
        if isinstance(statement, nodes.Param):
            is_constant = statement in ctx.params and _parameter_is_constant(ctx, node.id, seen)
        else:
            source = statement.iter if isinstance(statement, nodes.For | nodes.Loop) else value
            source = source or getattr(statement, "value", None)
            is_constant = source is not None and _is_constant(ctx, source, seen)
        if not is_constant:
            return False
    return True
