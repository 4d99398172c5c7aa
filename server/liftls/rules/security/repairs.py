"""The fills that several security rules make in the same way."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from liftls.analysis.taint.sinks import Arrival
from liftls.analysis.taint.values import Step
from liftls.analysis.view import View
from liftls.model import code
from liftls.model.changes import Need, Replace
from liftls.model.hole import Fill
from liftls.model.security import Misuse, Setting

_CAVEATS = {
    "unverified-tls": "Connections to a server whose certificate is not trusted will fail.",
    "insecure-cookie": "Whatever relied on the cookie being exposed, such as plain HTTP, loses it.",
    "debug-enabled": "The debugger and its error pages are off in development too.",
    "xss": "Templates that rely on raw HTML in their values must mark it as safe.",
}


def spelled(view: View, module: str, name: str) -> tuple[str, tuple[Need, ...]] | None:
    """How this code can name a library's function, and what it must import. None if every way is taken."""
    if view.means(name, f"{module}.{name}") and view.is_taken(name):
        return name, (Need(module, name),)
    root = module.partition(".")[0]
    if not view.is_taken(root) or view.means(root, root):
        return f"{module}.{name}", (Need(module),)
    return None if view.is_taken(name) else (name, (Need(module, name),))


def source_of(view: View, node: code.Node) -> str:
    return view.scope.source[node.start : node.end]


def argument(call: code.Call, keyword: str, value: str) -> Replace | None:
    """Set a keyword argument, adding it if need be."""
    if given := call.argument(None, keyword):
        return Replace(given.start, given.end, value)
    if any(one.star for one in call.args) or (
        call.args and isinstance(call.args[-1].value, code.Comprehension)
    ):
        return None
    at = call.args[-1].end if call.args else call.end - 1
    return Replace(at, at, f"{', ' * bool(call.args)}{keyword}={value}")


def by_model(view: View, node: code.Node, value: code.Expr | None, model: Misuse | Setting) -> Iterator[Fill]:
    if not model.repair:
        return
    new = model.repair.value
    if isinstance(node, code.Call) and isinstance(model, Misuse):
        given = (name for one in model.when for name in one.keyword if node.argument(None, name))
        keyword = next(given, model.repair.keyword)
        change, shown = (argument(node, keyword, new) if keyword else None), f"{keyword}={new}"
    else:
        change = Replace(value.start, value.end, new) if value else None
        shown = view.text(node).removesuffix(view.text(value or node)) + new
    if change:
        yield Fill(
            f"Set `{shown}`", shown, (change,), 0.85, _CAVEATS.get(model.code, "It changes a setting.")
        )


def splices(view: View, arrivals: Sequence[Arrival]) -> list[tuple[Step, Arrival]] | None:
    """Where each value is first spliced into text. None if one is spliced elsewhere, or not at all."""
    found = {}
    for arrival in arrivals:
        step = next((one for one in reversed(arrival.taint.steps) if one.message.endswith("into text")), None)
        if not step or not step.part or step.part not in view.scope.parents:
            return None
        found[step.part] = step, arrival
    return sorted(found.values(), key=lambda one: one[0].node.start)


def as_text(view: View, step: Step) -> str:
    """The source of a spliced value, converted where splicing did that."""
    assert step.part
    text = source_of(view, step.part)
    param = next((one for one in view.params if one.name == code.dotted(step.part)), None)
    is_declared = param is not None and code.dotted(param.annotation) == "str"
    is_added = isinstance(step.node, code.BinOp | code.AugAssign) and step.node.op == "+"
    is_converted = isinstance(step.part, code.Call) and step.part.name == "str"
    return text if is_declared or is_added or is_converted else f"str({text})"


def wrapped(
    view: View, arrivals: Sequence[Arrival], module: str, name: str
) -> tuple[str, list[Replace]] | None:
    """Put each untrusted value through a function where it is spliced."""
    function, found = spelled(view, module, name), splices(view, arrivals)
    if not function or not found or view.is_taken("str"):
        return None
    changes = []
    for step, _ in found:
        assert step.part
        holder = view.scope.parents[step.part]
        if isinstance(holder, code.Field) and (
            holder.conversion not in ("", "s") or "=" in source_of(view, holder)[-2:]
        ):
            return None
        if any(isinstance(one, code.Call) and one.name == "join" for one in code.walk(step.part)):
            return None  # It holds several words, or markup between them.
        changes.append(
            Replace(step.part.start, step.part.end, f"{function[0]}({as_text(view, step)})", function[1])
        )
    return function[0], changes
