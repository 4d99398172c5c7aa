"""Read what a function or a class asserts: docstring lines, decorators, `assert`s and raising guards."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import Literal

from liftls.syntax import nodes
from liftls.syntax.facts import RESULT, Clause, Comment, Docstring, only_raises
from liftls.syntax.lowering.cursor import Cursor
from liftls.syntax.lowering.docstrings import CONTRACT, Row, rows_below, rows_of
from liftls.syntax.parser import Unparsable, parse_unit

Role = Literal["precondition", "postcondition", "invariant"]

# icontract's and deal's names.
_DECORATORS: dict[str, Role] = {
    "require": "precondition",
    "pre": "precondition",
    "ensure": "postcondition",
    "post": "postcondition",
}
_ON_CLASSES: dict[str, Role] = {"invariant": "invariant", "inv": "invariant"}
_LABELS: dict[str, Role] = {"pre": "precondition", "post": "postcondition", "inv": "invariant"}
_IN_PROSE: dict[str, Role] = {"requires": "precondition", "ensures": "postcondition"}
_OPEN_END = re.compile(r"(?:[-+*/%&|^<>=\\]|\b(?:and|or|not|in|is|if|else))$")
_OPERATOR = re.compile(r"[/%&|^]|[<>=!]=|[<>](?![<>]{2})|(?:and|or)\b")
# A remark or a list's item may begin with one of these too.
_OPERATOR_OR_PROSE = re.compile(r"[+*]|- |\.[^\W\d]|(?:not in|in|is|if|else)\b")
_OPERANDS = nodes.UnaryOp | nodes.BinOp | nodes.Display
_COMPARED_NAME = re.compile(r"(\w+) *(?:[<>]|[=!]=)")
_STRING_OR_COMMENT = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|#""")


def read_clauses(
    source: str, function: nodes.FunctionDef, docstring: Docstring | None, parts: Sequence[nodes.Node]
) -> tuple[Clause, ...]:
    leading = list(_leading(function.body[1:] if docstring else function.body))
    taken = {clause.test for clause in leading}
    inner = [
        Clause("invariant", "assert", node.test, _message(node.message), node.test.start, node.test.end)
        for node in parts
        if type(node) is nodes.Assert and node.test not in taken
    ]
    known = {RESULT, *(param.name for param in function.params)}
    written = [*_in_prose(docstring), *_in_docstring(source, docstring, known)] if docstring else []
    written = [clause for clause in written if clause.role != "invariant"]
    return (*_in_decorators(function.decorators, _DECORATORS), *written, *leading, *inner)


def read_invariants(source: str, cls: nodes.ClassDef, docstring: Docstring | None) -> tuple[Clause, ...]:
    """A class's `inv:` lines, and its decorators from icontract and deal."""
    written = _in_docstring(source, docstring, {"self"}) if docstring else ()
    stated = (clause for clause in written if clause.role == "invariant")
    return (*_in_decorators(cls.decorators, _ON_CLASSES), *stated)


@lru_cache(maxsize=512)
def parse_expression(text: str) -> nodes.Expr | None:
    """`text` lowered, or None if it is not one expression."""
    from liftls.syntax.lowering.statements import lower_block

    try:
        match lower_block(Cursor(text), parse_unit(text)):
            case (nodes.ExprStmt(value=value),):
                return value
    except Unparsable:
        pass
    return None


def without_deal_prefix(text: str) -> str:
    """deal passes the arguments as attributes of `_`."""
    return re.sub(r"""("[^"]*"|'[^']*')|(?<![\w.])_\.(?=\w)""", lambda found: found[1] or "", text)


def _in_decorators(decorators: Sequence[nodes.Expr], roles: Mapping[str, Role]) -> Iterator[Clause]:
    for call in decorators:
        if isinstance(call, nodes.Call) and (role := roles.get(call.name)):
            condition = call.argument(0, "condition", "validator")
            if isinstance(condition, nodes.Lambda):
                test, why = condition.body, _message(call.argument(1, "description", "message"))
                yield Clause(role, "decorator", test, why, test.start, test.end)


def comments_within(source: str, docstring: Docstring | None, clauses: Sequence[Clause]) -> list[Comment]:
    """The comments after which a docstring's condition goes on. Its text must be read without them."""
    spans = [(clause.start, clause.end) for clause in clauses if clause.form == "docstring"]
    if not (docstring and any("#" in source[start:end] for start, end in spans)):
        return []
    rows = (row for row in rows_of(source, docstring.node) if any(a < row.end < b for a, b in spans))
    comments = ((row, row.text[len(_uncommented(docstring, row.text)) :]) for row in rows)
    return [Comment(row.end - len(text), text) for row, text in comments if text]


