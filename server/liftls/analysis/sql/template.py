"""Lay out how a query's text is built, character by character, with the source behind each."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from liftls.analysis.library import words
from liftls.analysis.view import View
from liftls.model import code
from liftls.model.changes import Atom, Char, Operand, Slot

_ESCAPE = re.compile(r"\\(?:N\{[^}]*\}|x..|u....|U........|[0-7]{1,3}|\r\n|.)", re.DOTALL)
_ESCAPED = {"'": "'", '"': '"', "\\": "\\", "n": "\n", "t": "\t", "r": "\r", "\n": "", "\r\n": "", "\r": ""}
_PERCENT = re.compile(r"%(?:\((\w+)\))?([-#0 +]*\d*(?:\.\d+)?[a-zA-Z%])")
_BRACES = re.compile(r"\{\{|\}\}|\{(\w*)([^{}]*)\}")
_ONLY_SHOW = ("print", "debug", "info", "warning", "error")


class Unclear(Exception):
    """The query is built in a way that cannot be rewritten with certainty."""


def operands_of(view: View, query: code.Expr) -> list[Operand]:
    """The terms whose concatenation is the query, in order.

    Raises:
        Unclear: If the text is not built by one assignment and appends that serve this call alone.
    """
    operands: list[Operand] = []
    query = _unwrapped(view, query)
    for expression in _definitions(view, query) if isinstance(query, code.Name) else [query]:
        for piece in _joined(_unwrapped(view, expression)):
            previous = None
            for term in _terms(piece):
                if isinstance(term, code.Name) and previous is None and _is_built(view, term):
                    operands += operands_of(view, term)
                    previous = Operand(term, None, ())
                else:
                    previous = _operand(view, term, previous)
                    operands.append(previous)
    return operands


def _unwrapped(view: View, node: code.Expr) -> code.Expr:
    """The text within calls that only mark it as SQL, or trim its white space."""
    while isinstance(node, code.Call):
        if len(node.args) == 1 and view.called(node) in (
            *words("sql-text"),
            "textwrap.dedent",
            "inspect.cleandoc",
        ):
            node = node.args[0].value
        elif node.name == "strip" and not node.args and isinstance(node.func, code.Attr):
            node = node.func.value
        else:
            break
    return node


def _joined(node: code.Expr) -> list[code.Expr]:
    """The pieces of `" ".join([...])`, with the white space between them."""
    match node:
        case code.Call(
            func=code.Attr(name="join", value=code.Str(value=str(gap)) as between),
            args=(code.Arg(star="", value=code.Display(kind="list" | "tuple", items=items)),),
        ) if not gap.strip() and items:
            return [one for item in items for one in (between, item)][1:]
    return [node]


def _terms(node: code.Expr) -> list[code.Expr]:
    return [*_terms(node.left), node.right] if isinstance(node, code.BinOp) and node.op == "+" else [node]


def _is_built(view: View, name: code.Name) -> bool:
    bindings = view.scope.bindings.get(name.id, ())
    return bool(bindings) and all(isinstance(one.node, code.Assign | code.AugAssign) for one in bindings)


def _definitions(view: View, name: code.Name) -> list[code.Expr]:
    """The values assigned and appended to a variable, which nothing else may run."""
    scope = view.scope
    user = scope.statement_of(name)
    earlier = [one for one in scope.bindings.get(name.id, ()) if one.node.end <= user.start]
    parts: list[code.Expr] = []
    for node, value in reversed(earlier):
        if isinstance(node, code.AugAssign) and node.op == "+":
            parts.insert(0, node.value)
        elif (
            isinstance(node, code.Assign)
            and value
            and len(node.targets) == 1
            and always_runs(view, node, user)
        ):
            _check_exclusive(view, name, node)
            return [value, *parts]
        else:
            break
    raise Unclear


def always_runs(view: View, statement: code.Stmt, later: code.Node) -> bool:
    return any(code.contains(one, later) for one in view.scope.block_of(statement))


def _check_exclusive(view: View, name: code.Name, first: code.Assign) -> None:
    """The text that `first` starts must be complete at `name`, and run nowhere else."""
    scope = view.scope
    user = scope.statement_of(name)
    later = [one.node for one in scope.bindings[name.id] if one.node.end > user.start]
    # A fresh assignment in the same block ends the life of this text.
    fresh = (one for one in later if isinstance(one, code.Assign) and one in scope.block_of(first))
    until = next(
        (one.end for one in fresh if name.id not in code.names_in(one.value or one)), len(scope.source)
    )
    reruns = [loop for loop in scope.loops_around(user) if not code.contains(loop, first)]
    if (
        scope.captures(name.id)
        or name.id in scope.outer_names
        or any(code.contains(loop, node) for loop in reruns for node in later)
        or any(isinstance(node, code.AugAssign) and node.end <= until for node in later)
    ):
        raise Unclear
    start = min([first.end, *(loop.start for loop in scope.loops_around(first))])
    for use in scope.uses[name.id]:
        shown = getattr(scope.statement_of(use), "value", None)
        is_only_shown = isinstance(shown, code.Call) and shown.name in _ONLY_SHOW
        if use is not name and start <= use.start < until and not is_only_shown:
            raise Unclear


def _operand(view: View, node: code.Expr, previous: Operand | None) -> Operand:
    source = view.scope.source
    match node:
        case code.Str() if not node.is_bytes and not node.is_template:
            return Operand(node, previous, tuple(_atoms(source, node)))
        case code.BinOp(op="%", left=code.Str(value=str()) as template):
            atoms = _percent(list(_atoms(source, template)), node.right)
            return Operand(node, previous, tuple(atoms), template)
        case code.Call(func=code.Attr(name="format", value=code.Str(value=str()) as template)):
            return Operand(node, previous, tuple(_braces(list(_atoms(source, template)), node)), template)
    return Operand(node, previous, (Slot(node, node.start, node.end, None),))


def _atoms(source: str, node: code.Str) -> Iterator[Atom]:
    for token in node.tokens:
        offset, end = token.inner
        for field in (part for part in token.parts if isinstance(part, code.Field)):
            yield from _chars(source, token, offset, field.start)
            yield Slot(
                field.value, field.start, field.end, token, field.conversion in ("", "s") and not field.spec
            )
            offset = field.end
        yield from _chars(source, token, offset, end)


def _chars(source: str, token: code.StrToken, offset: int, end: int) -> Iterator[Char]:
    while offset < end:
        char, length = source[offset], 1
        if char == "\\" and "r" not in token.prefix and (escape := _ESCAPE.match(source, offset, end)):
            if escape[0][1:] not in _ESCAPED:
                raise Unclear
            char, length = _ESCAPED[escape[0][1:]], len(escape[0])
        elif char in "{}" and "f" in token.prefix:
            length = 2
        if char:
            yield Char(char, offset, offset + length, token)
        offset += length


def _replaced(chars: Sequence[Atom], found: re.Match[str], value: code.Expr | None, is_plain: bool) -> Atom:
    """The atom for a directive: its value, or with None the character that it escapes."""
    first, last = chars[found.start()], chars[found.end() - 1]
    if first.token is None or first.token is not last.token:
        raise Unclear
    if value is None:
        return Char(found[0][0], first.start, last.end, first.token)
    return Slot(value, first.start, last.end, first.token, is_plain)


def text_of(atoms: Sequence[Atom]) -> str:
    """One character for each atom; a slot is a null character."""
    return "".join(atom.char if isinstance(atom, Char) else "\0" for atom in atoms)


def _percent(chars: list[Atom], given: code.Expr) -> Iterator[Atom]:
    values = list(given.items) if isinstance(given, code.Display) and given.kind == "tuple" else [given]
    pairs = given.pairs if isinstance(given, code.Dict) else ()
    named = {pair.key.value: pair.value for pair in pairs if isinstance(pair.key, code.Str)}
    done = 0
    for found in _PERCENT.finditer(text_of(chars)):
        yield from chars[done : found.start()]
        done = found.end()
        if found[0] == "%%":
            yield _replaced(chars, found, None, True)
            continue
        value = named.get(found[1]) if found[1] else values.pop(0) if values else None
        if value is None or isinstance(value, code.Starred):
            raise Unclear
        yield _replaced(chars, found, value, found[2] == "s")
    if values and not named:
        raise Unclear
    yield from chars[done:]


def _braces(chars: list[Atom], call: code.Call) -> Iterator[Atom]:
    done = automatic = 0
    for found in _BRACES.finditer(text_of(chars)):
        yield from chars[done : found.start()]
        done = found.end()
        if found[1] is None:
            yield _replaced(chars, found, None, True)
            continue
        position = int(found[1]) if found[1].isdecimal() else None if found[1] else automatic
        automatic += not found[1]
        value = call.argument(position, found[1])
        if value is None or found[2][:1] in (".", "["):
            raise Unclear
        yield _replaced(chars, found, value, found[2] in ("", "!s"))
    yield from chars[done:]
