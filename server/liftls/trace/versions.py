"""Tell whether a function is still the one that was traced, from its text alone.

Annotations, the docstring, decorators, comments and layout are left out, so that filling a hole
does not spoil the evidence for the next. It needs no parser: a trace should not wait for libcst.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from liftls.source.lines import Lines
from liftls.syntax.scanner import Line, logical_lines, string_end

_HEAD = re.compile(r"(?:async[ \t]+)?(def|class)[ \t]+(\w+)")
_TOKEN = re.compile(r"""#[^\r\n]*|(\w*)(\"\"\"|'''|"|')|\w+|[^\s\\]""")
# Most lines have none of these, and take the fast path.
_INTRICATE = re.compile(r"""["'#]|[\r\n]\s*\S""")
_PLAIN_TOKEN = re.compile(r"\w+|[^\s\\]")
_DOCSTRING = re.compile(r"""[rRuU]?["']""")
_CLAUSES = frozenset({"elif", "else", "except", "finally"})


class BodyDigest(NamedTuple):
    """Digests of the parameters, and of each statement of the body."""

    parameters: str
    statements: tuple[str, ...]

    @property
    def text(self) -> str:
        return " ".join((self.parameters, *self.statements))


@dataclass(frozen=True)
class Located:
    """A function in a file. Lines start at 1; `first` is that of its first decorator."""

    name: str
    first: int
    _text: str
    _index: Lines
    _lines: Sequence[Line]
    # The statements that are not those of a function inside it.
    _own: Sequence[Line]

    @property
    def rows(self) -> list[range]:
        """The lines that run only when it is called. A body on the line of its `def` has just that."""
        row = self._index.position
        return [range(row(line.code)[0] + 1, row(line.end - 1)[0] + 2) for line in self._own or self._lines]

    @cached_property
    def _tokens(self) -> list[list[str]]:
        return [_tokens(self._text, line) for line in self._lines]

    @property
    def version(self) -> BodyDigest:
        return _version(self._lines, self._tokens)

    @property
    def code(self) -> str:
        """Its tokens between spaces, with `;` after each line and double quotes, but with no long string."""
        lines = (" ".join([token for token in line if not token.endswith('"""')]) for line in self._tokens)
        return f" {' ; '.join(lines)} ; "


def version_of(source: str, start: int) -> BodyDigest:
    """The version of the function that starts, with its decorators, at an offset."""
    lines = [line for line in logical_lines(source) if line.end > start]
    head = next((n for n, line in enumerate(lines) if _HEAD.match(source, line.code)), None)
    block = [] if head is None else _block(lines, head)
    return _version(block, [_tokens(source, line) for line in block]) if block else BodyDigest("", ())


def functions_in(text: str) -> Iterator[Located]:
    lines, index = list(logical_lines(text)), Lines(text)
    around: list[tuple[int, str, list[Line]]] = []
    first = None
    for n, line in enumerate(lines):
        while around and around[-1][0] >= line.indent:
            around.pop()
        if around:
            around[-1][2].append(line)
        if head := _HEAD.match(text, line.code):
            around.append((line.indent, head[2], []))
            if head[1] == "def":
                name = ".".join(token[1] for token in around)
                yield Located(
                    name,
                    index.position((first or line).code)[0] + 1,
                    text,
                    index,
                    _block(lines, n),
                    around[-1][2],
                )
        first = (first or line) if text[line.code] == "@" else None


def _block(lines: Sequence[Line], head: int) -> list[Line]:
    rest = (lines[n] for n in range(head + 1, len(lines)))
    return [lines[head], *takewhile(lambda line: line.indent > lines[head].indent, rest)]


def _version(lines: Sequence[Line], tokens: Sequence[list[str]]) -> BodyDigest:
    parameters, inline = _header(tokens[0])
    statements, levels = [["", *inline, ";"]] if inline else [], [lines[0].indent]
    for line, words in zip(lines[1:], tokens[1:], strict=True):
        levels = [*(level for level in levels if level < line.indent), line.indent]
        if not statements or (len(levels) == 2 and not _CLAUSES.intersection(words[:1])):
            statements.append([])
        statements[-1] += ["\n" * (len(levels) - 2), *words, ";"]
    if statements and all(_DOCSTRING.match(token) for token in statements[0][1:-1]):
        del statements[0]
    return BodyDigest(_digest(parameters), tuple(map(_digest, statements)))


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
    if not _INTRICATE.search(text, at, line.end):
        return _PLAIN_TOKEN.findall(text, at, line.end)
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
