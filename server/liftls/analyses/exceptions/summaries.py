"""The exceptions that escape each function. Each body is analysed once, or with its cycle, in any file."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from liftls.analyses.exceptions import handlers, ways
from liftls.analyses.exceptions.bodies import BodyKey, calls_in, entry_sites, lambdas_of, successors
from liftls.analyses.exceptions.classes import CATCH_ALL, common_base, is_opaque, mro_of
from liftls.analyses.exceptions.handlers import Match
from liftls.analyses.exceptions.laziness import is_lazy, runs_at
from liftls.analyses.exceptions.points import call_at, defaults_of, point_at
from liftls.analyses.exceptions.propagation import Route, passes, routes, stopped_by_decorator
from liftls.analyses.exceptions.terms import Operation, Term, parts
from liftls.analyses.exceptions.values import classes_of, thrown_by
from liftls.analyses.exceptions.ways import (
    NO_INPUTS,
    CallTranslator,
    ExceptionSummary,
    RaiseGuard,
    Thrown,
    Way,
)
from liftls.db.queries import Database, Transient
from liftls.flow.fixpoint import Fixpoint
from liftls.flow.reachability import is_reachable
from liftls.semantic.calls.sites import CallSite, Via, bind
from liftls.semantic.context import FunctionContext
from liftls.semantic.star_imports import has_unread_star
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes

_ENDS = ("StopIteration", "StopAsyncIteration")
# A `raise` that chooses among more classes than this is reported by their base.
_MOST_LISTED = 3


class Escape(NamedTuple):
    """An exception that escapes from `node`: a `raise` statement, or a `site` that runs the body `via`."""

    thrown: Thrown
    node: nodes.Node
    # The nearest first, each with the callee's way that it continues.
    ways: tuple[tuple[Way, Way | None], ...]
    site: CallSite | None = None
    via: BodyKey | None = None
    # What the callee throws, if a parameter or an `except*` makes that something else here.
    inner: Thrown | None = None
    reraises: tuple[nodes.Raise, ...] = ()

    @property
    def exception(self) -> Ref:
        assert self.thrown.cls
        return self.thrown.cls

    @property
    def distance(self) -> int:
        return self.ways[0][0].distance

    @property
    def is_sure(self) -> bool:
        return any(way.is_sure for way, _ in self.ways)

    @property
    def is_incidental(self) -> bool:
        """Whether it is a callee's general error, on which no input of this function decides."""
        return bool(self.via) and all(way.is_incidental for way, _ in self.ways)


class _Detail(NamedTuple):
    # The nearest first.
    escapes: tuple[Escape, ...] = ()
    defaults: Mapping[str, Term] = {}
    is_lazy: bool = False


def escapes(ctx: FunctionContext) -> dict[Ref, list[Escape]]:
    """The places from which each exception escapes: the nearest `raise` first, and incidental ones last."""
    grouped: dict[Ref, list[Escape]] = {}
    for escape in (*_SOLVER.detail(ctx.db, BodyKey(ctx.key)).escapes, *_from_wrappers(ctx)):
        if escape.thrown.cls:
            telling = tuple(sorted(escape.ways, key=lambda pair: pair[0].is_incidental))
            grouped.setdefault(escape.exception, []).append(escape._replace(ways=telling))
    for found in grouped.values():
        found.sort(key=lambda escape: (escape.is_incidental, escape.distance))
    return grouped


def _from_wrappers(ctx: FunctionContext) -> Iterator[Escape]:
    """What the project's decorators add. It is in no summary, since each caller has the wrappers' sites."""
    for site in entry_sites(ctx.db, ctx.key):
        if site.callee and site.via & Via.WRAPPER and not site.via & Via.DEFERRED:
            for thrown, inner in _SOLVER.summary(ctx.db, BodyKey(site.callee)).raised.items():
                # The wrapper's variables mean nothing here, but what was incidental stays so.
                guards = (RaiseGuard(subjects=NO_INPUTS if way.is_incidental else None) for way in inner)
                pairs = tuple(
                    (Way((), guard, way.distance + 1, False), way)
                    for guard, way in zip(guards, inner, strict=True)
                )
                if not thrown.parameter and passes(ctx.db, site, thrown):
                    yield Escape(thrown, site.node, pairs, None, BodyKey(site.callee), thrown)


def onward(db: Database, escape: Escape) -> tuple[Escape, ...]:
    """The places in the callee that an exception comes from. Only this reads more than a callee's summary."""
    if not (escape.via and escape.inner):
        return ()
    wanted = tuple(inner for _, inner in escape.ways if inner)
    return _sources(db, (escape.via, escape.inner, escape.exception, wanted))


