"""Loops that add to, or take from, the container that they go through."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from liftls.analyses.crashes.mismatches.builtin_types import hinted
from liftls.analyses.crashes.origins.library import value_behind
from liftls.analyses.crashes.scenarios.carriers import path_of
from liftls.analyses.crashes.scenarios.walk import iterated
from liftls.analyses.exceptions import is_caught
from liftls.semantic.context import FunctionContext
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes

_VIEWS = ("items", "keys", "values")


class Change(NamedTuple):
    loop: nodes.For
    statement: nodes.Stmt
    # A list skips items where the others raise.
    is_list: bool
    is_by_position: bool = False


def changes(ctx: FunctionContext) -> Iterator[Change]:
    for loop in ctx.scope.nodes:
        if type(loop) is not nodes.For or loop.is_async:
            continue
        yield from _shifting(ctx, loop)
        source, view = loop.iter, ""
        if type(source) is nodes.Call and source.name in _VIEWS and type(source.func) is nodes.Attribute:
            view, source = source.name, source.func.value
        if (
            not (path := path_of(source))
            or ctx.scope.source.count(path.rpartition(".")[2], loop.header_end, loop.end) == 0
        ):
            continue
        if ctx.receiver and path == ctx.receiver.name:  # Its own `keys` may give a list.
            continue
        inner = (
            node for statement in loop.body for node in nodes.walk(statement) if isinstance(node, nodes.Stmt)
        )
        if any(
            binder is not loop and nodes.contains(loop, binder)
            for binder, _ in ctx.scope.bindings.get(path, ())
        ):
            continue
        for statement in inner:
            if (how := _change(ctx, loop, statement, path, view)) and _goes_on(ctx, loop, statement):
                cls = hinted(ctx, source) or hinted(ctx, value_behind(ctx, source), False)
                if cls or view or how == "remove" or (how != "store" and "." not in path):
                    is_list = cls == "list" or (not cls and not view and how == "remove")
                    if not (is_list and how == "store") and not is_caught(
                        ctx, loop.iter, Ref("builtins.RuntimeError")
                    ):
                        yield Change(loop, statement, is_list)
                        break


def _shifting(ctx: FunctionContext, loop: nodes.For) -> Iterator[Change]:
    """A list that loses items by the positions which a loop has counted upwards, even in a copy."""
    counter, position = loop.iter, nodes.dotted(nodes.items_of(loop.target)[0])
    if (
        type(counter) is not nodes.Call
        or counter.name not in ("enumerate", "range")
        or len(counter.args) != 1
    ):
        return
    if "del " not in (text := ctx.scope.source[loop.start : loop.end]) or "reversed" in text:
        return
    for statement in nodes.walk(loop):
        if type(statement) is nodes.Delete and type(item := statement.target) is nodes.Subscript:
            is_own = nodes.dotted(item.index) == position and path_of(item.value) == path_of(
                iterated(counter)
            )
            if is_own and position and path_of(item.value) and _goes_on(ctx, loop, statement):
                yield Change(loop, statement, True, is_by_position=True)
                return


def _change(ctx: FunctionContext, loop: nodes.For, statement: nodes.Stmt, path: str, view: str) -> str | None:
    """The name of the method that changes the container's size, or `store` or `del`."""
    own = nodes.dotted(nodes.items_of(loop.target)[0])
    match statement:
        case nodes.Delete(target=nodes.Subscript(value=holder)) if path_of(holder) == path:
            return "del" if not _is_put_back(ctx, statement, path) else None
        case nodes.Assign(targets=(nodes.Subscript(value=holder, index=key),)) if path_of(holder) == path:
            is_derived = isinstance(key, nodes.BinOp | nodes.Str | nodes.Call) and own in nodes.names_in(key)
            return "store" if is_derived and view != "values" else None
        case nodes.ExprStmt(value=nodes.Call() as call) | nodes.Assign(value=nodes.Call() as call):
            is_on_it = type(call.func) is nodes.Attribute and path_of(call.func.value) == path
            takes = (
                call.name in ("remove", "discard", "pop")
                and call.args
                and nodes.names_in(call.args[0]) & nodes.names_in(loop.target)
            )
            if is_on_it and (takes or call.name == "add") and not _is_put_back(ctx, statement, path):
                return call.name
    return None


def _is_put_back(ctx: FunctionContext, statement: nodes.Stmt, path: str) -> bool:
    """Whether an entry only gets another key, so that the size stays."""
    targets = (target for other in ctx.scope.block_of(statement) for target in getattr(other, "targets", ()))
    return any(type(target) is nodes.Subscript and path_of(target.value) == path for target in targets)


def _goes_on(ctx: FunctionContext, loop: nodes.For, statement: nodes.Stmt) -> bool:
    """Whether no block around a statement leaves the loop after it."""
    for node in (statement, *ctx.scope.ancestors(statement)):
        if node is loop:
            return True
        block = ctx.scope.block_of(node) if isinstance(node, nodes.Stmt) else ()
        later = (part for other in block if other.start > node.start for part in nodes.walk(other))
        if any(
            isinstance(part, nodes.Return | nodes.Raise) or getattr(part, "word", "") == "break"
            for part in later
        ):
            return False
    return False
