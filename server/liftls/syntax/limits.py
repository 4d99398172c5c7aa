"""How large and how deep code may be. The native parser recurses, and dies where Python would raise."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import islice

from liftls.source.reading import MAX_FILE as MAX_FILE
from liftls.source.reading import too_large
from liftls.syntax.facts import Problem
from liftls.syntax.scanner import MAX_BRACKETS, logical_lines, string_end

FILE_TOO_LARGE = too_large(MAX_FILE)
# The parser needs about a kilobyte for each.
MAX_TOKENS = 1_000_000
# CPython gives up at about 3,000 chained operators or `elif` branches.
MAX_CHAIN = 5_000

# Whatever adds a level to the tree has one of these, and the parser takes about 1.2 KB of stack for it.
_MARKS = (*"([{" * 3, *".+-*/%@&|^~:'\"", "<<", ">>", "if", "or", "and", "not", "await")
_MOST_MARKS = 640

_TOKEN = re.compile(r"""\#[^\r\n]*|"[^"\r\n]*"|'[^'\r\n]*'|\w+|\S""")
_ELIF = re.compile(r"[ \t\f]*(if|elif)\b")
_LINK = re.compile(
    r"""\"\"\"|'''|\#[^\r\n]*|<<|>>|\*\*|//|[-+*/%@&|^~.,;:()\[\]{}"']"""
    r"|\b(?:and|or|not|if|lambda|await|for|in)\b"
)
_LOOSEST_FIRST = (
    "lambda for if",
    "or",
    "and",
    "not",
    "|",
    "^",
    "&",
    "<< >>",
    "+ -",
    "* / // % @",
    "** ~ await",
)
_PRECEDENCE = {name: rank for rank, names in enumerate(_LOOSEST_FIRST, 1) for name in names.split()}
_TRAILER = len(_LOOSEST_FIRST) + 1
# Commas between these pairs do not end the chain around them.
_CLOSERS = {"(": ")", "[": "]", "{": "}", "lambda": ":", "for": "in"}
_SIGN = re.compile(r"(?:[-+*/%@&|^~<>=,:(\[{])\s{0,8}\Z")


def is_shallow(text: str) -> bool:
    """Whether an ordinary stack is sure to be enough for parsing it."""
    return 3 * len(text) <= _MOST_MARKS or sum(map(text.count, _MARKS)) <= _MOST_MARKS


def excess(text: str) -> Problem | None:
    """The first limit that one unit breaks."""
    if len(text) > MAX_TOKENS and next(islice(_TOKEN.finditer(text), MAX_TOKENS, None), None):
        return Problem(next(logical_lines(text)).code, f"it has more than {MAX_TOKENS:,} tokens")
    if len(text) < MAX_CHAIN and sum(map(text.count, "([{")) <= MAX_BRACKETS:
        return None
    # The length of the `elif` chain at each indentation that is open.
    branches: dict[int, int] = {}
    for line in logical_lines(text):
        if line.depth > MAX_BRACKETS:
            return Problem(line.code, f"brackets are nested more than {MAX_BRACKETS} deep")
        if found := _ELIF.match(text, line.start):
            branches = {indent: count for indent, count in branches.items() if indent <= line.indent}
            branches[line.indent] = branches.get(line.indent, 0) + 1 if found[1] == "elif" else 0
        is_long = line.end - line.code > MAX_CHAIN and _depth(text, line.code, line.end) > MAX_CHAIN
        if is_long or (found and sum(branches.values()) > MAX_CHAIN):
            return Problem(line.code, f"it chains more than {MAX_CHAIN:,} operators or branches")
    return None


@dataclass(slots=True)
class _Chain:
    """Operators of one precedence in a row, or with precedence 0, what lies within brackets."""

    precedence: int
    deepest_operand: int = 0
    links: int = 0
    closer: str = ""


def _depth(text: str, offset: int, end: int) -> int:
    """About how deep the tree of one logical line is. It stops counting soon after the limit."""
    chains = [_Chain(0)]

    def close(precedence: int) -> int:
        depth = 0
        while chains[-1].precedence > precedence:
            done = chains.pop()
            depth = done.links + max(done.deepest_operand, depth)
        return depth

    def link(precedence: int, links: int = 1, operand: int = 0) -> None:
        operand = max(operand, close(precedence))
        if chains[-1].precedence < precedence:
            chains.append(_Chain(precedence))
        chains[-1].links += links
        chains[-1].deepest_operand = max(chains[-1].deepest_operand, operand)

    while found := _LINK.search(text, offset, end):
        token, start, offset = found[0], found.start(), found.end()
        if token[0] in "\"'":
            offset = string_end(text, start, token)
            if text[start - 1] in "fFtTrR" and "{" in text[start:offset]:
                link(_TRAILER, 0, _depth(text, found.end(), offset - len(token)))
        elif token in _CLOSERS:
            link(_PRECEDENCE.get(token, _TRAILER))
            chains.append(_Chain(0, closer=_CLOSERS[token]))
        elif token in (",", ";", ":", "in", ")", "]", "}"):
            inner = next(chain for chain in reversed(chains) if not chain.precedence)
            if token in (",", ";", inner.closer):
                link(0, 0)
            if token == inner.closer:
                chains.pop()
                link(chains[-1].precedence, 0, inner.deepest_operand)
        elif token[0] != "#":
            is_sign = token in "+-" and _SIGN.search(text, max(start - 9, 0), start)
            link(_PRECEDENCE["~"] if is_sign else _PRECEDENCE.get(token, _TRAILER))
        if max(chains[-1].links, chains[-1].deepest_operand, len(chains)) > MAX_CHAIN:
            return MAX_CHAIN + 1
    return sum(chain.links for chain in chains) + max(chain.deepest_operand for chain in chains)
