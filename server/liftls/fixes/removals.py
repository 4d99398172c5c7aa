"""Remove a whole definition or assignment."""

from __future__ import annotations

import re
from collections.abc import Iterator

from liftls.data.changes import Edit, Remove
from liftls.fixes.target import Declined, Target
from liftls.source.lines import indent_at, line_end, line_start, next_line, previous_line
from liftls.syntax import nodes
from liftls.syntax.units import Unit, UnitKind

# Comments that act on all that follows them, or close what came before.
_SWITCH = re.compile(r"#\s*(?:(?:fmt|isort|yapf|autopep8|ruff|flake8|mypy|pyright):|(?:end)?region\b)")


def remove(target: Target, change: Remove) -> Iterator[Edit]:
    """Delete a statement with its decorators, the comments above it, and the blank lines on one side."""
    text, unit, node = target.text, target.unit, change.statement
    top = next(lifted.scope for other, lifted in target.units if other is unit)
    assert top
    if (node is not top.node and node not in top.body) or not target.starts_line(node):
        raise Declined
    indent = indent_at(text, unit.start + node.start)
    members = _members(target) if unit.kind is UnitKind.CLASS else []
    last = members[-1].start + len(members[-1].text.rstrip()) if members else unit.start + _end(target, node)
    if not members and (rest := text[last : line_end(text, last)].strip()) and not rest.startswith("#"):
        raise Declined
    start, end = _with_comments(target, node, indent), _end_of_block(target, members, last, indent)
    is_whole_unit = top.node or all(
        node.start <= statement.start < last - unit.start for statement in top.body
    )
    if unit.owners and is_whole_unit and not _has_siblings(target):
        new = f"{indent}pass\n"
    else:
        new, before, after = "", _blank_before(text, start), _blank_after(text, end)
        # What follows keeps the wider of the two gaps, unless nothing of the block is left on one side.
        is_last = after == len(text) or len(indent_at(text, after)) < len(indent)
        is_first = before == 0 or text[:before].rstrip().endswith(":")
        start, end = (
            (before, end) if is_last or (start - before < after - end and not is_first) else (start, after)
        )
    yield Edit(start - unit.start, end - unit.start, new)


def _end(target: Target, node: nodes.Stmt) -> int:
    """Where a statement ends, including a string below an assignment, which documents it."""
    text, start = target.text, target.unit.start
    below = next_line(text, start + node.end)
    for statement in target.scope.body if isinstance(node, nodes.Assign) else ():
        is_text = isinstance(statement, nodes.ExprStmt) and isinstance(statement.value, nodes.Str)
        if is_text and start + statement.start == below + len(indent_at(text, below)):
            return statement.end
    return node.end


def _members(target: Target) -> list[Unit]:
    """The units of a class's body."""
    depth, found = len(target.unit.owners), []
    for unit, _ in target.units:
        if unit.start > target.unit.start:
            if len(unit.owners) <= depth:
                break
            found.append(unit)
    return found


def _has_siblings(target: Target) -> bool:
    units, owners = [unit for unit, _ in target.units], target.unit.owners
    at = units.index(target.unit)
    return any(
        neighbour.owners[: len(owners)] == owners for neighbour in (units[at - 1], *units[at + 1 : at + 2])
    )


def _with_comments(target: Target, node: nodes.Stmt, indent: str) -> int:
    """Where a statement starts, including its comments, but not those that head the file or a group."""
    text, own = target.text, line_start(target.text, target.unit.start + node.start)
    start, below = own, next_line(text, target.unit.start + node.end)
    is_alone = isinstance(node, nodes.Compound) or not text[below : next_line(text, below)].strip()
    starts = (target.unit.start + comment.start for comment in target.scope.comments)
    comments = {start for start in starts if not _SWITCH.match(text, start)}
    while is_alone and start and previous_line(text, start) + len(indent) in comments:
        start = previous_line(text, start)
    return start or own


def _end_of_block(target: Target, members: list[Unit], last: int, indent: str) -> int:
    """Where a definition ends: after its last line of code, or of comments indented within it."""
    text = target.text
    if members:
        scope = next(lifted.scope for unit, lifted in target.units if unit is members[-1])
        if not scope:
            raise Declined
        last = members[-1].start + (scope.node or scope.body[-1]).end
    end = next_line(text, last)
    while (following := _blank_after(text, end)) < len(text):
        inner = indent_at(text, following)
        if len(inner) <= len(indent) or not text.startswith("#", following + len(inner)):
            break
        end = next_line(text, following)
    return end


def _blank_before(text: str, start: int) -> int:
    while start and not text[previous_line(text, start) : start].strip():
        start = previous_line(text, start)
    return start


def _blank_after(text: str, end: int) -> int:
    while end < len(text) and not text[end : next_line(text, end)].strip():
        end = next_line(text, end)
    return end
