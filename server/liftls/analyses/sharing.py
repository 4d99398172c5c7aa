"""Whether code outside a scope can reach one of its variables."""

from __future__ import annotations

from liftls.semantic.calls.mentions import definitions_spelling
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Symbol, definition, members


def is_used_elsewhere(ctx: FunctionContext, name: str) -> bool:
    """Whether another definition or run of statements in the file mentions the global `name`."""
    db, path = ctx.db, ctx.key.path
    binders = [
        key for _, key in members(db, Symbol(path, "", name)) if name in definition(db, key).scope.uses
    ]
    others = (
        definition(db, key).scope
        for key in [*definitions_spelling(db, path, name), *binders]
        if key != ctx.key
    )
    return any(not scope.node or name not in scope.bindings or name in scope.outer_names for scope in others)
