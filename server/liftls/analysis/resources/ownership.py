"""What each use of a handle does with it, in the function that has it and in those it is passed to."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum, auto
from typing import NamedTuple

from liftls.analysis import names, targets
from liftls.analysis.library import Resource, words
from liftls.analysis.names import Ref
from liftls.analysis.resources.dependents import dependents
from liftls.analysis.view import View
from liftls.memo import Database, Query
from liftls.model import code
from liftls.model.facts import Key

# How many calls deep a handle is followed. One that goes deeper counts as handed over.
FUEL = 4


class Fate(Enum):
    BORROWED = auto()
    RELEASED = auto()
    HANDED_OVER = auto()


class Kind(NamedTuple):
    """A library's handle, or an instance of the project's class `cls` that keeps one in `attributes`."""

    resource: Resource
    cls: Ref | None = None
    attributes: frozenset[str] = frozenset()


def is_plain(view: View) -> bool:
    """Whether calling a function runs the body that we see, and nothing keeps its result."""
    decorators = map(names.decorator_name, view.function.decorators)
    return not view.scope.is_placeholder and set(decorators) <= {"staticmethod", "classmethod", "override"}


class Ownership:
    """Follows one kind of handle through one scope."""

    def __init__(self, view: View, kind: Kind, fuel: int = FUEL) -> None:
        self._view, self._kind, self._fuel = view, kind, fuel
        self._parents = view.scope.parents

    def holders(self, sources: Iterable[code.Node], named: Iterable[str] = ()) -> dict[str, bool]:
        """The variables that a handle reaches, each with whether it has the handle itself and not a view."""
        found = dict.fromkeys(named, True)
        uses = self._view.scope.uses
        pending = [(one, True) for one in (*sources, *(use for name in found for use in uses.get(name, ())))]
        while pending:
            carrier, is_handle = self._carrier(*pending.pop())
            for name in self._receivers(carrier):
                if name not in found or is_handle > found[name]:
                    found[name] = is_handle
                    pending += [(use, is_handle) for use in uses.get(name, ())]
        return found

    def _receivers(self, value: code.Node) -> list[str]:
        parent = self._parents[value]
        bound: tuple[code.Expr | None, ...] = ()
        match parent, self._parents.get(parent):
            case code.Assign(targets=assigned), _:
                bound = assigned
            case code.WithItem(target=target), _:
                bound = (target,)
            case code.Display(items=items), code.Assign(targets=(code.Display(items=places),)):
                bound = tuple(one for one, item in zip(places, items, strict=False) if item is value)
                bound *= len(places) == len(items)
        return [one.id for one in bound if isinstance(one, code.Name)]

    def _carrier(self, node: code.Node, is_handle: bool) -> tuple[code.Node, bool]:
        """The largest expression around a handle whose value still uses it, and if that is the handle."""
        resource = self._kind.resource
        while True:
            parent = self._parents[node]
            above = self._parents.get(parent)
            is_called = isinstance(above, code.Call) and above.func is parent
            match parent, above:
                case code.Attr(name=name), code.Call() as call if is_called:
                    if name not in words("view-methods") and name not in resource.views:
                        return node, is_handle
                    node, is_handle = call, is_handle and name in ("__enter__", "__aenter__")
                case code.Attr(name=name), _ if name in self._kind.attributes:
                    node = parent
                case code.Attr(name=name), _ if name in words("handle-parts") or name in resource.pipes:
                    if parent in getattr(above, "targets", ()):
                        return node, is_handle
                    node, is_handle = parent, is_handle and name in ("buffer", "raw", "file")
                case code.Arg(), code.Call() as call if self._is_view(call, node, is_handle):
                    node, is_handle = call, False
                case code.Loop(), code.Comprehension(kind="generator") as lazy:
                    node, is_handle = lazy, False
                case code.IfExp(test=test), _ if node is test:
                    return node, is_handle
                case code.BoolOp() | code.IfExp() | code.Await(), _:
                    node = parent
                case _:
                    return node, is_handle

    def _is_view(self, call: code.Call, node: code.Node, is_handle: bool) -> bool:
        """A generator of the project, or a coroutine that is not awaited, goes on using what it borrows."""
        if self._is_among(call, "views"):
            return True
        callee = targets.function_of(self._view, call)
        lazy = _laziness(self._view.db, callee) if callee else ""
        is_awaited = lazy == "coroutine" and _is_awaited(self._view, call)
        return bool(lazy) and not is_awaited and self._passed(call, node, is_handle) is Fate.BORROWED

    def dependents(self, uses: Iterable[code.Node], holders: Iterable[str]) -> set[str] | None:
        """The other variables whose values may go on using the handle. None if one may outlive the scope."""

        def lending(call: code.Call, node: code.Node) -> tuple[bool, bool]:
            is_done = self._passed(call, node, False) is not Fate.HANDED_OVER
            return is_done, self._is_view(call, node, False)

        found = dependents(self._view, uses, holders, lending, self._kind.resource.is_async)
        return None if any(is_reachable_outside(self._view, name) for name in found or ()) else found

    def _is_among(self, call: code.Call, listed: str) -> bool:
        return self._view.is_among(call, words(listed)) and not targets.function_of(self._view, call)

    def fate(self, node: code.Node, is_handle: bool = True) -> Fate:
        """What becomes of a handle, or of a view of it, at `node`."""
        scope = self._view.scope
        if isinstance(node, code.Name) and any(isinstance(one, code.Lambda) for one in scope.ancestors(node)):
            return Fate.HANDED_OVER
        carrier, is_handle = self._carrier(node, is_handle)
        parent = self._parents[carrier]
        above = self._parents.get(parent)
        match parent:
            case code.WithItem(target=target):
                if is_handle and not self._kind.resource.survives_with:
                    return Fate.RELEASED
                return Fate.BORROWED if target is None or isinstance(target, code.Name) else Fate.HANDED_OVER
            case code.Attr():
                return self._attribute(parent, is_handle)
            case code.Arg() if isinstance(above, code.Call):
                return self._passed(above, carrier, is_handle)
            case code.Assign():
                is_local = all(isinstance(target, code.Name) for target in parent.targets)
                is_unpacked = not is_handle and all(isinstance(one, code.Display) for one in parent.targets)
                return Fate.BORROWED if is_local or is_unpacked else Fate.HANDED_OVER
            case code.Display() if self._receivers(carrier):
                return Fate.BORROWED
            case code.Yield() if parent.delegates:
                return Fate.BORROWED
            case code.Return() | code.Yield() | code.Display() | code.Pair() | code.Comprehension():
                return Fate.HANDED_OVER
            case code.Lambda() | code.Walrus() | code.Starred() | code.Param() | code.AugAssign():
                return Fate.HANDED_OVER
            case code.Index(index=index) if index is carrier:
                return Fate.HANDED_OVER
        # A descriptor is a number, which another process can be told.
        is_told = isinstance(parent, code.Field | code.BinOp) and bool(self._kind.resource.closers)
        return Fate.HANDED_OVER if is_told else Fate.BORROWED

    def _attribute(self, node: code.Attr, is_handle: bool) -> Fate:
        above = self._parents.get(node)
        # Without parentheses, `f.close` does nothing.
        if isinstance(above, code.Evaluate):
            return Fate.BORROWED
        if node.name in self._kind.resource.releases and is_handle:
            return Fate.RELEASED
        if node.name in words("give-ups"):
            is_shown = isinstance(above, code.Field) or (
                isinstance(above, code.Arg)
                and getattr(self._parents[above], "name", "") in ("print", "info", "debug")
            )
            return Fate.BORROWED if is_shown else Fate.HANDED_OVER
        own = self._kind.cls and is_handle and targets.method(self._view.db, self._kind.cls, node.name)
        if own and not (isinstance(node.value, code.Attr) and node.value.name in self._kind.attributes):
            is_called = isinstance(above, code.Call) and not _laziness(self._view.db, own)
            return self._inside(own, None, True) if is_called else Fate.HANDED_OVER
        return Fate.BORROWED

    def _passed(self, call: code.Call, node: code.Node, is_handle: bool) -> Fate:
        view = self._view
        if callee := targets.function_of(view, call):
            name = next((name for name, one in view.arguments(call, callee).items() if one is node), None)
            return self._inside(callee, name, is_handle) if name else Fate.HANDED_OVER
        if view.called(call) in self._kind.resource.closers:
            return Fate.RELEASED
        if view.called(call) == "contextlib.closing" and isinstance(self._parents[call], code.WithItem):
            return Fate.RELEASED if is_handle else Fate.BORROWED
        is_told = call.name in ("str", "repr") and bool(self._kind.resource.closers)
        return Fate.BORROWED if self._is_among(call, "borrowers") and not is_told else Fate.HANDED_OVER

    def _inside(self, callee: Key, name: str | None, is_handle: bool) -> Fate:
        wanted = (callee, name, self._kind, is_handle, self._fuel - 1)
        return _parameter_fate(self._view.db, wanted) if self._fuel else Fate.HANDED_OVER


def _is_awaited(view: View, call: code.Call) -> bool:
    return isinstance(view.scope.parents[call], code.Await)


def is_reachable_outside(view: View, name: str) -> bool:
    """Whether code that is not in a function's own body can get at its variable."""
    scope = view.scope
    return name in scope.outer_names or scope.captures(name) or "locals" in scope.uses


@Query
def _laziness(db: Database, key: Key) -> str:
    view = View(db, key)
    return "generator" if view.scope.is_generator else "coroutine" if view.function.is_async else ""


@Query
def _parameter_fate(db: Database, wanted: tuple[Key, str | None, Kind, bool, int]) -> Fate:
    """What a function does with a handle that it gets in a parameter, or with None as `self`.

    One that releases it on any path is trusted to do so when it should.
    """
    key, name, kind, is_handle, fuel = wanted
    view = View(db, key)
    name = name or (view.receiver.name if view.receiver else None)
    if not (name and is_plain(view)):
        return Fate.HANDED_OVER
    ownership = Ownership(view, kind, fuel)
    holders = ownership.holders((), [name])
    uses = [use for one in holders for use in view.scope.uses.get(one, ())]
    fates = {ownership.fate(use, is_handle and holders[use.id]) for use in uses}
    is_reachable = any(is_reachable_outside(view, holder) for holder in holders)
    if is_reachable or (Fate.RELEASED not in fates and ownership.dependents(uses, holders) is None):
        fates.add(Fate.HANDED_OVER)
    return next((one for one in (Fate.HANDED_OVER, Fate.RELEASED) if one in fates), Fate.BORROWED)
