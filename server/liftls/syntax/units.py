"""Split a file into units: functions, class headers, and runs of other statements.

The units tile the text. Each parses on its own, so a syntax error costs only its own unit and a
save reads only the units that changed.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from liftls.source.lines import previous_line, shared_ends
from liftls.syntax.identifiers import canonical
from liftls.syntax.limits import MAX_FILE
from liftls.syntax.parser import Unparsable, parse_unit
from liftls.syntax.scanner import NAME_CHARACTER, Line, logical_lines, width

_GAP = r"(?:[ \t\f]|\\(?:\r\n?|\n))"
_NAME = rf"(?!{NAME_CHARACTER}){_GAP}*({NAME_CHARACTER}*)"
_HEAD = re.compile(rf"(@)|(?:async{_GAP}+)?(def){_NAME}|(class){_NAME}")
_HEAD_IN_STRING = re.compile(r"[\r\n]([ \t]*)(?:@\w|(?:async[ \t]+)?def[ \t]+\w+[(\[]|class[ \t]+\w+[(:\[])")
_CLAUSE = re.compile(r"(?:elif|else|except|finally)\b")
# A longer run of statements is cut, since the parser's memory grows with the unit.
_LONGEST_RUN = 250_000


class UnitKind(StrEnum):
    FUNCTION = "function"
    # A class header whose body follows in units of its own.
    CLASS = "class"
    STATEMENTS = "statements"


class Owner(NamedTuple):
    name: str
    indent: int


class Unit(NamedTuple):
    """`owners` are the classes around it. `guessed` says that broken code made its end a guess."""

    kind: UnitKind
    name: str
    start: int
    text: str
    owners: tuple[Owner, ...]
    guessed: bool

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def split(text: str, old_text: str = "", old_units: Sequence[Unit] = ()) -> list[Unit]:
    """The units of `text`. Given the previous version, only the changed stretch is scanned."""
    if len(text) > MAX_FILE:
        return [Unit(UnitKind.STATEMENTS, "", 0, text, (), True)]
    if not old_units:
        return list(_units(text, 0, ()))
    same_start, same_end = shared_ends(old_text, text)
    starts = [unit.start for unit in old_units]
    # A unit's end depends on the first lines of the next, and a guessed end on anything after it.
    first = max(bisect_right(starts, same_start) - 3, 0)
    first = next((max(index - 1, 0) for index in range(first + 1) if old_units[index].guessed), first)
    units = list(old_units[:first])
    shift = len(text) - len(old_text)
    for unit in _units(text, starts[first], old_units[first].owners):
        if unit.start > len(text) - same_end:
            index = bisect_right(starts, unit.start - shift) - 1
            if starts[index] + shift == unit.start and old_units[index].owners == unit.owners:
                return units + [Unit(k, n, at + shift, t, o, g) for k, n, at, t, o, g in old_units[index:]]
        units.append(unit)
    return units


def name_of(text: str) -> str:
    """The name of the function or class whose unit this is."""
    heads = (_HEAD.match(text, line.code) for line in logical_lines(text))
    return next((canonical(head[3] or head[5] or "") for head in heads if head and not head[1]), "")


def statements(text: str) -> list[tuple[int, int]]:
    """The spans of the outermost statements in a run."""
    lines = list(logical_lines(text))
    starts = [
        line.start
        for before, line in zip([None, *lines], lines, strict=False)
        if line.indent <= lines[0].indent
        and not _CLAUSE.match(text, line.code)
        and not (before and text[before.code] == "@")
    ]
    return list(zip(starts, [*starts[1:], len(text)], strict=False))


def inner_functions(text: str) -> Iterator[tuple[int, int]]:
    """The spans of the outermost functions that stand inside a statement, such as an `if`."""
    lines = logical_lines(text)
    line = next(lines, None)
    while line:
        if (head := _HEAD.match(text, line.code)) and not head[4]:
            kind, _, taken, line = _take_unit(text, line, lines, ())
            if kind is UnitKind.FUNCTION:
                yield taken[0].start, taken[-1].end
        else:
            line = next(lines, None)


def _units(text: str, start: int, owners: tuple[Owner, ...]) -> Iterator[Unit]:
    lines = logical_lines(text, start)
    line = next(lines, None)
    if line is None and start < len(text):
        yield Unit(UnitKind.STATEMENTS, "", start, text[start:], owners, False)
    while line:
        indent = line.indent
        owners = tuple(owner for owner in owners if owner.indent < indent)
        kind, name, taken, line = _take_unit(text, line, lines, owners)
        end = _with_comments(text, line, taken[-1].end) if line else len(text)
        guessed = any(part.guessed for part in taken) or bool(line and line.guessed)
        if cut := _swallowed_definition(text, taken, start, end, kind):
            end, guessed = cut, True
            lines = logical_lines(text, cut)
            line = next(lines, None)
        yield Unit(kind, name, start, text[start:end], owners, guessed)
        if kind is UnitKind.CLASS:
            owners = (*owners, Owner(name, indent))
        start = end


def _take_unit(
    text: str, first: Line, lines: Iterator[Line], owners: tuple[Owner, ...]
) -> tuple[UnitKind, str, list[Line], Line | None]:
    """The kind, name and lines of the unit that starts with `first`, and the line after it."""
    taken, line = [first], next(lines, None)
    head = _HEAD.match(text, first.code)
    while head and head[1] and line and line.indent == first.indent:
        if head := _HEAD.match(text, line.code):
            taken.append(line)
            line = next(lines, None)
    if head and head[4] and line and line.indent > first.indent:
        return UnitKind.CLASS, canonical(head[5]), taken, line
    floor = owners[-1].indent if owners else -1
    body_indent = line.indent if head and line else 0
    while line:
        is_head = _HEAD.match(text, line.code)
        # A definition left of the body cannot be part of it, however the header is indented.
        is_inside = line.indent > first.indent and not (is_head and line.indent < body_indent)
        is_full = line.start - first.start > _LONGEST_RUN and not _CLAUSE.match(text, line.code)
        if not is_inside and (head or is_head or is_full or line.indent <= floor):
            break
        taken.append(line)
        line = next(lines, None)
    if head and head[2]:
        return UnitKind.FUNCTION, canonical(head[3]), taken, line
    return UnitKind.STATEMENTS, "", taken, line


def _with_comments(text: str, line: Line, floor: int) -> int:
    """The start of `line`, or of the comment lines directly above it."""
    start = line.start
    while start > floor:
        above = previous_line(text, start)
        if above < floor or not text.startswith(text[line.start : line.code] + "#", above):
            break
        start = above
    return start


def _swallowed_definition(text: str, taken: list[Line], start: int, end: int, kind: UnitKind) -> int | None:
    """Where the next definition starts, if an unclosed string has run over it."""
    first = taken[0]
    own = {line.start for line in taken}
    for found in _HEAD_IN_STRING.finditer(text, first.code, end):
        if found.start(1) not in own and width(found[1]) <= first.indent:
            try:
                parse_unit(text[start:end], kind is UnitKind.CLASS)
            except Unparsable:
                return found.start(1)
            break
    return None
