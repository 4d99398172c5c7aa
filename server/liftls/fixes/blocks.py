"""Edits to blocks: insert and remove statements, replace a body, and wrap code in `with` or `try`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from liftls.data.changes import Edit, Implement, Insert, WrapInIf, WrapInTry, WrapInWith
from liftls.fixes.target import Declined, Target
from liftls.source.lines import ends_line, indent_at, line_end, line_start, next_line
from liftls.syntax import nodes
from liftls.syntax.scanner import string_spans


def insert_before(target: Target, statement: nodes.Stmt, lines: list[str], keeps_above: str = "") -> Edit:
    """Put `lines` ahead of a statement and of the comments that lead up to it, but below `keeps_above`."""
    source = target.source
    if target.starts_line(statement):
        indent, at = indent_at(source, statement.start), line_start(source, statement.start)
        for comment in reversed(target.scope.comments):
            if (
                next_line(source, comment.start) == at
                and not source[line_start(source, comment.start) : comment.start].strip()
            ):
                if keeps_above and keeps_above.endswith(comment.text[1:].strip() or "#"):
                    break
                at = line_start(source, comment.start)
        return Edit(at, at, "".join(f"{indent}{line}\n" if line else "\n" for line in lines))
    header_end, indent = _inline_suite(target, statement)
    return Edit(
        header_end,
        statement.start,
        "".join(f"\n{indent}{line}" if line else "\n" for line in lines) + f"\n{indent}",
    )


def _inline_suite(target: Target, statement: nodes.Stmt) -> tuple[int, str]:
    """For `def f(): statement`, where the header ends and the indentation that a block would have."""
    owner = target.scope.parents.get(statement, target.scope.node)
    if not isinstance(owner, nodes.Compound) or target.source[owner.header_end : statement.start].strip():
        raise Declined
    return owner.header_end, indent_at(target.source, owner.start) + target.step


def insert_after(target: Target, statement: nodes.Stmt, lines: list[str]) -> Edit:
    source = target.source
    if not target.starts_line(statement) or not ends_line(source, statement.end):
        raise Declined
    at, indent = line_end(source, statement.end), indent_at(source, statement.start)
    return Edit(at, at, "".join(f"\n{indent}{line}" if line else "\n" for line in lines))


def remove(target: Target, start: int, end: int) -> Edit:
    """Delete the lines of a statement or a decorator. It declines if they hold a comment."""
    source = target.source
    first, last = line_start(source, start), line_end(source, end)
    if source[first:start].strip() or source[end:last].strip():
        raise Declined
    return Edit(first, next_line(source, end), "")


def insert(target: Target, change: Insert) -> Iterator[Edit]:
    lines = [target.step + line[1:] if line[:1] == "\t" else line for line in change.lines]
    if change.is_after:
        yield insert_after(target, change.statement, lines)
    elif target.starts_line(change.statement):
        yield insert_before(target, change.statement, lines, target.scope.leading_comment)
    else:
        raise Declined


def wrap_in_if(target: Target, change: WrapInIf) -> Iterator[Edit]:
    source, statement = target.source, change.statement
    end = _end_of(target, statement, [statement])
    header = f"if {change.test}:\n{indent_at(source, statement.start)}{target.step}"
    yield Edit(statement.start, statement.start, header)
    yield from _indented(target, next_line(source, statement.start), end, ())


def implement(target: Target, change: Implement) -> Iterator[Edit]:
    # A line that continues a string keeps its white space, which is part of the value.
    strings = list(string_spans(change.body))
    source, placeholder = target.source, target.scope.after_checks
    first = placeholder[0] if placeholder else target.scope.body[-1]
    start, indent = (
        (first.start, indent_at(source, first.start))
        if target.starts_line(first)
        else _inline_suite(target, first)
    )
    text = re.sub(
        r"\n(?=[^\n])",
        lambda found: "\n" if any(a < found.end() < b for a, b in strings) else f"\n{indent}",
        change.body,
    )
    if not placeholder:
        yield insert_after(target, first, [text])
    else:
        yield Edit(start, placeholder[-1].end, text if start == first.start else f"\n{indent}{text}")


def wrap_in_with(target: Target, change: WrapInWith) -> Iterator[Edit]:
    source, step, call = target.source, target.step, change.acquisition
    first, *rest = change.statements
    end = _end_of(target, first, rest)
    opening = (
        ("async " if change.is_async else "") + "with " + (f"{change.closer.name}(" if change.closer else "")
    )
    ending = (")" if change.closer else "") + (f" as {change.name}:" if change.name else ":")
    if change.binds:
        if not target.starts_line(first):
            raise Declined
        yield Edit(first.start, call.start, opening)
        yield Edit(call.end, first.end, ending)
        yield from _indented(target, next_line(source, first.end), end, change.dropped)
        return
    header = opening + target.code_of(call) + ending
    if target.starts_line(first):
        yield Edit(first.start, first.start, f"{header}\n{indent_at(source, first.start)}{step}")
    else:
        header_end, indent = _inline_suite(target, first)
        yield Edit(header_end, first.start, f"\n{indent}{header}\n{indent}{step}")
    yield Edit(call.start, call.end, change.name or "")
    yield from _indented(target, next_line(source, first.start), end, change.dropped, call)


def wrap_in_try(target: Target, change: WrapInTry) -> Iterator[Edit]:
    """Wrap statements in `try` and `finally`. If there are none, only the cleanup is inserted."""
    opening, source = change.opening, target.source
    if opening and not change.statements:
        yield insert_after(target, opening, list(change.cleanup))
        return
    first = change.statements[0]
    end, indent = _end_of(target, first, change.statements), indent_at(source, first.start)
    header = insert_after(target, opening, ["try:"]) if opening else insert_before(target, first, ["try:"])
    yield header
    yield from _indented(
        target, next_line(source, header.end) if opening else header.end, end, change.dropped
    )
    lines = [f"{change.clause}:", *(target.step + line for line in change.cleanup)]
    yield Edit(end, end, "".join(f"\n{indent}{line}" for line in lines))


def _end_of(target: Target, first: nodes.Stmt, rest: Sequence[nodes.Stmt]) -> int:
    """Where the last line of some statements ends, if each can be indented."""
    last = rest[-1] if rest else first
    if not all(map(target.starts_line, rest)) or not ends_line(target.source, last.end):
        raise Declined
    return line_end(target.source, last.end)


def _without(target: Target, statement: nodes.Stmt) -> Edit:
    """Delete a statement and the blank lines above it. Comments above it and beside it stay."""
    source = target.source
    if not target.starts_line(statement) or not ends_line(source, statement.end):
        raise Declined
    end = line_end(source, statement.end)
    if comment := source[statement.end : end].lstrip():
        return Edit(statement.start, end - len(comment), "")
    above = len(source[: statement.start].rstrip())
    return Edit(line_end(source, above), end, "")


def _indented(
    target: Target, at: int, end: int, dropped: nodes.Block, skipped: nodes.Node | None = None
) -> Iterator[Edit]:
    """Indent the lines from `at` to `end`, but none that continues a string, and take out `dropped`."""
    source, step = target.source, target.step
    strings = [
        node for root in target.scope.body for node in nodes.walk(root) if isinstance(node, nodes.StrToken)
    ]
    removals = [_without(target, statement) for statement in dropped]
    fixed: list[nodes.Node | Edit] = [*strings, *removals, *([skipped] if skipped else [])]
    yield from removals
    while at < end:
        line = source[at : line_end(source, at)]
        if line.strip() and not any(node.start < at < node.end for node in fixed):
            # Python counts indentation from the last form feed.
            after_feeds = at + line[: len(line) - len(line.lstrip())].rfind("\f") + 1
            yield Edit(after_feeds, after_feeds, step)
        at = next_line(source, at)
