"""Write the entries of a docstring's parameter and exception sections."""

from __future__ import annotations

import re
from collections.abc import Iterator

from liftls.model.changes import Document, Edit
from liftls.model.facts import Docstring, DocstringStyle, Entry, Section
from liftls.rewrite.prose import above, at_end, below, body_indent, created, edited, wrapped
from liftls.rewrite.target import Declined, Target
from liftls.syntax.lines import indent_at, line_start

_TITLES = {("google", "parameters"): "Args", ("numpy", "parameters"): "Parameters"}
# The sections that come ahead of a new one.
_EARLIER = {"parameters": (), "raises": ("parameters", "types", "returns")}


def document(target: Target, change: Document) -> Iterator[Edit]:
    docstring = target.scope.docstring
    if docstring is None:
        yield created(target, ["", *_section(target, change, body_indent(target))])
        return
    sections = [one for one in docstring.sections if one.kind == change.kind]
    edits = _extend(target, change, sections) if sections else _add_section(target, change, docstring)
    yield from edited(target, docstring, list(edits))


def _entry(target: Target, style: DocstringStyle, kind: str, name: str, text: str, indent: str) -> list[str]:
    """An entry's lines, without `indent`."""
    if style != "google":  # In reStructuredText, code takes two backticks.
        text = re.sub(r"(?<![`:])`([^`]+)`(?![`_])", r"``\1``", text)
    head = {
        "google": f"{name}: ",
        "numpy": target.step,
        "sphinx": f":{'param' if kind == 'parameters' else kind} {name}: ",
    }[style]
    lines = wrapped(text, indent, head, target.step)
    return [name, *lines] if style == "numpy" else lines or [head.rstrip()]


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


def _indent_of(target: Target, part: Section | Entry) -> str:
    return indent_at(target.source, part.start)


def _extend(target: Target, change: Document, sections: list[Section]) -> Iterator[Edit]:
    style = sections[0].style
    entries = [entry for section in sections for entry in section.entries if entry.names]
    if any(entry.names == ("None",) for entry in entries):
        raise Declined  # A new entry would contradict it.
    has_types = style != "sphinx" and any(entry.type for entry in entries)
    annotations = {one.name: one.annotation for one in target.scope.params if has_types}
    order = [param.name for param in target.scope.params]
    indent = _indent_of(target, entries[0] if entries else sections[0])
    is_on_title_line = not entries or line_start(target.source, entries[0].start) <= sections[0].start
    if style == "google" and is_on_title_line:
        indent += target.step
    for name, text in change.entries:
        if old := next((one for one in entries if _last(name) in map(_last, one.names)), None):
            yield _reworded(target, style, change.kind, old, text, indent)
            continue
        declared = " ".join(target.code_of(node).split()) if (node := annotations.get(name)) else ""
        label = (
            name if not declared else f"{name} : {declared}" if style == "numpy" else f"{name} ({declared})"
        )
        lines = _entry(target, style, change.kind, label, text, indent)
        later = order[order.index(name) + 1 :] if change.kind == "parameters" else []
        following = next((entry for entry in entries if entry.names[0] in later), None)
        if following:
            yield Edit(following.start, following.start, above(lines, indent))
            continue
        at = entries[-1].end if entries else sections[-1].end
        typed = (
            [one for one in target.scope.docstring.sections if one.kind == "types"]
            if target.scope.docstring
            else []
        )
        at = max([at, *(one.end for one in typed if change.kind == "parameters")])
        yield Edit(at, at, below(lines, indent))


def _last(name: str) -> str:
    return name.rpartition(".")[2]


def _reworded(target: Target, style: DocstringStyle, kind: str, old: Entry, text: str, indent: str) -> Edit:
    """Write an entry again, under the name and the type that it has."""
    written = target.source[old.start : old.end]
    if len(old.names) > 1:
        raise Declined
    if style == "sphinx":
        label = written[1:].partition(":")[0].partition(" ")[2].strip()
    elif style == "numpy":
        label = written.splitlines()[0]
    else:
        label = old.names[0] + (f" ({old.type})" if old.type else "")
    return Edit(old.start, old.end, f"\n{indent}".join(_entry(target, style, kind, label, text, indent)))


def _add_section(target: Target, change: Document, docstring: Docstring) -> Iterator[Edit]:
    source, token = target.source, docstring.node.tokens[0]
    known = [one for one in docstring.sections if one.style == change.style]
    indent = _indent_of(target, known[0]) if known else indent_at(source, token.start)
    lines = _section(target, change, indent)
    gap = "" if change.style == "sphinx" and known else "\n"
    earlier = [one for one in known if one.kind in _EARLIER[change.kind]]
    if earlier:
        yield Edit(earlier[-1].end, earlier[-1].end, gap + below(lines, indent))
    elif later := known or [one for one in docstring.sections if one.kind == "examples"]:
        text = above(lines, indent).removesuffix(indent) + gap + indent
        yield Edit(later[0].start, later[0].start, text)
    else:
        yield at_end(target, docstring, lines, indent)