@Transient
def _sources(db: Database, asked: tuple[BodyKey, Thrown, Ref, tuple[Way, ...]]) -> tuple[Escape, ...]:
    body, thrown, exception, wanted = asked
    named, found = thrown._replace(cls=exception) if thrown.parameter else thrown, []
    for escape in _SOLVER.detail(db, body).escapes:
        pairs = escape.ways if escape.thrown == thrown else ()
        # Those that the caller's first way stands for come first.
        kept = {
            pair: rank
            for rank, way in reversed([*enumerate(wanted)])
            for pair in pairs
            if way.covers(pair[0])
        }
        if kept:
            ordered = sorted(kept, key=lambda pair: (kept[pair], pair[0].distance))
            found.append((kept[ordered[0]], escape._replace(thrown=named, ways=tuple(ordered))))
    found.sort(key=lambda ranked: (wanted[ranked[0]].distance != wanted[0].distance, ranked[1].distance))
    return tuple(escape for _, escape in found)


def call_of(ctx: FunctionContext, escape: Escape) -> CallTranslator:
    assert escape.site and escape.via
    return call_at(ctx, escape.site, _SOLVER.summary(ctx.db, escape.via).defaults)


def _transfer(db: Database, body: BodyKey, summary_of: Callable[[BodyKey], ExceptionSummary]) -> _Detail:
    ctx = FunctionContext(db, body.key)
    if ctx.scope.is_placeholder:
        return _Detail()
    raises = [] if body.number else [node for node in ctx.scope.nodes if type(node) is nodes.Raise]
    passed_on = {node: handlers.reraised_by(ctx, node) for node in raises if is_reachable(ctx, node)}
    sources = [found for node in passed_on if not passed_on[node] for found in _raised(ctx, node, body.cls)]
    for site, callee in calls_in(db, body):
        if (summary := summary_of(callee)).raised and is_reachable(ctx, site.node):
            sources += _through(ctx, site, callee, summary, body.cls)
    sources += [
        _own(ctx, node, Thrown(cls))
        for node, handler in passed_on.items()
        if handler
        for cls in _unseen(ctx, body, node, handler, sources)
    ]
    found = [escape for source in sources for escape in _escaping(ctx, body, source)]
    if not found:
        return _Detail()
    found.sort(key=lambda escape: (escape.distance, escape.node.start))
    if body.number:
        return _Detail(tuple(found), defaults_of(ctx, lambdas_of(ctx)[body.number - 1].params))
    return _Detail(tuple(found), defaults_of(ctx, ctx.scope.params), is_lazy(ctx))


def _summarise(detail: _Detail) -> ExceptionSummary:
    grouped: dict[Thrown, list[Way]] = {}
    for escape in detail.escapes:
        grouped.setdefault(escape.thrown, []).extend(way for way, _ in escape.ways)
    return ExceptionSummary({thrown: ways.bounded(found) for thrown, found in grouped.items()}, *detail[1:])


_SOLVER = Fixpoint(
    "exceptions",
    successors=successors,
    transfer=_transfer,
    summarise=_summarise,
    bottom=ExceptionSummary(),
    join=ways.join,
    widen=ways.widen,
    order=lambda body: body.order,
)


def _own(ctx: FunctionContext, statement: nodes.Raise, thrown: Thrown, is_sure: bool = True) -> Escape:
    conditions, guard, *_ = point_at(ctx.db, (ctx.key, statement)).way
    return Escape(thrown, statement, ((Way(conditions, guard and guard.of(thrown), 0, is_sure), None),))


def _raised(ctx: FunctionContext, statement: nodes.Raise, receiver: Ref | None) -> Iterator[Escape]:
    raised = statement.exception
    choices = thrown_by(ctx, raised, receiver) if raised else []
    classes = [thrown.cls for thrown in choices if thrown.cls]
    family = common_base(ctx.db, classes) if len(classes) > _MOST_LISTED else None
    for thrown in choices:
        if (cls := thrown.cls) is None:
            yield from [_own(ctx, statement, thrown)] if thrown.parameter else ()
        # A variable that holds whatever was caught says nothing of its class.
        elif cls not in CATCH_ALL or isinstance(raised, nodes.Call) or nodes.dotted(raised) == thrown.name:
            is_shadowable = cls.path is None and has_unread_star(ctx.db, ctx.key.path)
            is_undefined = is_opaque(cls) and "." not in cls.name.lstrip(".")
            yield _own(ctx, statement, thrown._replace(family=family), not (is_shadowable or is_undefined))


