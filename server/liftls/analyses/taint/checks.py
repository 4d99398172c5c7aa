"""Checks that are nearly right: each lets one kind of harmful input through.

They are found by their form. Tracking gives a value that has passed one a fact that names it, so that a
finding can tell which check failed.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from liftls.analyses.taint.domain import patterns
from liftls.analyses.taint.domain.backtracking import slow_text
from liftls.analyses.taint.domain.facts import PASSED, PATH, REDIRECT, SSRF, only_for
from liftls.analyses.taint.sinks.shapes import pattern_of
from liftls.analyses.taint.sources.declarations import assigned, word_of
from liftls.db.queries import Database, Transient
from liftls.semantic.constants import evaluate
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.syntax.facts import Key

_RESOLVERS = ("realpath", "abspath", "normpath", "resolve", "absolute")
_HOSTS = ("netloc", "hostname", "host")
_ORIGIN = re.compile(r"https?://[^/?#]+")
_DOMAIN = re.compile(r"[a-z\d-]+(?:\.[a-z\d-]+)+")
_HINT = re.compile(
    r"with\(|commonprefix|match\(|search\(|inet_aton|ip_address|IPv6Address|netloc|hostname|\.\.[\"'/]"
)
# What is added to an accepted text, to show that a pattern lets more through.
_PAYLOAD = "/../'\"<;"

Kind = Literal[
    "common prefix", "path prefix", "dots", "pattern", "address", "slash", "origin", "suffix", "no host",
    "rebased",
]  # fmt: skip


class WeakCheck(NamedTuple):
    """`subject` passes if `node` comes out as `holds`. Mended, it would show `mended` of it."""

    kind: Kind
    node: nodes.Expr
    subject: nodes.Expr
    passes: str
    mended: frozenset[str]
    holds: bool = True
    fact: str = ""


Found = tuple[Kind, nodes.Expr, str, Iterable[str]]


@Transient
def weak_checks(db: Database, key: Key) -> Mapping[nodes.Node, WeakCheck]:
    ctx, found = FunctionContext(db, key), dict[nodes.Node, WeakCheck]()
    for node in ctx.scope.nodes if _HINT.search(ctx.scope.source) else ():
        weak, holds = None, True
        if type(node) is nodes.Call and node.args:
            weak = _called(ctx, node, node.args[0].value)
        elif type(node) is nodes.Compare and len(node.ops) == 1:
            weak = _compared(ctx, node)
            holds = not (weak and weak[0] == "dots")
        elif (
            type(node) is nodes.Attribute
            and node.name == "netloc"
            and type(ctx.scope.parents[node]) is not nodes.Compare
        ):
            weak, holds = ("no host", node, "////evil.example", [REDIRECT]), False
        if weak and isinstance(node, nodes.Expr):
            fact = f"{PASSED} {key.path} {key.label} {len(found)}"
            found[node] = WeakCheck(weak[0], node, weak[1], weak[2], frozenset(weak[3]), holds, fact)
    return found


def _behind(ctx: FunctionContext, node: nodes.Expr) -> list[nodes.Node]:
    """The nodes of an expression, and of all that is assigned to its variables."""
    found, seen = list(nodes.walk(node)), set()
    for part in found:
        if isinstance(part, nodes.Name) and part.id not in seen:
            seen.add(part.id)
            found += (
                inner
                for _, value in ctx.scope.bindings.get(part.id, ())
                if value
                for inner in nodes.walk(value)
            )
    return found


def ends_with_separator(ctx: FunctionContext, prefix: nodes.Expr) -> bool:
    """Whether the code shows that a folder's name may end with a separator."""
    for node in _behind(ctx, prefix):
        value = (
            (assigned(ctx, node) or (ctx, node))[1]
            if word_of(node).isupper() or nodes.dotted(node) == nodes.dotted(prefix)
            else node
        )
        texts = [part for part in nodes.walk(value) if word_of(part) == "sep" or isinstance(part, nodes.Str)]
        if texts and (
            not isinstance(last := texts[-1], nodes.Str) or last.literal_text[-1:] in ("/", "\\", "")
        ):
            holder = ctx.scope.parents.get(ctx.scope.parents.get(node, node))
            if word_of(holder) not in ("get", "rstrip", "strip", "lstrip", *_RESOLVERS):
                return True
    # It may be added later, as in `base += os.sep`.
    added = (binding.node for binding in ctx.scope.bindings.get(nodes.dotted(prefix) or "", ()))
    return any(isinstance(statement, nodes.AugAssign) for statement in added)


