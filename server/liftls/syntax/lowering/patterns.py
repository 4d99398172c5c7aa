"""Lower the patterns of `match` statements."""

from __future__ import annotations

import libcst as cst

from liftls.syntax.lowering.cursor import Cursor
from liftls.syntax.lowering.expressions import identifier, lower
from liftls.syntax.nodes import Pattern


def lower_pattern(at: Cursor, node: cst.MatchPattern) -> Pattern:
    if isinstance(node, cst.MatchValue | cst.MatchSingleton):  # Any parentheses are the value's own.
        value = lower(at, node.value)
        return Pattern(value.start, value.end, "value", value, (), None)
    for _ in node.lpar:
        at.take("(")
    pattern = _bare(at, node)
    for _ in node.rpar:
        at.take(")")
    return pattern


def _bare(at: Cursor, node: cst.MatchPattern) -> Pattern:
    start, parts = at.peek(), []
    match node:
        case cst.MatchAs():
            if node.pattern:
                parts.append(lower_pattern(at, node.pattern))
                at.take("as")
            name = _captured(at, node.name)
            return Pattern(start, at.end, "capture", None, tuple(parts), name)
        case cst.MatchOr():
            for option in node.patterns:
                parts.append(lower_pattern(at, option.pattern))
                at.maybe("|")
            return Pattern(start, at.end, "or", None, tuple(parts), None)
        case cst.MatchMapping():
            at.take("{")
            for entry in node.elements:
                key = lower(at, entry.key)
                at.take(":")
                inner = lower_pattern(at, entry.pattern)
                parts.append(Pattern(key.start, at.end, "entry", key, (inner,), None))
            rest = _captured(at, node.rest) if at.maybe("**") else None
            at.take("}")
            return Pattern(start, at.end, "mapping", None, tuple(parts), rest)
        case cst.MatchClass():
            cls = lower(at, node.cls)
            at.take("(")
            parts += [lower_pattern(at, element.value) for element in node.patterns]
            for keyword in node.kwds:
                attribute = identifier(at, keyword.key)
                at.take("=")
                inner = lower_pattern(at, keyword.pattern)
                parts.append(Pattern(attribute.start, at.end, "keyword", None, (inner,), attribute.id))
            at.take(")")
            return Pattern(start, at.end, "class", cls, tuple(parts), None)
    assert isinstance(node, cst.MatchList | cst.MatchTuple)
    bracketed = isinstance(node, cst.MatchList) and node.lbracket is not None
    if bracketed:
        at.take("[")
    for element in node.patterns:
        if isinstance(element, cst.MatchStar):
            star, name = at.take("*"), _captured(at, element.name)
            parts.append(Pattern(star, at.end, "star", None, (), name))
        else:
            parts.append(lower_pattern(at, element.value))
    if bracketed:
        at.take("]")
    return Pattern(start, at.end, "sequence", None, tuple(parts), None)


def _captured(at: Cursor, name: cst.Name | None) -> str | None:
    if name:
        return identifier(at, name).id
    at.take("_")
    return None
