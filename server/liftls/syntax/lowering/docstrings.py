"""Read Google, NumPy and Sphinx docstrings, keeping the span of every section and entry.

The reader works on the source text between the quotes, so that a fill can insert at those spans
and leave the rest as it is. Each section is recognised by itself, since real docstrings mix styles.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from liftls.source.lines import indent_at
from liftls.syntax import nodes
from liftls.syntax.facts import NOTE_LABELS, Docstring, DocstringStyle, Entry, Note, Section, Span
from liftls.syntax.identifiers import canonical
from liftls.syntax.scanner import NAME_CHARACTER

_TITLES = {
    "parameters": "args|arguments|parameters|params|keyword args|keyword arguments|kwargs|other parameters",
    "returns": "returns|return|yields|yield",
    "raises": "raises|raise|exceptions|throws",
    "examples": "examples|example|usage|example usage",
    "notes": "notes|note|rationale|why",
    "attributes": "attributes",
    "other": "see also|references|warning|warnings|warns|todo|methods|receives",
}
_KINDS = {title: kind for kind, titles in _TITLES.items() for title in titles.split("|")}
_FIELDS = {
    **dict.fromkeys(("param", "parameter", "arg", "argument", "key", "keyword", "kwarg"), "parameters"),
    **dict.fromkeys(("raises", "raise", "except", "exception"), "raises"),
    **dict.fromkeys(("returns", "return", "rtype", "yields", "yield", "ytype"), "returns"),
    **dict.fromkeys(("ivar", "var", "cvar"), "attributes"),
    "type": "types",
}

_LINE = re.compile(r"([ \t\f]*)([^\r\n]*)(?:\r\n?|\n|$)")
_FIELD = re.compile(r":(\w+)((?:[ \t]+(?::[\w:]+:`[^`]*`|[^\s:]+))*)[ \t]*:(?!`)[ \t]*(.*)")
_WORD = re.compile(f"{NAME_CHARACTER}+")
_NAME = rf"[`*\\]*{_WORD.pattern}[`*]*"
_GOOGLE_PARAMETER = re.compile(
    rf"(?:[-*][ \t]+)?({_NAME}(?:,[ \t]*{_NAME})*)[ \t]*(?:\((.*?)\)[ \t]*)?"
    r"(?::|[ \t]--?(?=[ \t])|$)[ \t]*(.*)"
)
_NUMPY_PARAMETER = re.compile(rf"({_NAME}(?:,[ \t]*{_NAME})*)[ \t]*(?::[ \t]*(.*))?$")
_ROLE = re.compile(r":[\w:]+:(?=`)")
# An attribute may be called `inv`, so an invariant must speak of `self` or stand on the lines below.
# `inv` is also a name for an inverse, so its line must mention `self` or start with a comparison.
CONTRACT = re.compile(
    r"(pre|post|inv(?=:\s*$|:.*\bself\b|:\s*[\w.()\[\]]+ *(?:[<>]|[=!]=)))(?:\[[^\]]*\])?:[ \t]*(.*)"
)
_NOTE_KINDS = {label: kind for kind, label in NOTE_LABELS.items()}
_NOTE = re.compile(rf"({'|'.join(map(re.escape, _NOTE_KINDS))}):[ \t]+(.+)")


class Row(NamedTuple):
    """A non-blank line. `start` and `end` leave out the white space around it."""

    text: str
    indent: int
    start: int
    end: int
    after_blank: bool


def rows_of(source: str, node: nodes.Str) -> list[Row]:
    start, end = node.tokens[0].inner
    rows, blank = [], False
    for found in _LINE.finditer(source, start, end):
        text = found[2].rstrip()
        if text and text != "\\":
            # The text after the opening quotes counts as indented like them.
            indent = indent_at(source, start) if found.start() == start else found[1]
            rows.append(
                Row(text, len(indent.expandtabs()), found.start(2), found.start(2) + len(text), blank)
            )
        blank = not text
    return rows


def read_docstring(source: str, node: nodes.Str) -> Docstring:
    rows = rows_of(source, node)
    prose: list[Row] = []
    sections: list[Section] = []
    index = 0
    while index < len(rows):
        found = _numpy(rows, index) or _google(rows, index) or _sphinx(rows, index)
        if found:
            section, index = found
            sections.append(section)
        else:
            prose.append(rows[index])
            index += 1
    prose, notes = _without_clauses(prose)
    examples = next((i for i, row in enumerate(prose) if row.text.startswith(">>>")), len(prose))
    cut = next((i for i, row in enumerate(prose[:examples]) if i and row.after_blank), examples)
    last = next((i for i, row in enumerate(prose) if i > examples and row.after_blank), len(prose))
    has_example = any(s.kind == "examples" for s in sections) or any(
        row.text.startswith((">>>", "```", ".. code")) or row.text.endswith("::") for row in rows
    )
    summary = _joined(prose[:cut]) if len(node.tokens) == 1 else " ".join((node.value or "").split())
    spans = [_span(part, rows) for part in (prose[:cut], prose[cut:examples], prose[examples:last])]
    details = _joined(prose[cut:examples])
    return Docstring(node, summary, details, _typed(sections), has_example, notes, *spans)


def _span(part: Sequence[Row], rows: Sequence[Row]) -> Span | None:
    is_whole = part and rows.index(part[-1]) - rows.index(part[0]) == len(part) - 1
    return (part[0].start, part[-1].end) if is_whole else None


def _states_clause(row: Row) -> bool:
    return bool(CONTRACT.match(row.text) or _NOTE.match(row.text))


def rows_below(rows: Sequence[Row], index: int) -> list[Row]:
    """The rows that carry on the clause at `index`: those indented under it, up to the next clause."""
    indent = rows[index].indent
    return list(takewhile(lambda row: row.indent > indent and not _states_clause(row), rows[index + 1 :]))


def _without_clauses(rows: Sequence[Row]) -> tuple[list[Row], tuple[Note, ...]]:
    kept: list[Row] = []
    groups: list[list[Row]] = []
    index = 0
    while index < len(rows):
        if _states_clause(rows[index]):
            groups.append([rows[index], *rows_below(rows, index)])
            index += len(groups[-1])
        else:
            kept.append(rows[index])
            index += 1
    notes = ((_NOTE.match(_joined(group)), group) for group in groups)
    return kept, tuple(
        Note(_NOTE_KINDS[found[1]], found[2], group[0].start, group[-1].end)
        for found, group in notes
        if found
    )


def _joined(rows: Sequence[Row]) -> str:
    return " ".join(row.text for row in rows)


def _underlined(rows: Sequence[Row], index: int) -> bool:
    below = rows[index + 1] if index + 1 < len(rows) else None
    return bool(below and not below.after_blank and len(below.text) >= 3 and not below.text.strip("-="))


def _google_title(row: Row) -> tuple[str, str] | None:
    """The kind of section that the row opens, and any text after the colon."""
    title, colon, rest = row.text.partition(":")
    kind = _KINDS.get(title.strip("*").lower()) if colon else None
    rest = rest.strip(" \t*:")
    # In lower case with text behind it, this is an entry such as `args: What to pass on.`
    return (kind, rest) if kind and (title[0].isupper() or not rest) else None


def _numpy(rows: Sequence[Row], index: int) -> tuple[Section, int] | None:
    if not _underlined(rows, index):
        return None
    title = rows[index]
    end = index + 2
    while end < len(rows) and not _underlined(rows, end):
        if _states_clause(rows[end]) and rows[end].indent <= title.indent:
            break
        end += 1
    kind = _KINDS.get(title.text.rstrip(":").lower(), "other")
    return _section(kind, "numpy", title, rows[index + 2 : end], rows[index + 1].end), end


def _google(rows: Sequence[Row], index: int) -> tuple[Section, int] | None:
    title = rows[index]
    if not (opened := _google_title(title)):
        return None
    kind, rest = opened
    end = index + 1
    while end < len(rows) and rows[end].indent > title.indent:
        # After the opening quotes, the title's true indentation is unknown.
        if index == 0 and rows[end].after_blank and _google_title(rows[end]):
            break
        end += 1
    if end == index + 1 and not rest and kind in ("parameters", "raises"):
        # Entries may stand flush with their title; then a paragraph that is no entry ends the section.
        while end < len(rows) and not _google_title(row := rows[end]) and not _states_clause(row):
            is_entry = (found := _GOOGLE_PARAMETER.match(row.text)) and found[3]
            is_first = end == index + 1
            if not is_entry and row.indent <= title.indent and (row.after_blank or is_first):
                break
            end += 1
    body = list(rows[index + 1 : end])
    if rest:
        body.insert(0, Row(rest, title.indent, title.end - len(rest), title.end, False))
    return _section(kind, "google", title, body, title.end), end


def _sphinx(rows: Sequence[Row], index: int) -> tuple[Section, int] | None:
    first = rows[index]
    if not (found := _FIELD.match(first.text)):
        return None
    end = index + 1
    while end < len(rows) and rows[end].indent > first.indent and not _FIELD.match(rows[end].text):
        end += 1
    kind, words = _FIELDS.get(found[1].lower(), "other"), found[2].split()
    text = f"{found[3]} {_joined(rows[index + 1 : end])}".strip()
    names: tuple[str, ...] = ()
    written = None
    if kind == "raises":
        names = _exception_names(found[2] or text.partition(" ")[0])
    elif kind == "returns" and found[1].endswith("type"):
        written, text = text, ""
    elif words:
        names, written = (words[-1].strip("\\*"),), " ".join(words[:-1]) or None
    entry = Entry(tuple(map(canonical, names)), written, text, first.start, rows[end - 1].end)
    return Section(kind, "sphinx", (entry,), entry.start, entry.end, found[1].startswith("k")), end


def _typed(sections: list[Section]) -> tuple[Section, ...]:
    """Move what Sphinx's `:type x:` fields say to the entries of their parameters."""
    types = {e.names: e.description for s in sections if s.kind == "types" for e in s.entries}
    for index, section in enumerate(sections):
        if section.kind == "parameters" and section.style == "sphinx":
            (entry,) = section.entries
            typed = replace(entry, type=entry.type or types.get(entry.names))
            sections[index] = replace(section, entries=(typed,))
    return tuple(sections)


