"""Values that may go on using a handle: readers, iterators, generators, bound methods and the like."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from liftls.analysis.flow import bound_names
from liftls.analysis.library import words
from liftls.analysis.view import View
from liftls.model import code

# Whether a call is done with an argument when it returns, and whether its result goes on using it.
Lending = Callable[[code.Call, code.Node], tuple[bool, bool]]

_CONTAINERS = (
    code.Await | code.BoolOp | code.Starred | code.Display | code.Pair | code.Dict | code.Comprehension
)


def dependents(
    view: View, uses: Iterable[code.Node], holders: Iterable[str], lending: Lending, is_async: bool
) -> set[str] | None:
    """The variables, other than `holders`, that get such a value from `uses`.

    None if one is returned, stored or passed on, and so may outlive the scope. If the handle `is_async`,
    its methods do their work only when they are awaited.
    """
    scope, known, found = view.scope, set(holders), set[str]()
    pending, seen = list(uses), set[code.Node]()
    while pending:
        if (node := pending.pop()) in seen:
            continue
        seen.add(node)
        for outer in scope.ancestors(node):
            if isinstance(outer, code.Lambda):
                return None
            if isinstance(outer, code.Comprehension) and outer.kind == "generator":
                pending.append(outer)
        parent, targets = scope.parents[node], tuple[code.Expr, ...]()
        above = scope.parents.get(parent)
        match parent:
            case code.Attr() if isinstance(above, code.Call) and above.func is parent:
                is_deferred = is_async and not any(isinstance(o, code.Await) for o in scope.ancestors(above))
                if parent.name not in words("eager-methods") or _is_streamed(above) or is_deferred:
                    pending.append(above)
            case code.Attr():
                if parent.name not in words("data-attributes") and parent not in getattr(
                    above, "targets", ()
                ):
                    pending.append(parent)
            case code.Arg() if isinstance(above, code.Call):
                is_done, is_view = lending(above, node)
                if is_view or (is_done and _is_streamed(above)):
                    pending.append(above)
                elif not is_done:
                    return None
            case code.Index() if parent.value is node and code.dotted(node) not in known:
                pending.append(parent)
            case code.Display(items=items) if len(places := _unpacked_into(above)) == len(items):
                targets = tuple(place for place, item in zip(places, items, strict=True) if item is node)
            case code.Assign():
                targets = parent.targets
            case code.WithItem(target=code.Expr() as target):
                targets = (target,)
            case code.Return() | code.Yield(delegates=False) | code.Walrus() | code.AugAssign():
                return None
            case code.IfExp() if parent.test is not node:
                pending.append(parent)
            case _ if isinstance(parent, _CONTAINERS):
                pending.append(parent)
        if any(isinstance(part, code.Attr | code.Index) for target in targets for part in code.walk(target)):
            return None
        for name in {name for target in targets for name in bound_names(target)} - known - found:
            found.add(name)
            pending += scope.uses.get(name, ())
    return found


def _unpacked_into(statement: code.Node | None) -> tuple[code.Expr, ...]:
    match statement:
        case code.Assign(targets=(code.Display(items=places),), value=code.Display(items=items)):
            return () if any(isinstance(node, code.Starred) for node in (*places, *items)) else places
    return ()


def _is_streamed(call: code.Call) -> bool:
    return any(arg.keyword in words("lazy-keywords") for arg in call.args)
