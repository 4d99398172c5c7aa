"""Lift one unit of a file to facts. No libcst node outlives this."""

from __future__ import annotations

from contextlib import suppress

import libcst as cst

from liftls.source.lines import overwritten
from liftls.syntax import nodes
from liftls.syntax.cursor import Cursor
from liftls.syntax.facts import Lifted, Problem, Scope
from liftls.syntax.limits import FILE_TOO_LARGE, MAX_FILE
from liftls.syntax.lowering.scopes import build_scope
from liftls.syntax.lowering.statements import lower_block, lower_class
from liftls.syntax.lowering.tables import set_aside
from liftls.syntax.parser import Unparsable, normalised, parse_unit
from liftls.syntax.units import Unit, UnitKind, inner_functions, statements


def lift_unit(unit: Unit) -> Lifted:
    """The facts depend on nothing but the unit's kind and text."""
    if len(unit.text) > MAX_FILE:
        return Lifted(None, (Problem(0, f"Skipped this file: {FILE_TOO_LARGE}."),))
    try:
        return Lifted(_lift(unit, unit.text))
    except Unparsable as error:
        if unit.kind is UnitKind.STATEMENTS:
            return _salvage(unit, error)
        what = f"`{unit.name}`" if unit.name else "this definition"
        if unit.kind is UnitKind.CLASS:
            what = f"the header of {what}"
        return Lifted(None, (Problem(error.offset, f"Skipped {what}: {error}."),))


def _lift(unit: Unit, text: str) -> Scope:
    text = normalised(text)
    with suppress(Unparsable):  # The whole text gives the better message.
        if tables := set_aside(text):
            at = Cursor(tables.text)
            at.items, at.pairs = tables.items, tables.pairs
            scope = _lowered(unit, tables.text, at)
            if not (at.items or at.pairs):
                return scope
    return _lowered(unit, text, Cursor(text))


def _lowered(unit: Unit, text: str, at: Cursor) -> Scope:
    tree = parse_unit(text, unit.kind is UnitKind.CLASS)
    if unit.kind is UnitKind.CLASS and isinstance(tree[0], cst.ClassDef):
        body: nodes.Block = (lower_class(at, tree[0], with_body=False),)
    else:
        body = lower_block(at, tree)
    at.peek()
    comments = tuple(at.comments)
    if unit.kind is not UnitKind.STATEMENTS and isinstance(body[0], nodes.FunctionDef | nodes.ClassDef):
        return build_scope(unit.text, body[0], body[0].body, comments)
    return build_scope(unit.text, None, body, comments)


def _salvage(unit: Unit, cause: Unparsable) -> Lifted:
    """Lift a run without its broken functions and statements, so that its imports still serve the file."""
    text, problems = unit.text, []
    for find, what in ((inner_functions, "function"), (statements, "statement")):
        spans = []
        for start, end in find(text):
            try:
                _lift(unit, text[start:end])
            except Unparsable as error:
                problems.append(Problem(start + error.offset, f"Skipped this {what}: {error}."))
                if what == "function":  # Its block may not be left empty, so a constant stays.
                    first = end - len(text[start:end].lstrip())
                    spans.append((first, first + 1, "0"))
                    start = first + 1
                spans.append((start, end, " "))
        text = overwritten(text, spans)
    try:
        return Lifted(_lift(unit, text), tuple(sorted(problems)))
    except Unparsable:
        return Lifted(None, (Problem(cause.offset, f"Skipped these statements: {cause}."),))
