"""What each use of a handle does with it, in the function that has it and in those it is passed to."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from enum import IntEnum
from functools import partial
from typing import NamedTuple

from liftls.analyses.resources.dependents import dependents
from liftls.analyses.resources.kinds import Kind, sites_of
from liftls.db.queries import Database, Query
from liftls.flow.fixpoint import Fixpoint
from liftls.models.library import words
from liftls.semantic import symbols
from liftls.semantic.calls.sites import CallSite, Via, passed
from liftls.semantic.classes import method_of, property_of
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.syntax.facts import Key


class Fate(IntEnum):
    """Where a function does several of these, the greatest counts."""

    BORROWED = 0
    RELEASED = 1
    HANDED_OVER = 2


class _Loan(NamedTuple):
    """A handle, or a view of it, that a function gets in a parameter. With no name, that is its `self`."""

    key: Key
    name: str
    kind: Kind
    is_handle: bool


def is_plain(ctx: FunctionContext) -> bool:
    """Whether calling a function runs the body that we see, and nothing keeps its result."""
    decorators = map(symbols.decorator_name, ctx.function.decorators)
    return not ctx.scope.is_placeholder and set(decorators) <= {"staticmethod", "classmethod", "override"}


class Ownership:
    """Follows one kind of handle through one scope."""

    def __init__(
        self, ctx: FunctionContext, kind: Kind, fate_of: Callable[[_Loan], Fate] | None = None
    ) -> None:
        self._ctx, self._kind = ctx, kind
        self._fate_of = fate_of or partial(_FATES.summary, ctx.db)
        self._parents = ctx.scope.parents

    def holders(self, sources: Iterable[nodes.Node], named: Iterable[str] = ()) -> dict[str, bool]:
        """The variables that a handle reaches, each with whether it has the handle itself and not a view."""
        found = dict.fromkeys(named, True)
        uses = self._ctx.scope.uses
        pending = [
            (node, True) for node in (*sources, *(use for name in found for use in uses.get(name, ())))
        ]
        while pending:
            carrier, is_handle = self._carrier(*pending.pop())
            for name in self._receivers(carrier):
                if name not in found or is_handle > found[name]:
                    found[name] = is_handle
                    pending += [(use, is_handle) for use in uses.get(name, ())]
        return found

    def _receivers(self, value: nodes.Node) -> list[str]:
        parent = self._parents[value]
        bound: tuple[nodes.Expr | None, ...] = ()
        match parent, self._parents.get(parent):
            case nodes.Assign(targets=assigned), _:
                bound = assigned
            case nodes.WithItem(target=target), _:
                bound = (target,)
            case nodes.Display(items=items), nodes.Assign(targets=(nodes.Display(items=places),)):
                if len(places) == len(items):
                    bound = tuple(place for place, item in zip(places, items, strict=True) if item is value)
        return [target.id for target in bound if isinstance(target, nodes.Name)]

    def _carrier(self, node: nodes.Node, is_handle: bool) -> tuple[nodes.Node, bool]:
        """The largest expression around a handle whose value still uses it, and if that is the handle."""
        resource = self._kind.resource
        while True:
            parent = self._parents[node]
            above = self._parents.get(parent)
            is_called = isinstance(above, nodes.Call) and above.func is parent
            match parent, above:
                case nodes.Attribute(name=name), nodes.Call() as call if is_called:
                    if name not in words("view-methods") and name not in resource.views:
                        return node, is_handle
                    node, is_handle = call, is_handle and name in ("__enter__", "__aenter__")
                case nodes.Attribute(name=name), _ if name in self._kind.attributes:
                    node = parent
                case nodes.Attribute(name=name), _ if name in words("handle-parts") or name in resource.pipes:
                    if parent in getattr(above, "targets", ()):
                        return node, is_handle
                    node, is_handle = parent, is_handle and name in ("buffer", "raw", "file")
                case nodes.Arg(), nodes.Call() as call if self._is_view(call, node, is_handle):
                    node, is_handle = call, False
                case nodes.Loop(), nodes.Comprehension(kind="generator") as lazy:
                    node, is_handle = lazy, False
                case nodes.IfExp(test=test), _ if node is test:
                    return node, is_handle
                case nodes.BoolOp() | nodes.IfExp() | nodes.Await(), _:
                    node = parent
                case _:
                    return node, is_handle

    def _is_view(self, call: nodes.Call, node: nodes.Node, is_handle: bool) -> bool:
        """A generator of the project, or a coroutine that is not awaited, goes on using what it borrows."""
        if self._is_among(call, "views"):
            return True
        callees = (site.callee for site in sites_of(self._ctx, call))
        lazy = {_laziness(self._ctx.db, callee) for callee in callees if callee}
        is_lazy = "generator" in lazy or ("coroutine" in lazy and not _is_awaited(self._ctx, call))
        return is_lazy and self._passed(call, node, is_handle) is Fate.BORROWED

    def dependents(self, uses: Iterable[nodes.Node], holders: Iterable[str]) -> set[str] | None:
        """The other variables whose values may go on using the handle. None if one may outlive the scope."""

        def lending(call: nodes.Call, node: nodes.Node) -> tuple[bool, bool]:
            is_done = self._passed(call, node, False) is not Fate.HANDED_OVER
            return is_done, self._is_view(call, node, False)

        found = dependents(self._ctx, uses, holders, lending, self._kind.resource.is_async)
        return None if any(is_reachable_outside(self._ctx, name) for name in found or ()) else found

    def _is_among(self, call: nodes.Call, listed: str) -> bool:
        return self._ctx.is_among(call, words(listed)) and all(
            site.library_name for site in sites_of(self._ctx, call)
        )

    def fate(self, node: nodes.Node, is_handle: bool = True) -> Fate:
        """What becomes of a handle, or of a view of it, at `node`."""
        scope = self._ctx.scope
        if isinstance(node, nodes.Name) and any(
            isinstance(outer, nodes.Lambda) for outer in scope.ancestors(node)
        ):
            return Fate.HANDED_OVER
        carrier, is_handle = self._carrier(node, is_handle)
        parent = self._parents[carrier]
        above = self._parents.get(parent)
        match parent:
            case nodes.WithItem(target=target):
                if is_handle and not self._kind.resource.survives_with:
                    return Fate.RELEASED
                return Fate.BORROWED if target is None or isinstance(target, nodes.Name) else Fate.HANDED_OVER
            case nodes.Attribute():
                return self._attribute(parent, is_handle)
            case nodes.Arg() if isinstance(above, nodes.Call):
                return self._passed(above, carrier, is_handle)
            case nodes.Assign():
                is_local = all(isinstance(target, nodes.Name) for target in parent.targets)
                is_unpacked = not is_handle and all(
                    isinstance(target, nodes.Display) for target in parent.targets
                )
                return Fate.BORROWED if is_local or is_unpacked else Fate.HANDED_OVER
            case nodes.Display() if self._receivers(carrier):
                return Fate.BORROWED
            case nodes.Yield() if parent.delegates:
                return Fate.BORROWED
            case nodes.Return() | nodes.Yield() | nodes.Display() | nodes.Pair() | nodes.Comprehension():
                return Fate.HANDED_OVER
            case nodes.Lambda() | nodes.NamedExpr() | nodes.Starred() | nodes.Param() | nodes.AugAssign():
                return Fate.HANDED_OVER
            case nodes.Subscript(index=index) if index is carrier:
                return Fate.HANDED_OVER
        # A descriptor is a number, which another process can be told.
        is_told = isinstance(parent, nodes.FormattedValue | nodes.BinOp) and bool(self._kind.resource.closers)
        return Fate.HANDED_OVER if is_told else Fate.BORROWED

    def _attribute(self, node: nodes.Attribute, is_handle: bool) -> Fate:
        above = self._parents.get(node)
        # Without parentheses, `f.close` does nothing.
        if isinstance(above, nodes.ExprStmt):
            return Fate.BORROWED
        if node.name in self._kind.resource.releases and is_handle:
            return Fate.RELEASED
        if node.name in words("give-ups"):
            is_shown = isinstance(above, nodes.FormattedValue) or (
                isinstance(above, nodes.Arg)
                and getattr(self._parents[above], "name", "") in ("print", "info", "debug")
            )
            return Fate.BORROWED if is_shown else Fate.HANDED_OVER
        db, cls = self._ctx.db, self._kind.cls
        own = cls and is_handle and not property_of(db, cls, node.name) and method_of(db, cls, node.name)
        if own and not (isinstance(node.value, nodes.Attribute) and node.value.name in self._kind.attributes):
            is_called = isinstance(above, nodes.Call) and not _laziness(db, own)
            return self._fate_of(_Loan(own, "", self._kind, True)) if is_called else Fate.HANDED_OVER
        return Fate.BORROWED

    def _passed(self, call: nodes.Call, node: nodes.Node, is_handle: bool) -> Fate:
        ctx, sites = self._ctx, sites_of(self._ctx, call)
        if not all(site.library_name for site in sites):
            return max(self._inside(site, node, is_handle) for site in sites)
        if ctx.called(call) in self._kind.resource.closers:
            return Fate.RELEASED
        if ctx.called(call) == "contextlib.closing" and isinstance(self._parents[call], nodes.WithItem):
            return Fate.RELEASED if is_handle else Fate.BORROWED
        is_told = call.name in ("str", "repr") and bool(self._kind.resource.closers)
        return Fate.BORROWED if self._is_among(call, "borrowers") and not is_told else Fate.HANDED_OVER

    def _inside(self, site: CallSite, node: nodes.Node, is_handle: bool) -> Fate:
        # Beside the known targets of a choice, there may be others.
        if site.callee and not site.via & Via.CHOICE:
            for name, value in passed(self._ctx.db, site).items():
                if value is node:
                    return self._fate_of(_Loan(site.callee, name, self._kind, is_handle))
        return Fate.HANDED_OVER


def _is_awaited(ctx: FunctionContext, call: nodes.Call) -> bool:
    return isinstance(ctx.scope.parents[call], nodes.Await)


def is_reachable_outside(ctx: FunctionContext, name: str) -> bool:
    """Whether code that is not in a function's own body can get at its variable."""
    scope = ctx.scope
    return name in scope.outer_names or scope.captures(name) or "locals" in scope.uses