def _unseen(
    ctx: FunctionContext,
    body: BodyKey,
    statement: nodes.Raise,
    handler: nodes.ExceptHandler,
    seen: list[Escape],
) -> Iterator[Ref]:
    """A handler that passes on a class shows that its block raises it, even if we do not see where."""
    if not handler.type or handlers.is_starred(ctx, handler):
        return
    tried = nodes.blocks_of(ctx.scope.parents[handler])[0]
    block = nodes.Node(tried[0].start, tried[-1].end)
    inside = [source.exception for source in seen if source.thrown.cls and nodes.contains(block, source.node)]
    calls = (site.node for site, _ in calls_in(ctx.db, body) if isinstance(site.node, nodes.Call))
    is_followed = any(nodes.contains(block, call) for call in calls)
    for cls in filter(None, classes_of(ctx, handler.type)):
        # The project's classes come from its own functions, and what those raise is known.
        is_explained = (cls.path and is_followed) or any(
            mro_of(ctx.db, cls, ctx.key.path)[0] in mro_of(ctx.db, other, ctx.key.path) for other in inside
        )
        if not (cls in CATCH_ALL or is_explained) and statement in handlers.reraises(ctx, handler, cls):
            yield cls


def _through(
    ctx: FunctionContext, site: CallSite, callee: BodyKey, summary: ExceptionSummary, receiver: Ref | None
) -> Iterator[Escape]:
    if not runs_at(ctx, site, summary.is_lazy):
        return
    call = call_at(ctx, site, summary.defaults)
    for inner, inner_ways in summary.raised.items():
        if inner.name in _ENDS and _expects_end(site):
            continue
        is_getter = type(site.node) is nodes.Attribute and not site.actuals
        for thrown in _passed(ctx, site, inner, receiver) if inner.parameter else [inner]:
            if passes(ctx.db, site, thrown):
                pairs = [
                    (way, source)
                    for source in inner_ways
                    for way in call.translated(_of_getter(source) if is_getter else source, thrown)
                ]
                yield from [Escape(thrown, site.node, tuple(pairs), site, callee, inner)] if pairs else ()


def _of_getter(way: Way) -> Way:
    """A property's check of a private field guards an invariant of its object, so it is incidental."""
    test = way.guard.test if way.guard else None
    fields = (
        [part.op for part in parts(test) if type(part) is Operation and part.op[0] == "."] if test else []
    )
    is_invariant = fields and all(field.startswith("._") for field in fields)
    return way._replace(guard=way.guard._replace(subjects=NO_INPUTS)) if way.guard and is_invariant else way


def _expects_end(site: CallSite) -> bool:
    """Whether a site is a loop's, or that of a `next` with a default."""
    node = site.node
    is_bare_next = isinstance(node, nodes.Call) and node.name in ("next", "anext") and len(node.args) == 1
    return bool(site.via & Via.IMPLICIT) and not is_bare_next


def _passed(ctx: FunctionContext, site: CallSite, thrown: Thrown, receiver: Ref | None) -> list[Thrown]:
    """What a callee throws if it raises one of its parameters."""
    binding = bind(ctx.db, site)
    actual = next((actual for formal, actual in binding.pairs if formal.name == thrown.parameter), None)
    if actual is None:
        return [Thrown(thrown.cls)] if thrown.cls else []
    home = FunctionContext(ctx.db, actual.home) if actual.home else ctx
    found = thrown_by(home, actual.value, None if actual.home else receiver) if actual.value else []
    known = (given for given in found if given.cls or (given.parameter and home is ctx))
    return [given for given in known if given.cls not in CATCH_ALL]


def _escaping(ctx: FunctionContext, body: BodyKey, source: Escape) -> Iterator[Escape]:
    """What is left of an exception once it is past the handlers, the managers and the decorators."""
    grouped: dict[Thrown, list[Route]] = {}
    for route in routes(ctx, source.node, source.thrown, body.cls):
        grouped.setdefault(route.thrown, []).append(route)
    for thrown, (first, *others) in grouped.items():
        stop = Match.NO if body.number else stopped_by_decorator(ctx, thrown)
        if first == Route(source.thrown) and stop is Match.NO:
            yield source
        elif stop is not Match.YES:
            pairs = [
                (_along(ctx, way, route, stop is Match.NO), inner)
                for way, inner in source.ways
                for route in (first, *others)
            ]
            yield source._replace(thrown=thrown, ways=tuple(pairs), reraises=first.reraises)


def _along(ctx: FunctionContext, way: Way, route: Route, is_sure: bool) -> Way:
    points = (point_at(ctx.db, (ctx.key, statement)) for statement in route.reraises)
    conditions = dict.fromkeys(
        [*(test for point in points for test in point.way.conditions), *way.conditions]
    )
    return way._replace(conditions=tuple(conditions), is_sure=is_sure and way.is_sure and route.is_sure)
