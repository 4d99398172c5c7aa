"""Path conditions: the outcomes of tests without which a piece of code is not reached."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes


class Condition(NamedTuple):
    test: nodes.Expr
    outcome: bool


def path_conditions(ctx: FunctionContext, node: nodes.Node) -> list[Condition]:
    """Those that hold on every path to `node`, nearest first. Their variables may have changed since."""
    return [Condition(*found) for found in _conditions(ctx, node)]


def _conditions(ctx: FunctionContext, node: nodes.Node) -> Iterator[tuple[nodes.Expr, bool]]:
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
