"""Try a stated condition on a recorded call, without running any of the user's code.

Only operators, some builtins and some methods of builtin values are worked out. For anything else,
and for a value that was not kept, there is no answer.
"""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from liftls.trace.calls import RecordedValue

_MOST_STEPS = 5000
_LARGEST = 1 << 256
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod, ast.Pow: operator.pow,
    ast.USub: operator.neg, ast.UAdd: operator.pos, ast.Not: operator.not_,
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le,
    ast.Gt: operator.gt, ast.GtE: operator.ge,
    ast.In: lambda item, items: item in items, ast.NotIn: lambda item, items: item not in items,
}  # fmt: skip
BUILTINS: dict[str, Any] = {
    builtin.__name__: builtin
    for builtin in (
        len, abs, min, max, sum, sorted, all, any, isinstance, bool, int, float, str, list, tuple, set, dict
    )
}  # fmt: skip
_MATH = {"isfinite": math.isfinite, "isnan": math.isnan, "isinf": math.isinf, "isclose": math.isclose}
_METHODS = frozenset({
    "startswith", "endswith", "lower", "upper", "strip", "isdigit", "isalpha", "isalnum", "islower",
    "isupper", "count", "keys", "values", "get",
})  # fmt: skip


class Undecidable(Exception):
    """The answer depends on something that is not at hand."""


class _Unseen:
    """A value that was not kept. It is not None, and may have a known length."""

    def __init__(self, size: int | None) -> None:
        self._size = size

    def __len__(self) -> int:
        if self._size is None:
            raise Undecidable
        return self._size


class Instance(_Unseen):
    """An object of which only some fields are known."""

    def __init__(self, fields: Mapping[str, RecordedValue | Instance]) -> None:
        super().__init__(None)
        self.fields = fields


def _value(recorded: RecordedValue | Instance) -> object:
    if isinstance(recorded, Instance):
        return recorded
    return recorded.plain if recorded.text else _Unseen(recorded.size)


def holds(
    condition: str, values: Mapping[str, RecordedValue | Instance], other: Callable[[str], object]
) -> bool | None:
    """Evaluate a condition, or None if that fails. `other` looks up other names, or raises `Undecidable`."""

    def look_up(name: str) -> object:
        return _value(values[name]) if name in values else other(name)

    try:
        return bool(_Evaluator(look_up).of(_parsed(condition), {}))
    except (Undecidable, ArithmeticError, LookupError, TypeError, ValueError, SyntaxError, RecursionError):
        return None


@lru_cache(maxsize=256)
def _parsed(text: str) -> ast.expr:
    return ast.parse(f"({text})", mode="eval").body


class _Evaluator:
    def __init__(self, look_up: Callable[[str], object]) -> None:
        self._look_up, self._steps = look_up, 0

    def of(self, node: ast.expr, bound: Mapping[str, object]) -> Any:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise Undecidable
        match node:
            case ast.Constant():
                return node.value
            case ast.Name():
                return bound[node.id] if node.id in bound else self._look_up(node.id)
            case ast.Attribute() if isinstance(holder := self.of(node.value, bound), Instance):
                return _value(holder.fields[node.attr])
            case ast.Tuple() | ast.List() | ast.Set():
                make = {ast.Tuple: tuple, ast.List: list, ast.Set: set}[type(node)]
                return make(self._seen(item, bound) for item in node.elts)
            case ast.BoolOp():
                for operand in node.values:
                    if bool(value := self.of(operand, bound)) == isinstance(node.op, ast.Or):
                        break
                return value
            case ast.IfExp():
                return self.of(node.body if self.of(node.test, bound) else node.orelse, bound)
            case ast.UnaryOp():
                return _OPERATORS[type(node.op)](self.of(node.operand, bound))
            case ast.BinOp():
                return _arithmetic(self._seen(node.left, bound), node.op, self._seen(node.right, bound))
            case ast.Compare():
                operands = [node.left, *node.comparators]
                steps = zip(operands, node.ops, operands[1:], strict=False)
                return all(self._compared(*step, bound) for step in steps)
            case ast.Subscript():
                return self._seen(node.value, bound)[self._seen(node.slice, bound)]
            case ast.Slice():
                return slice(
                    *(limit and self._seen(limit, bound) for limit in (node.lower, node.upper, node.step))
                )
            case ast.GeneratorExp(generators=[loop]) | ast.ListComp(generators=[loop]):
                return list(self._items(node.elt, loop, bound))
            case ast.Call(keywords=[]):
                called = self._callable(node.func, bound)
                given = self.of if called is len else self._seen
                return called(*[given(argument, bound) for argument in node.args])
        raise Undecidable

    def _seen(self, node: ast.expr, bound: Mapping[str, object]) -> Any:
        if isinstance(value := self.of(node, bound), _Unseen):
            raise Undecidable
        return value

    def _compared(self, left: ast.expr, op: ast.cmpop, right: ast.expr, bound: Mapping[str, object]) -> Any:
        if not isinstance(op, ast.Is | ast.IsNot):
            return _OPERATORS[type(op)](self._seen(left, bound), self._seen(right, bound))
        # Recording a value loses its identity, except for these singletons.
        if not isinstance(other := self.of(right, bound), bool | None):
            raise Undecidable
        return (self.of(left, bound) is other) == isinstance(op, ast.Is)

    def _items(
        self, item: ast.expr, loop: ast.comprehension, bound: Mapping[str, object]
    ) -> Iterator[object]:
        if not isinstance(loop.target, ast.Name):
            raise Undecidable
        for value in self._seen(loop.iter, bound):
            inner = {**bound, loop.target.id: value}
            if all(self.of(test, inner) for test in loop.ifs):
                yield self._seen(item, inner)

    def _callable(self, node: ast.expr, bound: Mapping[str, object]) -> Any:
        if not isinstance(node, ast.Attribute):
            called = self._seen(node, bound)
            if called not in BUILTINS.values():
                raise Undecidable
            return called
        holder = self._seen(node.value, bound)
        if holder is math:
            return _MATH[node.attr]
        if node.attr not in _METHODS or not hasattr(holder, node.attr):
            raise Undecidable
        return getattr(holder, node.attr)


def _arithmetic(left: Any, op: ast.operator, right: Any) -> object:
    """Apply an operator, within bounds, since a condition in a file must not stall the server."""
    is_numbers = all(isinstance(side, int | float) and not abs(side) > _LARGEST for side in (left, right))
    if isinstance(op, ast.Add) or (is_numbers and not (isinstance(op, ast.Pow) and right > 64)):
        return _OPERATORS[type(op)](left, right)
    raise Undecidable