def _in_prose(docstring: Docstring) -> Iterator[Clause]:
    for note in docstring.notes:
        if note.kind in _IN_PROSE:
            yield Clause(_IN_PROSE[note.kind], "prose", None, None, note.start, note.end)


def _in_docstring(source: str, docstring: Docstring, known: Container[str]) -> Iterator[Clause]:
    text = docstring.node.value or ""
    if not any(label in text for label in _LABELS):
        return
    entries, rows = docstring.entries("parameters"), rows_of(source, docstring.node)
    for index, row in enumerate(rows):
        found = CONTRACT.match(row.text)
        if not found or any(entry.start <= row.start < entry.end for entry in entries):
            continue
        role = _LABELS[found[1]]
        first = [row._replace(text=found[2], start=row.end - len(found[2]))] if found[2] else []
        below = rows_below(rows, index)
        after = takewhile(
            lambda later: not (later.after_blank or CONTRACT.match(later.text)),
            rows[index + 1 + len(below) :],
        )
        for test, start, end in _conditions(docstring, [*first, *below], list(after)):
            compared = _COMPARED_NAME.match(source, start, end)
            subject = test.id if isinstance(test, nodes.Name) else compared and compared[1]
            is_remark = (
                first and start > row.end and isinstance(test, nodes.Name | None) and subject not in known
            )
            if not is_remark:
                yield Clause(role, "docstring", test, None, start, end)


def _conditions(
    docstring: Docstring, rows: Sequence[Row], after: Sequence[Row]
) -> Iterator[tuple[nodes.Expr | None, int, int]]:
    """Each row holds one, unless it carries on the row before. The rows `after` are not indented."""
    lines = [docstring.plain(_uncommented(docstring, row.text)).rstrip("\\ \t") for row in (*rows, *after)]
    first = 0
    while first < len(rows):
        end = first + 1
        if lines[first]:
            end = first + _extent(lines[first:], len(rows) - first)
            last = (*rows, *after)[end - 1]
            yield parse_expression(" ".join(lines[first:end])), rows[first].start, last.end
        first = end


def _extent(lines: Sequence[str], indented: int) -> int:
    """How many lines the first condition takes: all that must be part of it, and all that parse with it."""
    count, text, is_certain = 1, lines[0], True
    for number, line in enumerate(lines[1:], 2):
        if not line:
            continue
        is_open = _OPEN_END.search(text) or sum(map(text.count, "([{")) > sum(map(text.count, ")]}"))
        # `-1` and `[0]` parse on their own, but test nothing.
        is_operand = line[0] in "-[" and isinstance(parse_expression(line), _OPERANDS) and line[1:2] != " "
        must_join = bool(is_operand or _OPERATOR.match(line) or (is_open and not parse_expression(text)))
        if not (must_join or _OPERATOR_OR_PROSE.match(line)):
            break
        text, is_certain = f"{text} {line}", is_certain and must_join and number <= indented
        if is_certain or parse_expression(text):
            count, is_certain = number, True
    return count


def _uncommented(docstring: Docstring, line: str) -> str:
    if "#" not in line:
        return line
    plain = docstring.plain(line)
    comment = next((found for found in _STRING_OR_COMMENT.finditer(plain) if found[0] == "#"), None)
    # Escapes shift the offsets, but not the number of signs that come first.
    return "#".join(line.split("#")[: plain.count("#", 0, comment.end())]) if comment else line


def _leading(body: nodes.Block) -> Iterator[Clause]:
    for statement in body:
        if isinstance(statement, nodes.Assert):
            test = statement.test
            yield Clause("precondition", "assert", test, _message(statement.message), test.start, test.end)
        elif guards := list(_guards(statement)):
            yield from guards
            if not only_raises(statement):
                return
        elif not isinstance(statement, nodes.Import | nodes.Keyword):
            return


def _guards(statement: nodes.Stmt) -> Iterator[Clause]:
    """The branches of an `if` chain that raise, up to the first that does not."""
    while isinstance(statement, nodes.If) and isinstance(raised := statement.body[-1], nodes.Raise):
        if any(isinstance(node, nodes.Return) for inner in statement.body for node in nodes.walk(inner)):
            return
        why = raised.exception.argument(0) if isinstance(raised.exception, nodes.Call) else None
        test = statement.test
        yield Clause("precondition", "guard", test, _message(why), test.start, test.end)
        if not statement.orelse:
            return
        statement = statement.orelse[0]


def _message(node: nodes.Expr | None) -> str | None:
    return node.value if isinstance(node, nodes.Str) else None
