"""The flows and misuses that are reported in one definition.

A flow is reported at its sink, which finds it by searching upward along the parameters that reach the sink.
It is also reported at a call that builds the text, or that is in another file than the sink.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from liftls.analyses.taint.callers import is_switched_on, only_gets_constants
from liftls.analyses.taint.domain.facts import XSS
from liftls.analyses.taint.domain.taints import Origin, Taint, Visit
from liftls.analyses.taint.exposure import exposure
from liftls.analyses.taint.planning import relevance, triage
from liftls.analyses.taint.planning.builder import dependences
from liftls.analyses.taint.planning.dependences import FLOWS
from liftls.analyses.taint.sinks.hits import SinkHit
from liftls.analyses.taint.sources.frameworks import has_clients
from liftls.analyses.taint.stores.second_order import written_by_client
from liftls.analyses.taint.tracking.tracker import tracked
from liftls.analyses.taint.trails import last_of
from liftls.data.hole import Evidence
from liftls.db.queries import Database, Query, Transient
from liftls.models.schema import Misuse
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.syntax.facts import Key

# How many of the callers that pass a client's data to one sink are cited as evidence.
_CITED_CALLERS = 3


class Flow(NamedTuple):
    """A finding at `node`. `callers` are the flows by which others bring a client's data to it."""

    node: nodes.Node
    hit: SinkHit
    callers: tuple[tuple[Key, nodes.Node, SinkHit], ...] = ()
    # The steps ahead of its own, for stored data and for input from outside the project.
    lead: tuple[Evidence, ...] = ()

    @property
    def is_remote(self) -> bool:
        return bool(self.callers) or self.hit.taint.origin is Origin.REMOTE


@dataclass(frozen=True, eq=False)
class Findings:
    flows: tuple[Flow, ...] = ()
    misuses: tuple[tuple[nodes.Node, Misuse], ...] = ()


# The same object each time, which spares the rules another run.
_NOTHING = Findings()


@Transient
def findings(db: Database, key: Key) -> Findings:
    ctx = FunctionContext(db, key)
    if not triage.may_have_findings(ctx):
        return _NOTHING
    graph = dependences(db, key)
    passed = list(_passed_flows(db, key)) if graph.sinks else []
    found = tracked(db, _own_visit(db, key, triage.is_near_source(ctx)))
    known = {(flow.node, flow.hit) for flow in passed}
    own = [Flow(*pair) for pair in found.hits if pair not in known and _is_reported(ctx, pair[1])]
    flows = (*passed, *own)
    reported = {(flow.node, flow.hit.sink.code) for flow in flows}
    others = (pair for pair in found.hits if (pair[0], pair[1].sink.code) not in reported)
    flows += tuple(Flow(*pair, lead=lead) for pair in others if (lead := _lead(ctx, *pair)) is not None)
    return Findings(flows, found.misuses) if flows or found.misuses else _NOTHING


def _lead(ctx: FunctionContext, node: nodes.Node, hit: SinkHit) -> tuple[Evidence, ...] | None:
    """Why a hit counts that has no client's data of this very request. None if it does not."""
    is_stored = hit.taint.origin is Origin.STORED
    if not (is_stored or hit.sink.any_input) or not hit.is_flaw or not _applies(ctx, hit):
        return None
    found = written_by_client(ctx.db, ctx.key.path, hit) if is_stored else None
    if found is None and hit.sink.any_input and not hit.via and not (is_stored and hit.sink.code == XSS):
        return exposure(ctx, node, hit)
    return found


def remote_hits(db: Database, key: Key) -> list[tuple[nodes.Node, SinkHit]]:
    """The hits of a client's data that enters in a definition, in whichever one the sink is."""
    if not triage.is_near_source(FunctionContext(db, key)):
        return []
    return [
        pair
        for pair in tracked(db, _own_visit(db, key, True)).hits
        if pair[1].is_remote_flaw and not pair[1].is_guess
    ]


def _own_visit(db: Database, key: Key, by_sources: bool) -> Visit:
    graph = dependences(db, key)
    takes_any = any(sink.takes_any for sink in graph.sinks)
    by_arguments = takes_any or relevance.may_splice_into_sink(FunctionContext(db, key), graph)
    return Visit(key, FLOWS, by_arguments, takes_any, by_sources=by_sources)


def _applies(ctx: FunctionContext, hit: SinkHit) -> bool:
    return all(
        condition.by_default or is_switched_on(ctx.db, ctx.key, condition) for condition in hit.conditions
    )


def _is_reported(ctx: FunctionContext, hit: SinkHit) -> bool:
    if hit.taint.origin is Origin.REMOTE:
        if not (hit.is_remote_flaw and _applies(ctx, hit)):
            return False
        is_end = not hit.via or hit.is_spliced_here or hit.site.key.path != ctx.key.path
        # A sink in a lambda or a decorator's wrapper does not find its callers.
        return is_end or ctx.key not in _feeders(ctx.db, hit.site.key)
    if hit.taint.origin is Origin.STORED:
        return False
    is_receiver = ctx.receiver is not None and hit.taint.name == ctx.receiver.name
    return hit.is_spliced_here and not is_receiver and _applies(ctx, hit) and not _is_constant(ctx, hit.taint)


def _is_constant(ctx: FunctionContext, taint: Taint) -> bool:
    return taint.origin is not Origin.LOCAL and only_gets_constants(ctx.db, (ctx.key, taint.name))


@Query
def _feeders(db: Database, key: Key) -> frozenset[Key]:
    """The definitions that may pass a source to a function's own sinks."""
    evident = [sink for sink in dependences(db, key).sinks if sink.is_evident]
    if not (evident and has_clients(db, key.path)):
        return frozenset()
    interpreted = (vertex for sink in evident for vertex in sink.interpreted)
    parameters = relevance.incoming(FunctionContext(db, key), interpreted, by_fields=True)
    return relevance.feeders(db, parameters)


def _passed_flows(db: Database, key: Key) -> Iterator[Flow]:
    """The flows by which callers bring a client's data to a function's own sinks."""
    found: dict[tuple[nodes.Node, SinkHit], dict[Key, tuple[Key, nodes.Node, SinkHit]]] = {}
    for caller in sorted(_feeders(db, key)):
        for node, hit in _passed_by(db, caller).get(key, ()):
            _, sink, last = last_of(db, caller, node, hit)
            if not last.via:
                callers = found.setdefault((sink, last), {})
                if caller not in callers or callers[caller][2].is_guess:
                    callers[caller] = caller, node, hit
    for (sink, last), callers in found.items():
        yield Flow(
            sink, last, tuple(sorted(callers.values(), key=lambda way: way[2].is_guess))[:_CITED_CALLERS]
        )


def _passed_by(db: Database, key: Key) -> dict[Key, list[tuple[nodes.Node, SinkHit]]]:
    """The hits by which a definition passes a client's data on, by the definition that has the sink."""
    ctx, found = FunctionContext(db, key), dict[Key, list[tuple[nodes.Node, SinkHit]]]()
    for node, hit in tracked(db, _own_visit(db, key, True)).hits:
        if hit.via and hit.is_remote_flaw and _applies(ctx, hit):
            found.setdefault(hit.site.key, []).append((node, hit))
    return found
