"""Edit a docstring at spans, so that the rest of it stays as it is."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Sequence

from liftls.data.changes import AddLine, Describe, Edit, Erase
from liftls.fixes.blocks import insert_before, remove
from liftls.fixes.target import WIDTH, Declined, Target
from liftls.source.lines import indent_at, line_end, line_start
from liftls.syntax.facts import Docstring, DocstringStyle


def describe(target: Target, change: Describe) -> Iterator[Edit]:
    docstring, indent = target.scope.docstring, body_indent(target)
    if change.part == "summary":
        # Tools show the first line alone, so a summary is wrapped only when it is far too long.
        lines = [change.text] if len(change.text) < 1.5 * WIDTH else wrapped(change.text, indent + '"""')
    elif change.part == "example":
        lines = _titled(target, change.style, "Examples", change.text.split("\n"))
    elif docstring and docstring.summary and (docstring.details or not docstring.section("notes")):
        lines = wrapped(change.text, indent)
    else:  # A bare paragraph would be read as the summary.
        title = "Notes" if change.style == "numpy" else "Rationale"
        lines = _titled(target, change.style, title, wrapped(change.text, indent + target.step))
    if docstring is None:
        yield created(target, lines if change.part == "summary" else ["", *lines])
    else:
        yield from edited(target, docstring, [_placed(target, docstring, change.part, lines)])


def _placed(target: Target, docstring: Docstring, part: str, lines: list[str]) -> Edit:
    indent = body_indent(target)
    text = lines[0] + below(lines[1:], indent)
    if span := docstring.span_of(part):
        return Edit(*span, text)
    if {"summary": docstring.summary, "rationale": docstring.details}.get(part):  # It is in several pieces.
        raise Declined
    if part == "summary":
        start, end = docstring.node.tokens[0].inner
        rest = target.source[start:end].lstrip()
        return Edit(start, end - len(rest), text + (f"\n\n{indent}" if rest else ""))
    if part == "rationale" and docstring.summary_span:
        return _paragraph_after(target, docstring, docstring.summary_span[1], lines)
    return at_end(target, docstring, lines, indent)


def add_line(target: Target, change: AddLine) -> Iterator[Edit]:
    docstring, indent, head = target.scope.docstring, body_indent(target), f"{change.label}: "
    lines = wrapped(change.text, indent, head, target.step) if change.is_prose else [head + change.text]
    if docstring is None:
        yield created(target, ["", *lines])
        return
    ends = [clause.end for clause in target.scope.clauses if clause.form == "docstring"]
    later = [section.start for section in docstring.sections] + list(docstring.doctest_span or ())
    if last := max([*ends, *(note.end for note in docstring.notes)], default=0):
        edit = Edit(last, _before_quotes(target, docstring, last), below(lines, indent))
    elif later:
        edit = Edit(min(later), min(later), above(lines, indent).removesuffix(indent) + f"\n{indent}")
    else:
        edit = at_end(target, docstring, lines, indent)
    yield from edited(target, docstring, [edit])


def erase(target: Target, change: Erase) -> Iterator[Edit]:
    source, docstring = target.source, target.scope.docstring
    assert docstring
    first, last = docstring.node.tokens[0].inner
    before, after = source[first : change.start].rstrip(), source[change.end : last].lstrip()
    if not before and not after and target.scope.statements:
        yield remove(target, docstring.node.start, docstring.node.end)
    elif not after and before and "\n" not in before and "\r" not in before and before[-1] not in "\"'\\":
        yield Edit(first + len(before), last, "")
    elif not after:
        yield Edit(first + len(before), change.end, "")
    elif not before:
        yield Edit(change.start, last - len(after), "")
    else:  # Of the gaps on its two sides, the wider one stays.
        gaps = (first + len(before), change.start), (change.end, last - len(after))
        breaks = [len(source[start:end].splitlines()) for start, end in gaps]
        is_first_of_block = len(indent_at(source, change.start)) > len(indent_at(source, gaps[0][0]))
        keeps_upper = breaks[0] > breaks[1] or (is_first_of_block and breaks[0] == breaks[1])
        yield Edit(change.start, gaps[1][1], "") if keeps_upper else Edit(gaps[0][0], change.end, "")


