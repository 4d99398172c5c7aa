"""Tests after which a value is known to be harmless."""

from __future__ import annotations

import re
from collections.abc import Callable

from liftls.analysis.library import words
from liftls.analysis.taint.values import Value
from liftls.analysis.view import View
from liftls.model import code

# A pattern that can match anything validates nothing.
_PERMISSIVE = re.compile(r"(?<!\\)\.[*+{]|\\S|\[\^")


def validated(
    view: View, test: code.Expr, holds: bool, value_of: Callable[[code.Expr], Value]
) -> code.Expr | None:
    """The expression that is harmless once `test` came out as `holds`."""
    match test:
        case code.Compare(operands=(inner, code.Const(value=None)), ops=("is" | "is not" as op,)):
            if isinstance(inner, code.Name):
                return inner if holds == (op == "is") else None
            return validated(view, inner, holds == (op == "is not"), value_of)
        case code.Compare(operands=(left, right), ops=(op,)) if op in (
            ("in", "==") if holds else ("not in", "!=")
        ):
            if not value_of(right).taints:
                return _checked(left)
            return _checked(right) if op in ("==", "!=") and not value_of(left).taints else None
        case code.Walrus():
            return validated(view, test.value, holds, value_of)
        case code.Call() if holds:
            return _validated_by_call(view, test, value_of)
    return None


def _validated_by_call(
    view: View, call: code.Call, value_of: Callable[[code.Expr], Value]
) -> code.Expr | None:
    if call.name in words("harmless-tests") and isinstance(call.func, code.Attr):
        return _checked(call.func.value)
    if call.name == "isinstance" and len(call.args) == 2:
        return call.args[0].value if code.names_in(call.args[1]) <= {"int", "float", "bool"} else None
    if call.name not in ("fullmatch", "match") or not call.args:
        return None
    if view.called(call) in ("re.fullmatch", "re.match"):
        pattern = value_of(call.args[0].value).text
        is_whole = call.name == "fullmatch" or pattern.endswith(("$", r"\Z"))
        return call.argument(1, "string") if is_whole and not _PERMISSIVE.search(pattern) else None
    return call.args[0].value if view.called(call).startswith("re.compile()") else None


def _checked(node: code.Expr) -> code.Expr:
    """`name.lower()` vouches for `name`, and so does `name.replace("_", "")`."""
    while isinstance(node, code.Call) and isinstance(node.func, code.Attr):
        dropped = node.argument(0)
        drops_harmless = isinstance(dropped, code.Str) and dropped.value in ("_", "-", ".")
        if node.name not in ("lower", "upper", "strip", "casefold") and not drops_harmless:
            break
        node = node.func.value
    return node
