"""A template's text as a tree of tags. Any text gives some tree."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from liftls.plain import by_identity, replace

# A delimiter that is never closed ends at the next one, which keeps the search linear.
_TOKEN = re.compile(
    r"\{\{[-+]?((?:(?!\{\{).)*?)[-+]?\}\}|\{%[-+]?\s*(\w+)((?:(?!\{%).)*?)[-+]?%\}|\{#(?:(?!\{#).)*?#\}",
    re.DOTALL,
)
_WITH_BODY = ("block", "macro", "for", "if", "with", "autoescape", "filter", "call", "comment", "verbatim")
_DEEPEST = 40


@by_identity
class Tag:
    """`name` is empty for an output. A tag with a body has one list for each of its branches."""

    name: str
    arguments: str
    start: int
    end: int
    branches: list[list[Tag | str]]


def parse(text: str) -> list[Tag | str]:
    opened, done = [Tag("", "", 0, 0, [[]])], 0
    for token in _TOKEN.finditer(text):
        body, name = opened[-1].branches[-1], token[2]
        body.append(text[done : token.start()])
        done = token.end()
        tag = Tag(name or "", (token[3] if name else token[1] or "").strip(), token.start(), done, [])
        if name == "raw" and tag.arguments:  # Tornado's output without escaping.
            body.append(replace(tag, name="", arguments=f"({tag.arguments})|safe"))
        elif name in (*_WITH_BODY, "raw") and len(opened) < _DEEPEST:
            tag.branches.append([])
            body.append(tag)
            opened.append(tag)
        elif name in ("else", "elif", "empty") and len(opened) > 1:
            opened[-1].branches.append([])
        elif name and name.startswith("end"):
            closed = [at for at, outer in enumerate(opened) if at and name in ("end", f"end{outer.name}")]
            del opened[closed[-1] if closed else len(opened) :]
        elif name or token[1]:
            body.append(tag)
    opened[-1].branches[-1].append(text[done:])
    return opened[0].branches[0]


def tags_in(body: Sequence[Tag | str]) -> Iterator[Tag]:
    for part in body:
        if isinstance(part, Tag):
            yield part
            yield from (inner for branch in part.branches for inner in tags_in(branch))