def _is_resolved(ctx: FunctionContext, path: nodes.Expr) -> bool:
    return any(isinstance(node, nodes.Call) and node.name in _RESOLVERS for node in _behind(ctx, path))


def _sibling(ctx: FunctionContext, base: nodes.Expr) -> str:
    folder = evaluate(base, ctx.constant)
    return f"../{os.path.basename(folder) if isinstance(folder, str) else '<base>'}-private/key"


def _called(ctx: FunctionContext, call: nodes.Call, first: nodes.Expr) -> Found | None:
    receiver = call.func.value if isinstance(call.func, nodes.Attribute) else None
    if call.name in ("inet_aton", "ip_address", "IPv6Address") and ctx.called(call).startswith(
        ("socket.", "ipaddress.")
    ):
        return "address", first, "1.2.3.4 ;id" if call.name == "inet_aton" else "::1%;id", only_for([SSRF])
    if call.name in ("match", "search"):
        return _matched(ctx, call)
    if call.name not in ("startswith", "endswith") or not receiver:
        return None
    text = evaluate(first, ctx.constant)
    texts = [part for part in (text if isinstance(text, tuple) else [text]) if isinstance(part, str)]
    if call.name == "endswith":
        domain = next(filter(_DOMAIN.fullmatch, texts), None)
        is_host = domain and any(word_of(node) in _HOSTS for node in _behind(ctx, receiver))
        return ("suffix", receiver, f"https://evil{domain}", [SSRF, REDIRECT]) if is_host else None
    if origin := next(filter(_ORIGIN.fullmatch, texts), None):
        return "origin", receiver, f"{origin}@evil.example", [SSRF, REDIRECT]
    if text == "/":
        return "slash", receiver, "//evil.example", [REDIRECT]
    if (
        not isinstance(text, tuple)
        and (not texts or os.path.isabs(texts[0]))
        and _is_resolved(ctx, receiver)
        and not ends_with_separator(ctx, first)
    ):
        return "path prefix", receiver, _sibling(ctx, first), [PATH]
    return None


def _matched(ctx: FunctionContext, call: nodes.Call) -> Found | None:
    parent = ctx.scope.parents.get(call)
    is_test = isinstance(
        parent,
        nodes.If
        | nodes.UnaryOp
        | nodes.BoolOp
        | nodes.Compare
        | nodes.IfExp
        | nodes.Assert
        | nodes.Arg
        | nodes.Return,
    )
    pattern, subject = (pattern_of(ctx, call) if is_test else None) or ("", None)
    mended = patterns.after_match(pattern, "fullmatch")
    if not subject or mended <= patterns.after_match(pattern, call.name) or slow_text(pattern, call.name):
        return None
    tried = (
        text
        for sample in patterns.samples(pattern)
        for text in (sample + _PAYLOAD, _PAYLOAD + sample, f"{sample}\n{_PAYLOAD}")
    )
    passes = next((text for text in tried if getattr(re, call.name)(pattern, text)), None)
    return ("pattern", subject, passes, mended) if passes else None


def _compared(ctx: FunctionContext, test: nodes.Compare) -> Found | None:
    left, right = test.operands
    if test.ops[0] in ("in", "not in") and getattr(left, "value", None) in ("..", "../"):
        return "dots", right, "/etc/passwd", ["relative"]
    if test.ops[0] not in ("==", "!="):
        return None
    for side, other in ((left, right), (right, left)):
        value = (
            (assigned(ctx, side) or (ctx, side))[1]
            if isinstance(side, nodes.Name) and side.id in ctx.scope.bindings
            else side
        )
        if isinstance(value, nodes.Call) and value.name == "commonprefix" and _is_resolved(ctx, value):
            if not ends_with_separator(ctx, other):
                return "common prefix", side, _sibling(ctx, other), [PATH]
        elif word_of(value) in _HOSTS and getattr(other, "value", None) == "":
            return "no host", side, "////evil.example", [REDIRECT]
        elif word_of(value) in _HOSTS and any(word_of(node) == "urljoin" for node in _behind(ctx, value)):
            return "rebased", side, "////evil.example", [REDIRECT]
    return None
