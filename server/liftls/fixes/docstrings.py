"""Write the entries of a docstring's sections for parameters, the result and exceptions."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise

from liftls.data.changes import Document, Edit, Result
from liftls.fixes.prose import above, at_end, below, body_indent, created, edited, wrapped
from liftls.fixes.target import Declined, Target
from liftls.source.lines import NEWLINE, indent_at, line_start
from liftls.syntax.facts import Docstring, DocstringStyle, Entry, Section

_TITLES = {("google", "parameters"): "Args", ("numpy", "parameters"): "Parameters"}
# The sections that come ahead of a new one.
_EARLIER = {"parameters": (), "raises": ("parameters", "types", "returns")}
# A role, a literal or a link, which stay as they are; or else code between single backticks.
_MARKUP = re.compile(r":[\w:]+:`[^`]+`|``.+?``|`[^`]+`_+|`([^`]+)`")


def document(target: Target, change: Document) -> Iterator[Edit]:
    docstring = target.scope.docstring
    if docstring is None:
        yield created(target, ["", *_section(target, change, body_indent(target), target.step)])
        return
    sections = [section for section in docstring.sections if section.kind == change.kind]
    edits = (_extend if sections else _add_section)(target, change, docstring)
    yield from edited(target, docstring, list(edits))


def _marked_up(style: DocstringStyle, text: str) -> str:
    """Adapt code spans to a style: reStructuredText takes two backticks."""
    return (
        text
        if style == "google"
        else _MARKUP.sub(lambda match: f"`{match[0]}`" if match[1] else match[0], text)
    )


def _entry(target: Target, style: DocstringStyle, kind: str, name: str, text: str, indent: str) -> list[str]:
    """An entry's lines, without `indent`."""
    head = {
        "google": f"{name}: ",
        "numpy": target.step,
        "sphinx": f":{'param' if kind == 'parameters' else kind} {name}: ",
    }[style]
    lines = wrapped(_marked_up(style, text), indent, head, target.step)
    return [name, *lines] if style == "numpy" else lines or [head.rstrip()]


def _new_entry(
    target: Target, change: Document, style: DocstringStyle, name: str, indent: str, is_typed: bool
) -> list[str]:
    text, declared = dict(change.entries)[name], _type_of(target, change, name) if is_typed else None
    if not declared:
        return _entry(target, style, change.kind, name, text, indent)
    if style != "sphinx":
        label = f"{name} : {declared}" if style == "numpy" else f"{name} ({declared})"
        return _entry(target, style, change.kind, label, text, indent)
    docstring = target.scope.docstring
    is_inline = docstring and docstring.section("parameters") and not docstring.section("types")
    if is_inline and re.fullmatch(r"[\w.]+", declared):  # Sphinx reads only one word there.
        return _entry(target, style, change.kind, f"{declared} {name}", text, indent)
    return [*_entry(target, style, change.kind, name, text, indent), f":type {name}: {declared}"]


def _type_of(target: Target, change: Document, name: str) -> str | None:
    node = next((param.annotation for param in target.scope.params if param.name == name), None)
    if node is None or change.kind != "parameters":
        return dict(change.types).get(name)
    written = " ".join(target.code_of(node).split())
    return written.strip(written[0]) if written[0] in "'\"" else written


def _section(target: Target, change: Document, indent: str, step: str) -> list[str]:
    """The lines of a new section, followed by those of the result's section if there is one."""
    style = change.style
    inset = step if style == "google" else ""

    def titled(title: str, lines: list[str]) -> list[str]:
        heading = {"google": [f"{title}:"], "numpy": [title, "-" * len(title)], "sphinx": []}[style]
        return heading + [inset + line for line in lines]

    entries = [
        line
        for name, _ in change.entries
        for line in _new_entry(target, change, style, name, indent + inset, change.is_typed)
    ]
    lines = titled(_TITLES.get((style, change.kind), "Raises"), entries)
    if change.result and (told := _result(target, change, change.result, indent + inset)):
        lines += ([""] if style != "sphinx" else []) + titled(
            "Yields" if change.result.is_yielded else "Returns", told
        )
    return lines