def _section(kind: str, style: DocstringStyle, title: Row, body: Sequence[Row], title_end: int) -> Section:
    groups: list[list[Row]] = []
    for row in body:
        if groups and (
            row.indent > groups[0][0].indent or kind not in ("parameters", "attributes", "raises")
        ):
            groups[-1].append(row)
        else:
            groups.append([row])
    entries = tuple(_entry(kind, style, group) for group in groups)
    is_partial = title.text.lower().startswith(("keyword", "kwargs", "other"))
    return Section(kind, style, entries, title.start, body[-1].end if body else title_end, is_partial)


def _entry(kind: str, style: DocstringStyle, rows: Sequence[Row]) -> Entry:
    head, more = rows[0].text, _joined(rows[1:])
    names: tuple[str, ...] = ()
    written, text = None, f"{head} {more}"
    if kind in ("parameters", "attributes"):
        if style == "numpy" and (found := _NUMPY_PARAMETER.match(head)):
            names, written, text = tuple(_WORD.findall(found[1])), found[2], more
        elif found := _GOOGLE_PARAMETER.match(head) or _GOOGLE_PARAMETER.match(text):
            tail = more if found.string is head else ""
            names, written, text = tuple(_WORD.findall(found[1])), found[2], f"{found[3]} {tail}"
    elif kind == "raises":
        listed, _, reason = _ROLE.sub("", head).partition(":")
        names, text = _exception_names(listed), f"{reason} {more}"
    elif kind == "returns" and style == "numpy":
        written, text = head.rpartition(" : ")[2], more
    elif kind == "returns" and (found := re.match(r"([\w.]+(?:\[.*\])?(?: \| \w+)*):\s+(.*)", text)):
        written, text = found[1], found[2]
    return Entry(tuple(map(canonical, names)), written or None, text.strip(), rows[0].start, rows[-1].end)


def _exception_names(text: str) -> tuple[str, ...]:
    names = re.findall(rf"[^\W\d](?:{NAME_CHARACTER}|\.)*", _ROLE.sub("", text))
    is_list = all(name == "or" or name.rpartition(".")[2][:1].isupper() for name in names)
    return tuple(name.rstrip(".") for name in (names if is_list else names[:1]) if name != "or")
