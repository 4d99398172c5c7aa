"""Which names stand for a client's request."""

from __future__ import annotations

import re

from liftls.analyses.taint.domain.taints import Origin
from liftls.analyses.taint.domain.values import CLEAN, Value, untrusted
from liftls.analyses.taint.sources.declarations import declared_class
from liftls.analyses.taint.sources.frameworks import uses_web_framework
from liftls.analyses.taint.sources.handlers import handler_of
from liftls.db.queries import Database, FileFact
from liftls.models.library import tables, words
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import imported_names, keys, text_of
from liftls.syntax import nodes


def request_certainty(ctx: FunctionContext, param: nodes.Param) -> bool | None:
    """None if a parameter is no request. Otherwise whether more than its name shows that it is one."""
    if (handler := handler_of(ctx)) and param.name in handler.requests:
        return True
    is_named = param.name in ("request", "req")
    if not (is_named or (param.annotation and uses_web_framework(ctx))):
        return None
    declared = declared_class(ctx, param.annotation)
    name = declared.name if declared and not declared.path else ""
    if name.partition(".")[0] in words("web-frameworks") and name.endswith(("Request", "WebSocket")):
        return True
    if not is_named or name in tables().names:
        return None
    return (param.name == "request" or ctx.params == (param,)) and uses_web_framework(ctx)


def outer_request_certainty(ctx: FunctionContext, node: nodes.Expr) -> bool | None:
    """The same for a name that is no local variable, or for an attribute."""
    if isinstance(node, nodes.Attribute):
        is_request = node.name == "request" and nodes.dotted(node.value) in words("request-holders")
        return uses_web_framework(ctx) if is_request else None
    if not isinstance(node, nodes.Name) or node.id not in _request_names(ctx.db, ctx.key.path):
        return None
    ref = ctx.resolve_wide(node)
    if not ref or ref.path or ref.name not in words("request-objects"):
        return None
    return ref.name != "request" or uses_web_framework(ctx)


@FileFact
def _request_names(db: Database, path: str) -> frozenset[str]:
    """The names that a file may have for a framework's global request."""
    if words("request-objects").isdisjoint(imported_names(db, path)):
        return frozenset(["request"])
    texts = "".join(text_of(db, key) for key in keys(db, path))
    return frozenset(["request", *re.findall(r"request as (\w+)", texts)])


def request_value(node: nodes.Node, name: str, is_sure: bool, otherwise: Value = CLEAN) -> Value:
    """`otherwise` is what it is besides, while nothing but its name speaks for a request."""
    found = untrusted(
        Origin.REQUEST if is_sure else Origin.MAYBE_REQUEST, name, node, "{} is the client's request"
    )
    return found if is_sure else Value((*otherwise.taints, *found.taints))
