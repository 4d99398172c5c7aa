"""Sinks that are known by the shape of the code around them.

Their calls are too common to track wherever they stand, or they are no calls at all. `models/security` has a
`[[shape]]` for each.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from liftls.analyses.taint.domain import patterns
from liftls.analyses.taint.domain.backtracking import slow_text
from liftls.analyses.taint.domain.facts import SQL
from liftls.analyses.taint.sinks.forms import takes_value
from liftls.analyses.taint.sources.declarations import assigned, word_of
from liftls.analyses.taint.sources.frameworks import frameworks, has_clients, packages
from liftls.analyses.taint.sources.handlers import handler_of
from liftls.analyses.taint.stores.reads import library_name, made_model, queried_model
from liftls.analyses.taint.templates.renderings import Rendering, renderings
from liftls.db.queries import Database, Transient
from liftls.models.library import tables, words
from liftls.models.schema import Shape
from liftls.semantic.constants import evaluate
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.syntax.facts import Key

MATCHERS = ("match", "fullmatch", "search", "findall", "finditer", "sub", "subn", "split")
_FRAME = re.compile(r"(?i)(?:^|_)(?:df|dataframe|frame)\d*(?:_|$)")


class Shaped(NamedTuple):
    sink: Shape
    operands: tuple[nodes.Expr, ...]
    rendering: Rendering | None = None


Found = Iterator[tuple[str, nodes.Expr | None]]


@Transient
def shaped_sinks(db: Database, key: Key) -> Mapping[nodes.Node, Shaped]:
    """By the expression at which each is reported."""
    ctx, shapes = FunctionContext(db, key), tables().shapes
    found: dict[nodes.Node, Shaped] = {}
    for node, name, operand in _all_shapes(ctx):
        earlier = found[node].operands if node in found else ()
        found[node] = Shaped(shapes[name], (*earlier, operand))
    for node, rendering in renderings(ctx):
        found[node] = Shaped(shapes["template"], rendering.operands, rendering)
    return found


def _all_shapes(ctx: FunctionContext) -> Iterator[tuple[nodes.Node, str, nodes.Expr]]:
    source = ctx.scope.source
    for call in ctx.scope.calls:
        if call.args and (find := _BY_NAME.get(call.name) or _by_form(call)):
            yield from (
                (call, name, operand)
                for name, operand in find(ctx, call)
                if operand and not _is_literal(operand)
            )
    if (
        "globals()[" in source
        or "text/html" in source
        or "MEDIA_HTML" in source
        or "Allow-Credentials" in source
    ):
        yield from _in_statements(ctx)


def _is_literal(node: nodes.Expr) -> bool:
    return type(node) is nodes.Constant or (type(node) is nodes.Str and node.value is not None)


def _by_form(call: nodes.Call) -> Callable[[FunctionContext, nodes.Call], Found] | None:
    if call.args[-1].star == "**":
        return _unpacked
    if call.name.endswith("Response"):
        return _own_response
    return _git_command if word_of(getattr(call.func, "value", None)) == "git" else None


def _is_prefixed(ctx: FunctionContext, name: nodes.Expr | None) -> bool:
    """Whether the program adds to a name, as in `"do_" + verb`, which makes a list of what may be chosen."""
    name = (assigned(ctx, name) or (ctx, name))[1] if isinstance(name, nodes.Name) else name
    return isinstance(name, nodes.BinOp | nodes.Str) or (
        isinstance(name, nodes.Call) and name.name == "format"
    )


def _is_called(ctx: FunctionContext, node: nodes.Expr) -> bool:
    return any(
        type(call := ctx.scope.parents.get(use)) is nodes.Call and call.func is use
        for use in _uses(ctx, node)
    )


def _uses(ctx: FunctionContext, node: nodes.Expr) -> Sequence[nodes.Expr]:
    """An expression itself, or the uses of the variable that it is assigned to."""
    match ctx.scope.parents.get(node):
        case nodes.Assign(targets=(nodes.Name(id=name),)):
            return ctx.scope.uses.get(name, ())
    return [node]


def _attribute(ctx: FunctionContext, call: nodes.Call) -> Found:
    name = call.argument(1)
    if name and not _is_literal(name) and not _is_prefixed(ctx, name) and has_clients(ctx.db, ctx.key.path):
        is_sent = handler_of(ctx) is not None and any(
            isinstance(ctx.scope.statement_of(use), nodes.Return) and not _is_in_query(ctx, use)
            for use in _uses(ctx, call)
            if use in ctx.scope.parents
        )
        if call.name == "setattr":
            yield "assigned name", name
        elif is_sent or _is_called(ctx, call):
            yield "attribute name", name


def _is_in_query(ctx: FunctionContext, node: nodes.Node) -> bool:
    return any(word_of(outer) in words("query-methods") for outer in ctx.scope.ancestors(node))


def _entry(ctx: FunctionContext, call: nodes.Call) -> Found:
    if word_of(getattr(call.func, "value", None)) == "globals" and not _is_prefixed(ctx, call.argument(0)):
        yield "attribute name", call.argument(0)


def _unpacked(ctx: FunctionContext, call: nodes.Call) -> Found:
    is_candidate = call.name in words("row-writers") or call.name[:1].isupper()
    if is_candidate and word_of(call.args[-1].value) != "kwargs" and made_model(ctx, call):
        yield "fields", call.args[-1].value


def _update(ctx: FunctionContext, call: nodes.Call) -> Found:
    receiver = getattr(call.func, "value", None)
    if word_of(receiver) == "__dict__" or (isinstance(receiver, nodes.Call) and queried_model(ctx, receiver)):
        yield "fields", call.args[-1].value if not call.args[-1].keyword else None


def _frame_query(ctx: FunctionContext, call: nodes.Call) -> Found:
    if isinstance(call.func, nodes.Attribute):
        kind = ctx.resolve_wide(receiver := call.func.value)
        is_named = _FRAME.search(word_of(receiver)) or (
            word_of(receiver) == "data" and "pandas" in packages(ctx.db, ctx.key.path)
        )
        if kind.name.startswith("pandas.") if kind and not kind.path else is_named:
            yield "frame expression", call.argument(0, "expr")


def _git_command(ctx: FunctionContext, call: nodes.Call) -> Found:
    """GitPython runs `repo.git.diff(a, b)` as `git diff a b`."""
    if isinstance(getattr(call.func, "value", None), nodes.Attribute):
        for arg in takewhile(
            lambda arg: getattr(arg.value, "value", None) not in ("--", "--end-of-options"), call.args
        ):
            at = call.args.index(arg)
            before = getattr(call.args[at - 1].value, "value", None) if at else None
            if not arg.keyword and not (isinstance(before, str) and takes_value(before)):
                yield "git argument", arg.value


def _sql_text(ctx: FunctionContext, call: nodes.Call) -> Found:
    """Text that goes straight to a call that runs it is reported there, where a fill can bind its values."""
    if ctx.called(call).startswith(("sqlalchemy.", "sqlmodel.")) or nodes.dotted(call.func) == "db.text":
        holders = (ctx.scope.parents.get(ctx.scope.parents.get(use, use)) for use in _uses(ctx, call))
        runs = (type(holder) is nodes.Call and tables().sinks.get("", holder.name) for holder in holders)
        if not all(sink and sink.code == SQL for sink in runs):
            yield "sql text", call.argument(0)


def pattern_of(ctx: FunctionContext, call: nodes.Call) -> tuple[str, nodes.Expr | None] | None:
    """For a call of `re` or of a compiled pattern: the constant pattern, and the text that it is tried on."""
    if not isinstance(call.func, nodes.Attribute):
        return None
    at = 1 if call.name.startswith("sub") else 0
    home, maker = ctx, call
    if nodes.dotted(call.func.value) == "re":
        at += 1
    else:
        home, made = assigned(ctx, call.func.value) or (ctx, call.func.value)
        if not (isinstance(made, nodes.Call) and nodes.dotted(made.func) == "re.compile"):
            return None
        maker = made
    given = maker.argument(0, "pattern")
    home, given = (assigned(home, given) if given else None) or (home, given)
    pattern = evaluate(given, home.constant) if given else None
    flags = maker.argument(1 if maker is not call else 2 if at == 1 else None, "flags")
    return (
        (patterns.with_flags(pattern, flags), call.argument(at, "string"))
        if isinstance(pattern, str)
        else None
    )


def _regex(ctx: FunctionContext, call: nodes.Call) -> Found:
    receiver = getattr(call.func, "value", None)
    if (
        call.name == "split" and _is_literal(call.args[0].value) and word_of(receiver) != "re"
    ) or not has_clients(ctx.db, ctx.key.path):
        return
    if call.name != "compile" and (found := pattern_of(ctx, call)):
        yield "slow pattern", found[1] if slow_text(found[0], call.name) else None
    elif nodes.dotted(receiver) == "re" and frameworks(ctx.db, ctx.key.path):
        yield "own pattern", call.argument(0, "pattern")


def _sent(ctx: FunctionContext, call: nodes.Call) -> Found:
    """An ASGI application's message."""
    if isinstance(message := call.argument(0), nodes.Dict) and "text/html" in ctx.scope.source:
        yield from (
            ("page", pair.value) for pair in message.pairs if getattr(pair.key, "value", None) == "body"
        )


