"""icontract's snapshots: values that are taken on entry, which a postcondition reads as `OLD.name`."""

from __future__ import annotations

from collections.abc import Callable

from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.syntax.lowering.contracts import parse_expression

_HOLDER = "OLD"


def snapshots(ctx: FunctionContext) -> dict[str, str]:
    """The expression that each snapshot of a function takes, by its name."""
    found = {}
    for call in ctx.function.decorators:
        if isinstance(call, nodes.Call) and call.name == "snapshot":
            capture, name = call.argument(0, "capture"), call.argument(1, "name")
            if isinstance(capture, nodes.Lambda):
                if isinstance(name, nodes.Str) and name.value:
                    found[name.value] = ctx.text(capture.body)
                elif len(capture.params) == 1:
                    found[capture.params[0].name] = ctx.text(capture.body)
    return found


def with_attributes_replaced(text: str, holder: str, replacement: Callable[[str], str | None]) -> str:
    """An expression with `replacement(name)`, unless that is None, in the place of each `holder.name`."""
    node = parse_expression(text) if holder in text else None
    if node is None:
        return text
    free = [name for name in nodes.free_names(node) if name.id == holder]
    reads = [part for part in nodes.walk(node) if isinstance(part, nodes.Attribute) and part.value in free]
    for read in sorted(reads, key=lambda read: -read.start):
        if (new := replacement(read.name)) is not None:
            text = text[: read.start] + new + text[read.end :]
    return text


def with_snapshots_replaced(ctx: FunctionContext, text: str, replacement: Callable[[str, str], str]) -> str:
    """A postcondition with `replacement(name, expression)` in the place of each snapshot."""
    taken = snapshots(ctx) if _HOLDER in text else {}
    return with_attributes_replaced(
        text, _HOLDER, lambda name: replacement(name, taken[name]) if name in taken else None
    )


def through_old(ctx: FunctionContext, text: str) -> str:
    """A postcondition with each snapshot spelled by `__old__`, as `(len(__old__.self.items))`."""

    def spelled(name: str, capture: str) -> str:
        node, entry = parse_expression(capture), {p.name: f"__old__.{p.name}" for p in ctx.scope.params}
        return f"({nodes.renamed(capture, node, entry)})" if node else f"{_HOLDER}.{name}"

    return with_snapshots_replaced(ctx, text, spelled)
