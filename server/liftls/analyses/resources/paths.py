"""Walk a scope's paths to find one on which a handle stays open."""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from liftls.analyses.resources.handles import Acquisition, value_of
from liftls.analyses.resources.locks import held_locks
from liftls.analyses.resources.ownership import Fate, is_reachable_outside
from liftls.analyses.resources.sources import acquisitions
from liftls.analyses.sharing import is_used_elsewhere
from liftls.flow.dataflow import Exit, Flow, bound_names
from liftls.flow.narrowing import predicates
from liftls.flow.reachability import is_reachable
from liftls.models.library import words
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.syntax.facts import ScopeKind


class _Handle(IntEnum):
    """The worst state that the handle may be in."""

    NOT_OURS = 0
    OPEN_AFTER_EXCEPTION = 1
    OPEN = 2


class Leak(NamedTuple):
    """`exit` leaves with the handle open; None is the end of the function."""

    acquisition: Acquisition
    exit: nodes.Node | None
    only_on_exception: bool = False


def leaks(ctx: FunctionContext) -> Iterator[Leak]:
    for acquisition in (*acquisitions(ctx), *held_locks(ctx)):
        if acquisition.fates[acquisition.call] is not Fate.BORROWED or any(
            _is_shared(ctx, name, acquisition) for name in acquisition.holders
        ):
            continue
        if _may_hold_nothing(ctx, acquisition) or not is_reachable(ctx, acquisition.call):
            continue
        if not (acquisition.holders or acquisition.variable):
            yield Leak(acquisition, None)
            continue
        paths = _Paths(ctx, acquisition)
        at_end = paths.block(ctx.scope.body, _Handle.NOT_OURS)
        # Jumps share the copy of a `finally` body, so one's state after it may come from another.
        exits = [Exit(jump, min(state, paths.states[jump])) for jump, state in paths.exits] + paths.lost
        escapes = [node for node, state in exits if state]
        # Raising a stored exception only passes it on.
        own = [node for node, state in exits if state is _Handle.OPEN and not _raises_variable(ctx, node)]
        if at_end is _Handle.OPEN or own:
            yield Leak(acquisition, None if at_end is _Handle.OPEN else own[0])
        elif risks := paths.exposed or escapes:
            yield Leak(acquisition, risks[0], only_on_exception=True)


def _may_hold_nothing(ctx: FunctionContext, acquisition: Acquisition) -> bool:
    """Whether a test expects the opening to fail, or it is a client that is never put to use."""
    scope = ctx.scope
    statement = scope.statement_of(acquisition.call)
    block = scope.parents.get(statement)
    if isinstance(block, nodes.With) and block.body[-1] is statement:
        names = {item.value.name for item in block.items if isinstance(item.value, nodes.Call)}
        if names & words("failure-tests"):
            return True
    above = (scope.parents.get(scope.parents[node]) for node in acquisition.fates)
    return acquisition.resource.opens_late and not any(isinstance(node, nodes.Call) for node in above)


def _raises_variable(ctx: FunctionContext, node: nodes.Node) -> bool:
    return isinstance(node, nodes.Raise) and nodes.dotted(node.exception) in ctx.scope.bindings


def _is_shared(ctx: FunctionContext, name: str, acquisition: Acquisition) -> bool:
    """Whether code outside this scope can reach the variable, and so may own the handle."""
    scope = ctx.scope
    if is_reachable_outside(ctx, name):
        return True
    if scope.kind is ScopeKind.FUNCTION:
        return False
    if ctx.definition.owner or acquisition.resource.noun != "file" or name not in scope.uses:
        return True
    return is_used_elsewhere(ctx, name)


