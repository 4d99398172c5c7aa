"""The tests that stand between a function's start and one of its statements."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from liftls.models.library import words
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes


def premises(ctx: FunctionContext, node: nodes.Node) -> Iterator[tuple[nodes.Expr, bool]]:
    """The outcomes of tests without which `node` is not reached, innermost first."""
    inner = node
    for outer in (*ctx.scope.ancestors(node), None):
        if isinstance(inner, nodes.Stmt):
            for earlier in ctx.scope.block_of(inner):
                if earlier is inner:
                    break
                yield from _survived(earlier)
        match outer:
            case nodes.If() if inner is not outer.test:
                yield outer.test, inner in outer.body
            case nodes.While() if inner in outer.body:
                yield outer.test, True
            case nodes.IfExp() if inner is not outer.test:
                yield outer.test, inner is outer.body
            case nodes.BoolOp() if inner is outer.right:
                yield outer.left, outer.op == "and"
        inner = outer or inner


def _survived(statement: nodes.Stmt) -> Iterator[tuple[nodes.Expr, bool]]:
    if isinstance(statement, nodes.Assert):
        yield statement.test, True
    elif isinstance(statement, nodes.If) and _leaves(statement.body):
        yield statement.test, False
        for one in statement.orelse:
            yield from _survived(one)
    elif isinstance(statement, nodes.If) and _leaves(statement.orelse):
        yield statement.test, True


def _leaves(block: nodes.Block) -> bool:
    match block[-1:]:
        case (nodes.Return() | nodes.Raise() | nodes.Keyword(word="break" | "continue"),):
            return True
        case (nodes.If(body=body, orelse=orelse),):
            return _leaves(body) and _leaves(orelse)
    return False


def guards(ctx: FunctionContext, statement: nodes.Raise) -> list[nodes.Node]:
    """What decides on a `raise`: the nearest test, the block that failed, or the cases that it follows."""
    parent = ctx.scope.parents.get(statement)
    if isinstance(parent, nodes.If):
        return [parent.test]
    if isinstance(parent, nodes.ExceptHandler):
        return list(nodes.blocks_of(ctx.scope.parents[parent])[0])
    return [] if parent else [test for test, _ in premises(ctx, statement)]


def deciders(ctx: FunctionContext, node: nodes.Node) -> list[nodes.Expr]:
    """The tests and the loops' sources on which it depends whether `node` runs, and how often."""
    around = (one for one in ctx.scope.ancestors(node) if isinstance(one, nodes.Compound))
    found = (getattr(one, "test", None) or getattr(one, "iter", None) for one in around)
    return [one for one in found if one]


def is_filled(ctx: FunctionContext, name: str) -> bool:
    """Whether something may be put into the object that a variable holds."""
    parents, uses = ctx.scope.parents, ctx.scope.uses.get(name, ())
    is_empty = any(_is_empty(one.value) for one in ctx.scope.bindings[name])
    return any(
        (_is_mutation(ctx, use) and getattr(parents[use], "name", "") != "pop")
        or (is_empty and isinstance(parents[use], nodes.Arg | nodes.Attribute))
        for use in uses
    )


def _is_empty(value: nodes.Expr | None) -> bool:
    match value:
        case nodes.Display(items=()) | nodes.Dict(pairs=()) | nodes.Call(func=nodes.Name(), args=()):
            return True
    return False


def is_rebound(ctx: FunctionContext, name: str, since: int, use: nodes.Node) -> bool:
    """Whether a variable may be assigned between an offset and a use."""
    binders = (one.node for one in ctx.scope.bindings.get(name, ()))
    return _any_between(ctx, (one for one in binders if not isinstance(one, nodes.Param)), since, use)


def is_changed(ctx: FunctionContext, name: str, since: int, use: nodes.Node) -> bool:
    """The same for the variable or any part of it."""
    mutations = (one for one in ctx.scope.uses.get(name, ()) if _is_mutation(ctx, one))
    return is_rebound(ctx, name, since, use) or _any_between(ctx, mutations, since, use)


def _any_between(ctx: FunctionContext, changes: Iterable[nodes.Node], since: int, use: nodes.Node) -> bool:
    if not (ends := [one.header_end if isinstance(one, nodes.Compound) else one.end for one in changes]):
        return False
    until = max([use.start, *(loop.end for loop in ctx.scope.loops_around(use) if loop.start >= since)])
    return any(since <= end <= until for end in ends)


def _is_mutation(ctx: FunctionContext, use: nodes.Name) -> bool:
    parents = ctx.scope.parents
    part = parents[use]
    above = parents.get(part)
    is_assigned = part in getattr(above, "targets", ()) or part is getattr(above, "target", None)
    return is_assigned or (isinstance(part, nodes.Attribute) and part.name in words("mutators"))
