"""Evaluate expressions whose value is plain from the code, without running any of it."""

from __future__ import annotations

import operator
from collections.abc import Callable
from enum import Enum
from typing import Any, Final

from liftls.db.queries import Database, Query
from liftls.semantic.inputs import Symbol, members
from liftls.semantic.symbols import slot_bindings
from liftls.syntax import nodes


class Unknown(Enum):
    """The type of `UNKNOWN`. It is an enum so that its member is still itself after pickling."""

    UNKNOWN = "unknown"


UNKNOWN: Final[object] = Unknown.UNKNOWN
Lookup = Callable[[nodes.Expr], object]

_COMPARISONS: dict[str, Callable[[Any, Any], object]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "in": lambda item, container: item in container,
    "not in": lambda item, container: item not in container,
}
_ARITHMETIC: dict[str, Callable[[Any, Any], object]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
}
_FUNCTIONS: dict[str, Callable[[Any], object]] = {"len": len, "abs": abs, "bool": bool, "float": float}
_LARGEST = 10**18
_LONGEST = 10_000


def evaluate(node: nodes.Expr, lookup: Lookup = lambda node: UNKNOWN) -> object:
    """The value of `node`, or `UNKNOWN`. `lookup` values what this cannot; displays become tuples."""
    try:
        return _evaluate(node, lookup)
    except (ArithmeticError, TypeError, ValueError):
        return UNKNOWN


def truth(node: nodes.Expr, lookup: Lookup = lambda node: UNKNOWN) -> bool | None:
    """Whether a test holds, which can be known even where one side of `and` or `or` is not."""
    if isinstance(node, nodes.BoolOp):
        deciding = node.op == "or"
        sides = truth(node.left, lookup), truth(node.right, lookup)
        return deciding if deciding in sides else None if None in sides else not deciding
    if isinstance(node, nodes.UnaryOp) and node.op == "not":
        inner = truth(node.operand, lookup)
        return None if inner is None else not inner
    value = evaluate(node, lookup)
    return None if value is UNKNOWN else bool(value)


def _evaluate(node: nodes.Expr, lookup: Lookup) -> object:
    match node:
        case nodes.Constant():
            return node.value
        case nodes.Str(value=str(text)):
            return text.encode("latin-1") if node.is_bytes else text
        case nodes.Name() | nodes.Attribute():
            return lookup(node)
        case nodes.Display():
            items = tuple([_evaluate(item, lookup) for item in node.items])
            return UNKNOWN if any(item is UNKNOWN for item in items) else items
        case nodes.UnaryOp(op="not") | nodes.Compare():
            return _test(node, lookup)
        case nodes.UnaryOp(op="-") if isinstance(value := _evaluate(node.operand, lookup), int | float):
            return -value
        case nodes.BinOp() if node.op in _ARITHMETIC:
            # The right side comes first: a long chain nests to the left, and one unknown operand settles it.
            right = _evaluate(node.right, lookup)
            return UNKNOWN if right is UNKNOWN else arithmetic(_evaluate(node.left, lookup), node.op, right)
        case nodes.BoolOp() if (left := _evaluate(node.left, lookup)) is not UNKNOWN:
            return left if bool(left) == (node.op == "or") else _evaluate(node.right, lookup)
        case nodes.IfExp() if (holds := truth(node.test, lookup)) is not None:
            return _evaluate(node.body if holds else node.orelse, lookup)
        case nodes.Call(func=nodes.Name(id=name), args=(nodes.Arg(star="", value=only),)) if (
            name in _FUNCTIONS
        ):
            value = _evaluate(only, lookup)
            return UNKNOWN if value is UNKNOWN else _FUNCTIONS[name](value)
    return lookup(node)


def arithmetic(left: object, op: str, right: object) -> object:
    if all(isinstance(side, int | float) and abs(side) < _LARGEST for side in (left, right)):
        return (
            _ARITHMETIC[op](left, right)
            if op in ("+", "-", "*") or (op in _ARITHMETIC and right)
            else UNKNOWN
        )
    if op == "+" and isinstance(left, str) and isinstance(right, str) and len(left) + len(right) < _LONGEST:
        return left + right
    return UNKNOWN


def _test(node: nodes.Expr, lookup: Lookup) -> object:
    if not isinstance(node, nodes.Compare):
        holds = truth(node, lookup)
        return UNKNOWN if holds is None else holds
    values = [_evaluate(operand, lookup) for operand in node.operands]
    results = [
        compare(left, op, right) for left, op, right in zip(values, node.ops, values[1:], strict=False)
    ]
    return False if False in results else UNKNOWN if UNKNOWN in results else True


def compare(left: object, op: str, right: object) -> object:
    if left is UNKNOWN or right is UNKNOWN:
        return UNKNOWN
    if op in _COMPARISONS:
        try:
            return bool(_COMPARISONS[op](left, right))
        except (TypeError, ValueError):
            return UNKNOWN
    is_singleton = any(side is None or isinstance(side, bool) for side in (left, right))
    return (left is right) == (op == "is") if is_singleton else UNKNOWN


@Query
def _slot_value(db: Database, slot: Symbol) -> tuple[str, object] | None:
    scopes = slot_bindings(db, slot)
    if len(members(db, slot)) != 1 or len(scopes) != 1 or len(scopes[0][1]) != 1:
        return None
    here, ((statement, value),) = scopes[0]
    if value is None or not isinstance(statement, nodes.Assign):
        return None

    def sibling(node: nodes.Expr) -> object:
        bindings = here.scope.bindings.get(node.id, []) if isinstance(node, nodes.Name) else []
        return evaluate(bindings[0].value) if len(bindings) == 1 and bindings[0].value else UNKNOWN

    result = evaluate(value, sibling)
    # With the text of the value, 1, 1.0 and True count as different results.
    return None if result is UNKNOWN else (repr(result), result)


def slot_constant(db: Database, slot: Symbol) -> object:
    """The value of a module's or class's name that is assigned once, to a constant."""
    found = _slot_value(db, slot)
    return found[1] if found else UNKNOWN
