"""Check that a path stays within its base folder."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import takewhile

from liftls.analyses.sql.template import Unclear, operands_of, text_of
from liftls.analyses.taint.domain.taints import Step
from liftls.analyses.taint.sinks.hits import SinkHit
from liftls.data.changes import AddCheck, Need, Slot
from liftls.data.hole import Fill
from liftls.fixes.contracts import literal
from liftls.rules.security.fills import splices
from liftls.rules.security.fills.repairs import source_of
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes

# Calls whose result starts with the path that they are given first, or are called on.
_EXTENDING = ("join", "Path", "str", "joinpath", "abspath", "realpath", "normpath", "resolve", "with_suffix")
# Calls that may be evaluated once more for the check.
_REPEATABLE = (*_EXTENDING, "get", "getenv", "format", "dirname", "getcwd")


def fills(ctx: FunctionContext, node: nodes.Node, hits: list[SinkHit]) -> Iterator[Fill]:
    if not isinstance(node, nodes.Call) or any(hit.via for hit in hits) or ctx.is_taken("ValueError"):
        return
    steps = {next((s for s in hit.taint.steps if s.part), None) for hit in hits}
    first = min(filter(None, steps), key=lambda step: len(step.before), default=None)
    path, statement = _path(node, hits[0]), ctx.scope.statement_of(node)
    is_free = not ctx.is_taken("Path") or ctx.means("Path", "pathlib.Path")
    if not path or not first or None in steps or not is_free or node.argument(None, "dir_fd"):
        return
    base, operands = _base(ctx, first)
    if not base or not _starts_with(ctx, path, first.node) or splices.may_be_bytes(ctx, path):
        return
    if not _may_go_ahead(ctx, path, statement) or not _is_stable(ctx, [path, *operands], first, statement):
        return
    check = f"Path({source_of(ctx, path)}).resolve().is_relative_to(Path({base}).resolve())"
    if "\n" not in check:
        change = AddCheck(
            "guard", f"not {check}", "the path leaves its folder", statement, (Need("pathlib", "Path"),)
        )
        caveat = "A path that leads out of the folder, also through a link, now raises `ValueError`."
        title = f"Refuse a path outside `{ctx.scrub(base)}`"
        yield Fill(title, ctx.scrub(check), (change,), 0.8, caveat, raises=True)


def _path(call: nodes.Call, hit: SinkHit) -> nodes.Expr | None:
    if hit.taint.opaque:  # Such as an archive, which holds paths and is none.
        return None
    if hit.sink.form == "receiver":
        return call.func.value if isinstance(call.func, nodes.Attribute) else None
    return call.argument(hit.sink.at[0], *hit.sink.keywords) if len(hit.sink.at) == 1 else None


def _may_go_ahead(ctx: FunctionContext, path: nodes.Expr, statement: nodes.Stmt) -> bool:
    """Whether the path can be worked out ahead of its statement, to the same result."""
    between = [outer for outer in ctx.scope.ancestors(path) if nodes.contains(statement, outer)]
    is_conditional = any(
        isinstance(outer, nodes.IfExp | nodes.BoolOp | nodes.Comprehension | nodes.Lambda)
        for outer in between
    )
    is_looped = isinstance(statement, nodes.While) or ctx.scope.source.startswith("elif", statement.start)
    return not (is_conditional or is_looped)


def _is_stable(ctx: FunctionContext, operands: list[nodes.Expr], step: Step, statement: nodes.Stmt) -> bool:
    """Whether some expressions give the same again just ahead of `statement`, and do nothing else."""
    for root in operands:
        # The base is read again later than at its splice, and the path a little earlier than at its call.
        is_earlier = root.end <= statement.start
        start = ctx.scope.statement_of(step.node).start if is_earlier else statement.start
        end = statement.start if is_earlier else root.start
        for node in nodes.walk(root):
            if isinstance(node, nodes.Await | nodes.NamedExpr | nodes.Yield):
                return False
            if isinstance(node, nodes.Call) and not (
                node.name in _REPEATABLE and (node.args or node.name != "get")
            ):
                return False
            bindings = ctx.scope.bindings.get(node.id, ()) if isinstance(node, nodes.Name) else ()
            if any(start <= binder.start < end and binder is not statement for binder, _ in bindings):
                return False
    return True


def _starts_with(ctx: FunctionContext, path: nodes.Expr | None, splice: nodes.Node) -> bool:
    """Whether a path is always the one that `splice` builds, or that with more at its end."""
    while path and path is not splice:
        match path:
            case nodes.Name() if len(bindings := ctx.scope.bindings.get(path.id, [])) == 1:
                value = bindings[0].value
                path = value if value and value.end <= path.start else None
            case nodes.BinOp(op="+" | "/"):
                path = path.left
            case nodes.Call(func=nodes.Attribute(name="resolve" | "joinpath" | "with_suffix", value=holder)):
                path = holder
            case nodes.Call() if path.name in _EXTENDING:
                path = path.argument(0)
            case _:
                return False
    return path is splice


def _base(ctx: FunctionContext, step: Step) -> tuple[str, list[nodes.Expr]]:
    """`Path`'s arguments for the whole folder ahead of the first untrusted part, and what they evaluate."""
    node = step.node
    match node:
        case nodes.BinOp(op="/"):
            ahead = [node.left] if node.right is step.part else []
        case nodes.Call() if node.name in ("Path", "joinpath") or ctx.called(node).endswith("path.join"):
            given = [arg.value for arg in takewhile(lambda arg: not arg.star, node.args)]
            if step.part not in given:
                return "", []
            ahead = given[: given.index(step.part)]
            if isinstance(node.func, nodes.Attribute) and node.name == "joinpath":
                ahead.insert(0, node.func.value)
        case _:
            return _text_base(ctx, step)
    return ", ".join(source_of(ctx, operand) for operand in ahead), ahead


def _text_base(ctx: FunctionContext, step: Step) -> tuple[str, list[nodes.Expr]]:
    try:
        operands = operands_of(ctx, step.node) if isinstance(step.node, nodes.Expr) else []
    except Unclear:
        return "", []
    atoms = [atom for operand in operands for atom in operand.atoms]
    ahead = list(takewhile(lambda atom: not isinstance(atom, Slot) or atom.value is not step.part, atoms))
    text = text_of(ahead)
    if len(ahead) == len(atoms) or not all(nodes.contains(step.node, operand.node) for operand in operands):
        return "", []
    # A variable may end in the separator, as in `FOLDER + name`.
    folder = ahead if text.endswith("\0") and step.before.endswith("/") else ahead[: max(text.rfind("/"), 0)]
    slots = [atom for atom in folder if isinstance(atom, Slot)]
    if "\0" in text[len(folder) :] or not all(slot.is_plain for slot in slots):
        return "", []
    if len(slots) == len(folder) == 1:
        return source_of(ctx, slots[0].value), [slots[0].value]
    values = iter(slots)
    pieces = (
        f"str({source_of(ctx, next(values).value)})" if piece == "\0" else literal(piece)
        for piece in re.findall("\0|[^\0]+", text_of(folder))
    )
    return " + ".join(pieces), [slot.value for slot in slots]