class _Paths(Flow[_Handle]):
    def __init__(self, ctx: FunctionContext, acquisition: Acquisition) -> None:
        super().__init__(ctx)
        self._acquisition = acquisition
        self._endings = [use for use, fate in acquisition.fates.items() if fate is not Fate.BORROWED]
        # The names that are false or None when nothing was acquired.
        parent = ctx.scope.parents[value_of(ctx, acquisition.call)]
        self._flags = {acquisition.variable, *map(nodes.dotted, getattr(parent, "targets", ()))}
        # Calls that could raise while the handle is open, with no `finally` or handler to close it.
        self.exposed: list[nodes.Node] = []
        # Assignments that overwrite the only variable that holds the handle.
        self.lost: list[Exit[_Handle]] = []
        # The state after each step.
        self.states: dict[nodes.Node, _Handle] = {}

    def join(self, a: _Handle, b: _Handle) -> _Handle:
        return max(a, b)

    def interrupted(self, before: _Handle, after: _Handle | None) -> _Handle:
        return min(before, after or _Handle.NOT_OURS, _Handle.OPEN_AFTER_EXCEPTION)

    def step(self, node: nodes.Node, state: _Handle) -> _Handle:
        after = self._after(node, state)
        self.states[node] = max(after, self.states.get(node, after))
        return after

    def _after(self, node: nodes.Node, state: _Handle) -> _Handle:
        if self._ends_in(node):
            return _Handle.NOT_OURS
        acquisition = self._acquisition
        is_overwritten = (
            state
            and isinstance(node, nodes.Assign)
            and acquisition.holders == {acquisition.variable}
            and any(acquisition.variable in bound_names(target) for target in node.targets)
        )
        if nodes.contains(node, acquisition.call) and not isinstance(node, nodes.Compound):
            # Under a condition, it may be opened on the first round alone.
            is_each_round = isinstance(self.ctx.scope.parents.get(node), nodes.For | nodes.While)
            if is_overwritten and is_each_round and isinstance(node, nodes.Stmt):
                self.lost.append(Exit(node, state))
            return _Handle.OPEN
        if is_overwritten and isinstance(node, nodes.Stmt):
            self.lost.append(Exit(node, state))
            return _Handle.NOT_OURS
        if state and not self._is_protected(node):
            self.exposed += [call for call in self.ctx.scope.calls if nodes.contains(node, call)]
        return state

    def assume(self, test: nodes.Expr, holds: bool, state: _Handle) -> _Handle:
        for shown in predicates(test, holds):
            is_about_it = shown.subject is self._acquisition.call or (shown.path or "") in self._flags
            if is_about_it and shown.kind == "none":
                return _Handle.NOT_OURS if shown.holds else state
            if is_about_it and shown.kind in ("truthy", "call") and not shown.holds:
                return _Handle.NOT_OURS
        return _Handle.NOT_OURS if state and self._is_cleanup(test) else state

    def _ends_in(self, node: nodes.Node) -> bool:
        return any(nodes.contains(node, use) for use in self._endings)

    def _is_cleanup(self, test: nodes.Expr) -> bool:
        """Closing under a condition is trusted in `finally`, or if the condition also governs the opening."""
        scope, acquisition = self.ctx.scope, self._acquisition
        statement = scope.statement_of(test)
        if isinstance(statement, nodes.ExprStmt):  # As in `is_open and file.close()`.
            return self._ends_in(statement)
        if (
            not isinstance(statement, nodes.If)
            or not self._ends_in(statement)
            or nodes.contains(statement, acquisition.call)
        ):
            return False
        asked = _spellings(test)
        if asked & self._governors(test):
            return True
        if any(
            isinstance(outer, nodes.Try) and _in_final(outer, statement)
            for outer in scope.ancestors(statement)
        ):
            return True
        only_closes = all(
            self._ends_in(inner) and not isinstance(inner, nodes.Return) for inner in statement.body
        )
        return only_closes and bool(asked & {*acquisition.holders, acquisition.variable})

    def _governors(self, test: nodes.Expr) -> set[str | None]:
        """What the conditions around the opening ask, and the flags that are set along with it."""
        scope, call = self.ctx.scope, self._acquisition.call
        found: set[str | None] = set()
        for outer in scope.ancestors(call):
            if isinstance(outer, nodes.If | nodes.IfExp) and not nodes.contains(outer, test):
                found |= _spellings(outer.test)
            if isinstance(outer, nodes.If | nodes.Try) and not nodes.contains(outer, test):
                flags = (
                    node
                    for node in nodes.walk(outer)
                    if isinstance(node, nodes.Assign) and isinstance(node.value, nodes.Constant)
                )
                found |= {name for flag in flags for target in flag.targets for name in bound_names(target)}
        return found - {self.ctx.receiver and self.ctx.receiver.name}

    def _is_protected(self, node: nodes.Node) -> bool:
        attempts = [outer for outer in self.ctx.scope.ancestors(node) if isinstance(outer, nodes.Try)]
        return any(
            self._ends_in(part) for attempt in attempts for part in (*attempt.handlers, *attempt.final)
        )


def _spellings(test: nodes.Expr) -> set[str]:
    return {name for node in nodes.walk(test) if (name := nodes.dotted(node))}


def _in_final(attempt: nodes.Try, statement: nodes.Stmt) -> bool:
    return any(nodes.contains(cleanup, statement) for cleanup in attempt.final)
