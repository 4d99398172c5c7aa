"""Lower libcst's string literals, with the fields of f-strings and templates."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import libcst as cst

from liftls.syntax import nodes
from liftls.syntax.lowering.cursor import Cursor
from liftls.syntax.parser import Unparsable

# Lowers the expression in a field.
_Lower = Callable[[Cursor, cst.BaseExpression], nodes.Expr]


def lower_string(at: Cursor, node: cst.BaseString, lower: _Lower) -> nodes.Expr:
    tokens = []
    while isinstance(node, cst.ConcatenatedString):
        tokens.append(_token(at, node.left, lower))
        node = node.right
    tokens.append(_token(at, node, lower))
    parts = [part for token in tokens for part in token.parts]
    texts = [part for part in parts if isinstance(part, str)]
    return nodes.Str(
        tokens[0].start, at.end, tuple(tokens), "".join(texts) if len(texts) == len(parts) else None
    )


def _token(at: Cursor, node: cst.BaseString, lower: _Lower) -> nodes.StrToken:
    if isinstance(node, cst.SimpleString):
        start, prefix, quote = at.take(node.value), node.prefix, node.quote
        text = unescaped(node.value[len(prefix) + len(quote) : -len(quote)], prefix, quote, start)
        return nodes.StrToken(start, at.end, prefix, quote, (text,))
    assert isinstance(node, cst.FormattedString | cst.TemplatedString)
    start, prefix = at.take(node.start), node.start.rstrip("\"'").lower()
    parts = _parts(at, node.parts, prefix, node.end, lower)
    at.take_raw(node.end)
    return nodes.StrToken(start, at.end, prefix, node.end, parts)


def _parts(
    at: Cursor, elements: Sequence[Any], prefix: str, quote: str, lower: _Lower
) -> tuple[str | nodes.FormattedValue, ...]:
    parts: list[str | nodes.FormattedValue] = []
    for node in elements:
        start = at.end
        if isinstance(node, cst.FormattedStringText | cst.TemplatedStringText):
            at.take_raw(node.value)
            parts.append(unescaped(node.value.replace("{{", "{").replace("}}", "}"), prefix, quote, start))
            continue
        at.take_raw("{")
        value = lower(at, node.expression)
        conversion = "=" if at.maybe("=") else ""
        if node.conversion:
            at.take("!")
            at.take(node.conversion)
            conversion += node.conversion
        spec = _parts(at, node.format_spec or (), prefix, quote, lower) if at.maybe(":") else ()
        at.take("}")
        parts.append(nodes.FormattedValue(start, at.end, value, conversion, spec))
    return tuple(parts)


def unescaped(raw: str, prefix: str, quote: str, offset: int) -> str:
    raw = raw.replace("\r\n", "\n")
    if "\\" not in raw or "r" in prefix:
        return raw
    # The added space keeps a final backslash or quote from running into the closing quotes.
    value = evaluated(f"{'b' if 'b' in prefix else ''}{quote}{raw} {quote}", offset)
    return (value.decode("latin-1") if isinstance(value, bytes) else str(value))[:-1]


def evaluated(literal: str, offset: int) -> object:
    with warnings.catch_warnings(action="ignore"):
        try:
            return ast.literal_eval(literal)
        except (SyntaxError, ValueError):
            raise Unparsable(offset, "it has a literal that Python cannot read") from None
