"""Add the standard-library imports that new code needs. Offsets here are the file's."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence

from liftls.model import code
from liftls.model.changes import Edit, Need
from liftls.rewrite.target import Declined, Target
from liftls.syntax.lines import ends_line, line_start, next_line, previous_line
from liftls.syntax.scan import logical_lines
from liftls.syntax.split import UnitKind


def add_imports(target: Target, needs: Sequence[Need]) -> list[Edit]:
    present = set(_imported_earlier(target))
    return [_add(target, need) for need in needs if need.name not in present]


def _imported_earlier(target: Target) -> Iterator[str]:
    """Names that are certainly imported by the time the definition runs."""
    limit = target.unit.start + (target.scope.node.start if target.scope.node else len(target.source))
    for unit, lifted in target.units:
        if lifted.scope and unit.kind is UnitKind.STATEMENTS and not unit.owners:
            for statement in lifted.scope.body:
                if isinstance(statement, code.Import) and unit.start + statement.start < limit:
                    yield from (alias.name for alias in statement.aliases)


def _add(target: Target, need: Need) -> Edit:
    text, line = target.text, f"from {need.module} import {need.name}\n"
    unit, lifted = target.units[0]
    if lifted.problems and unit.kind is UnitKind.STATEMENTS:  # A broken line may be `from __future__ ...`.
        raise Declined
    scope = lifted.scope if unit.kind is UnitKind.STATEMENTS else None
    leading: list[code.Import] = []
    for statement in scope.statements if scope else ():
        if isinstance(statement, code.Import):
            leading.append(statement)
        elif not (
            isinstance(statement, code.Assign) and (code.dotted(statement.targets[0]) or "").startswith("__")
        ):
            break
    for statement in leading:
        last = statement.aliases[-1]
        if last.module == need.module and last.target != last.module:
            before = next((alias for alias in statement.aliases if alias.name > need.name), None)
            is_stacked = not text[line_start(text, last.start) : last.start].strip()
            gap = f",\n{text[line_start(text, last.start) : last.start]}" if is_stacked else ", "
            return (
                Edit(before.start, before.start, need.name + gap)
                if before
                else Edit(last.end, last.end, gap + need.name)
            )
    earlier = [one for one in leading if _sorts_before(one, need)]
    if earlier and earlier[-1].aliases[0].module != "__future__":
        return _after(text, earlier[-1], line)
    if later := [one for one in leading if one.aliases[0].module != "__future__"]:
        at = line_start(text, later[0].start)
        if text[at : later[0].start].strip():
            raise Declined
        return Edit(at, at, line if _is_standard(later[0]) else line + "\n")
    if above := leading[-1] if leading else scope.body[0] if scope and scope.docstring else None:
        return _after(text, above, "\n" + line)
    return _at_top(text, line, is_before_code=scope is not None)


def _is_standard(statement: code.Import) -> bool:
    return statement.aliases[0].module.partition(".")[0] in sys.stdlib_module_names


def _sorts_before(statement: code.Import, need: Need) -> bool:
    """isort's order: `__future__`, plain imports, then `from` imports by module."""
    first = statement.aliases[0]
    is_plain = first.name != "*" and not first.target.startswith(first.module + ".")
    return _is_standard(statement) and (
        is_plain or first.module == "__future__" or first.module <= need.module
    )


def _after(text: str, statement: code.Stmt, lines: str) -> Edit:
    if not ends_line(text, statement.end):
        raise Declined
    at = next_line(text, statement.end)
    return Edit(at, at, lines)


def _at_top(text: str, line: str, is_before_code: bool) -> Edit:
    """Below a shebang, a coding line or a licence; above a comment that belongs to the first statement."""
    at = next(logical_lines(text)).start
    while at:
        above = previous_line(text, at)
        comment = text[above:at]
        if not comment.startswith("#") or comment.startswith("#!") or "coding" in comment:
            break
        at = above
    return Edit(at, at, line + ("\n" if is_before_code else "\n\n"))
