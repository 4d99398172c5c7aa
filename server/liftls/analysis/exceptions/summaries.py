"""The exceptions of each function as memoised queries, which form no cycle.

Calls within a file are solved by its recursive groups. Each step that those do not foresee, such as
a call into another file, takes one unit of fuel.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from liftls.analysis import names, targets
from liftls.analysis.calls import callees, group_of
from liftls.analysis.exceptions import handlers
from liftls.analysis.exceptions.classes import CATCH_ALL, ancestry, is_opaque
from liftls.analysis.exceptions.handlers import Match
from liftls.analysis.exceptions.knowledge import NOTHING_GIVEN, Given, Knowledge
from liftls.analysis.exceptions.values import classes_of
from liftls.analysis.library import words
from liftls.analysis.names import Ref
from liftls.analysis.targets import Run
from liftls.analysis.view import View
from liftls.memo import Database, Query
from liftls.model import code
from liftls.model.facts import Key

FUEL = 5
_MOST_ROUNDS = 8


class Visit(NamedTuple):
    key: Key
    fuel: int = FUEL
    given: Given = NOTHING_GIVEN


class Escape(NamedTuple):
    """`node` is a `raise` statement, or that of a `run` of the function `via`."""

    exception: Ref
    node: code.Node
    # How many calls lie between this function and the `raise`.
    distance: int = 0
    # False if something that cannot be read may catch it, or give its name another meaning.
    is_sure: bool = True
    run: Run | None = None
    via: Visit | None = None
    reraises: tuple[code.Raise, ...] = ()


class _Summary(NamedTuple):
    """It holds no position, so callers are analysed again only when it really changes."""

    # Each exception with its distance, and whether it is sure.
    raised: tuple[tuple[Ref, int, bool], ...] = ()
    # The body of a generator or a coroutine does not run at the call.
    is_lazy: bool = False


def escapes(view: View) -> dict[Ref, list[Escape]]:
    """The ways in which each exception escapes, the shortest first."""
    grouped: dict[Ref, list[Escape]] = {}
    for escape in _escapes(view.db, Visit(view.key)):
        grouped.setdefault(escape.exception, []).append(escape)
    return grouped


def onward(db: Database, escape: Escape) -> list[Escape]:
    """The ways in which the exception leaves the callee that it comes from."""
    ways = _escapes(db, escape.via) if escape.via else ()
    return [one for one in ways if one.exception == escape.exception]


@Query
def _escapes(db: Database, visit: Visit) -> tuple[Escape, ...]:
    return _Body(View(db, visit.key), visit, {}).escapes()


@Query
def _summary(db: Database, visit: Visit) -> _Summary:
    group = group_of(db, visit.key) if visit.given == NOTHING_GIVEN else ()
    if group:
        return _solution(db, (group, visit.fuel))[visit.key]
    return _digest(View(db, visit.key), _escapes(db, visit))


@Query
def _solution(db: Database, wanted: tuple[tuple[Key, ...], int]) -> Mapping[Key, _Summary]:
    group, fuel = wanted
    known = dict.fromkeys(group, _Summary())
    for _ in range(_MOST_ROUNDS):
        before = dict(known)
        for key in group:
            view = View(db, key)
            known[key] = _digest(view, _Body(view, Visit(key, fuel), known).escapes())
        if known == before:
            break
    return known


@Query
def _given_to(db: Database, wanted: tuple[Key, Given, Run]) -> Given:
    """It is the same with any fuel."""
    key, given, run = wanted
    return Knowledge(View(db, key), given).given_to(run)


def _digest(view: View, found: tuple[Escape, ...]) -> _Summary:
    nearest = {one.exception: (one.exception, one.distance, one.is_sure) for one in reversed(found)}
    is_lazy = view.scope.is_generator or getattr(view.scope.node, "is_async", False)
    ordered = sorted(nearest.values(), key=lambda one: (one[0].name, one[0].path or ""))
    return _Summary(tuple(ordered), is_lazy and bool(ordered))


class _Body:
    def __init__(self, view: View, visit: Visit, solved: Mapping[Key, _Summary]) -> None:
        self._view, self._visit, self._solved = view, visit, solved
        self._known = Knowledge(view, visit.given)

    def escapes(self) -> tuple[Escape, ...]:
        view = self._view
        if view.scope.is_placeholder:
            return ()
        raises = [node for node in view.scope.nodes if type(node) is code.Raise]
        passed_on = {one: handler for one in raises if (handler := handlers.reraised_by(view, one))}
        sources = [found for one in raises if one not in passed_on for found in self._raised(one)]
        sources += [found for run in targets.runs(view.db, view.key) for found in self._through(run)]
        sources += [
            found for one, handler in passed_on.items() for found in self._unseen(one, handler, sources)
        ]
        found = filter(None, map(self._escaping, sources))
        return tuple(sorted(found, key=lambda one: (one.distance, one.node.start)))

    def _raised(self, statement: code.Raise) -> Iterator[Escape]:
        view, raised = self._view, statement.exception
        for cls in filter(None, classes_of(view, raised, self._known.classes) if raised else ()):
            is_shadowable = cls.path is None and targets.has_unread_star(view.db, view.key.path)
            is_undefined = is_opaque(cls) and "." not in cls.name.lstrip(".")
            # A variable that holds whatever was caught says nothing of its class.
            if (
                cls not in CATCH_ALL
                or isinstance(raised, code.Call)
                or code.dotted(raised) in cls.name.split(".")
            ):
                yield Escape(cls, statement, 0, not (is_shadowable or is_undefined))

    def _unseen(self, statement: code.Raise, handler: code.Handler, seen: list[Escape]) -> Iterator[Escape]:
        """A handler that passes on a class shows that its block raises it, even if we do not see where."""
        view = self._view
        attempt = view.scope.parents[handler]
        tried = code.blocks_of(attempt)[0]
        inside = [one for one in seen if tried[0].start <= one.node.start < tried[-1].end]
        runs = targets.runs(view.db, view.key)
        is_followed = any(
            code.contains(one, run.node) for run in runs for one in tried if isinstance(run.node, code.Call)
        )
        for cls in filter(None, classes_of(view, handler.type) if handler.type else ()):
            is_explained = any(cls in ancestry(view.db, one.exception) for one in inside)
            # Our own classes come from our own functions, and what those raise is known.
            is_explained |= bool(cls.path) and is_followed
            if cls not in CATCH_ALL and not is_explained:
                yield Escape(cls, statement)

    def _through(self, run: Run) -> Iterator[Escape]:
        view, db = self._view, self._view.db
        run = self._dispatched(run)
        is_foreseen = run.callee.path == view.key.path and run.callee in callees(db, view.key)
        visit = Visit(run.callee, self._visit.fuel - (not is_foreseen))
        if visit.fuel < 0:
            return
        is_circular = is_foreseen and run.callee in group_of(db, view.key)
        summary = self._solved[run.callee] if is_circular and self._solved else _summary(db, visit)
        cls = self._known.subclass(run)
        is_inherited = cls and cls != Ref(run.callee.name.rpartition(".")[0], run.callee.path)
        if not is_circular and (summary.raised or is_inherited or self._passes_exception(run)):
            visit = Visit(run.callee, visit.fuel, _given_to(db, (view.key, self._visit.given, run)))
            summary = _summary(db, visit)
        if not summary.is_lazy or _is_driven(view, run.node):
            for exception, distance, is_sure in summary.raised:
                yield Escape(exception, run.node, distance + 1, is_sure, run, visit)

    def _passes_exception(self, run: Run) -> bool:
        arguments = [arg.value for arg in run.node.args] if isinstance(run.node, code.Call) else []
        spellings = (code.dotted(one.func if isinstance(one, code.Call) else one) or "" for one in arguments)
        return any(one.rpartition(".")[2][:1].isupper() for one in spellings)

    def _dispatched(self, run: Run) -> Run:
        """A method of `self` is the subclass's, where the caller knows which that is."""
        view, node = self._view, run.node
        cls = self._known.classes.get(code.dotted(run.holder) or "")
        if cls and isinstance(node, code.Call) and names.is_class(view.db, cls):
            return run._replace(callee=targets.method(view.db, cls, node.name) or run.callee)
        if cls and isinstance(node, code.Attr):
            return run._replace(callee=next(iter(targets.accessors(view, node, cls)), run.callee))
        return run

    def _escaping(self, escape: Escape) -> Escape | None:
        view, known = self._view, self._known
        if known.is_dead(escape.node):
            return None
        way = handlers.passage(view, escape.node, escape.exception, lambda one: not known.is_dead(one))
        stop = handlers.stopped_by_decorator(view, escape.exception) if way else Match.YES
        if way is None or stop is Match.YES:
            return None
        return escape._replace(
            is_sure=escape.is_sure and way.is_sure and stop is Match.NO, reraises=way.reraises
        )


def _is_driven(view: View, node: code.Node) -> bool:
    """Whether the generator or coroutine that `node` makes is run on the spot."""
    parents = view.scope.parents
    match parents.get(node):
        case code.Arg() as argument if isinstance(call := parents[argument], code.Call):
            return call.name in words("drivers") or (call.name in words("relays") and _is_driven(view, call))
        case code.Yield(delegates=delegates):
            return delegates
        case code.Loop() as loop if getattr(parents[loop], "kind", "") == "generator":
            return _is_driven(view, parents[loop])
        case code.Assign(targets=(code.Display(),)):
            return True
        case code.Await() | code.For() | code.Loop() | code.With() | code.WithItem() | code.Starred():
            return True
    return False
