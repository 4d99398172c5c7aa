"""Add the imports that new code needs. Offsets here are the file's."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Sequence

from liftls.data.changes import Edit, Need
from liftls.fixes.target import Declined, Target
from liftls.source.lines import ends_line, line_start, next_line, previous_line
from liftls.syntax import nodes
from liftls.syntax.scanner import logical_lines
from liftls.syntax.units import UnitKind

_FLAG = "TYPE_CHECKING"


def add_imports(target: Target, needs: Sequence[Need], first_use: int) -> list[Edit]:
    """The edits that import what is missing. `first_use` is where the new code starts."""
    if not needs:
        return []
    present = set(_imported_before(target, first_use))
    edits = _importing(target, {need for need in needs if (need.name or need.module) not in present})
    # Only `__names__` stand above the leading imports, but those may be what is changed.
    if not target.scope.node and any(edit.start > first_use for edit in edits):
        raise Declined
    return edits


def _importing(target: Target, missing: set[Need]) -> list[Edit]:
    deferred = sorted(need for need in missing if need.is_deferred)
    missing = missing.difference(deferred)
    if not deferred:
        return _added(target, missing)
    if block := _checking_block(target):
        return _added(target, missing) + [_into_block(target, *block, need) for need in deferred]
    leading = _leading(target)
    aliases = [alias for statement in leading for alias in statement.aliases]
    flag = next((alias.name for alias in aliases if alias.target == f"typing.{_FLAG}"), None)
    flag = flag or next((f"{alias.name}.{_FLAG}" for alias in aliases if alias.target == "typing"), None)
    edits = _added(target, missing if flag else {*missing, Need("typing", _FLAG)})
    lines = f"\nif {flag or _FLAG}:\n" + "".join(target.step + _line(need) for need in deferred)
    if leading:
        return [*edits, _after(target.text, leading[-1], lines)]
    above = edits[-1].text.rstrip("\n") + "\n"
    return [*edits[:-1], edits[-1]._replace(text=above + lines + edits[-1].text[len(above) :])]


def _checking_block(target: Target) -> tuple[int, nodes.If] | None:
    """The file's first `if TYPE_CHECKING:` that imports something, and where its unit starts."""
    for unit, lifted in target.units:
        for statement in (
            lifted.scope.body if unit.kind is UnitKind.STATEMENTS and not unit.owners and lifted.scope else ()
        ):
            if (
                isinstance(statement, nodes.If)
                and (nodes.dotted(statement.test) or "").rpartition(".")[2] == _FLAG
            ):
                return unit.start, statement
    return None


def _into_block(target: Target, shift: int, block: nodes.If, need: Need) -> Edit:
    text = target.text[shift:]
    indent = text[line_start(text, block.body[0].start) : block.body[0].start]
    if indent.strip():
        raise Declined
    present = [statement for statement in block.body if isinstance(statement, nodes.Import)]
    is_relative = need.module.startswith(".")
    earlier = [
        statement
        for statement in present
        if (statement.aliases[0].module.startswith("."), statement.aliases[0].module)
        <= (is_relative, need.module)
        or _is_standard(statement.aliases[0].module)
    ]
    at = line_start(text, block.body[0].start)
    edit = _joined(text, present, need) or (
        _after(text, earlier[-1], indent + _line(need)) if earlier else Edit(at, at, indent + _line(need))
    )
    return Edit(edit.start + shift, edit.end + shift, edit.text)


def _line(need: Need) -> str:
    return f"from {need.module} import {need.name}\n" if need.name else f"import {need.module}\n"


def _added(target: Target, missing: set[Need]) -> list[Edit]:
    lines: dict[int, Edit] = {}
    edits = []
    for need in sorted(missing, key=lambda need: (not _is_standard(need.module), bool(need.name), need)):
        edit = _add(target, need)
        if "\n" not in edit.text or "import " not in edit.text:
            edits.append(edit)
            continue
        if earlier := lines.get(edit.start):  # Lines in one place share the blank lines around them.
            above = earlier.text.rstrip("\n")
            joins = need.name and above.rpartition("\n")[2].startswith(f"from {need.module} ")
            new = f", {need.name}" if joins else "\n" + edit.text.strip("\n")
            edit = edit._replace(text=above + new + earlier.text[len(above) :])
        lines[edit.start] = edit
    return [*edits, *lines.values()]


