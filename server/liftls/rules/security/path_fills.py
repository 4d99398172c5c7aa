"""Check that a path stays within its base folder."""

from __future__ import annotations

from collections.abc import Iterator

from liftls.analysis.taint.sinks import Arrival
from liftls.analysis.taint.values import Step
from liftls.analysis.view import View
from liftls.model import code
from liftls.model.changes import AddCheck, Need
from liftls.model.hole import Fill
from liftls.rewrite.contracts import literal
from liftls.rules.security.repairs import source_of

# Calls that may be evaluated once more for the check.
_REPEATABLE = (
    "join",
    "Path",
    "str",
    "get",
    "format",
    "joinpath",
    "dirname",
    "abspath",
    "realpath",
    "resolve",
    "getcwd",
)


def fills(view: View, node: code.Node, arrivals: list[Arrival]) -> Iterator[Fill]:
    if not isinstance(node, code.Call) or any(one.via for one in arrivals) or view.is_taken("ValueError"):
        return
    steps = {next((s for s in one.taint.steps if s.part), None) for one in arrivals}
    first = min(filter(None, steps), key=lambda step: len(step.before), default=None)
    path, statement = _path(node, arrivals[0]), view.scope.statement_of(node)
    base = _base(view, first) if first and None not in steps else None
    is_free = not view.is_taken("Path") or view.means("Path", "pathlib.Path")
    if not path or not base or not is_free or not _may_go_ahead(view, path, statement):
        return
    check = f"Path({source_of(view, path)}).resolve().is_relative_to(Path({base}).resolve())"
    if "\n" not in check:
        change = AddCheck(
            "guard", f"not {check}", "the path leaves its folder", statement, (Need("pathlib", "Path"),)
        )
        caveat = "A path that leads out of the folder, also through a link, now raises `ValueError`."
        yield Fill(f"Refuse a path outside `{view.scrub(base)}`", view.scrub(check), (change,), 0.8, caveat)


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
    parts = list(code.walk(path))
    is_pure = all(one.name in _REPEATABLE for one in parts if isinstance(one, code.Call))
    return is_pure and not (
        is_conditional or is_looped or any(isinstance(one, code.Await | code.Walrus) for one in parts)
    )


def _base(view: View, step: Step) -> str | None:
    """The source of the folder that stands ahead of the first untrusted part."""
    node, part = step.node, step.part
    assert part
    match node:
        case code.Call() if node.name in ("join", "Path") and node.args and node.args[0].value is not part:
            return source_of(view, node.args[0].value)
        case code.Call(name="joinpath", func=code.Attr(value=holder)) | code.BinOp(op="/", left=holder):
            return source_of(view, holder)
    folder = step.before.rpartition("/")[0]
    if folder and "\N{OBJECT REPLACEMENT CHARACTER}" not in folder:
        return literal(folder)
    first = node
    while isinstance(first, code.BinOp) and first.op == "+":
        first = first.left
    if isinstance(first, code.Str) and isinstance(field := first.tokens[0].parts[0], code.Field):
        first = field.value
    return source_of(view, first) if folder and first is not part and code.dotted(first) else None
