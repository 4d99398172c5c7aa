"""Recognise code that is written for Windows, whose shell does not understand POSIX quoting."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal

from liftls.analysis import names
from liftls.analysis.constants import UNKNOWN, compare, evaluate
from liftls.analysis.inputs import Slot, definition, keys, members
from liftls.analysis.library import tables, words
from liftls.analysis.view import View
from liftls.model import code
from liftls.model.facts import Scope

System = Literal["windows", "linux"]

_TEXT_METHODS = ("lower", "upper", "casefold", "startswith")
_MOST_NAMES = 3


def is_on_windows(view: View, node: code.Node) -> bool:
    """Whether the tests on the way to `node` rule out Linux, and do not rule out Windows."""
    conditions = list(_conditions(view.scope, node))
    own = view.scope.node
    if own and re.search(r"\bif\b", view.scope.source[: own.start]):  # The definition may be conditional.
        for key in keys(view.db, view.key.path):
            outer = definition(view.db, key).scope
            for inner in outer.nested if outer.source == view.scope.source else ():
                if inner.node and code.contains(inner.node, own):
                    conditions += _conditions(outer, inner.node)

    def is_reached(system: System) -> bool:
        values = ((_value(view, test, system, 0), holds) for test, holds in conditions)
        return all(value is UNKNOWN or bool(value) == holds for value, holds in values)

    return not is_reached("linux") and is_reached("windows")


def _conditions(scope: Scope, node: code.Node) -> Iterator[tuple[code.Expr, bool]]:
    """The tests around a node and the early exits ahead of it, each with the outcome that leads to it."""
    for inner in (node, *scope.ancestors(node)):
        outer = scope.parents.get(inner)
        if isinstance(outer, code.If) and inner is not outer.test:
            yield outer.test, inner in outer.body
        elif isinstance(outer, code.IfExp) and inner is not outer.test:
            yield outer.test, inner is outer.body
        for earlier in scope.block_of(inner) if isinstance(inner, code.Stmt) else ():
            if earlier is inner:
                break
            if isinstance(earlier, code.Assert):
                yield earlier.test, True
            elif isinstance(earlier, code.If) and isinstance(earlier.body[-1], code.Return | code.Raise):
                yield earlier.test, False


def _value(view: View, node: code.Expr, system: System, depth: int) -> object:
    def of(part: code.Expr) -> object:
        return _value(view, part, system, depth)

    match node:
        case code.UnaryOp(op="not"):
            return UNKNOWN if (value := of(node.operand)) is UNKNOWN else not value
        case code.BoolOp():
            sides, deciding = (of(node.left), of(node.right)), node.op == "or"
            if any(side is not UNKNOWN and bool(side) == deciding for side in sides):
                return deciding
            return UNKNOWN if UNKNOWN in sides else not deciding
        case code.Compare(operands=(left, right), ops=(op,)):
            return compare(of(left), op, of(right))
        case code.Index(index=code.Slice(lower=None, upper=code.Const(value=int(length)), step=None)):
            return text[:length] if isinstance(text := of(node.value), str) else UNKNOWN
        case code.Call(func=code.Attr(name=method, value=holder)) if method in _TEXT_METHODS:
            text, given = of(holder), [of(arg.value) for arg in node.args]
            try:
                return getattr(text, method)(*given) if isinstance(text, str) else UNKNOWN
            except TypeError:
                return UNKNOWN
        case code.Call(args=()):
            return _named(view, node.func, system, depth)
        case code.Name() | code.Attr():
            return _named(view, node, system, depth)
    return evaluate(node)


def _named(view: View, node: code.Expr, system: System, depth: int) -> object:
    name = (code.dotted(node) or "").rpartition(".")[2]
    if name.strip("_").lower() in words("windows-flags"):
        return system == "windows"
    if platform := tables().platforms.get(view.library_name(node)):
        return getattr(platform, system)
    if not isinstance(node, code.Name) or depth >= _MOST_NAMES:
        return UNKNOWN
    binder = names.binder_of(view.db, view.definition, name)
    slot = Slot(view.key.path, "", name)
    owners = [binder.key] if binder else [member.key for member in members(view.db, slot)]
    if len(owners) != 1:
        return UNKNOWN
    owner = View(view.db, owners[0])
    bindings = owner.scope.bindings.get(name, [])
    value = bindings[0].value if len(bindings) == 1 else None
    return _value(owner, value, system, depth + 1) if value else UNKNOWN
