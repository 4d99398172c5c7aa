"""What a function's callers pass: only constants, or the option that makes a call a sink."""

from __future__ import annotations

from liftls.analyses.taint.domain.arguments import Condition, holds_for
from liftls.analyses.taint.sinks.hits import plain_value
from liftls.db.queries import Database, Query
from liftls.models.library import tables, words
from liftls.semantic import symbols
from liftls.semantic.calls.graph import callers_of, calls_to, referrers_of
from liftls.semantic.calls.sites import bind
from liftls.semantic.constants import UNKNOWN
from liftls.semantic.context import FunctionContext
from liftls.semantic.roles import is_private_name, role
from liftls.syntax import nodes
from liftls.syntax.facts import Key

Seen = set[tuple[Key, str]]


def is_switched_on(db: Database, key: Key, condition: Condition) -> bool:
    """Whether some caller passes the constant that a condition wants, perhaps through other functions."""
    pending = [(key, condition.name, condition.path)]
    for callee, name, path in pending:
        for caller, site in calls_to(db, callee):
            for formal, actual in bind(db, site).pairs:
                is_option = formal.name == name and path in ((), (actual.keyword,))
                if not (is_option and actual.value):
                    continue
                ctx = FunctionContext(db, actual.home or caller)
                if (passed := nodes.dotted(actual.value) or "") not in [p.name for p in ctx.scope.params]:
                    if holds_for(condition.option, plain_value(ctx, actual.value)) == condition.wanted:
                        return True
                elif (further := (ctx.key, passed, ())) not in pending:
                    pending.append(further)
    return False


@Query
def only_gets_constants(db: Database, parameter: tuple[Key, str]) -> bool:
    key, name = parameter
    binder = symbols.binder_of(db, FunctionContext(db, key).definition, name)
    return binder is not None and _parameter_is_constant(FunctionContext(db, binder.key), name, set())


def _parameter_is_constant(ctx: FunctionContext, name: str, seen: Seen) -> bool:
    kind = role(ctx.db, ctx.key)
    is_private = is_private_name(ctx.function.name.id) or ctx.definition.enclosing is not None
    # With no caller in sight, the callers are somewhere else.
    if (
        not is_private
        or kind.active_decorator
        or not callers_of(ctx.db, ctx.key)
        or referrers_of(ctx.db, ctx.key)
    ):
        return False
    for caller, site in calls_to(ctx.db, ctx.key):
        binding = bind(ctx.db, site)
        for actual in (
            *(actual for formal, actual in binding.pairs if formal.name == name),
            *binding.unpacked,
        ):
            if not actual.value or not _is_constant(
                FunctionContext(ctx.db, actual.home or caller), actual.value, seen
            ):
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
            return any(
                sanitiser.validates for sanitiser in ctx.model(node, tables().sanitisers.by_name) or ()
            ) or (ctx.called(node) in ("builtins.len", "builtins.bool", "builtins.round", "builtins.range"))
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
    parents = (ctx.scope.parents.get(use) for use in ctx.scope.uses.get(node.id, ()))
    if any(isinstance(parent, nodes.Attribute) and parent.name in words("mutators") for parent in parents):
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
