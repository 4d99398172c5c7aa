"""Add entries to a docstring by inserting text, so that what is there stays as it is."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator

from liftls.model.changes import Document, Edit
from liftls.model.facts import Docstring, DocstringStyle, Entry, Section
from liftls.rewrite.blocks import insert_before
from liftls.rewrite.target import Declined, Target
from liftls.syntax.lines import indent_at, line_start

_WIDTH = 88
_TITLES = {("google", "parameters"): "Args", ("numpy", "parameters"): "Parameters"}
# The sections that come ahead of a new one.
_EARLIER = {"parameters": (), "raises": ("parameters", "types", "returns")}


def document(target: Target, change: Document) -> Iterator[Edit]:
    docstring = target.scope.docstring
    if docstring is None:
        body = target.function.body[0]
        lines = _section(target, change, indent_at(target.source, body.start))
        yield insert_before(target, body, ['"""', *(_escaped(line, "", '"""') for line in lines), '"""'])
        return
    token, *more = docstring.node.tokens
    if more or not target.starts_line(token):
        raise Declined
    start, end = token.inner
    quote = token.quote[0] * 3
    sections = [one for one in docstring.sections if one.kind == change.kind]
    edits = list(_extend(target, change, sections) if sections else _add_section(target, change, docstring))
    if quote != token.quote:
        yield Edit(start, start, quote[1:])
    yield from (Edit(at, until, _escaped(text, token.prefix, quote)) for at, until, text in edits)
    if any(edit.end == end for edit in edits):
        yield Edit(end, end, f"\n{indent_at(target.source, token.start)}")
    if quote != token.quote:
        yield Edit(end, end, quote[1:])


def _escaped(text: str, prefix: str, quote: str) -> str:
    if quote in text:
        raise Declined
    return text if "r" in prefix else text.replace("\\", "\\\\")


def _entry(target: Target, style: DocstringStyle, kind: str, name: str, text: str, indent: str) -> list[str]:
    """An entry's lines, without `indent`."""
    if style != "google":  # In reStructuredText, code takes two backticks.
        text = re.sub(r"(?<![`:])`([^`]+)`(?![`_])", r"``\1``", text)
    head = {
        "google": f"{name}: ",
        "numpy": target.step,
        "sphinx": f":{'param' if kind == 'parameters' else kind} {name}: ",
    }
    wrapped = textwrap.wrap(
        re.sub(r"(`+)[^`]+\1", lambda span: span[0].replace(" ", "\0"), text),  # Code stays on one line.
        max(_WIDTH - len(indent.expandtabs(4)), 40),
        initial_indent=head[style],
        subsequent_indent=target.step,
        break_long_words=False,
        break_on_hyphens=False,
    )
    lines = [line.replace("\0", " ") for line in wrapped]
    return [name, *lines] if style == "numpy" else lines


def _section(target: Target, change: Document, indent: str) -> list[str]:
    style, title = change.style, _TITLES.get((change.style, change.kind), "Raises")
    inset = target.step if style == "google" else ""
    entries = [
        line
        for name, text in change.entries
        for line in _entry(target, style, change.kind, name, text, indent + inset)
    ]
    heading = {"google": [f"{title}:"], "numpy": [title, "-" * len(title)], "sphinx": []}[style]
    return heading + [inset + line for line in entries]


def _below(lines: list[str], indent: str) -> str:
    return "".join(f"\n{indent}{line}" for line in lines)


def _above(lines: list[str], indent: str) -> str:
    return "".join(f"{line}\n{indent}" for line in lines)


def _indent_of(target: Target, part: Section | Entry) -> str:
    return indent_at(target.source, part.start)


def _extend(target: Target, change: Document, sections: list[Section]) -> Iterator[Edit]:
    style = sections[0].style
    entries = [entry for section in sections for entry in section.entries if entry.names]
    if any(entry.names == ("None",) for entry in entries):
        raise Declined  # A new entry would contradict it, and existing text is never changed.
    has_types = style != "sphinx" and any(entry.type for entry in entries)
    annotations = {one.name: one.annotation for one in target.scope.params if has_types}
    order = [param.name for param in target.scope.params]
    indent = _indent_of(target, entries[0] if entries else sections[0])
    is_on_title_line = not entries or line_start(target.source, entries[0].start) <= sections[0].start
    if style == "google" and is_on_title_line:
        indent += target.step
    for name, text in change.entries:
        declared = " ".join(target.code_of(node).split()) if (node := annotations.get(name)) else ""
        label = (
            name if not declared else f"{name} : {declared}" if style == "numpy" else f"{name} ({declared})"
        )
        lines = _entry(target, style, change.kind, label, text, indent)
        later = order[order.index(name) + 1 :] if change.kind == "parameters" else []
        following = next((entry for entry in entries if entry.names[0] in later), None)
        if following:
            yield Edit(following.start, following.start, _above(lines, indent))
            continue
        at = entries[-1].end if entries else sections[-1].end
        typed = (
            [one for one in target.scope.docstring.sections if one.kind == "types"]
            if target.scope.docstring
            else []
        )
        at = max([at, *(one.end for one in typed if change.kind == "parameters")])
        yield Edit(at, at, _below(lines, indent))


def _add_section(target: Target, change: Document, docstring: Docstring) -> Iterator[Edit]:
    source, token = target.source, docstring.node.tokens[0]
    known = [one for one in docstring.sections if one.style == change.style]
    indent = _indent_of(target, known[0]) if known else indent_at(source, token.start)
    lines = _section(target, change, indent)
    gap = "" if change.style == "sphinx" and known else "\n"
    earlier = [one for one in known if one.kind in _EARLIER[change.kind]]
    if earlier:
        yield Edit(earlier[-1].end, earlier[-1].end, gap + _below(lines, indent))
    elif known:
        yield Edit(known[0].start, known[0].start, _above(lines, indent).removesuffix(indent) + gap + indent)
    else:
        start, end = token.inner
        at = start + len(source[start:end].rstrip())
        is_closed_here = line_start(source, end) <= at
        yield Edit(at, end if is_closed_here else at, (gap if at > start else "") + _below(lines, indent))
