"""Recognise code that is written for Windows, whose shell does not understand POSIX quoting."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal

from liftls.models.library import tables, words
from liftls.semantic import symbols
from liftls.semantic.constants import UNKNOWN, compare, evaluate
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Symbol, definition, keys, members
from liftls.syntax import nodes
from liftls.syntax.facts import Scope

System = Literal["windows", "linux"]

_TEXT_METHODS = ("lower", "upper", "casefold", "startswith")
_MOST_NAMES = 3


def is_on_windows(ctx: FunctionContext, node: nodes.Node) -> bool:
    """Whether the tests on the way to `node` rule out Linux, and do not rule out Windows."""
    conditions = list(_conditions(ctx.scope, node))
    own = ctx.scope.node
    if own and re.search(r"\bif\b", ctx.scope.source[: own.start]):  # The definition may be conditional.
        for key in keys(ctx.db, ctx.key.path):
            outer = definition(ctx.db, key).scope
            for inner in outer.nested if outer.source == ctx.scope.source else ():
                if inner.node and nodes.contains(inner.node, own):
                    conditions += _conditions(outer, inner.node)

    def is_reached(system: System) -> bool:
        values = ((_value(ctx, test, system, 0), holds) for test, holds in conditions)
        return all(value is UNKNOWN or bool(value) == holds for value, holds in values)

    return not is_reached("linux") and is_reached("windows")


def _conditions(scope: Scope, node: nodes.Node) -> Iterator[tuple[nodes.Expr, bool]]:
    """The tests around a node and the early exits ahead of it, each with the outcome that leads to it."""
    for inner in (node, *scope.ancestors(node)):
        outer = scope.parents.get(inner)
        if isinstance(outer, nodes.If) and inner is not outer.test:
            yield outer.test, inner in outer.body
        elif isinstance(outer, nodes.IfExp) and inner is not outer.test:
            yield outer.test, inner is outer.body
        for earlier in scope.block_of(inner) if isinstance(inner, nodes.Stmt) else ():
            if earlier is inner:
                break
            if isinstance(earlier, nodes.Assert):
                yield earlier.test, True
            elif isinstance(earlier, nodes.If) and isinstance(earlier.body[-1], nodes.Return | nodes.Raise):
                yield earlier.test, False


def _value(ctx: FunctionContext, node: nodes.Expr, system: System, depth: int) -> object:
    def of(part: nodes.Expr) -> object:
        return _value(ctx, part, system, depth)

    match node:
        case nodes.UnaryOp(op="not"):
            return UNKNOWN if (value := of(node.operand)) is UNKNOWN else not value
        case nodes.BoolOp():
            sides, deciding = (of(node.left), of(node.right)), node.op == "or"
            if any(side is not UNKNOWN and bool(side) == deciding for side in sides):
                return deciding
            return UNKNOWN if UNKNOWN in sides else not deciding
        case nodes.Compare(operands=(left, right), ops=(op,)):
            return compare(of(left), op, of(right))
        case nodes.Subscript(
            index=nodes.Slice(lower=None, upper=nodes.Constant(value=int(length)), step=None)
        ):
            return text[:length] if isinstance(text := of(node.value), str) else UNKNOWN
        case nodes.Call(func=nodes.Attribute(name=method, value=holder)) if method in _TEXT_METHODS:
            text, given = of(holder), [of(arg.value) for arg in node.args]
            try:
                return getattr(text, method)(*given) if isinstance(text, str) else UNKNOWN
            except TypeError:
                return UNKNOWN
        case nodes.Call(args=()):
            return _named(ctx, node.func, system, depth)
        case nodes.Name() | nodes.Attribute():
            return _named(ctx, node, system, depth)
    return evaluate(node)


def _named(ctx: FunctionContext, node: nodes.Expr, system: System, depth: int) -> object:
    name = (nodes.dotted(node) or "").rpartition(".")[2]
    if name.strip("_").lower() in words("windows-flags"):
        return system == "windows"
    if platform := tables().platforms.get(ctx.library_name(node)):
        return getattr(platform, system)
    if not isinstance(node, nodes.Name) or depth >= _MOST_NAMES:
        return UNKNOWN
    binder = symbols.binder_of(ctx.db, ctx.definition, name)
    slot = Symbol(ctx.key.path, "", name)
    owners = [binder.key] if binder else [member.key for member in members(ctx.db, slot)]
    if len(owners) != 1:
        return UNKNOWN
    owner = FunctionContext(ctx.db, owners[0])
    bindings = owner.scope.bindings.get(name, [])
    value = bindings[0].value if len(bindings) == 1 else None
    return _value(owner, value, system, depth + 1) if value else UNKNOWN
