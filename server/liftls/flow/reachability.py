"""Which code can run, and which variables may have no value there, given the calls that never return."""

from __future__ import annotations

from liftls.db.queries import Database, Transient
from liftls.flow.cfg import graph_of, steps_of
from liftls.flow.no_return import CertainReach, dead_ends
from liftls.flow.no_return import never_returns as never_returns
from liftls.flow.use_def import UNBOUND, Chains, Use
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.syntax.facts import Key


def is_reachable(ctx: FunctionContext, node: nodes.Node) -> bool:
    """False if no path leads from the scope's start to a statement, or to the step that holds a node."""
    return not any(start <= node.start < end for start, end in _dead_spans(ctx.db, ctx.key))


def may_be_unbound(ctx: FunctionContext, use: Use) -> bool:
    """Whether, on some path to a use, this scope has given the variable no value, or has deleted it."""
    return use in _unbound_uses(ctx.db, ctx.key)


@Transient
def _dead_spans(db: Database, key: Key) -> tuple[tuple[int, int], ...]:
    ctx = FunctionContext(db, key)
    reach = CertainReach(ctx)
    reach.dead_ends = dead_ends(db, key)
    reach.block(ctx.scope.body, True)
    spans: list[tuple[int, int]] = []
    start = 0
    for step in steps_of(graph_of(db, key)):
        if step not in reach.reached:
            spans.append((spans.pop()[0] if spans and spans[-1][1] == start else start, step.end))
        start = step.end
    return tuple(spans)


@Transient
def _unbound_uses(db: Database, key: Key) -> frozenset[nodes.Node]:
    chains = Chains(FunctionContext(db, key))
    chains.dead_ends = dead_ends(db, key)
    return frozenset(use for use, bits in chains.solve().items() if bits & UNBOUND)
