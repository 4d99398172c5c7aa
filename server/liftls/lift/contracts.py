"""Read what a function asserts: docstring lines, decorators, `assert`s and raising guards."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal

from liftls.lift.docstrings import CONTRACT, Row, rows_below, rows_of
from liftls.lift.statements import lower_block
from liftls.model import code
from liftls.model.facts import Clause, Docstring, only_raises
from liftls.syntax.cursor import Cursor
from liftls.syntax.parse import Unparsable, parse_unit

Role = Literal["precondition", "postcondition"]

# icontract's and deal's names.
_DECORATORS: dict[str, Role] = {
    "require": "precondition",
    "pre": "precondition",
    "ensure": "postcondition",
    "post": "postcondition",
}
_IN_PROSE: dict[str, Role] = {"requires": "precondition", "ensures": "postcondition"}
_OPEN_END = re.compile(r"(?:[-+*/%&|^<>=\\]|\b(?:and|or|not|in|is|if|else))$")
_OPEN_START = re.compile(r"[+*/%&|^<>=!]|- |(?:and|or|not in|in|is|if|else)\b")


def read_clauses(
    source: str, function: code.FunctionDef, docstring: Docstring | None, nodes: Sequence[code.Node]
) -> tuple[Clause, ...]:
    leading = list(_leading(function.body[1:] if docstring else function.body))
    taken = {clause.test for clause in leading}
    inner = [
        Clause("invariant", "assert", node.test, _message(node.message), node.test.start, node.test.end)
        for node in nodes
        if type(node) is code.Assert and node.test not in taken
    ]
    written = _in_docstring(source, docstring) if docstring else ()
    return (*_in_decorators(function.decorators), *written, *leading, *inner)


@lru_cache(maxsize=512)
def parse_expression(text: str) -> code.Expr | None:
    """`text` lowered, or None if it is not one expression."""
    try:
        match lower_block(Cursor(text), parse_unit(text)):
            case (code.Evaluate(value=value),):
                return value
    except Unparsable:
        pass
    return None


def without_deal_prefix(text: str) -> str:
    """deal passes the arguments as attributes of `_`."""
    return re.sub(r"""("[^"]*"|'[^']*')|(?<![\w.])_\.(?=\w)""", lambda found: found[1] or "", text)


def _in_decorators(decorators: Sequence[code.Expr]) -> Iterator[Clause]:
    for call in decorators:
        if isinstance(call, code.Call) and (role := _DECORATORS.get(call.name)):
            condition = call.argument(0, "condition", "validator")
            if isinstance(condition, code.Lambda):
                test, why = condition.body, _message(call.argument(1, "description", "message"))
                yield Clause(role, "decorator", test, why, test.start, test.end)


def _in_docstring(source: str, docstring: Docstring) -> Iterator[Clause]:
    for note in docstring.notes:
        if note.kind in _IN_PROSE:
            yield Clause(_IN_PROSE[note.kind], "prose", None, None, note.start, note.end)
    text = docstring.node.value or ""
    if "pre" not in text and "post" not in text:
        return
    entries, rows = docstring.entries("parameters"), rows_of(source, docstring.node)
    for index, row in enumerate(rows):
        found = CONTRACT.match(row.text)
        if not found or any(entry.start <= row.start < entry.end for entry in entries):
            continue
        role: Role = "precondition" if found[1] == "pre" else "postcondition"
        first = [row._replace(text=found[2], start=row.end - len(found[2]))] if found[2] else []
        for one in _conditions([*first, *rows_below(rows, index)]):
            test = parse_expression(docstring.plain(one.text))
            is_remark = first and one.start > row.end and (test is None or isinstance(test, code.Name))
            if not is_remark:
                yield Clause(role, "docstring", test, None, one.start, one.end)


def _conditions(rows: Sequence[Row]) -> list[Row]:
    """Each line holds one, unless it carries on the line before."""
    found: list[Row] = []
    for row in rows:
        if found and _carries_on(found[-1].text, row.text):
            before = found[-1].text.rstrip("\\")
            found[-1] = found[-1]._replace(text=f"{before} {row.text}", end=row.end)
        else:
            found.append(row)
    return found


def _carries_on(before: str, line: str) -> bool:
    if _OPEN_END.search(before) or sum(map(before.count, "([{")) > sum(map(before.count, ")]}")):
        return not parse_expression(before)
    # A remark may begin with `if` or `in` too.
    return bool(_OPEN_START.match(line)) and (
        line.startswith(("and", "or")) or bool(parse_expression(f"{before} {line}"))
    )


def _leading(body: code.Block) -> Iterator[Clause]:
    for statement in body:
        if isinstance(statement, code.Assert):
            test = statement.test
            yield Clause("precondition", "assert", test, _message(statement.message), test.start, test.end)
        elif guards := list(_guards(statement)):
            yield from guards
            if not only_raises(statement):
                return
        elif not isinstance(statement, code.Import | code.Keyword):
            return


def _guards(statement: code.Stmt) -> Iterator[Clause]:
    """The branches of an `if` chain that raise, up to the first that does not."""
    while isinstance(statement, code.If) and isinstance(raised := statement.body[-1], code.Raise):
        if any(isinstance(node, code.Return) for one in statement.body for node in code.walk(one)):
            return
        why = raised.exception.argument(0) if isinstance(raised.exception, code.Call) else None
        test = statement.test
        yield Clause("precondition", "guard", test, _message(why), test.start, test.end)
        if not statement.orelse:
            return
        statement = statement.orelse[0]


def _message(node: code.Expr | None) -> str | None:
    return node.value if isinstance(node, code.Str) else None
