"""Operators whose operands are of builtin types that cannot meet."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from liftls.analyses.crashes.mismatches.builtin_types import SAMPLES, hinted, is_surely, may_not_run
from liftls.analyses.exceptions import is_caught
from liftls.semantic.context import FunctionContext
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes

_OPERATORS: dict[str, Callable[[Any, Any], object]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "//": operator.floordiv,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip


class Clash(NamedTuple):
    node: nodes.Node
    op: str
    # Each operand with the name of its class.
    sides: tuple[tuple[nodes.Expr, str], tuple[nodes.Expr, str]]


def clashes(ctx: FunctionContext) -> Iterator[Clash]:
    for node in ctx.scope.nodes:
        if type(node) is nodes.BinOp:
            left, op, right = node.left, node.op, node.right
        elif type(node) is nodes.AugAssign:
            left, op, right = node.target, node.op, node.value
        elif type(node) is nodes.Compare:
            left, op, right = node.operands[0], node.ops[0], node.operands[1]
        else:
            continue
        if op not in _OPERATORS or not (second := hinted(ctx, right)) or not (first := hinted(ctx, left)):
            continue
        if _can_meet(first, op, second) or (type(node) is nodes.AugAssign and first == "list"):
            continue
        is_sure = is_surely(ctx, left, first) and is_surely(ctx, right, second)
        if (
            is_sure
            and not may_not_run(ctx, node, set())
            and not is_caught(ctx, node, Ref("builtins.TypeError"))
        ):
            yield Clash(node, op, ((left, first), (right, second)))


def _can_meet(first: str, op: str, second: str) -> bool:
    # What is declared a `float` may be an `int`.
    left, right = (SAMPLES["int" if cls == "float" else cls] for cls in (first, second))
    try:
        _OPERATORS[op](left, right)
    except TypeError:
        return False
    return True
