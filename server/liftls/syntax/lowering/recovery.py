"""Parse and lower a unit, or as much of it as can be read."""

from __future__ import annotations

from contextlib import suppress

import libcst as cst

from liftls.source.lines import overwritten
from liftls.syntax import nodes
from liftls.syntax.facts import Problem, Scope
from liftls.syntax.limits import FILE_TOO_LARGE, MAX_FILE
from liftls.syntax.lowering.cursor import Cursor
from liftls.syntax.lowering.scopes import build_scope
from liftls.syntax.lowering.statements import lower_block, lower_class
from liftls.syntax.lowering.tables import set_aside
from liftls.syntax.parser import Unparsable, normalised, parse_unit
from liftls.syntax.units import UnitKind, inner_functions, name_of, statements


def facts_of(kind: UnitKind, text: str) -> tuple[Scope | None, tuple[Problem, ...]]:
    if len(text) > MAX_FILE:
        return None, (Problem(0, f"Skipped this file: {FILE_TOO_LARGE}."),)
    try:
        return _lift(kind, text, text), ()
    except Unparsable as error:
        if kind is UnitKind.STATEMENTS:
            return _salvage(text, error)
        what = f"`{name}`" if (name := name_of(text)) else "this definition"
        if kind is UnitKind.CLASS:
            what = f"the header of {what}"
        return None, (Problem(error.offset, f"Skipped {what}: {error}."),)


def _lift(kind: UnitKind, source: str, text: str) -> Scope:
    """`text` is what is read of the unit's `source`."""
    text = normalised(text)
    with suppress(Unparsable):  # The whole text gives the better message.
        if tables := set_aside(text):
            at = Cursor(tables.text)
            at.items, at.pairs = tables.items, tables.pairs
            scope = _lowered(kind, source, tables.text, at)
            if not (at.items or at.pairs):
                return scope
    return _lowered(kind, source, text, Cursor(text))


def _lowered(kind: UnitKind, source: str, text: str, at: Cursor) -> Scope:
    tree = parse_unit(text, kind is UnitKind.CLASS)
    if kind is UnitKind.CLASS and isinstance(tree[0], cst.ClassDef):
        body: nodes.Block = (lower_class(at, tree[0], with_body=False),)
    else:
        body = lower_block(at, tree)
    at.peek()
    comments = tuple(at.comments)
    if kind is not UnitKind.STATEMENTS and isinstance(body[0], nodes.FunctionDef | nodes.ClassDef):
        return build_scope(source, body[0], body[0].body, comments)
    return build_scope(source, None, body, comments)


def _salvage(source: str, cause: Unparsable) -> tuple[Scope | None, tuple[Problem, ...]]:
    """Lift a run without its broken functions and statements, so that its imports still serve the file."""
    text, problems = source, []
    for find, what in ((inner_functions, "function"), (statements, "statement")):
        spans = []
        for start, end in find(text):
            try:
                _lift(UnitKind.STATEMENTS, source, text[start:end])
            except Unparsable as error:
                problems.append(Problem(start + error.offset, f"Skipped this {what}: {error}."))
                if what == "function":  # Its block may not be left empty, so a constant stays.
                    first = end - len(text[start:end].lstrip())
                    spans.append((first, first + 1, "0"))
                    start = first + 1
                spans.append((start, end, " "))
        text = overwritten(text, spans)
    try:
        return _lift(UnitKind.STATEMENTS, source, text), tuple(sorted(problems))
    except Unparsable:
        return None, (Problem(cause.offset, f"Skipped these statements: {cause}."),)