def _imported_before(target: Target, limit: int) -> Iterator[str]:
    """The names that are certainly imported by the time the module has run up to `limit`."""
    for unit, lifted in target.units:
        if unit.kind is UnitKind.STATEMENTS and not unit.owners and lifted.scope:
            for statement in lifted.scope.body:
                if isinstance(statement, nodes.Import) and unit.start + statement.start < limit:
                    yield from (alias.name for alias in statement.aliases)
                    yield from (alias.module for alias in statement.aliases if _is_plain(alias))


def _is_plain(alias: nodes.Alias) -> bool:
    return alias.name == alias.target == alias.module.partition(".")[0]


def _leading(target: Target) -> list[nodes.Import]:
    """The imports with which the file starts."""
    unit, lifted = target.units[0]
    if lifted.problems and unit.kind is UnitKind.STATEMENTS:  # A broken line may be `from __future__ ...`.
        raise Declined
    leading: list[nodes.Import] = []
    for statement in lifted.scope.statements if lifted.scope and unit.kind is UnitKind.STATEMENTS else ():
        if isinstance(statement, nodes.Import):
            leading.append(statement)
        elif not (
            isinstance(statement, nodes.Assign)
            and (nodes.dotted(statement.targets[0]) or "").startswith("__")
        ):
            break
    return leading


def _joined(text: str, statements: list[nodes.Import], need: Need) -> Edit | None:
    """Add a name to a statement that imports from its module."""
    for statement in statements:
        last = statement.aliases[-1]
        if need.name and last.module == need.module and len(last.target) > len(last.module):
            before = next((alias for alias in statement.aliases if alias.name > need.name), None)
            is_stacked = not text[line_start(text, last.start) : last.start].strip()
            gap = f",\n{text[line_start(text, last.start) : last.start]}" if is_stacked else ", "
            return (
                Edit(before.start, before.start, need.name + gap)
                if before
                else Edit(last.end, last.end, gap + need.name)
            )
    return None


def _add(target: Target, need: Need) -> Edit:
    text, line, leading = target.text, _line(need), _leading(target)
    unit, lifted = target.units[0]
    scope = lifted.scope if unit.kind is UnitKind.STATEMENTS else None
    if edit := _joined(text, leading, need):
        return edit
    if leading and not _is_standard(need.module):
        return _after(text, leading[-1], "\n" + line if _is_standard(leading[-1].aliases[0].module) else line)
    earlier = [statement for statement in leading if _sorts_before(statement, need)]
    if earlier and earlier[-1].aliases[0].module != "__future__":
        return _after(text, earlier[-1], line)
    if later := [statement for statement in leading if statement.aliases[0].module != "__future__"]:
        at = line_start(text, later[0].start)
        if text[at : later[0].start].strip():
            raise Declined
        return Edit(at, at, line if _is_standard(later[0].aliases[0].module) else line + "\n")
    if above := leading[-1] if leading else scope.body[0] if scope and scope.docstring else None:
        return _after(text, above, "\n" + line)
    return _at_top(text, line, is_before_code=scope is not None)


def _is_standard(module: str) -> bool:
    return module.partition(".")[0] in sys.stdlib_module_names


def _sorts_before(statement: nodes.Import, need: Need) -> bool:
    """Whether an import comes first in isort's order: `__future__`, plain imports, then `from` imports."""
    first = statement.aliases[0]
    is_from = first.name == "*" or first.target.startswith(first.module + ".")
    return _is_standard(first.module) and (
        first.module == "__future__" or (is_from, first.module) <= (bool(need.name), need.module)
    )


def _after(text: str, statement: nodes.Stmt, lines: str) -> Edit:
    if not ends_line(text, statement.end):
        raise Declined
    at = next_line(text, statement.end)
    return Edit(at, at, lines)


def _at_top(text: str, line: str, is_before_code: bool) -> Edit:
    """Insert a first import: below a shebang or a licence, but above the first statement's comment."""
    at = next(logical_lines(text)).start
    while at:
        above = previous_line(text, at)
        comment = text[above:at]
        if not comment.startswith("#") or comment.startswith("#!") or re.match(r"#.*coding[:=]", comment):
            break
        at = above
    return Edit(at, at, line + ("\n" if is_before_code else "\n\n"))
