"""Origins in a client's request, whose text may be anything."""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analyses.crashes.scenarios.reach import Reach
from liftls.analyses.crashes.scenarios.values import Origin
from liftls.analyses.taint.sources.frameworks import frameworks
from liftls.analyses.taint.sources.handlers import handler_of, is_input
from liftls.analyses.taint.sources.requests import outer_request_certainty, request_certainty
from liftls.models.library import words
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes

_NOTE = "comes from the client"


def client_origins(ctx: FunctionContext, reach: Reach) -> Iterator[Origin]:
    if not frameworks(ctx.db, ctx.key.path):
        return
    handler = handler_of(ctx)
    for param in ctx.params if handler else ():
        is_text = param.annotation is None or nodes.names_in(param.annotation) <= {"str", "Optional"}
        if (
            is_input(param, handler)
            and is_text
            and not _is_described(param)
            and reach.of_path(param.name, "malformed")
        ):
            yield Origin("malformed", "client", param, _NOTE, param.name)
    for node in ctx.scope.nodes:
        if (
            type(node) is nodes.Attribute
            and node.name in words("request-data")
            and _is_request(ctx, node.value)
        ):
            data = _text_in(ctx, node)
            if data and reach.of_node(data, "malformed"):
                yield Origin("malformed", "client", data, _NOTE, inputs=(data,))


def _is_described(param: nodes.Param) -> bool:
    """Whether a pattern may stand in its default, as in `Query(pattern=...)`."""
    return type(param.default) is nodes.Call and param.default.argument(None, "pattern", "regex") is not None


def _is_request(ctx: FunctionContext, node: nodes.Expr) -> bool:
    param = next((param for param in ctx.params if param.name == nodes.dotted(node)), None)
    if param is None:
        return nodes.dotted(node) not in ctx.scope.bindings and bool(outer_request_certainty(ctx, node))
    return bool(request_certainty(ctx, param))


def _text_in(ctx: FunctionContext, part: nodes.Attribute) -> nodes.Expr | None:
    """The widest expression that takes an entry, or all the text, out of a part of a request."""
    parents = ctx.scope.parents
    node: nodes.Expr = part
    while True:
        parent = parents.get(node)
        call = parents.get(parent) if type(parent) is nodes.Attribute and parent.name == "get" else parent
        if type(parent) is nodes.Subscript and parent.value is node:
            if getattr(parent.index, "value", None) in words("server-variables"):
                return None
            node = parent
        elif type(call) is nodes.Call and call.func in (node, parent):
            if call.argument(None, "type"):
                return None
            node = call
        elif type(parent) is nodes.Await:
            node = parent
        else:
            # The pattern of a route may let only digits through.
            return None if part.name in ("match_info", "view_args", "path_params") else node