def _result(target: Target, change: Document, result: Result, indent: str) -> list[str]:
    text, declared = _marked_up(change.style, result.text), result.type if change.is_typed else None
    if change.style == "numpy":  # Its entry is headed by the type, so there is none without one.
        return [result.type, *wrapped(text, indent, target.step, target.step)] if result.type else []
    if change.style == "google":
        return wrapped(text, indent, f"{declared}: " if declared else "")
    field, typed = ("yields", "ytype") if result.is_yielded else ("returns", "rtype")
    return wrapped(text, indent, f":{field}: ", target.step) + ([f":{typed}: {declared}"] if declared else [])


def _indent_of(target: Target, part: Section | Entry) -> str:
    return indent_at(target.source, part.start)


def _extend(target: Target, change: Document, docstring: Docstring) -> Iterator[Edit]:
    sections = [section for section in docstring.sections if section.kind == change.kind]
    style = sections[0].style
    entries = [entry for section in sections for entry in section.entries if entry.names]
    if any(entry.names == ("None",) for entry in entries):
        raise Declined  # A new entry would contradict it.
    is_typed = any(entry.type for entry in entries) if entries else change.is_typed
    indent = _indent_of(target, entries[0] if entries else sections[0])
    is_on_title_line = not entries or line_start(target.source, entries[0].start) <= sections[0].start
    if style == "google" and is_on_title_line:
        indent += target.step
    gap = "\n" if _is_spaced(target, docstring, entries) else ""
    for name, text in change.entries:
        if old := next((entry for entry in entries if _last(name) in map(_last, entry.names)), None):
            yield _reworded(target, style, change.kind, old, text, indent)
            continue
        lines = _new_entry(target, change, style, name, indent, is_typed)
        beside = _beside(target, sections, name) or entries
        order = [param.name for param in target.scope.params] if change.kind == "parameters" else [name]
        following = next(
            (entry for entry in beside if entry.names[0] in order[order.index(name) + 1 :]), None
        )
        if following:
            at = min(entry.start for entry in _with_type(docstring, following))
            yield Edit(at, at, above(lines, indent).removesuffix(indent) + gap + indent)
        else:
            at = max(entry.end for entry in _with_type(docstring, beside[-1])) if beside else sections[-1].end
            yield Edit(at, at, gap + below(lines, indent))


def _beside(target: Target, sections: list[Section], name: str) -> list[Entry]:
    """The entries among which a new one belongs. A required parameter is no "Keyword Arg"."""
    is_required = any(param.name == name and not param.default for param in target.scope.params)
    fitting = [section for section in sections if not (is_required and section.is_partial)]
    return [entry for section in fitting for entry in section.entries if entry.names]


def _with_type(docstring: Docstring, entry: Entry) -> list[Entry]:
    """An entry, and the `:type:` field that adjoins it."""
    fields = [entry for section in docstring.sections for entry in section.entries]
    at = fields.index(entry)
    around = fields[max(at - 1, 0) : at + 2]
    return [
        entry,
        *(typed for typed in docstring.entries("types") if typed.names == entry.names and typed in around),
    ]


def _is_spaced(target: Target, docstring: Docstring, entries: list[Entry]) -> bool:
    """Whether blank lines separate the entries."""
    ends = [(max(entry.end for entry in _with_type(docstring, a)), b.start) for a, b in pairwise(entries)]
    gaps = [target.source[start:end] for start, end in ends]
    return bool(gaps) and all(gap.isspace() and len(NEWLINE.findall(gap)) > 1 for gap in gaps)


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
    known = [section for section in docstring.sections if section.style == change.style]
    indent = _indent_of(target, known[0]) if known else indent_at(source, token.start)
    # Entries are inset as in the other sections.
    insets = (
        _indent_of(target, entry).removeprefix(indent) for section in known for entry in section.entries
    )
    lines = _section(target, change, indent, next(insets, "") or target.step)
    gap = "" if change.style == "sphinx" and known else "\n"
    earlier = [section for section in known if section.kind in _EARLIER[change.kind]]
    if earlier:
        yield Edit(earlier[-1].end, earlier[-1].end, gap + below(lines, indent))
    elif later := known or [section for section in docstring.sections if section.kind == "examples"]:
        text = above(lines, indent).removesuffix(indent) + gap + indent
        yield Edit(later[0].start, later[0].start, text)
    else:
        yield at_end(target, docstring, lines, indent)