@Query
def _laziness(db: Database, key: Key) -> str:
    ctx = FunctionContext(db, key)
    return "generator" if ctx.scope.is_generator else "coroutine" if ctx.function.is_async else ""


def _transfer(db: Database, loan: _Loan, fate_of: Callable[[_Loan], Fate]) -> Fate:
    """A function that releases a handle on any path is trusted to do so when it should."""
    ctx = FunctionContext(db, loan.key)
    name = loan.name or (ctx.receiver.name if ctx.receiver else "")
    if not (name and is_plain(ctx)):
        return Fate.HANDED_OVER
    ownership = Ownership(ctx, loan.kind, fate_of)
    holders = ownership.holders((), [name])
    if any(is_reachable_outside(ctx, holder) for holder in holders):
        return Fate.HANDED_OVER
    uses = [use for holder in holders for use in ctx.scope.uses.get(holder, ())]
    fate = max(
        (ownership.fate(use, loan.is_handle and holders[use.id]) for use in uses), default=Fate.BORROWED
    )
    return Fate.HANDED_OVER if fate is Fate.BORROWED and ownership.dependents(uses, holders) is None else fate


@Query
def _onward_loans(db: Database, loan: _Loan) -> tuple[_Loan, ...]:
    """A handle is followed furthest if every callee only borrows it."""
    asked: dict[_Loan, Fate] = {}
    _transfer(db, loan, lambda onward: asked.setdefault(onward, Fate.BORROWED))
    return tuple(asked)


_FATES = Fixpoint[_Loan, Fate, Fate](
    "fate",
    successors=_onward_loans,
    transfer=_transfer,
    summarise=lambda fate: fate,
    bottom=Fate.BORROWED,
    join=max,
    order=lambda loan: (loan.key, loan.name, loan.is_handle),
)
