"""Lay out how a query's text is built, character by character, with the source behind each."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from liftls.data.changes import Atom, Char, Operand, Slot
from liftls.models.library import words
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes

_ESCAPE = re.compile(r"\\(?:N\{[^}]*\}|x..|u....|U........|[0-7]{1,3}|\r\n|.)", re.DOTALL)
_ESCAPED = {"'": "'", '"': '"', "\\": "\\", "n": "\n", "t": "\t", "r": "\r", "\n": "", "\r\n": "", "\r": ""}
_PERCENT = re.compile(r"%(?:\((\w+)\))?([-#0 +]*\d*(?:\.\d+)?[a-zA-Z%])")
_BRACES = re.compile(r"\{\{|\}\}|\{(\w*)([^{}]*)\}")
_ONLY_SHOW = ("print", "debug", "info", "warning", "error")


class Unclear(Exception):
    """The query is built in a way that cannot be rewritten with certainty."""


def operands_of(ctx: FunctionContext, query: nodes.Expr) -> list[Operand]:
    """The terms whose concatenation is the query, in order.

    Raises:
        Unclear: If the text is not built by one assignment and appends that serve this call alone.
    """
    operands: list[Operand] = []
    query = _unwrapped(ctx, query)
    for expression in _definitions(ctx, query) if isinstance(query, nodes.Name) else [query]:
        for piece in _joined(_unwrapped(ctx, expression)):
            previous = None
            for term in _terms(piece):
                if isinstance(term, nodes.Name) and previous is None and _is_built(ctx, term):
                    operands += operands_of(ctx, term)
                    previous = Operand(term, None, ())
                else:
                    previous = _operand(ctx, term, previous)
                    operands.append(previous)
    return operands


def _unwrapped(ctx: FunctionContext, node: nodes.Expr) -> nodes.Expr:
    """The text within calls that only mark it as SQL, or trim its white space."""
    while isinstance(node, nodes.Call):
        if len(node.args) == 1 and ctx.called(node) in (
            *words("sql-text"),
            "textwrap.dedent",
            "inspect.cleandoc",
        ):
            node = node.args[0].value
        elif node.name == "strip" and not node.args and isinstance(node.func, nodes.Attribute):
            node = node.func.value
        else:
            break
    return node


def _joined(node: nodes.Expr) -> list[nodes.Expr]:
    """The pieces of `" ".join([...])`, with the white space between them."""
    match node:
        case nodes.Call(
            func=nodes.Attribute(name="join", value=nodes.Str(value=str(gap)) as between),
            args=(nodes.Arg(star="", value=nodes.Display(kind="list" | "tuple", items=items)),),
        ) if not gap.strip() and items:
            return [part for item in items for part in (between, item)][1:]
    return [node]


def _terms(node: nodes.Expr) -> list[nodes.Expr]:
    return [*_terms(node.left), node.right] if isinstance(node, nodes.BinOp) and node.op == "+" else [node]


def _is_built(ctx: FunctionContext, name: nodes.Name) -> bool:
    bindings = ctx.scope.bindings.get(name.id, ())
    return bool(bindings) and all(
        isinstance(binding.node, nodes.Assign | nodes.AugAssign) for binding in bindings
    )


def _definitions(ctx: FunctionContext, name: nodes.Name) -> list[nodes.Expr]:
    """The values assigned and appended to a variable, which nothing else may run."""
    scope = ctx.scope
    user = scope.statement_of(name)
    earlier = [binding for binding in scope.bindings.get(name.id, ()) if binding.node.end <= user.start]
    parts: list[nodes.Expr] = []
    for node, value in reversed(earlier):
        if isinstance(node, nodes.AugAssign) and node.op == "+":
            parts.insert(0, node.value)
        elif (
            isinstance(node, nodes.Assign)
            and value
            and len(node.targets) == 1
            and always_runs(ctx, node, user)
        ):
            _check_exclusive(ctx, name, node)
            return [value, *parts]
        else:
            break
    raise Unclear


def always_runs(ctx: FunctionContext, statement: nodes.Stmt, later: nodes.Node) -> bool:
    return any(nodes.contains(other, later) for other in ctx.scope.block_of(statement))


def _check_exclusive(ctx: FunctionContext, name: nodes.Name, first: nodes.Assign) -> None:
    """Raise `Unclear` unless the text that `first` starts is complete at `name`, and run nowhere else."""
    scope = ctx.scope
    user = scope.statement_of(name)
    later = [binding.node for binding in scope.bindings[name.id] if binding.node.end > user.start]
    # A fresh assignment in the same block ends the life of this text.
    fresh = (
        binder for binder in later if isinstance(binder, nodes.Assign) and binder in scope.block_of(first)
    )
    until = next(
        (binder.end for binder in fresh if name.id not in nodes.names_in(binder.value or binder)),
        len(scope.source),
    )
    reruns = [loop for loop in scope.loops_around(user) if not nodes.contains(loop, first)]
    if (
        scope.captures(name.id)
        or name.id in scope.outer_names
        or any(nodes.contains(loop, node) for loop in reruns for node in later)
        or any(isinstance(node, nodes.AugAssign) and node.end <= until for node in later)
    ):
        raise Unclear
    start = min([first.end, *(loop.start for loop in scope.loops_around(first))])
    for use in scope.uses[name.id]:
        shown = getattr(scope.statement_of(use), "value", None)
        is_only_shown = isinstance(shown, nodes.Call) and shown.name in _ONLY_SHOW
        if use is not name and start <= use.start < until and not is_only_shown:
            raise Unclear


def _operand(ctx: FunctionContext, node: nodes.Expr, previous: Operand | None) -> Operand:
    source = ctx.scope.source
    match node:
        case nodes.Str() if not node.is_bytes and not node.is_template:
            return Operand(node, previous, tuple(_atoms(source, node)))
        case nodes.BinOp(op="%", left=nodes.Str(value=str()) as template):
            atoms = _percent(list(_atoms(source, template)), node.right)
            return Operand(node, previous, tuple(atoms), template)
        case nodes.Call(func=nodes.Attribute(name="format", value=nodes.Str(value=str()) as template)):
            return Operand(node, previous, tuple(_braces(list(_atoms(source, template)), node)), template)
    return Operand(node, previous, (Slot(node, node.start, node.end, None),))


def _atoms(source: str, node: nodes.Str) -> Iterator[Atom]:
    for token in node.tokens:
        offset, end = token.inner
        for field in (part for part in token.parts if isinstance(part, nodes.FormattedValue)):
            yield from _chars(source, token, offset, field.start)
            yield Slot(
                field.value, field.start, field.end, token, field.conversion in ("", "s") and not field.spec
            )
            offset = field.end
        yield from _chars(source, token, offset, end)


def _chars(source: str, token: nodes.StrToken, offset: int, end: int) -> Iterator[Char]:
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


def _replaced(chars: Sequence[Atom], found: re.Match[str], value: nodes.Expr | None, is_plain: bool) -> Atom:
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


def _percent(chars: list[Atom], given: nodes.Expr) -> Iterator[Atom]:
    values = list(given.items) if isinstance(given, nodes.Display) and given.kind == "tuple" else [given]
    pairs = given.pairs if isinstance(given, nodes.Dict) else ()
    named = {pair.key.value: pair.value for pair in pairs if isinstance(pair.key, nodes.Str)}
    done = 0
    for found in _PERCENT.finditer(text_of(chars)):
        yield from chars[done : found.start()]
        done = found.end()
        if found[0] == "%%":
            yield _replaced(chars, found, None, True)
            continue
        value = named.get(found[1]) if found[1] else values.pop(0) if values else None
        if value is None or isinstance(value, nodes.Starred):
            raise Unclear
        yield _replaced(chars, found, value, found[2] == "s")
    if values and not named:
        raise Unclear
    yield from chars[done:]


def _braces(chars: list[Atom], call: nodes.Call) -> Iterator[Atom]:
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
