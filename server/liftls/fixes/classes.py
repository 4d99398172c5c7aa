"""Edit a class's docstring, which may be in the unit after the class's own."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from liftls.data.changes import AddLine, Edit, Erase, InClassDocstring
from liftls.fixes import contracts, prose
from liftls.fixes.blocks import remove
from liftls.fixes.target import Declined, Target
from liftls.source.lines import NEWLINE, indent_at, line_end, next_line
from liftls.syntax import nodes
from liftls.syntax.lowering.contracts import read_invariants
from liftls.syntax.scanner import logical_lines
from liftls.syntax.units import UnitKind


def in_docstring(target: Target, wrapped: InClassDocstring) -> Iterator[Edit]:
    header, change = target.scope.node, wrapped.change
    assert isinstance(header, nodes.ClassDef)
    home = target
    if not target.scope.body:
        unit, lifted = next(pair for pair in target.units if pair[0].start == target.unit.end)
        if unit.kind is not UnitKind.STATEMENTS or not (lifted.scope and lifted.scope.docstring):
            yield _first_docstring(target, header, change, unit.text)
            return
        stated = read_invariants(lifted.scope.source, header, lifted.scope.docstring)
        home = Target(target.text, target.units, unit, replace(lifted.scope, clauses=stated))
    shift = home.unit.start - target.unit.start
    yield from (Edit(start + shift, end + shift, text) for start, end, text in _edits(target, home, wrapped))


def _edits(target: Target, home: Target, wrapped: InClassDocstring) -> Iterable[Edit]:
    change, source, docstring = wrapped.change, home.source, home.scope.docstring
    if not isinstance(change, Erase):
        return (
            prose.add_line(home, change) if isinstance(change, AddLine) else contracts.replace(home, change)
        )
    assert docstring
    first, last = docstring.node.tokens[0].inner
    after = next((unit for unit, _ in home.units if unit.start == home.unit.end), None)
    has_members = home.scope.statements or (after and len(after.owners) > len(target.unit.owners))
    if not has_members or (source[first : change.start] + source[change.end : last]).strip():
        return prose.erase(home, change)
    # The docstring goes, with the blank line that set it off.
    start, end, _ = remove(home, docstring.node.start, docstring.node.end)
    blank = NEWLINE.match(home.unit.text, end)
    return [Edit(start, blank.end() if blank else end, "")]


def _first_docstring(target: Target, header: nodes.ClassDef, change: object, following: str) -> Edit:
    first = next(logical_lines(following), None)
    if not (isinstance(change, AddLine) and first):
        raise Declined
    lines = prose.quoted(["", f"{change.label}: {change.text}"])
    at = line_end(target.source, header.header_end)
    gap = (
        "" if target.text[next_line(target.text, target.unit.start + at) :].startswith(("\n", "\r")) else "\n"
    )
    return Edit(at, at, prose.below(lines, indent_at(following, first.code)) + gap)
