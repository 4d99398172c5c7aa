"""Values that may go on using a handle: readers, iterators, generators, bound methods and the like."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from liftls.flow.dataflow import bound_names
from liftls.models.library import words
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes

# Whether a call is done with an argument when it returns, and whether its result goes on using it.
Lending = Callable[[nodes.Call, nodes.Node], tuple[bool, bool]]

_CONTAINERS = (
    nodes.Await | nodes.BoolOp | nodes.Starred | nodes.Display | nodes.Pair | nodes.Dict | nodes.Comprehension
)


def dependents(
    ctx: FunctionContext, uses: Iterable[nodes.Node], holders: Iterable[str], lending: Lending, is_async: bool
) -> set[str] | None:
    """The variables, other than `holders`, that get such a value from `uses`.

    None if one is returned, stored or passed on, and so may outlive the scope. If the handle `is_async`,
    its methods do their work only when they are awaited.
    """
    scope, known, found = ctx.scope, set(holders), set[str]()
    pending, seen = list(uses), set[nodes.Node]()
    while pending:
        if (node := pending.pop()) in seen:
            continue
        seen.add(node)
        for outer in scope.ancestors(node):
            if isinstance(outer, nodes.Lambda):
                return None
            if isinstance(outer, nodes.Comprehension) and outer.kind == "generator":
                pending.append(outer)
        parent, targets = scope.parents[node], tuple[nodes.Expr, ...]()
        above = scope.parents.get(parent)
        match parent:
            case nodes.Attribute() if isinstance(above, nodes.Call) and above.func is parent:
                is_deferred = is_async and not any(
                    isinstance(outer, nodes.Await) for outer in scope.ancestors(above)
                )
                if parent.name not in words("eager-methods") or _is_streamed(above) or is_deferred:
                    pending.append(above)
            case nodes.Attribute():
                if parent.name not in words("data-attributes") and parent not in getattr(
                    above, "targets", ()
                ):
                    pending.append(parent)
            case nodes.Arg() if isinstance(above, nodes.Call):
                is_done, is_view = lending(above, node)
                if is_view or (is_done and _is_streamed(above)):
                    pending.append(above)
                elif not is_done:
                    return None
            case nodes.Subscript() if parent.value is node and nodes.dotted(node) not in known:
                pending.append(parent)
            case nodes.Display(items=items) if len(places := _unpacked_into(above)) == len(items):
                targets = tuple(place for place, item in zip(places, items, strict=True) if item is node)
            case nodes.Assign():
                targets = parent.targets
            case nodes.WithItem(target=nodes.Expr() as target):
                targets = (target,)
            case nodes.Return() | nodes.Yield(delegates=False) | nodes.NamedExpr() | nodes.AugAssign():
                return None
            case nodes.IfExp() if parent.test is not node:
                pending.append(parent)
            case _ if isinstance(parent, _CONTAINERS):
                pending.append(parent)
        if any(
            isinstance(part, nodes.Attribute | nodes.Subscript)
            for target in targets
            for part in nodes.walk(target)
        ):
            return None
        for name in {name for target in targets for name in bound_names(target)} - known - found:
            found.add(name)
            pending += scope.uses.get(name, ())
    return found


def _unpacked_into(statement: nodes.Node | None) -> tuple[nodes.Expr, ...]:
    match statement:
        case nodes.Assign(targets=(nodes.Display(items=places),), value=nodes.Display(items=items)):
            return () if any(isinstance(node, nodes.Starred) for node in (*places, *items)) else places
    return ()


def _is_streamed(call: nodes.Call) -> bool:
    return any(arg.keyword in words("lazy-keywords") for arg in call.args)
