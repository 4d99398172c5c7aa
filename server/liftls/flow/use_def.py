"""Use-def chains: which bindings of a variable a use of it may see."""

from __future__ import annotations

from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.syntax.facts import Binding


def reaching(ctx: FunctionContext, use: nodes.Name) -> list[Binding]:
    """Those of `ctx.scope.bindings[use.id]` that may give `use` its value, in their order there."""
    scope = ctx.scope
    around, loops = set(scope.ancestors(use)), scope.loops_around(use)
    found: list[Binding] = []
    for binder, value in scope.bindings.get(use.id, ()):
        if isinstance(binder, nodes.ExceptHandler):
            if binder in around:
                found = [Binding(binder, value)]
        elif binder.end <= use.start:
            is_certain = isinstance(binder, nodes.Assign) and any(
                one in around for one in scope.block_of(binder)
            )
            found = [*([] if is_certain else found), Binding(binder, value)]
        elif any(nodes.contains(loop, binder) for loop in loops):
            found.append(Binding(binder, value))
    return found
