"""Tell whether a function is still the one that was traced, from its text alone.

Annotations, the docstring, decorators, comments and layout are left out, so that filling a hole
does not spoil the evidence for the next. It needs no parser: a trace should not wait for libcst.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from liftls.syntax.lines import Lines
from liftls.syntax.scan import Line, logical_lines, string_end, string_spans

_HEAD = re.compile(r"(?:async[ \t]+)?(def|class)[ \t]+(\w+)")
_TOKEN = re.compile(r"""#[^\r\n]*|(\w*)(\"\"\"|'''|"|')|\w+|[^\s\\]""")
_DOCSTRING = re.compile(r"""[rRuU]?["']""")
_CLAUSE = re.compile(r"(?:elif|else|except|finally)\b")


class Version(NamedTuple):
    """Digests of the parameters, and of each statement of the body."""

    parameters: str
    statements: tuple[str, ...]

    @property
    def text(self) -> str:
        return " ".join((self.parameters, *self.statements))


class Located(NamedTuple):
    """A function in a file. Lines start at 1; `first` is that of its first decorator."""

    name: str
    first: int
    # The lines of its own statements, without those of the functions inside it.
    body: list[range]
    text: str
    lines: Sequence[Line]

    @property
    def version(self) -> Version:
        return _version(self.text, self.lines)

    @property
    def strings(self) -> str:
        """Its string literals, with double quotes."""
        spans = string_spans(code := self.text[self.lines[0].start : self.lines[-1].end])
        return " ".join(code[start:end] for start, end in spans if code[start] != code[start + 1]).replace(
            "'", '"'
        )


def version_of(source: str, start: int) -> Version:
    """That of the function which starts, with its decorators, at an offset."""
    lines = [one for one in logical_lines(source) if one.end > start]
    head = next((n for n, one in enumerate(lines) if _HEAD.match(source, one.code)), None)
    return Version("", ()) if head is None else _version(source, _block(lines, head))


def functions_in(text: str) -> Iterator[Located]:
    lines, index = list(logical_lines(text)), Lines(text)
    around: list[tuple[int, str, list[range]]] = []
    first = None
    for n, line in enumerate(lines):
        while around and around[-1][0] >= line.indent:
            around.pop()
        row = index.position(line.code)[0] + 1
        if around:
            around[-1][2].append(range(row, index.position(line.end - 1)[0] + 2))
        if head := _HEAD.match(text, line.code):
            around.append((line.indent, head[2], []))
            if head[1] == "def":
                name = ".".join(one[1] for one in around)
                yield Located(name, first or row, around[-1][2], text, _block(lines, n))
        first = (first or row) if text[line.code] == "@" else None


def _block(lines: Sequence[Line], head: int) -> list[Line]:
    rest = (lines[n] for n in range(head + 1, len(lines)))
    return [lines[head], *takewhile(lambda one: one.indent > lines[head].indent, rest)]


def _version(text: str, lines: Sequence[Line]) -> Version:
    parameters, inline = _header(_tokens(text, lines[0]))
    statements, levels = [inline] if inline else [], [lines[0].indent]
    for line in lines[1:]:
        levels = [*(one for one in levels if one < line.indent), line.indent]
        if not statements or (len(levels) == 2 and not _CLAUSE.match(text, line.code)):
            statements.append([])
        statements[-1] += ["\n" * (len(levels) - 2), *_tokens(text, line), ";"]
    if inline:
        statements[0] = ["", *inline, ";"]
    if statements and all(_DOCSTRING.match(one) for one in statements[0][1:-1]):
        del statements[0]
    return Version(_digest(parameters), tuple(map(_digest, statements)))


def _header(tokens: list[str]) -> tuple[list[str], list[str]]:
    """The parameters with their defaults, and what follows the colon."""
    kept: list[str] = []
    depth, part = 0, "name"
    for n, token in enumerate(tokens):
        depth -= token in (")", "]", "}")
        if not depth and token == ":":
            return [tokens[0], *kept], tokens[n + 1 :]
        if not depth and part != "end":
            part = {"(": "parameter", ")": "end"}.get(token, "name")
        elif depth == 1 and part in ("parameter", "annotation", "default"):
            after = {",": "parameter", "=": "default", ":": "annotation" if part == "parameter" else part}
            part = after.get(token, part)
        if depth and part in ("parameter", "default"):
            kept.append(token)
        depth += token in ("(", "[", "{")
    return kept, []


def _tokens(text: str, line: Line) -> list[str]:
    found: list[str] = []
    at = line.code
    while match := _TOKEN.search(text, at, line.end):
        token, at = match[0], match.end()
        if match[2]:
            at = string_end(text, match.start(2), match[2])
            # Formatters change quotes, and editors line endings.
            token = text[match.start() : at].replace("'", '"').replace("\r\n", "\n")
        if token in ("]", "}", ")") and found[-1:] == [","] and _is_spread(text, match.start()):
            found.pop()
        if token[0] != "#":
            found.append(token)
    return found


def _is_spread(text: str, closer: int) -> bool:
    """Whether a bracket closes on a line of its own, where a formatter puts a comma before it."""
    return not text[text.rfind("\n", 0, closer) + 1 : closer].strip()


def _digest(tokens: list[str]) -> str:
    return hashlib.sha256("\0".join(tokens).encode(errors="replace")).hexdigest()[:10]
