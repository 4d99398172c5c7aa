"""`# liftls: ignore[code]` comments: their spelling, and the lines that they reach."""

from __future__ import annotations

import re
from collections.abc import Sequence

from liftls.source.lines import line_end, line_start
from liftls.syntax import nodes
from liftls.syntax.facts import Comment, Scope

IGNORE = re.compile(r"#\s*liftls:\s*ignore(?:\s*\[([^\]]*)\]|(?![\w\[-]))")


def statement_span(scope: Scope, start: int, end: int) -> tuple[int, int]:
    """The lines of the statement around a span; for a compound statement, those of its header."""
    around = [n for n in scope.nodes if isinstance(n, nodes.Stmt) and n.start <= start and end <= n.end]
    node = around[-1] if around else scope.node or nodes.Node(start, end)
    last = node.header_end if isinstance(node, nodes.Compound) else node.end
    return line_start(scope.source, node.start), line_end(scope.source, last)


def comments_in(scope: Scope, span: tuple[int, int]) -> list[Comment]:
    return [comment for comment in scope.comments if span[0] <= comment.start < span[1]]


def is_silenced(scopes: Sequence[Scope], start: int, end: int, selectors: set[str]) -> bool:
    """Whether a comment on the statement, or on a `def` around it, names one of `selectors` or nothing.

    `scopes` are the hole's own and the functions that enclose it.
    """
    scope = scopes[0]
    if "liftls:" not in scope.source:
        return False
    spans = [statement_span(scope, start, end)]
    spans += [
        statement_span(scope, scope.node.name.start, scope.node.name.end) for scope in scopes if scope.node
    ]
    for comment in (comment for span in spans for comment in comments_in(scope, span)):
        for found in IGNORE.finditer(comment.text):
            if found[1] is None or selectors & set(re.split(r"[\s,]+", found[1].lower().replace("_", "-"))):
                return True
    return False
