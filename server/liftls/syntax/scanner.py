"""Find logical lines without parsing, in code that may be broken."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from liftls.source.lines import end_of, line_end, line_start, next_line

# CPython refuses deeper brackets.
MAX_BRACKETS = 200
# `\w` leaves out combining marks, which names in many scripts have.
NAME_CHARACTER = r"(?:\w|[^\s\x00-\xb6\u2000-\u2bff\u3000-\u3004\uff00-\uff20])"

# A line of nothing but a backslash is as good as blank, unless it gives the next its indentation.
_LONE_BACKSLASH = r"\\(?:\r\n?|\n)|([ \t]+)\\(?:\r\n?|\n)(?=\1\S|[ \t]*[\r\n])"
_BLANK_LINES = re.compile(rf"(?:[ \t\f]*(?:#[^\r\n]*)?(?:\r\n?|\n)|{_LONE_BACKSLASH})*[ \t\f]*(?:#[^\r\n]*)?")
_SIGNIFICANT = re.compile(r"""[(\[{]|[)\]}]|\r\n?|\n|\#[^\r\n]*|\\(?:\r\n?|\n)|\"\"\"|'''|"|'""")
_STRING_REST = {
    '"': re.compile(r'(?:[^"\\\r\n]+|\\(?:\r\n|.))*+"?', re.DOTALL),
    "'": re.compile(r"(?:[^'\\\r\n]+|\\(?:\r\n|.))*+'?", re.DOTALL),
    '"""': re.compile(r'(?:[^"\\]+|\\.|"(?!""))*+(?:""")?', re.DOTALL),
    "'''": re.compile(r"(?:[^'\\]+|\\.|'(?!''))*+(?:''')?", re.DOTALL),
}
_FORMAT_PREFIX = re.compile(r"(?<!\w)(?:[ft]r?|r[ft])\Z", re.IGNORECASE)
_IN_TEXT = re.compile(r"""\\[^{}]|\{\{|\{|\}|\"\"\"|'''|"|'|[\r\n]""", re.DOTALL)
_IN_FIELD = re.compile(r"""[(\[{]|[)\]}]|:|\#[^\r\n]*|\"\"\"|'''|"|'""")
_HEADER = re.compile(r"[ \t\f]*(?:async[ \t]+)?(?:def|class)[ \t]+\w")
_STATEMENT = re.compile(r"([ \t\f]*)[^\s#)\]}]")
_COMMENT = re.compile(r"#[^\r\n]*")
_STRING_OR_COMMENT = re.compile(r"""\"\"\"|'''|["']|\#[^\r\n]*""")

# Most lines have no line break in their brackets, no deep ones and only plain strings. One match takes those.
_FLAT = r"""[^()\[\]{}"'#\\\r\n]++|"(?!"")[^"\\\r\n{]*+"|'(?!'')[^'\\\r\n{]*+\'"""
_BRACKETED = rf"{_FLAT}|[(\[{{](?:{_FLAT}|[(\[{{](?:{_FLAT})*+[)\]}}])*+[)\]}}]"
_END = r"(?:\#[^\r\n]*+)?\r?\n"
_SIMPLE_LINE = re.compile(rf"(?: *+{_END})*+( *+)(?![\s#])(?:{_BRACKETED})++{_END}")


class Line(NamedTuple):
    """A logical line: it starts at `start`, has its first token at `code`, and `end` follows its break.

    `depth` is how deep its brackets nest, or for a simple line, the most that they may.
    `guessed` says that a bracket was never closed, so the end is a guess that depends on later text.
    """

    start: int
    code: int
    end: int
    indent: int
    depth: int
    guessed: bool


def width(indentation: str) -> int:
    return len(indentation.rpartition("\f")[2].expandtabs())


