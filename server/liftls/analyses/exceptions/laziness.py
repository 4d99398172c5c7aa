"""Whether a generator or a coroutine runs where it is made, so that its exceptions come out there."""

from __future__ import annotations

from liftls.models.library import words
from liftls.semantic.calls.sites import CallSite, Via
from liftls.semantic.constants import truth
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes


def is_lazy(ctx: FunctionContext) -> bool:
    return ctx.scope.is_generator or getattr(ctx.scope.node, "is_async", False)


def runs_at(ctx: FunctionContext, site: CallSite, is_pending: bool) -> bool:
    """Whether a site's target runs there. It `is_pending` if calling it only makes a lazy object."""
    node = site.node
    for key, call in reversed(site.through):
        relay = FunctionContext(ctx.db, key)
        is_pending = is_pending and not is_driven(relay, call)
        if is_pending and not isinstance(relay.scope.parents.get(call), nodes.Return):
            return False
        is_pending |= is_lazy(relay)
    name = node.name if isinstance(node, nodes.Call) else ""
    if site.via & Via.CALLBACK and not site.through:
        # `map` calls its function only when it is consumed.
        return not is_pending and (name not in words("relays") or is_driven(ctx, node))
    if isinstance(node, nodes.Loop):
        return is_driven(ctx, node.iter)
    is_consumed = (
        name in words("drivers") or not isinstance(node, nodes.Expr) or isinstance(node, nodes.Starred)
    )
    return not is_pending or bool(site.via & Via.IMPLICIT and is_consumed) or is_driven(ctx, node)


def is_driven(ctx: FunctionContext, node: nodes.Node) -> bool:
    """Whether the generator or coroutine that `node` makes runs on the spot, and its exception comes out."""
    parents = ctx.scope.parents
    match parent := parents.get(node):
        case nodes.Arg() if isinstance(call := parents[parent], nodes.Call):
            if call.name in words("relays"):
                keeps = call.argument(None, *words("keeps-exceptions"))
                return (keeps is None or truth(keeps) is False) and is_driven(ctx, call)
            return call.name in words("drivers") or parent.star == "*"
        case nodes.Yield(delegates=delegates):
            return delegates
        case nodes.Loop() if getattr(parents[parent], "kind", "") == "generator":
            return is_driven(ctx, parents[parent])
        case nodes.Comprehension() | nodes.Display():
            # As in `gather(*tasks)`.
            passed = (
                use for use in [parent, *_uses_of(ctx, parent)] if getattr(parents[use], "star", "") == "*"
            )
            return any(
                getattr(parents[parents[use]], "name", "") in words("relays") and is_driven(ctx, use)
                for use in passed
            )
        case nodes.Assign(targets=(target,)):
            return isinstance(target, nodes.Display) or any(
                is_driven(ctx, use) for use in _uses_of(ctx, node)
            )
    return isinstance(
        parent, nodes.Await | nodes.For | nodes.Loop | nodes.With | nodes.WithItem | nodes.Starred
    )


def _uses_of(ctx: FunctionContext, value: nodes.Node) -> list[nodes.Name]:
    """The later uses of the variable that a value is assigned to, if they lie in the same `try` blocks."""
    scope = ctx.scope

    def attempts(node: nodes.Node) -> list[nodes.Node]:
        return [outer for outer in scope.ancestors(node) if isinstance(outer, nodes.Try | nodes.With)]

    names = [
        name for name, bindings in scope.bindings.items() if [value] == [found.value for found in bindings]
    ]
    later = (use for name in names for use in scope.uses.get(name, ()) if use.start >= value.end)
    return [use for use in later if attempts(use) == attempts(value)]
