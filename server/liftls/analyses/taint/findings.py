"""The flows and misuses that are reported in one definition.

A flow is reported at its sink, which finds it by searching upward along the parameters that reach the sink.
It is also reported at a call that builds the text, or that is in another file than the sink.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from liftls.analyses.taint import entries, lookup, relevance
from liftls.analyses.taint.callers import is_switched_on, only_gets_constants
from liftls.analyses.taint.dependences import SINKS, Dependences, dependences
from liftls.analyses.taint.hits import SinkHit
from liftls.analyses.taint.tracker import tracked
from liftls.analyses.taint.trails import onward
from liftls.analyses.taint.values import Origin, Taint, Visit
from liftls.db.queries import Database, FileFact, Query
from liftls.models.library import words
from liftls.models.schema import Misuse
from liftls.semantic import modules
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import context, is_loaded, keys
from liftls.semantic.roles import imports
from liftls.syntax import nodes
from liftls.syntax.facts import Key

# How many of the callers that pass a client's data to one sink are cited as evidence.
_CITED_CALLERS = 3
_REQUEST = re.compile(r"req(?:uest)?\.(\w+)|(cleaned_data|validated_data)")


class Flow(NamedTuple):
    """A finding at `node`. `callers` are the flows by which others bring a client's data to it."""

    node: nodes.Node
    hit: SinkHit
    callers: tuple[tuple[Key, nodes.Node, SinkHit], ...] = ()

    @property
    def is_remote(self) -> bool:
        return bool(self.callers) or self.hit.taint.origin is Origin.REMOTE


@dataclass(frozen=True, eq=False)
class Findings:
    flows: tuple[Flow, ...] = ()
    misuses: tuple[tuple[nodes.Node, Misuse], ...] = ()


# The same object each time, which spares the rules another run.
_NOTHING = Findings()


@Query
def findings(db: Database, key: Key) -> Findings:
    ctx, graph = FunctionContext(db, key), dependences(db, key)
    if not (graph.sinks or graph.calls or graph.options):
        return _NOTHING
    passed = list(_passed_flows(db, key)) if graph.sinks else []
    visit = _own_visit(db, key)
    if not (visit.by_arguments or graph.options or _may_get_source(ctx, graph)):
        return Findings(tuple(passed)) if passed else _NOTHING
    found = tracked(db, visit)
    known = {(flow.node, flow.hit) for flow in passed}
    flows = (
        *passed,
        *(Flow(*pair) for pair in found.hits if pair not in known and _is_reported(ctx, pair[1])),
    )
    return Findings(flows, found.misuses) if flows or found.misuses else _NOTHING


@Query
def _own_visit(db: Database, key: Key) -> Visit:
    ctx = FunctionContext(db, key)
    return Visit(key, SINKS, relevance.may_splice_into_sink(ctx, dependences(db, key)))


def _may_get_source(ctx: FunctionContext, graph: Dependences) -> bool:
    """Far from any source, only the function's own sinks count. Another's sink searches upward by itself."""
    if graph.has_source or (graph.calls and _is_near_source(ctx.db, ctx.key.path)):
        return True
    return bool(
        relevance.sources_of(ctx, graph, (vertex for sink in graph.sinks for vertex in sink.interpreted))
    )


@Query
def _is_near_source(db: Database, path: str) -> bool:
    """Whether a file seems to take a client's data, or imports a module of the project that does."""
    found = (modules.imported_file(db, path, name) for name in sorted(imports(db, path)))
    imported = (module[0] for module in found if module and is_loaded(db, module[0]))
    return _has_sources(db, path) or any(_has_sources(db, module) for module in imported)


@FileFact
def _has_sources(db: Database, path: str) -> bool:
    if context(db, path).models is not None:
        return True
    if any(not modules.is_inside(db, path, name) for name in entries.frameworks(db, path)):
        return True
    return any(_reads_request(db, key) for key in keys(db, path))


@Query
def _reads_request(db: Database, key: Key) -> bool:
    return any(
        form or name in words("request-data") for name, form in _REQUEST.findall(lookup.text_of(db, key))
    )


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
    is_receiver = ctx.receiver is not None and hit.taint.name == ctx.receiver.name
    return hit.is_spliced_here and not is_receiver and _applies(ctx, hit) and not _is_constant(ctx, hit.taint)


def _is_constant(ctx: FunctionContext, taint: Taint) -> bool:
    return taint.origin is not Origin.LOCAL and only_gets_constants(ctx.db, (ctx.key, taint.name))


@Query
def _feeders(db: Database, key: Key) -> frozenset[Key]:
    """The definitions that may pass a source to a function's own sinks."""
    interpreted = (vertex for sink in dependences(db, key).sinks for vertex in sink.interpreted)
    parameters = relevance.incoming(FunctionContext(db, key), interpreted)
    return frozenset[Key]().union(*(relevance.feeders(db, parameter) for parameter in parameters))


def _passed_flows(db: Database, key: Key) -> Iterator[Flow]:
    """The flows by which callers bring a client's data to a function's own sinks."""
    found: dict[tuple[nodes.Node, SinkHit], dict[Key, tuple[Key, nodes.Node, SinkHit]]] = {}
    for caller in sorted(_feeders(db, key)):
        for node, hit in _passed_by(db, caller).get(key, ()):
            _, sink, last = onward(db, caller, node, hit)[-1]
            if not last.via:
                found.setdefault((sink, last), {}).setdefault(caller, (caller, node, hit))
    for (sink, last), callers in found.items():
        yield Flow(sink, last, tuple(callers.values())[:_CITED_CALLERS])


def _passed_by(db: Database, key: Key) -> dict[Key, list[tuple[nodes.Node, SinkHit]]]:
    """The hits by which a definition passes a client's data on, by the definition that has the sink."""
    ctx, found = FunctionContext(db, key), dict[Key, list[tuple[nodes.Node, SinkHit]]]()
    for node, hit in tracked(db, _own_visit(db, key)).hits:
        if hit.via and hit.is_remote_flaw and _applies(ctx, hit):
            found.setdefault(hit.site.key, []).append((node, hit))
    return found
