"""Check that a path stays within its base folder."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import takewhile

from liftls.analysis.sql.template import Unclear, operands_of, text_of
from liftls.analysis.taint.sinks import Arrival
from liftls.analysis.taint.values import Step
from liftls.analysis.view import View
from liftls.model import code
from liftls.model.changes import AddCheck, Need, Slot
from liftls.model.hole import Fill
from liftls.rewrite.contracts import literal
from liftls.rules.security import splices
from liftls.rules.security.repairs import source_of

# Calls whose result starts with the path that they are given first, or are called on.
_EXTENDING = ("join", "Path", "str", "joinpath", "abspath", "realpath", "normpath", "resolve", "with_suffix")
# Calls that may be evaluated once more for the check.
_REPEATABLE = (*_EXTENDING, "get", "getenv", "format", "dirname", "getcwd")


def fills(view: View, node: code.Node, arrivals: list[Arrival]) -> Iterator[Fill]:
    if not isinstance(node, code.Call) or any(one.via for one in arrivals) or view.is_taken("ValueError"):
        return
    steps = {next((s for s in one.taint.steps if s.part), None) for one in arrivals}
    first = min(filter(None, steps), key=lambda step: len(step.before), default=None)
    path, statement = _path(node, arrivals[0]), view.scope.statement_of(node)
    is_free = not view.is_taken("Path") or view.means("Path", "pathlib.Path")
    if not path or not first or None in steps or not is_free or node.argument(None, "dir_fd"):
        return
    base, operands = _base(view, first)
    if not base or not _starts_with(view, path, first.node) or splices.may_be_bytes(view, path):
        return
    if not _may_go_ahead(view, path, statement) or not _is_stable(view, [path, *operands], first, statement):
        return
    check = f"Path({source_of(view, path)}).resolve().is_relative_to(Path({base}).resolve())"
    if "\n" not in check:
        change = AddCheck(
            "guard", f"not {check}", "the path leaves its folder", statement, (Need("pathlib", "Path"),)
        )
        caveat = "A path that leads out of the folder, also through a link, now raises `ValueError`."
        title = f"Refuse a path outside `{view.scrub(base)}`"
        yield Fill(title, view.scrub(check), (change,), 0.8, caveat, raises=True)


def _path(call: code.Call, arrival: Arrival) -> code.Expr | None:
    if arrival.taint.opaque:  # Such as an archive, which holds paths and is none.
        return None
    if arrival.sink.form == "receiver":
        return call.func.value if isinstance(call.func, code.Attr) else None
    return call.argument(arrival.sink.at[0], *arrival.sink.keywords) if len(arrival.sink.at) == 1 else None


def _may_go_ahead(view: View, path: code.Expr, statement: code.Stmt) -> bool:
    """Whether the path can be worked out ahead of its statement, to the same result."""
    between = [one for one in view.scope.ancestors(path) if code.contains(statement, one)]
    is_conditional = any(
        isinstance(one, code.IfExp | code.BoolOp | code.Comprehension | code.Lambda) for one in between
    )
    is_looped = isinstance(statement, code.While) or view.scope.source.startswith("elif", statement.start)
    return not (is_conditional or is_looped)


def _is_stable(view: View, operands: list[code.Expr], step: Step, statement: code.Stmt) -> bool:
    """Whether some expressions give the same again just ahead of `statement`, and do nothing else."""
    for root in operands:
        # The base is read again later than at its splice, and the path a little earlier than at its call.
        is_earlier = root.end <= statement.start
        start = view.scope.statement_of(step.node).start if is_earlier else statement.start
        end = statement.start if is_earlier else root.start
        for node in code.walk(root):
            if isinstance(node, code.Await | code.Walrus | code.Yield):
                return False
            if isinstance(node, code.Call) and not (
                node.name in _REPEATABLE and (node.args or node.name != "get")
            ):
                return False
            bindings = view.scope.bindings.get(node.id, ()) if isinstance(node, code.Name) else ()
            if any(start <= binder.start < end and binder is not statement for binder, _ in bindings):
                return False
    return True


def _starts_with(view: View, path: code.Expr | None, splice: code.Node) -> bool:
    """Whether a path is always the one that `splice` builds, or that with more at its end."""
    while path and path is not splice:
        match path:
            case code.Name() if len(bindings := view.scope.bindings.get(path.id, [])) == 1:
                value = bindings[0].value
                path = value if value and value.end <= path.start else None
            case code.BinOp(op="+" | "/"):
                path = path.left
            case code.Call(func=code.Attr(name="resolve" | "joinpath" | "with_suffix", value=holder)):
                path = holder
            case code.Call() if path.name in _EXTENDING:
                path = path.argument(0)
            case _:
                return False
    return path is splice


def _base(view: View, step: Step) -> tuple[str, list[code.Expr]]:
    """`Path`'s arguments for the whole folder ahead of the first untrusted part, and what they evaluate."""
    node = step.node
    match node:
        case code.BinOp(op="/"):
            ahead = [node.left] if node.right is step.part else []
        case code.Call() if node.name in ("Path", "joinpath") or view.called(node).endswith("path.join"):
            given = [arg.value for arg in takewhile(lambda arg: not arg.star, node.args)]
            if step.part not in given:
                return "", []
            ahead = given[: given.index(step.part)]
            if isinstance(node.func, code.Attr) and node.name == "joinpath":
                ahead.insert(0, node.func.value)
        case _:
            return _text_base(view, step)
    return ", ".join(source_of(view, operand) for operand in ahead), ahead


def _text_base(view: View, step: Step) -> tuple[str, list[code.Expr]]:
    try:
        operands = operands_of(view, step.node) if isinstance(step.node, code.Expr) else []
    except Unclear:
        return "", []
    atoms = [atom for operand in operands for atom in operand.atoms]
    ahead = list(takewhile(lambda atom: not isinstance(atom, Slot) or atom.value is not step.part, atoms))
    text = text_of(ahead)
    if len(ahead) == len(atoms) or not all(code.contains(step.node, operand.node) for operand in operands):
        return "", []
    # A variable may end in the separator, as in `FOLDER + name`.
    folder = ahead if text.endswith("\0") and step.before.endswith("/") else ahead[: max(text.rfind("/"), 0)]
    slots = [atom for atom in folder if isinstance(atom, Slot)]
    if "\0" in text[len(folder) :] or not all(slot.is_plain for slot in slots):
        return "", []
    if len(slots) == len(folder) == 1:
        return source_of(view, slots[0].value), [slots[0].value]
    values = iter(slots)
    pieces = (
        f"str({source_of(view, next(values).value)})" if piece == "\0" else literal(piece)
        for piece in re.findall("\0|[^\0]+", text_of(folder))
    )
    return " + ".join(pieces), [slot.value for slot in slots]