def created(target: Target, lines: list[str]) -> Edit:
    """A new docstring. The first of `lines` follows the opening quotes."""
    return insert_before(target, target.scope.body[0], quoted(lines))


def quoted(lines: list[str]) -> list[str]:
    first, *rest = (_escaped(line, "", '"""') for line in lines)
    is_short = not rest and not first.endswith('"')
    return [f'"""{first}"""'] if is_short else [f'"""{first}', *rest, '"""']


def edited(target: Target, docstring: Docstring, edits: Sequence[Edit]) -> Iterator[Edit]:
    """Edits within a docstring, escaped, along with what its quotes need to hold them."""
    token, *more = docstring.node.tokens
    if more or not target.starts_line(token):
        raise Declined
    start, end = token.inner
    quote = token.quote[0] * 3
    if quote != token.quote:
        yield Edit(start, start, quote[1:])
    yield from (Edit(at, until, _escaped(text, token.prefix, quote)) for at, until, text in edits)
    if any(edit.end == end and ("\n" in edit.text or edit.text[-1:] in ("\\", quote[0])) for edit in edits):
        yield Edit(end, end, f"\n{indent_at(target.source, token.start)}")
    if quote != token.quote:
        yield Edit(end, end, quote[1:])


def _escaped(text: str, prefix: str, quote: str) -> str:
    if "r" not in prefix:
        return text.replace("\\", "\\\\").replace(quote, f"\\{quote[0]}" * 3)
    if quote in text:
        raise Declined
    return text


def at_end(target: Target, docstring: Docstring, lines: list[str], indent: str) -> Edit:
    start, end = docstring.node.tokens[0].inner
    at = _past_escape(target, start + len(target.source[start:end].rstrip()))
    return Edit(
        at, _before_quotes(target, docstring, at), ("\n" if at > start else "") + below(lines, indent)
    )


def _paragraph_after(target: Target, docstring: Docstring, at: int, lines: list[str]) -> Edit:
    at = _past_escape(target, at)
    return Edit(at, _before_quotes(target, docstring, at), "\n" + below(lines, body_indent(target)))


def _past_escape(target: Target, at: int) -> int:
    """Move an offset past the space after a final backslash, which would otherwise escape a new line."""
    following = target.source[at : at + 1]
    return at + (target.source[at - 1] == "\\" and following.isspace() and following not in "\r\n")


def _before_quotes(target: Target, docstring: Docstring, at: int) -> int:
    """The end of the docstring if it closes on the line of `at`, and else `at`."""
    end = docstring.node.tokens[0].inner[1]
    return end if end <= line_end(target.source, at) else at


def body_indent(target: Target) -> str:
    source, header, first = target.source, target.scope.node, target.scope.body[0]
    if header and line_start(source, first.start) < header.header_end:
        return indent_at(source, header.name.start) + target.step
    return indent_at(source, first.start)


def _titled(target: Target, style: DocstringStyle, title: str, lines: list[str]) -> list[str]:
    if style == "numpy":
        return [title, "-" * len(title), *lines]
    heading = ["Example::", ""] if (style, title) == ("sphinx", "Examples") else [f"{title}:"]
    return heading + [line and target.step + line for line in lines]


def wrapped(text: str, indent: str, head: str = "", step: str = "") -> list[str]:
    """Lines that fit once they are indented. A later line never starts like a label or a field."""
    text = re.sub(r"(`+)[^`]+\1", lambda span: span[0].replace(" ", "\0"), text)  # Code stays on one line.
    lines = textwrap.wrap(
        re.sub(r" (?=(?:\w+ ){0,1}\S*:|>>>|[-=]{3})", "\0", text),
        max(WIDTH - len(indent.expandtabs(4)), 40),
        initial_indent=head,
        subsequent_indent=step,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [line.replace("\0", " ") for line in lines]


def below(lines: list[str], indent: str) -> str:
    return "".join(f"\n{indent}{line}" if line else "\n" for line in lines)


def above(lines: list[str], indent: str) -> str:
    return "".join(f"{line}\n{indent}" for line in lines)
