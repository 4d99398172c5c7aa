"""Where a scope gets fresh handles, also from the project's functions and classes that open one for it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

from liftls.analyses.resources.handles import (
    Acquisition,
    HandleSource,
    acquired,
    is_real,
    library_source,
    value_of,
)
from liftls.analyses.resources.kinds import Kind, sites_of
from liftls.analyses.resources.ownership import Fate, Ownership, is_plain, is_reachable_outside
from liftls.data.hole import Evidence
from liftls.db.queries import Database, Stored
from liftls.flow.dataflow import falls_through
from liftls.flow.fixpoint import Fixpoint
from liftls.flow.use_def import reaching
from liftls.semantic.calls.sites import Via
from liftls.semantic.classes import method_of
from liftls.semantic.context import FunctionContext
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key


class _Maker(NamedTuple):
    """A function, or the `__init__` of the class `cls`."""

    key: Key
    cls: Ref | None = None


class _Gives(Enum):
    # As for a function that only calls itself.
    NOT_YET_KNOWN = auto()
    NO_HANDLE = auto()


_Summary = HandleSource | _Gives
_SummaryOf = Callable[[_Maker], _Summary]


def acquisitions(ctx: FunctionContext) -> Iterator[Acquisition]:
    """Those that may leak. What is at once returned or stored is left out, which spares reading its maker."""
    for call in ctx.scope.calls:
        if not _is_given_away(ctx, call):
            source = _source(ctx, call, partial(_SOURCES.summary, ctx.db))
            if isinstance(source, HandleSource):
                yield from acquired(ctx, call, source)


def _is_given_away(ctx: FunctionContext, call: nodes.Call) -> bool:
    parent = ctx.scope.parents[value_of(ctx, call)]
    if isinstance(parent, nodes.Assign):
        return any(isinstance(target, nodes.Attribute | nodes.Subscript) for target in parent.targets)
    return isinstance(parent, nodes.Return | nodes.Pair)


def _maker(ctx: FunctionContext, call: nodes.Call) -> _Maker | None:
    match sites_of(ctx, call):
        case [site] if site.callee and not site.via & (Via.CHOICE | Via.WRAPPER):
            if not site.callee.name.endswith(".__init__"):
                return _Maker(site.callee)
            return _Maker(site.callee, site.cls) if site.cls and call.name != "__init__" else None
    return None


def _source(ctx: FunctionContext, call: nodes.Call, summary_of: _SummaryOf) -> _Summary:
    if maker := _maker(ctx, call):
        source = _Gives.NO_HANDLE if _inner_makers(ctx.db, maker) is None else summary_of(maker)
    else:
        source = library_source(ctx, call) or _Gives.NO_HANDLE
    return _Gives.NO_HANDLE if isinstance(source, HandleSource) and not is_real(ctx, call, source) else source


@Stored
def _inner_makers(db: Database, maker: _Maker) -> tuple[_Maker, ...] | None:
    """Those from which a maker may have its handle. None if it plainly has none."""
    if maker.cls and not _is_closable(db, maker.cls):
        return None
    ctx = FunctionContext(db, maker.key)
    calls = _openings(ctx, maker)
    makers = [_maker(ctx, call) for call in calls]
    may_open = [bool(inner or library_source(ctx, call)) for call, inner in zip(calls, makers, strict=True)]
    is_possible = any(may_open) and (maker.cls or all(may_open))
    return tuple(dict.fromkeys(filter(None, makers))) if is_possible else None


def _openings(ctx: FunctionContext, maker: _Maker) -> list[nodes.Call]:
    """The calls whose results a constructor always stores, or which are all that a function returns."""
    if ctx.scope.is_generator or not is_plain(ctx):
        return []
    if maker.cls:
        return [call for _, call in _stored(ctx)]
    found, pending, seen = [], list[nodes.Expr | None](reversed(ctx.scope.returned)), set()
    while pending:
        match value := pending.pop():
            case nodes.Call() as call:
                found.append(call)
            case nodes.Await():
                pending.append(value.value)
            case nodes.IfExp():
                pending += value.orelse, value.body
            case nodes.Name() if bindings := reaching(ctx, value):
                pending += [binding.value for binding in reversed(bindings) if binding not in seen]
                seen.update(bindings)
            case _ if not nodes.is_none(value):
                return []
    return found


def _transfer(db: Database, maker: _Maker, summary_of: _SummaryOf) -> _Summary:
    ctx = FunctionContext(db, maker.key)
    if maker.cls:
        return _made(ctx, maker.cls, summary_of)
    given: _Summary = _Gives.NOT_YET_KNOWN
    for call in _openings(ctx, maker):
        source = _source(ctx, call, summary_of)
        is_single = isinstance(source, HandleSource) and not source.items
        handles = acquired(ctx, call, source) if isinstance(source, HandleSource) and is_single else ()
        given = _join(
            given, source if all(_is_only_returned(ctx, handle) for handle in handles) else _Gives.NO_HANDLE
        )
    if not isinstance(given, HandleSource):
        return given
    results = [node.value for node in ctx.scope.nodes if type(node) is nodes.Return]
    may_be_none = (
        given.may_be_none or falls_through(ctx) or any(not value or nodes.is_none(value) for value in results)
    )
    return HandleSource(given.kind, given.items, ctx.key, ctx.function.is_async, may_be_none)


def _join(a: _Summary, b: _Summary) -> _Summary:
    if _Gives.NOT_YET_KNOWN in (a, b):
        return b if a is _Gives.NOT_YET_KNOWN else a
    if isinstance(a, HandleSource) and isinstance(b, HandleSource) and (a.kind, a.items) == (b.kind, b.items):
        return a._replace(may_be_none=a.may_be_none or b.may_be_none)
    return _Gives.NO_HANDLE


def _is_only_returned(ctx: FunctionContext, acquisition: Acquisition) -> bool:
    """A release on the way out of a failure is fine; one before the `return` is not."""
    scope = ctx.scope
    if any(is_reachable_outside(ctx, name) for name in acquisition.holders):
        return False
    for node, fate in acquisition.fates.items():
        statement = scope.statement_of(node)
        if fate is Fate.HANDED_OVER and not isinstance(statement, nodes.Return):
            return False
        if fate is Fate.RELEASED and not any(
            isinstance(outer, nodes.ExceptHandler | nodes.If) for outer in scope.ancestors(node)
        ):
            return False
    return True


def _is_closable(db: Database, cls: Ref) -> bool:
    """Whether a plain `close()` is the one way to release an instance."""
    closer = method_of(db, cls, "close")
    if not closer or any(method_of(db, cls, name) for name in ("__del__", "__new__")):
        return False
    ctx = FunctionContext(db, closer)
    return not ctx.function.is_async and all(param.default or param.stars for param in ctx.params)


def _made(ctx: FunctionContext, cls: Ref, summary_of: _SummaryOf) -> _Summary:
    """A class is a resource if its constructor always stores a fresh handle, and keeps `self` to itself."""
    sources = {name: _source(ctx, call, summary_of) for name, call in _stored(ctx)}
    stored = {
        name: source
        for name, source in sources.items()
        if isinstance(source, HandleSource) and not source.items
    }
    if not stored:
        return _Gives.NO_HANDLE
    inner = next(iter(stored.values())).kind
    kind = Kind(inner.model, cls, frozenset(stored), bool(method_of(ctx.db, cls, "__exit__")))
    uses = ctx.scope.uses.get(ctx.receiver.name, ()) if ctx.receiver else ()
    is_kept = any(
        Ownership(ctx, kind).fate(use) is Fate.HANDED_OVER and not _is_assigned(ctx, use) for use in uses
    )
    return _Gives.NO_HANDLE if is_kept else HandleSource(kind, via=ctx.key)


def _is_assigned(ctx: FunctionContext, holder: nodes.Name) -> bool:
    attribute = ctx.scope.parents[holder]
    return attribute in getattr(ctx.scope.parents.get(attribute), "targets", ())


def _stored(ctx: FunctionContext) -> Iterator[tuple[str, nodes.Call]]:
    for statement in ctx.scope.body:
        match statement:
            case nodes.Return():
                return
            case nodes.Assign(
                value=nodes.Call() as call, targets=(nodes.Attribute(value=nodes.Name(id=holder), name=name),)
            ) if ctx.receiver and holder == ctx.receiver.name:
                yield name, call


_SOURCES = Fixpoint[_Maker, _Summary, _Summary](
    "handle_source",
    successors=lambda db, maker: [
        inner for inner in _inner_makers(db, maker) or () if _inner_makers(db, inner) is not None
    ],
    transfer=_transfer,
    summarise=lambda summary: summary,
    bottom=_Gives.NOT_YET_KNOWN,
    join=_join,
    order=repr,
)


def origin(ctx: FunctionContext, call: nodes.Call) -> Iterator[Evidence]:
    """The calls inside the project's functions by which the handle of a call comes to be opened."""
    seen, summary_of = set[_Maker | None](), partial(_SOURCES.summary, ctx.db)
    while maker := _maker(ctx, call):
        seen.add(maker)
        ctx = FunctionContext(ctx.db, maker.key)
        onward = (opening for opening in _openings(ctx, maker) if _maker(ctx, opening) not in seen)
        if not (
            found := [
                opening for opening in onward if isinstance(_source(ctx, opening, summary_of), HandleSource)
            ]
        ):
            return
        call = found[0]
        yield ctx.evidence(call, f"`{ctx.key.name}` gets it from {ctx.quote(call)}", "calls")
