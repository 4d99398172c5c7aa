"""Which calls never return, and which code can run."""

from __future__ import annotations

from liftls.models.library import words
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes


def never_returns(ctx: FunctionContext, call: nodes.Call) -> bool:
    """Whether a call certainly raises or exits."""
    return ctx.called(call) in words("exits")


def is_reachable(ctx: FunctionContext, node: nodes.Node) -> bool:
    """Whether some path leads from the function's start to a statement or expression."""
    for inner in (node, *ctx.scope.ancestors(node)):
        block = ctx.scope.block_of(inner) if isinstance(inner, nodes.Stmt) else ()
        for earlier in block:
            if earlier is inner:
                break
            call = earlier.value if isinstance(earlier, nodes.ExprStmt) else None
            if isinstance(earlier, nodes.Return | nodes.Raise) or (
                isinstance(call, nodes.Call) and never_returns(ctx, call)
            ):
                return False
    return True
