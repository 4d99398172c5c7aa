"""Follow each acquired handle along every path, until it is released or handed over."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum, IntEnum, auto
from typing import NamedTuple

from liftls.analysis import library
from liftls.analysis.calls import mentions
from liftls.analysis.flow import Exit, Flow, bound_names
from liftls.analysis.inputs import keys
from liftls.analysis.library import Resource, words
from liftls.analysis.view import View
from liftls.model import code
from liftls.model.facts import ScopeKind


class Fate(Enum):
    """What one use of a handle does with it."""

    BORROWED = auto()
    RELEASED = auto()
    HANDED_OVER = auto()


class _Handle(IntEnum):
    """The worst state that the handle may be in."""

    NOT_OURS = 0
    OPEN_AFTER_EXCEPTION = 1
    OPEN = 2


class Acquisition(NamedTuple):
    """`holders` are the variables that hold the handle or something that goes on using it."""

    call: code.Call
    resource: Resource
    variable: str | None
    holders: frozenset[str]


class Leak(NamedTuple):
    """`exit` leaves with the handle open; None is the end of the function."""

    acquisition: Acquisition
    exit: code.Node | None
    only_on_exception: bool = False


def acquisitions(view: View) -> Iterator[Acquisition]:
    for call in view.scope.calls:
        if (resource := view.model(call, library.resources())) and not _is_mocked(view, call):
            parent = view.scope.parents[call]
            is_simple = isinstance(parent, code.Assign) and len(parent.targets) == 1
            target = parent.targets[0] if is_simple and isinstance(parent, code.Assign) else None
            yield Acquisition(
                call, resource, target.id if isinstance(target, code.Name) else None, _holders(view, call)
            )


def leaks(view: View) -> Iterator[Leak]:
    scope = view.scope
    for one in acquisitions(view):
        if fate(view, one.call) is not Fate.BORROWED or any(
            _is_shared(view, name, one) for name in one.holders
        ):
            continue
        if not one.holders:
            yield Leak(one, None)
            continue
        paths = _Paths(view, one)
        at_end = paths.block(scope.body, _Handle.NOT_OURS)
        paths.exits += paths.lost
        escapes = [node for node, state in paths.exits if state]
        # Raising a stored exception only passes it on.
        own = [
            node for node, state in paths.exits if state is _Handle.OPEN and not _raises_variable(view, node)
        ]
        if at_end is _Handle.OPEN or own:
            yield Leak(one, None if at_end is _Handle.OPEN else own[0])
        elif risks := paths.exposed or escapes:
            yield Leak(one, risks[0], only_on_exception=True)


def _raises_variable(view: View, node: code.Node) -> bool:
    return isinstance(node, code.Raise) and code.dotted(node.exception) in view.scope.bindings


def _is_mocked(view: View, call: code.Call) -> bool:
    """Whether a `patch` around the call replaces what it opens with."""
    patches: list[code.Node] = [*view.scope.node.decorators] if view.scope.node else []
    patches += [
        i.value for outer in view.scope.ancestors(call) if isinstance(outer, code.With) for i in outer.items
    ]
    return any(
        isinstance(one, code.Call) and one.name == "patch" and call.name in view.text(one) for one in patches
    )


def _is_shared(view: View, name: str, acquisition: Acquisition) -> bool:
    """Whether code outside this scope can reach the variable, and so may own the handle."""
    scope = view.scope
    if name in scope.outer_names or scope.captures(name):
        return True
    if scope.kind is ScopeKind.FUNCTION:
        return False
    if view.definition.owner or acquisition.resource.noun != "file" or name not in scope.uses:
        return True
    others = (
        key for key in keys(view.db, view.key.path) if key != view.key and name in mentions(view.db, key)
    )
    return any(
        not View(view.db, key).scope.node or name not in View(view.db, key).scope.bindings for key in others
    )


def _carrier(view: View, node: code.Node) -> code.Node:
    """The largest expression around a handle whose value still uses that handle."""
    parents = view.scope.parents
    while True:
        parent = parents[node]
        above = parents.get(parent)
        if isinstance(parent, code.Attr) and isinstance(above, code.Call) and above.func is parent:
            if parent.name not in words("view-methods"):
                return node
            node = above
        elif (
            isinstance(parent, code.Arg)
            and isinstance(above, code.Call)
            and view.is_among(above, words("views"))
        ) or (
            isinstance(parent, code.Loop)
            and isinstance(above, code.Comprehension)
            and above.kind == "generator"
        ):
            node = above
        elif isinstance(parent, code.BoolOp) or (isinstance(parent, code.IfExp) and node is not parent.test):
            node = parent
        else:
            return node


def _holders(view: View, call: code.Call) -> frozenset[str]:
    found: set[str] = set()
    pending: list[code.Node] = [call]
    while pending:
        parent = view.scope.parents[_carrier(view, pending.pop())]
        targets = parent.targets if isinstance(parent, code.Assign) else ()
        for name in {target.id for target in targets if isinstance(target, code.Name)} - found:
            found.add(name)
            pending += view.scope.uses.get(name, ())
    return frozenset(found)


def fate(view: View, node: code.Node, is_handle: bool = True) -> Fate:
    """What becomes of a handle, or of a view of it, at `node`."""
    if isinstance(node, code.Name) and any(
        isinstance(one, code.Lambda) for one in view.scope.ancestors(node)
    ):
        return Fate.HANDED_OVER
    carrier = _carrier(view, node)
    is_handle = is_handle and (carrier is node or isinstance(carrier, code.BoolOp | code.IfExp))
    parent = view.scope.parents[carrier]
    above = view.scope.parents.get(parent)
    match parent:
        case code.WithItem():
            return Fate.RELEASED if is_handle else Fate.BORROWED
        case code.Attr() if parent.name in words("releases"):
            # Without parentheses, `f.close` does nothing.
            return Fate.RELEASED if is_handle and not isinstance(above, code.Evaluate) else Fate.BORROWED
        case code.Attr():
            # A bound method that is passed on keeps the handle alive.
            is_called = isinstance(above, code.Call) and above.func is parent
            is_set = isinstance(above, code.Assign) and parent in above.targets
            is_passed = parent.name in words("handle-parts") and not (
                is_called or is_set or isinstance(above, code.Attr)
            )
            return Fate.HANDED_OVER if is_passed else Fate.BORROWED
        case code.Arg() if isinstance(above, code.Call):
            return Fate.BORROWED if view.is_among(above, words("borrowers")) else Fate.HANDED_OVER
        case code.Assign():
            is_local = all(isinstance(target, code.Name) for target in parent.targets)
            return Fate.BORROWED if is_local else Fate.HANDED_OVER
        case code.Yield() if parent.delegates:
            return Fate.BORROWED
        case (
            code.Return() | code.Yield() | code.Display() | code.Pair() | code.Comprehension() | code.Lambda()
        ):
            return Fate.HANDED_OVER
        case code.Walrus() | code.Await() | code.Starred() | code.Param():
            return Fate.HANDED_OVER
    return Fate.BORROWED


class _Paths(Flow[_Handle]):
    def __init__(self, view: View, acquisition: Acquisition) -> None:
        super().__init__(view)
        self._acquisition = acquisition
        scope = view.scope
        # Closing a cursor does not close its connection.
        handles = {acquisition.variable} | {
            name
            for name in acquisition.holders
            for _, value in scope.bindings[name]
            if not isinstance(value, code.Call) or value is acquisition.call
        }
        uses = [use for name in acquisition.holders for use in scope.uses.get(name, ())]
        self._endings = [use for use in uses if fate(view, use, use.id in handles) is not Fate.BORROWED]
        # Calls that could raise while the handle is open, with no `finally` or handler to close it.
        self.exposed: list[code.Node] = []
        # Assignments that overwrite the only variable that holds the handle.
        self.lost: list[Exit[_Handle]] = []

    def join(self, a: _Handle, b: _Handle) -> _Handle:
        return max(a, b)

    def interrupted(self, before: _Handle, after: _Handle | None) -> _Handle:
        return min(before, after or _Handle.NOT_OURS, _Handle.OPEN_AFTER_EXCEPTION)

    def step(self, node: code.Node, state: _Handle) -> _Handle:
        if self._ends_in(node):
            return _Handle.NOT_OURS
        call, _, variable, holders = self._acquisition
        if code.contains(node, call) and not isinstance(node, code.Compound):
            return _Handle.OPEN
        if (
            state
            and isinstance(node, code.Assign)
            and holders == {variable}
            and variable in map(code.dotted, node.targets)
        ):
            self.lost.append(Exit(node, state))
            return _Handle.NOT_OURS
        if state and not self._is_protected(node):
            self.exposed += [call for call in self.view.scope.calls if code.contains(node, call)]
        return state

    def assume(self, test: code.Expr, holds: bool, state: _Handle) -> _Handle:
        variable = self._acquisition.variable
        match test:
            case code.Name(id=name) if name == variable and not holds:
                return _Handle.NOT_OURS
            case code.Compare(operands=(code.Name(id=name), code.Const(value=None)), ops=(op,)) if (
                name == variable
            ):
                return _Handle.NOT_OURS if holds == (op in ("is", "==")) else state
        return _Handle.NOT_OURS if state and self._is_cleanup(test) else state

    def _ends_in(self, node: code.Node) -> bool:
        return any(code.contains(node, use) for use in self._endings)

    def _is_cleanup(self, test: code.Expr) -> bool:
        """Closing under a condition is trusted in `finally`, or if the condition also governs the opening."""
        scope, call = self.view.scope, self._acquisition.call
        statement = scope.statement_of(test)
        if not isinstance(statement, code.If) or not self._ends_in(statement):
            return False
        related = set(self._acquisition.holders)
        for outer in scope.ancestors(call):
            if isinstance(outer, code.If | code.IfExp) and not code.contains(outer, test):
                related |= code.names_in(outer.test)
                flags = (
                    n
                    for n in code.walk(outer)
                    if isinstance(n, code.Assign) and isinstance(n.value, code.Const)
                )
                related |= {name for flag in flags for target in flag.targets for name in bound_names(target)}
        only_closes = all(self._ends_in(one) and not isinstance(one, code.Return) for one in statement.body)
        in_final = any(isinstance(o, code.Try) and statement in o.final for o in scope.ancestors(statement))
        return only_closes and (in_final or bool(related & code.names_in(test)))

    def _is_protected(self, node: code.Node) -> bool:
        attempts = [outer for outer in self.view.scope.ancestors(node) if isinstance(outer, code.Try)]
        return any(self._ends_in(one) for attempt in attempts for one in (*attempt.handlers, *attempt.final))
