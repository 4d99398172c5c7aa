"""What an operation raises if a parameter has a witness's value."""

from __future__ import annotations

import re
from functools import partial

from liftls.analyses.crashes.witnesses import NUMBERS, Counterexample, declared_types
from liftls.semantic.constants import UNKNOWN, evaluate
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes

PATH_NAME = re.compile(
    r"(?:path|dir|directory|folder|file|name|root|base|home|url|key|stem|cwd)\W*$", re.IGNORECASE
)
_A_SEQUENCE = re.compile(
    r"(?:[^s]s|list|seq|sequence|array|arr|stack|queue|data|text|string|str|name|path|line|word|\b\w)$"
)
_COUNTERS = ("len", "sum", "int", "float", "abs", "round", "hash", "ord")

# What each variable holds under the witness; `UNKNOWN` if it depends on it in some other way.
Known = dict[str, object]


def look_up(state: Known, node: nodes.Expr) -> object:
    return state.get(node.id, UNKNOWN) if isinstance(node, nodes.Name) else UNKNOWN


def value_of(node: nodes.Expr, state: Known) -> object:
    """The value of an expression that depends on the witness."""
    return evaluate(node, partial(look_up, state)) if nodes.names_in(node) & state.keys() else UNKNOWN


def is_none(node: nodes.Expr, state: Known) -> bool:
    return look_up(state, node) is None


def _is_empty(node: nodes.Expr | None, state: Known) -> bool:
    return node is not None and look_up(state, node) == ()


