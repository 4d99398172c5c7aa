"""What may change a scenario's value, check it or end the run, out of the walk's sight."""

from __future__ import annotations

import re
from typing import Literal

from liftls.analyses.crashes.scenarios.values import Bad
from liftls.models.library import words
from liftls.semantic import classes
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import name_parts, text_of
from liftls.semantic.symbols import Ref
from liftls.source.lines import line_end
from liftls.syntax import nodes
from liftls.syntax.facts import Key

_MAY_STOP = re.compile(r"\b(?:raise|assert|exit|abort)\b")
_CALLS_METHOD = re.compile(r"\b(?:self|cls)\.\w+\(|\bsetattr\(|__dict__|\bsuper\(")
_READERS = ("get", "keys", "values", "items", "copy", "count", "index")


def is_harmless(ctx: FunctionContext, call: nodes.Call) -> bool:
    """Whether a call neither changes nor checks what it is given."""
    if call.name in words("reporting-calls") or call.name in ("join", "format", "iter", "next"):
        return True
    name = ctx.called(call)
    return name in words("pure-functions") or name.rpartition(".")[0] in words("pure-functions")


def may_change(ctx: FunctionContext, node: nodes.Expr) -> bool:
    """Whether the code around an expression may add to the container that it is, then or later."""
    parent = ctx.scope.parents.get(node)
    outer = ctx.scope.parents.get(parent) if parent else None
    if type(parent) is nodes.Attribute:
        is_read = parent.name in _READERS or parent.name in words("pure-methods") or parent.name == "sort"
        return not is_read
    if type(parent) is nodes.Arg:
        return not (parent.star or (type(outer) is nodes.Call and is_harmless(ctx, outer)))
    if type(parent) is nodes.Subscript:
        return parent.value is node and parent in getattr(outer, "targets", ())
    return isinstance(parent, nodes.Display | nodes.Pair | nodes.Yield)


def may_set(ctx: FunctionContext, holder: nodes.Expr, path: str, bad: Bad) -> bool:
    """Whether the code around an object may set or check what `path` reaches through it."""
    parent = ctx.scope.parents.get(holder)
    outer = ctx.scope.parents.get(parent) if parent else None
    if type(parent) is nodes.Arg:
        return type(outer) is nodes.Call and (
            outer.name in ("hasattr", "getattr") or not is_harmless(ctx, outer)
        )
    if type(parent) is nodes.Subscript:
        is_stored = parent.value is holder and parent in getattr(outer, "targets", ())
        return is_stored and not isinstance(parent.index, nodes.Str | nodes.Constant)
    if type(parent) is not nodes.Attribute:
        return isinstance(
            parent, nodes.Assign | nodes.AugAssign | nodes.WithItem | nodes.Display | nodes.Pair
        )
    if type(outer) is not nodes.Call or outer.func is not parent or parent.name in _READERS:
        return False
    if not (text := callee_text(ctx, outer)):
        return True
    field = re.split(r"\W+", path.rstrip("']"))[-1]
    return bad == "unset" or field in text or bool(_CALLS_METHOD.search(text))


def is_intercepted(ctx: FunctionContext, target: nodes.Attribute) -> bool:
    """Whether a property's setter may store something else than it is given."""
    owner = ctx.definition.owner
    is_own = owner and ctx.receiver and nodes.dotted(target.value) == ctx.receiver.name
    return bool(owner and is_own and classes.property_of(ctx.db, Ref(owner, ctx.key.path), target.name))


def callee_text(ctx: FunctionContext, call: nodes.Call) -> str:
    ref = ctx.resolve_wide(call.func)
    return text_of(ctx.db, Key(ref.path, ref.name)) if ref and ref.path else ""


def ending_of(ctx: FunctionContext, statement: nodes.ExprStmt) -> Literal["returns", "unsure", "exits"]:
    """Of a statement that is not known to exit. A call that ends a branch may be there to do that."""
    value = statement.value.value if type(statement.value) is nodes.Await else statement.value
    if type(value) is not nodes.Call or ctx.scope.block_of(statement)[-1:] != (statement,):
        return "returns"
    text = callee_text(ctx, value)
    if not words("exiting-words").isdisjoint(name_parts(value.name)) or _is_parser_error(value):
        return "exits" if not text or re.search(r"exit|fail|raise", text.partition(":\n")[2]) else "unsure"
    if text:
        return "unsure" if _MAY_STOP.search(text) or "error" in name_parts(value.name) else "returns"
    is_plain = value.name in words("reporting-calls") or value.name in words("mutators") or ctx.called(value)
    return "returns" if is_plain else "unsure"


def _is_parser_error(call: nodes.Call) -> bool:
    """`error` of anything but a logger."""
    holder = nodes.dotted(getattr(call.func, "value", None)) or ""
    return call.name == "error" and "log" not in holder.lower()


def can_raise(step: nodes.Node) -> bool:
    """Whether a step does something that is known to fail now and then."""
    if isinstance(step, nodes.Raise | nodes.Import | nodes.WithItem):
        return True
    return not isinstance(step, nodes.Compound) and any(
        part.name not in words("infallible")
        if type(part) is nodes.Call
        else isinstance(part, nodes.Await | nodes.Yield)
        or (type(part) is nodes.Subscript and type(part.index) is not nodes.Slice)
        or getattr(part, "op", "") in ("/", "//")
        for part in nodes.walk(step)
    )


def is_type_ignored(ctx: FunctionContext, node: nodes.Node) -> bool:
    """Whoever has told a type checker to pass over a line has thought about it."""
    return "type: ignore" in ctx.scope.source[node.end : line_end(ctx.scope.source, node.end)]
