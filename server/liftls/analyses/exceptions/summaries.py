"""The exceptions of each function as memoised queries, which form no cycle.

Calls within a file are solved by its recursive groups. Each step that those do not foresee, such as
a call into another file, takes one unit of fuel.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from liftls.analyses.exceptions import handlers
from liftls.analyses.exceptions.classes import CATCH_ALL, ancestry, is_opaque
from liftls.analyses.exceptions.handlers import Match
from liftls.analyses.exceptions.knowledge import NOTHING_GIVEN, Given, Knowledge
from liftls.analyses.exceptions.values import classes_of
from liftls.db.queries import Database, Query
from liftls.models.library import words
from liftls.semantic import symbols
from liftls.semantic.calls import targets
from liftls.semantic.calls.graph import callees, group_of
from liftls.semantic.calls.targets import CallSite
from liftls.semantic.context import FunctionContext
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key

FUEL = 5
_MOST_ROUNDS = 8


class Visit(NamedTuple):
    key: Key
    fuel: int = FUEL
    given: Given = NOTHING_GIVEN


class Escape(NamedTuple):
    """`node` is a `raise` statement, or that of a `run` of the function `via`."""

    exception: Ref
    node: nodes.Node
    # How many calls lie between this function and the `raise`.
    distance: int = 0
    # False if something that cannot be read may catch it, or give its name another meaning.
    is_sure: bool = True
    run: CallSite | None = None
    via: Visit | None = None
    reraises: tuple[nodes.Raise, ...] = ()


class _Summary(NamedTuple):
    """It holds no position, so callers are analysed again only when it really changes."""

    # Each exception with its distance, and whether it is sure.
    raised: tuple[tuple[Ref, int, bool], ...] = ()
    # The body of a generator or a coroutine does not run at the call.
    is_lazy: bool = False


def escapes(ctx: FunctionContext) -> dict[Ref, list[Escape]]:
    """The ways in which each exception escapes, the shortest first."""
    grouped: dict[Ref, list[Escape]] = {}
    for escape in _escapes(ctx.db, Visit(ctx.key)):
        grouped.setdefault(escape.exception, []).append(escape)
    return grouped


def onward(db: Database, escape: Escape) -> list[Escape]:
    """The ways in which the exception leaves the callee that it comes from."""
    ways = _escapes(db, escape.via) if escape.via else ()
    return [one for one in ways if one.exception == escape.exception]


@Query
def _escapes(db: Database, visit: Visit) -> tuple[Escape, ...]:
    return _Body(FunctionContext(db, visit.key), visit, {}).escapes()


@Query
def _summary(db: Database, visit: Visit) -> _Summary:
    group = group_of(db, visit.key) if visit.given == NOTHING_GIVEN else ()
    if group:
        return _solution(db, (group, visit.fuel))[visit.key]
    return _digest(FunctionContext(db, visit.key), _escapes(db, visit))


@Query
def _solution(db: Database, wanted: tuple[tuple[Key, ...], int]) -> Mapping[Key, _Summary]:
    group, fuel = wanted
    known = dict.fromkeys(group, _Summary())
    for _ in range(_MOST_ROUNDS):
        before = dict(known)
        for key in group:
            ctx = FunctionContext(db, key)
            known[key] = _digest(ctx, _Body(ctx, Visit(key, fuel), known).escapes())
        if known == before:
            break
    return known


@Query
def _given_to(db: Database, wanted: tuple[Key, Given, CallSite]) -> Given:
    """It is the same with any fuel."""
    key, given, run = wanted
    return Knowledge(FunctionContext(db, key), given).given_to(run)


def _digest(ctx: FunctionContext, found: tuple[Escape, ...]) -> _Summary:
    nearest = {one.exception: (one.exception, one.distance, one.is_sure) for one in reversed(found)}
    is_lazy = ctx.scope.is_generator or getattr(ctx.scope.node, "is_async", False)
    ordered = sorted(nearest.values(), key=lambda one: (one[0].name, one[0].path or ""))
    return _Summary(tuple(ordered), is_lazy and bool(ordered))


class _Body:
    def __init__(self, ctx: FunctionContext, visit: Visit, solved: Mapping[Key, _Summary]) -> None:
        self._ctx, self._visit, self._solved = ctx, visit, solved
        self._known = Knowledge(ctx, visit.given)

    def escapes(self) -> tuple[Escape, ...]:
        ctx = self._ctx
        if ctx.scope.is_placeholder:
            return ()
        raises = [node for node in ctx.scope.nodes if type(node) is nodes.Raise]
        passed_on = {one: handler for one in raises if (handler := handlers.reraised_by(ctx, one))}
        sources = [found for one in raises if one not in passed_on for found in self._raised(one)]
        sources += [found for run in targets.runs(ctx.db, ctx.key) for found in self._through(run)]
        sources += [
            found for one, handler in passed_on.items() for found in self._unseen(one, handler, sources)
        ]
        found = filter(None, map(self._escaping, sources))
        return tuple(sorted(found, key=lambda one: (one.distance, one.node.start)))

    def _raised(self, statement: nodes.Raise) -> Iterator[Escape]:
        ctx, raised = self._ctx, statement.exception
        for cls in filter(None, classes_of(ctx, raised, self._known.classes) if raised else ()):
            is_shadowable = cls.path is None and targets.has_unread_star(ctx.db, ctx.key.path)
            is_undefined = is_opaque(cls) and "." not in cls.name.lstrip(".")
            # A variable that holds whatever was caught says nothing of its class.
            if (
                cls not in CATCH_ALL
                or isinstance(raised, nodes.Call)
                or nodes.dotted(raised) in cls.name.split(".")
            ):
                yield Escape(cls, statement, 0, not (is_shadowable or is_undefined))

    def _unseen(
        self, statement: nodes.Raise, handler: nodes.ExceptHandler, seen: list[Escape]
    ) -> Iterator[Escape]:
        """A handler that passes on a class shows that its block raises it, even if we do not see where."""
        ctx = self._ctx
        attempt = ctx.scope.parents[handler]
        tried = nodes.blocks_of(attempt)[0]
        inside = [one for one in seen if tried[0].start <= one.node.start < tried[-1].end]
        runs = targets.runs(ctx.db, ctx.key)
        is_followed = any(
            nodes.contains(one, run.node) for run in runs for one in tried if isinstance(run.node, nodes.Call)
        )
        for cls in filter(None, classes_of(ctx, handler.type) if handler.type else ()):
            is_explained = any(cls in ancestry(ctx.db, one.exception) for one in inside)
            # Our own classes come from our own functions, and what those raise is known.
            is_explained |= bool(cls.path) and is_followed
            if cls not in CATCH_ALL and not is_explained:
                yield Escape(cls, statement)

    def _through(self, run: CallSite) -> Iterator[Escape]:
        ctx, db = self._ctx, self._ctx.db
        run = self._dispatched(run)
        is_foreseen = run.callee.path == ctx.key.path and run.callee in callees(db, ctx.key)
        visit = Visit(run.callee, self._visit.fuel - (not is_foreseen))
        if visit.fuel < 0:
            return
        is_circular = is_foreseen and run.callee in group_of(db, ctx.key)
        summary = self._solved[run.callee] if is_circular and self._solved else _summary(db, visit)
        cls = self._known.subclass(run)
        is_inherited = cls and cls != Ref(run.callee.name.rpartition(".")[0], run.callee.path)
        if not is_circular and (summary.raised or is_inherited or self._passes_exception(run)):
            visit = Visit(run.callee, visit.fuel, _given_to(db, (ctx.key, self._visit.given, run)))
            summary = _summary(db, visit)
        if not summary.is_lazy or _is_driven(ctx, run.node):
            for exception, distance, is_sure in summary.raised:
                yield Escape(exception, run.node, distance + 1, is_sure, run, visit)

    def _passes_exception(self, run: CallSite) -> bool:
        arguments = [arg.value for arg in run.node.args] if isinstance(run.node, nodes.Call) else []
        spellings = (
            nodes.dotted(one.func if isinstance(one, nodes.Call) else one) or "" for one in arguments
        )
        return any(one.rpartition(".")[2][:1].isupper() for one in spellings)

    def _dispatched(self, run: CallSite) -> CallSite:
        """A method of `self` is the subclass's, where the caller knows which that is."""
        ctx, node = self._ctx, run.node
        cls = self._known.classes.get(nodes.dotted(run.holder) or "")
        if cls and isinstance(node, nodes.Call) and symbols.is_class(ctx.db, cls):
            return run._replace(callee=targets.method(ctx.db, cls, node.name) or run.callee)
        if cls and isinstance(node, nodes.Attribute):
            return run._replace(callee=next(iter(targets.accessors(ctx, node, cls)), run.callee))
        return run

    def _escaping(self, escape: Escape) -> Escape | None:
        ctx, known = self._ctx, self._known
        if known.is_dead(escape.node):
            return None
        way = handlers.passage(ctx, escape.node, escape.exception, lambda one: not known.is_dead(one))
        stop = handlers.stopped_by_decorator(ctx, escape.exception) if way else Match.YES
        if way is None or stop is Match.YES:
            return None
        return escape._replace(
            is_sure=escape.is_sure and way.is_sure and stop is Match.NO, reraises=way.reraises
        )


def _is_driven(ctx: FunctionContext, node: nodes.Node) -> bool:
    """Whether the generator or coroutine that `node` makes is run on the spot."""
    parents = ctx.scope.parents
    match parents.get(node):
        case nodes.Arg() as argument if isinstance(call := parents[argument], nodes.Call):
            return call.name in words("drivers") or (call.name in words("relays") and _is_driven(ctx, call))
        case nodes.Yield(delegates=delegates):
            return delegates
        case nodes.Loop() as loop if getattr(parents[loop], "kind", "") == "generator":
            return _is_driven(ctx, parents[loop])
        case nodes.Assign(targets=(nodes.Display(),)):
            return True
        case nodes.Await() | nodes.For() | nodes.Loop() | nodes.With() | nodes.WithItem() | nodes.Starred():
            return True
    return False
