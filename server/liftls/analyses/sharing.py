"""Whether code outside a scope can reach one of its variables."""

from __future__ import annotations

from liftls.semantic.calls.graph import mentions
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import keys


def is_used_elsewhere(ctx: FunctionContext, name: str) -> bool:
    """Whether another definition or run of statements in the file mentions the global `name`."""
    others = (
        FunctionContext(ctx.db, key).scope
        for key in keys(ctx.db, ctx.key.path)
        if key != ctx.key and name in mentions(ctx.db, key)
    )
    return any(not scope.node or name not in scope.bindings or name in scope.outer_names for scope in others)
