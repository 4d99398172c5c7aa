"""A client's data is sent back as HTML without being escaped.

A `<script>` in the value then runs in the victim's browser. The sinks are HTML responses, the
string that a Flask view returns, `Markup` and `mark_safe`. JSON, plain text and escaping templates
are not. A [template](security.md#templates) is read for `|safe`, `autoescape off` and the places where
escaping is not enough, such as a script or the start of a link. Turning off a web application's
autoescaping is reported too.

Example:

    return f"<h1>Hello {request.args['name']}</h1>"

Use instead:

    return f"<h1>Hello {html.escape(request.args['name'])}</h1>"

The fill escapes each value where it is spliced. It is unsafe, since the value may be meant to hold
markup. There is none where escaping would not protect the value, as in a script, a style, an attribute
without quotes or a whole URL; nor where the value may be markup or bytes, or the text has other uses.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from liftls.analyses.taint.domain.facts import IN_LINK, IN_TAG, html_danger
from liftls.analyses.taint.domain.taints import Step
from liftls.analyses.taint.domain.values import GAP
from liftls.analyses.taint.sinks.hits import SinkHit
from liftls.analyses.taint.sources.handlers import handler_of
from liftls.analyses.taint.templates.terms import ESCAPED
from liftls.data.changes import Replace
from liftls.data.hole import Fill, Hole
from liftls.models.library import words
from liftls.rules.security.fills import repairs, splices
from liftls.rules.security.findings import Advice, high
from liftls.rules.security.flows import flow_holes
from liftls.rules.security.misuses import misuse_holes
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes

RULE = high("xss", 79)
EVERY_SCOPE = True
_UNPROTECTED = re.compile(
    r"""
    <(script|style)\b(?!.*</\1)
    | <(?:/?[a-z](?:[^>"']|"[^"]*"|'[^']*')*|/)?\Z  # In a tag, outside quotes.
    | \b(?:href|src|(?:form)?action|data)\s*=\s*["']\s*(?:[a-z]*|(?:javascript|data):[^>]*)\Z
    | \b(?:on\w+|style|srcdoc)\s*=\s*(?:"[^"]*|'[^']*)\Z
    """,
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_TEXT_METHODS = ("strip", "lstrip", "rstrip", "lower", "upper", "title", "capitalize")
_ADVICE = Advice(
    "can put markup into the HTML that {} gives",
    "escape it",
    "Escape the value with `html.escape`, or render it through a template that escapes.",
    "be escaped before it is sent as HTML",
)


def detect(ctx: FunctionContext) -> Iterable[Hole]:
    return (
        *flow_holes(ctx, RULE, _ADVICE, _fills, other_action=_action),
        *misuse_holes(ctx, RULE, _ADVICE._replace(action="turn it on")),
    )


def _action(hits: list[SinkHit]) -> str | None:
    facts = hits[0].taint.harmless_in
    if facts.isdisjoint(("entity <", "no <")) and not html_danger(facts | ESCAPED):
        return None
    if IN_LINK in facts:
        return "allow only `http` and `https` links"
    if IN_TAG in facts:
        return "escape it, and put quotes around it"
    return (
        "write it as JSON with `<` escaped, outside quotes"
        if html_danger(facts | ESCAPED)
        else "escape its quotes too"
    )


def _fills(ctx: FunctionContext, node: nodes.Node, hits: list[SinkHit]) -> Iterator[Fill]:
    kind = node.argument(None, *words("content-type-keywords")) if isinstance(node, nodes.Call) else None
    if kind and not isinstance(kind, nodes.Str):  # It may not be HTML.
        return
    steps = splices.first_splices(ctx, hits)
    for step in steps or ():
        if _is_unprotected(step, hits) or (step.part and _may_be_markup(ctx, step.part)):
            return
    found = splices.wrapped(ctx, steps, "html", "escape") if steps else _whole(ctx, node, hits)
    if found:
        caveat = "Markup in the value is now shown as text: `<`, `>`, `&` and quotes become entities."
        yield Fill(f"Escape it with `{found[0]}`", found[0], tuple(found[1]), 0.85, caveat)


def _is_unprotected(step: Step, hits: list[SinkHit]) -> bool:
    """Whether escaping is not enough where a value is spliced, or where that text stands in the page."""
    starts = {step.before}
    for page in {hit.text for hit in hits}:
        starts.update(page[: gap.end() - 1] for gap in re.finditer(re.escape(step.before + GAP), page))
    return any(map(_UNPROTECTED.search, starts))


def _may_be_markup(ctx: FunctionContext, value: nodes.Expr) -> bool:
    """Whether the program may put markup or entities of its own into a value."""
    for node in splices.origins(ctx, value):
        if isinstance(node, nodes.Call) and any(word in node.name.lower() for word in words("markup-makers")):
            return True
        own = ctx.constant(node) if isinstance(node, nodes.Name) else None
        own = node.literal_text if isinstance(node, nodes.Str) else own
        if isinstance(own, str) and re.search(r"<|&#?\w+;", own):
            return True
    return False


def _whole(ctx: FunctionContext, node: nodes.Node, hits: list[SinkHit]) -> tuple[str, list[Replace]] | None:
    sink, function = hits[0].sink, repairs.spelled(ctx, "html", "escape")
    if not function or ctx.is_taken("str") or any(a.taint.spliced or a.via for a in hits):
        return None
    value = node.argument(0, *sink.keywords) if sink.calls and isinstance(node, nodes.Call) else node
    if not isinstance(value, nodes.Expr) or not _is_text(ctx, value, ()) or _may_be_markup(ctx, value):
        return None
    escaped = f"{function[0]}(str({repairs.source_of(ctx, value)}))"
    return function[0], [Replace(value.start, value.end, escaped, function[1])]


def _is_text(ctx: FunctionContext, node: nodes.Expr | None, seen: tuple[str, ...]) -> bool:
    """Whether a body is surely a string, and not None, bytes, JSON, a stream or a response."""
    match node:
        case nodes.Str():
            return not node.is_bytes
        case nodes.Subscript(value=nodes.Attribute(name=name)):
            return name in words("request-texts")
        case nodes.Call(name="get", func=nodes.Attribute(value=nodes.Attribute(name=name))):
            return name in words("request-texts") and _is_text(ctx, node.argument(1, "default"), seen)
        case nodes.Call(func=nodes.Attribute(value=holder)) if node.name in _TEXT_METHODS:
            return _is_text(ctx, holder, seen)
        case nodes.Call():
            return node.name == "str" or (node.name in words("request-text-calls") and len(node.args) == 1)
        case nodes.Name() if node.id not in seen and (bindings := ctx.scope.bindings.get(node.id)):
            return all(
                not binder.default and not binder.stars and handler_of(ctx) is not None
                if isinstance(binder, nodes.Param)
                else _is_text(ctx, value, (*seen, node.id))
                for binder, value in bindings
            )
    return False
