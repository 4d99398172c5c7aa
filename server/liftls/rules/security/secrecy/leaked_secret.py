"""A password or a key is written to a log, or sent in a response.

It goes by the value's name, such as `password` or `api_key`. A part of the value, or what a function makes of
it, is not reported. In a response only these count: a row's password, the application's secret key, and the
whole environment.

Example:

    log.info("login of %s with %s", name, password)

Use instead:

    log.info("login of %s", name)

There is no fill.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from liftls.analyses.taint.sources.declarations import word_of
from liftls.analyses.taint.sources.handlers import handler_of
from liftls.analyses.taint.stores.writes import instance_model
from liftls.data.hole import Hole
from liftls.models.library import words
from liftls.rules.security.findings import Advice, Subjects, medium, plain_hole
from liftls.semantic.constants import UNKNOWN
from liftls.semantic.context import FunctionContext
from liftls.semantic.secrets import has_hint, is_secret_name, name_of, words_of
from liftls.syntax import nodes

RULE = medium("leaked-secret", 532)
EVERY_SCOPE = True
_ADVICE = Advice(
    "",
    "leave it out",
    "Leave secrets out of logs and responses, or show only their last characters.",
    "no secret may be logged or sent",
)
_LOGGER = re.compile(r"(?i)_*(?:\w+_)?(?:log|logger|logging|getLogger)")
_HOLDERS = (
    nodes.FormattedValue | nodes.StrToken | nodes.Str | nodes.BinOp | nodes.Display | nodes.Dict | nodes.Arg
)
_PLAIN_CALLS = (
    "format",
    "str",
    "repr",
    "dict",
    "jsonify",
    "dumps",
    "JsonResponse",
    "JSONResponse",
    "HttpResponse",
    "Response",
    "json_response",
)
# These are often the names or the ids of secrets.
_VAGUE = ("secret", "access_key", "aws_access_key")


def detect(ctx: FunctionContext) -> Iterator[Hole]:
    if not has_hint(ctx.scope.source) and "environ" not in ctx.scope.source:
        return
    subjects = Subjects(RULE)
    for call in ctx.scope.calls:
        if call.name in words("log-methods") and _LOGGER.fullmatch(
            word_of(getattr(call.func, "value", None))
        ):
            shown = (part for arg in call.args for part in _shown(arg) if _is_secret(ctx, part))
            for node in islice(shown, 1):
                yield plain_hole(
                    ctx,
                    RULE,
                    _ADVICE,
                    subjects.of(ctx.text(node)),
                    node,
                    f"{ctx.quote(call.func)} writes {ctx.quote(node)} to the log",
                )
    handler = handler_of(ctx)
    for result in ctx.scope.returned if handler and handler.routes else ():
        for node in islice((part for part in _shown(result) if _is_private(ctx, part)), 1):
            yield plain_hole(
                ctx,
                RULE,
                _ADVICE,
                subjects.of(ctx.text(node)),
                node,
                f"this response has {ctx.quote(node)} in it",
            )


def _shown(node: nodes.Node) -> Iterator[nodes.Expr]:
    """The values that are written out whole."""
    if isinstance(node, nodes.Pair):
        yield from _shown(node.value)
    elif isinstance(node, nodes.Call) and node.name in _PLAIN_CALLS:
        yield from (part for arg in node.args for part in _shown(arg))
    elif isinstance(node, _HOLDERS):
        yield from (part for child in nodes.children(node) for part in _shown(child))
    elif isinstance(node, nodes.Expr):
        yield node


def _is_secret(ctx: FunctionContext, node: nodes.Expr) -> bool:
    name = name_of(node)
    return is_secret_name(name) and words_of(name) not in _VAGUE and ctx.constant(node) is UNKNOWN


def _is_private(ctx: FunctionContext, node: nodes.Expr) -> bool:
    name = name_of(node)
    if isinstance(node, nodes.Attribute) and name in ("password", "password_hash", "hashed_password"):
        return instance_model(ctx, node.value) is not None
    return (
        name.lower() == "secret_key"
        and type(node) is not nodes.Name
        and bool(re.search("config|settings|app", ctx.text(node)))
    ) or nodes.dotted(node) == "os.environ"