def logical_lines(text: str, offset: int = 0) -> Iterator[Line]:
    while True:
        while simple := _SIMPLE_LINE.match(text, offset):
            (start, code), offset = simple.span(1), simple.end()
            yield Line(start, code, offset, code - start, 2, False)
        if (code := end_of(_BLANK_LINES, text, offset)) >= len(text):
            return
        start = line_start(text, code)
        indent = width(text[start:code])
        offset, depth, guessed = _line_end(text, code, indent)
        yield Line(start, code, offset, indent, depth, guessed)


def _line_end(text: str, offset: int, indent: int) -> tuple[int, int, bool]:
    depth = deepest = 0
    # The first continuation line that could as well be a new statement.
    fallback = None
    while found := _SIGNIFICANT.search(text, offset):
        token, offset = found[0], found.end()
        if token in "([{":
            depth += 1
            deepest = max(deepest, depth)
            if depth > MAX_BRACKETS and fallback:
                break
        elif token in ")]}":
            depth = max(depth - 1, 0)
        elif token in _STRING_REST:
            offset = string_end(text, found.start(), token)
        elif token[0] in "\r\n":
            if not depth:
                return offset, deepest, False
            if _HEADER.match(text, offset):
                return fallback or offset, deepest, True
            if not fallback and (first := _STATEMENT.match(text, offset)) and width(first[1]) <= indent:
                fallback = offset
    return (fallback or len(text), deepest, True) if depth else (len(text), deepest, False)


def string_end(text: str, start: int, quote: str, nesting: int = 0) -> int:
    """The end of the string whose opening `quote` is at `start`, or of its line if it is not closed."""
    plain = end_of(_STRING_REST[quote], text, start + len(quote))
    if not _FORMAT_PREFIX.search(text, max(start - 2, 0), start) or "{" not in text[start:plain]:
        return plain
    # Since Python 3.12 a field may hold the string's own quotes, comments and line breaks.
    end = _text_end(text, start + len(quote), quote, False, nesting)
    return plain if end is None else end


def _text_end(text: str, offset: int, quote: str, in_spec: bool, nesting: int) -> int | None:
    if nesting > MAX_BRACKETS:
        return None
    while found := _IN_TEXT.search(text, offset):
        token, offset = found[0], found.end()
        if token == "\\\r":
            offset = next_line(text, offset - 1)
        elif token == "{" or (token == "{{" and in_spec):
            if (after := _field_end(text, found.start() + 1, quote, nesting + 1)) is None:
                return None
            offset = after
        elif token == "}" and in_spec:
            return offset
        elif token.startswith(quote):
            return None if in_spec else found.start() + len(quote)
        elif token in "\r\n" and len(quote) == 1:
            return None
    return None


def _field_end(text: str, offset: int, quote: str, nesting: int) -> int | None:
    depth = 0
    while found := _IN_FIELD.search(text, offset):
        token = found[0]
        if line_end(text, offset) < found.start() and _HEADER.match(text, line_start(text, found.start())):
            return None
        offset = found.end()
        if token in "([{":
            depth += 1
        elif token in ")]}":
            if not depth:
                return offset if token == "}" else None
            depth -= 1
        elif token == ":" and not depth:
            return _text_end(text, offset, quote, True, nesting)
        elif token in _STRING_REST:
            offset = string_end(text, found.start(), token, nesting)
    return None


def string_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where the string literals of some code stand, from quote to quote."""
    offset = 0
    while found := _STRING_OR_COMMENT.search(text, offset):
        offset = found.end()
        if found[0][0] != "#":
            offset = string_end(text, found.start(), found[0])
            yield found.start(), offset


def without_prose(text: str) -> str:
    """Some code without its comments, and without the plain strings that have a space in them."""
    pieces, done = [], 0
    for start, end in [*string_spans(text), (len(text), len(text))]:
        pieces.append(_COMMENT.sub("", text[done:start]))
        is_code = " " not in text[start:end] or _FORMAT_PREFIX.search(text, max(start - 2, 0), start)
        pieces.append(text[start:end] if is_code else '""')
        done = end
    return "".join(pieces)
