"""The forward analysis that follows the paths which can run: none goes on after a call that never returns."""

from __future__ import annotations

from typing import TypeVar

from liftls.flow.forward import Exit as Exit
from liftls.flow.forward import ForwardAnalysis, Reach
from liftls.flow.forward import bound_names as bound_names
from liftls.flow.no_return import dead_ends
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes

S = TypeVar("S")


class Flow(ForwardAnalysis[S]):
    def __init__(self, ctx: FunctionContext) -> None:
        super().__init__(ctx)
        self.dead_ends = dead_ends(ctx.db, ctx.key)


class _Reach(Reach, Flow[bool]):
    pass


def falls_through(ctx: FunctionContext) -> bool:
    """Whether a function can end without `return` or `raise`."""
    return _Reach(ctx).block(ctx.scope.body, True) is not None


def always_raises(ctx: FunctionContext, block: nodes.Block) -> bool:
    reach = _Reach(ctx)
    end = reach.block(block, True)
    return end is None and all(isinstance(statement, nodes.Raise) for statement, _ in reach.exits)
