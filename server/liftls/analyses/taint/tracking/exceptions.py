"""The text that an exception carries to its handler, by the exception's class."""

from __future__ import annotations

from collections.abc import Mapping

from liftls.analyses.taint.domain.facts import TEXT
from liftls.analyses.taint.domain.values import DICT, Value, mixed
from liftls.plain import replace
from liftls.semantic import symbols
from liftls.semantic.context import FunctionContext
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes

# The variable that holds it. Its entries are by class.
IN_FLIGHT = "?raised"


def raised_by(ctx: FunctionContext, node: nodes.Raise, seen: Mapping[nodes.Node, Value]) -> Value | None:
    call = node.exception
    cls = ctx.resolve_wide(call.func) if isinstance(call, nodes.Call) else None
    if not (cls and isinstance(call, nodes.Call)):
        return None
    return in_flight(cls, mixed(seen[arg.value] for arg in call.args))


def in_flight(cls: Ref, message: Value) -> Value:
    return Value(kind=DICT, entries={cls: message.flat().cleaned([TEXT])})


def caught_by(ctx: FunctionContext, handler: nodes.ExceptHandler, raised: Value) -> dict[object, Value]:
    named = [ctx.resolve_wide(node) for node in nodes.items_of(handler.type)] if handler.type else [None]
    takes_all = any(not cls or cls.name in ("builtins.Exception", "builtins.BaseException") for cls in named)
    return {
        cls: message
        for cls, message in raised.entries.items()
        if takes_all
        or (isinstance(cls, Ref) and any(ancestor in named for ancestor in symbols.mro_wide(ctx.db, cls)))
    }


def escaping(ctx: FunctionContext, node: nodes.Node, raised: Value) -> Value:
    """What no handler around a node catches."""
    tries = (
        outer
        for outer in ctx.scope.ancestors(node)
        if isinstance(outer, nodes.Try) and node.end <= outer.body[-1].end
    )
    caught = {cls for outer in tries for handler in outer.handlers for cls in caught_by(ctx, handler, raised)}
    return replace(
        raised, entries={cls: message for cls, message in raised.entries.items() if cls not in caught}
    )