def _own_response(ctx: FunctionContext, call: nodes.Call) -> Found:
    """A response class that has no model."""
    kind = call.argument(None, *words("content-type-keywords"))
    is_html = call.name == "html" or (isinstance(kind, nodes.Str) and "html" in kind.literal_text)
    is_response = word_of(getattr(call.func, "value", None)) == "Response" or call.name != "html"
    if is_html and is_response and library_name(ctx, call) not in tables().sinks.by_name:
        yield "page", call.argument(0, "text", "body", "content")


def _header(ctx: FunctionContext, call: nodes.Call) -> Found:
    if _is_origin_header(call.argument(0)) and _trusts_any(ctx, call):
        yield "allowed origin", call.argument(1)


def _trusts_any(ctx: FunctionContext, header: nodes.Node) -> bool:
    """Whether credentials are allowed, and no setting decides about the origin's header."""
    tests = (outer.test for outer in ctx.scope.ancestors(header) if isinstance(outer, nodes.If))
    return "Allow-Credentials" in ctx.scope.source and not any("self." in ctx.text(test) for test in tests)


def _is_origin_header(node: nodes.Expr | None) -> bool:
    return isinstance(node, nodes.Str) and node.literal_text.lower() == "access-control-allow-origin"


def _in_statements(ctx: FunctionContext) -> Iterator[tuple[nodes.Node, str, nodes.Expr]]:
    handler = handler_of(ctx)
    for node in ctx.scope.nodes:
        match node:
            case nodes.Subscript(value=nodes.Call(name="globals")) if not _is_prefixed(ctx, node.index):
                yield node, "attribute name", node.index
            case nodes.Assign(value=nodes.Expr() as value, targets=(target,)):
                if isinstance(target, nodes.Subscript) and _is_origin_header(target.index):
                    yield from ([(value, "allowed origin", value)] if _trusts_any(ctx, node) else ())
                elif handler and re.fullmatch(
                    r"(?:\w+\.)?resp\w*\.(?:text|body|data)", nodes.dotted(target) or ""
                ):
                    yield value, "page", value
            case nodes.Return(value=nodes.Expr() as value) | nodes.Yield(value=nodes.Expr() as value):
                if handler and handler.returns == "chunks":
                    yield value, "page", value


_BY_NAME: Mapping[str, Callable[[FunctionContext, nodes.Call], Found]] = {
    **dict.fromkeys(("getattr", "setattr"), _attribute),
    **dict.fromkeys(("query", "eval"), _frame_query),
    **dict.fromkeys(("text", "literal_column"), _sql_text),
    **dict.fromkeys((*MATCHERS, "compile"), _regex),
    **dict.fromkeys(("set_header", "add_header", "send_header", "add", "set"), _header),
    "get": _entry,
    "update": _update,
    "send": _sent,
    "html": _own_response,
}