class FailingOperations:
    def __init__(self, ctx: FunctionContext, param: nodes.Param, witness: Counterexample) -> None:
        self._ctx, self._param, self._witness = ctx, param, witness

    def exception(self, node: nodes.Expr | nodes.AugAssign, state: Known) -> str | None:
        """What the operation at `node` itself raises under the witness."""
        if self._witness == "none":
            exception = self._on_none(node, state)
            return exception if exception and not self._may_be_correlated(node) else None
        match node:
            case (
                nodes.BinOp(op="/" | "//" | "%", left=left, right=right)
                | nodes.AugAssign(op="/" | "//" | "%", target=left, value=right)
            ):
                if value_of(right, state) == 0 and self._is_arithmetic(node, left, right):
                    return "ZeroDivisionError"
            case nodes.Subscript() if _is_empty(node.value, state) and evaluate(node.index) in (0, -1):
                return "IndexError" if self._is_sequence(node) else None
            case nodes.Call():
                called, first = self._ctx.called(node), node.argument(0)
                if (
                    called == "builtins.divmod"
                    and len(node.args) == 2
                    and value_of(node.args[1].value, state) == 0
                ):
                    return "ZeroDivisionError"
                only_key = all(arg.keyword == "key" for arg in node.args[1:])
                if (
                    called in ("builtins.max", "builtins.min", "random.choice")
                    and only_key
                    and _is_empty(first, state)
                ):
                    return "IndexError" if called == "random.choice" else "ValueError"
                if node.name == "pop" and not node.args and isinstance(node.func, nodes.Attribute):
                    return "IndexError" if _is_empty(node.func.value, state) else None
        return None

    def _may_be_correlated(self, node: nodes.Node) -> bool:
        """Whether another condition may imply a test for None, so that the case cannot arise."""
        scope, name = self._ctx.scope, self._param.name
        tests = [
            outer.left if isinstance(outer, nodes.BoolOp) else outer.test
            for outer in scope.ancestors(node)
            if isinstance(outer, nodes.BoolOp | nodes.If | nodes.IfExp | nodes.While)
        ]
        parents = (scope.parents[use] for use in scope.uses[name])
        is_tested = any(
            isinstance(parent, nodes.Compare | nodes.If | nodes.IfExp | nodes.BoolOp | nodes.UnaryOp)
            for parent in parents
        )
        return is_tested and any(name not in nodes.names_in(test) for test in tests)

    def _on_none(self, node: nodes.Node, state: Known) -> str | None:
        match node:
            case nodes.Attribute() if is_none(node.value, state) and not hasattr(None, node.name):
                return "AttributeError"
            case nodes.Subscript(value=used) | nodes.Call(func=used) if is_none(used, state):
                return "TypeError"
            case nodes.Call(name="len", args=(only,)) if is_none(only.value, state):
                return "TypeError"
            case nodes.BinOp(op="+" | "-" | "*" | "/" | "//" | "**"):
                return "TypeError" if is_none(node.left, state) or is_none(node.right, state) else None
            case nodes.Compare(operands=(left, right), ops=(op,)):
                sides = (right,) if op.endswith("in") else (left, right) if op[0] in "<>" else ()
                return "TypeError" if any(is_none(side, state) for side in sides) else None
            case nodes.Name() if is_none(node, state):
                loop = self._ctx.scope.parents.get(node)
                return "TypeError" if isinstance(loop, nodes.For) and loop.iter is node else None
        return None

    def _is_arithmetic(
        self, node: nodes.BinOp | nodes.AugAssign, left: nodes.Expr, right: nodes.Expr
    ) -> bool:
        """Whether an operator computes a number: `/` also joins paths, and `%` also formats strings."""
        ctx, parent = self._ctx, self._ctx.scope.parents.get(node)
        first = left
        while isinstance(first, nodes.BinOp):
            if isinstance(first.right, nodes.Str):
                return False
            first = first.left
        if isinstance(first, nodes.Str) or isinstance(ctx.constant(first), str | bytes):
            return False
        is_computed = getattr(left, "op", "/") != "/" or (
            isinstance(left, nodes.Call) and left.name in _COUNTERS
        )
        if node.op == "//" or is_computed or isinstance(evaluate(left, ctx.constant), int | float):
            return True
        if node.op == "%":
            is_used_as_number = isinstance(
                parent, nodes.BinOp | nodes.Compare | nodes.If | nodes.Subscript | nodes.UnaryOp
            )
            declared = {
                name
                for param in ctx.params
                if param.name == nodes.dotted(left)
                for name in declared_types(ctx, param)
            }
            if declared & {"str", "bytes"}:
                return False
            is_short = len(ctx.text(right)) == 1 == len(ctx.text(left))
            return is_used_as_number or bool(declared & NUMBERS) or is_short
        if self._param.annotation or not isinstance(right, nodes.Name):
            return True
        is_object = isinstance(parent, nodes.Attribute) or isinstance(
            getattr(parent, "right", None), nodes.Str
        )
        return not (
            is_object
            or PATH_NAME.search(right.id)
            or PATH_NAME.search(ctx.text(getattr(first, "func", first)))
        )

    def _is_sequence(self, node: nodes.Subscript) -> bool:
        """Whether a value is declared or used as a list or a string. `x[0]` alone may read a record."""
        if self._param.annotation or self._param.stars:
            return True
        scope = self._ctx.scope
        parents = [scope.parents[use] for use in scope.uses[self._param.name]]
        if any(
            isinstance(parent, nodes.Attribute)
            and not any(hasattr(cls, parent.name) for cls in (list, str, bytes))
            for parent in parents
        ):
            return False
        indices = [
            evaluate(parent.index)
            for parent in parents
            if isinstance(parent, nodes.Subscript) and not isinstance(parent.index, nodes.Slice)
        ]
        is_sliced = any(isinstance(getattr(parent, "index", None), nodes.Slice) for parent in parents)
        is_measured = any(
            isinstance(parent, nodes.For | nodes.Loop)
            or getattr(scope.parents.get(parent), "name", "") == "len"
            for parent in parents
        )
        has_sign = is_sliced or is_measured or -1 in indices or _A_SEQUENCE.search(self._param.name)
        return bool(has_sign) and all(index in (0, -1, UNKNOWN) for index in indices)
