"""Follow untrusted values through assignments, containers, strings, objects and calls, to their sinks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from liftls.analyses.taint.callers import only_gets_constants
from liftls.analyses.taint.queries import FUEL, tracked
from liftls.analyses.taint.relevance import is_relevant, may_see_a_client
from liftls.analyses.taint.sinks import Arrival, Site
from liftls.analyses.taint.summaries import Tracked
from liftls.analyses.taint.values import SHELL, SQL, Origin, Step, Taint, Visit
from liftls.data.hole import Evidence
from liftls.db.queries import Database, Firewall, Probe, Query
from liftls.models.library import tables
from liftls.models.schema import Misuse
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import context, is_loaded, keys, web_files_above
from liftls.syntax import nodes
from liftls.syntax.facts import Key

_MOST_CALLERS = 3
_DEEPEST_DETOUR = 8
_ENDINGS = {
    SQL: "runs it as SQL",
    SHELL: "runs it in a shell",
    "code-injection": "runs it as Python",
    "template-injection": "runs it as a template",
    "unsafe-deserialization": "builds any object that it describes",
    "path-traversal": "uses it as a path",
    "xss": "sends it as HTML",
    "ssrf": "requests it as a URL",
    "xxe": "parses it with external entities on",
    "ldap-injection": "runs it as an LDAP filter",
    "xpath-injection": "runs it as XPath",
    "nosql-injection": "runs it as a query",
    "open-redirect": "sends the browser there",
    "trust-boundary": "keeps it in the session",
}


class Flow(NamedTuple):
    """A finding at `node`. `callers` are the flows by which others bring a client's data to it."""

    node: nodes.Node
    arrival: Arrival
    callers: tuple[tuple[Key, nodes.Node, Arrival], ...] = ()

    @property
    def is_remote(self) -> bool:
        return bool(self.callers) or self.arrival.taint.origin is Origin.REMOTE


@dataclass(frozen=True, eq=False)
class Findings:
    flows: tuple[Flow, ...] = ()
    misuses: tuple[tuple[nodes.Node, Misuse], ...] = ()
    cut_at: nodes.Node | None = None


# For each function with a sink, the definitions of one file that hand a client's data to it.
Handovers = dict[Key, tuple[tuple[Site, Key], ...]]
# Working out another file's takes all that it can reach. So the cache may answer in its place, and the server
# gives an empty answer until that work is done. None has it worked out on the spot.
stored_handovers = Probe[str, Handovers | None]("stored_handovers", None)

# The same object each time, which spares the rules another run.
_NOTHING = Findings()


@Query
def findings(db: Database, key: Key) -> Findings:
    ctx, known = FunctionContext(db, key), tables(context(db, key.path).models)
    names = {call.name for call in ctx.scope.calls}
    callers = _callers(ctx) if ctx.scope.params and not names.isdisjoint(known.sinks.words) else {}
    if not callers and not is_relevant(ctx):
        return _NOTHING
    found = tracked(db, Visit(key, FUEL))
    flows = tuple(_flows(ctx, found, callers))
    return (
        Findings(flows, found.misuses, found.cut_at) if flows or found.misuses or found.cut_at else _NOTHING
    )


def _flows(ctx: FunctionContext, found: Tracked, callers: dict[Site, list[Key]]) -> Iterator[Flow]:
    receiver = ctx.receiver.name if ctx.receiver else None
    for node, arrival in found.arrivals:
        taint, site = arrival.taint, arrival.site
        if taint.origin is Origin.REMOTE:
            # The sink reports it. So does a caller that builds the text, or that is in another file.
            if arrival.is_remote_flaw and (
                not arrival.via or arrival.is_spliced_here or site.key.path != ctx.key.path
            ):
                yield Flow(node, arrival)
        elif not arrival.via and (above := tuple(_arrivals_from(ctx.db, callers.get(site, []), arrival))):
            yield Flow(node, arrival, above[:_MOST_CALLERS])
        elif arrival.is_spliced_here and taint.name != receiver and not _is_constant(ctx, taint):
            yield Flow(node, arrival)


def _is_constant(ctx: FunctionContext, taint: Taint) -> bool:
    return taint.origin is not Origin.LOCAL and only_gets_constants(ctx.db, (ctx.key, taint.name))


def _callers(ctx: FunctionContext) -> dict[Site, list[Key]]:
    """For each of a function's sinks, the definitions that hand a client's data to it."""
    db, key = ctx.db, ctx.key
    found: dict[Site, list[Key]] = {}
    # An analysis with no fuel reads no other file.
    sinks = tables(context(db, key.path).models).sinks.by_name
    has_sink = any(ctx.model(call, sinks) or call.name in ("open", "unlink") for call in ctx.scope.calls)
    has_passage = has_sink and context(db, key.path).root and tracked(db, Visit(key, 0)).summary.passages
    for path in (key.path, *(web_files_above(db, key.path) if has_passage else ())):
        for site, caller in _handovers_to(db, (path, key)):
            found.setdefault(site, []).append(caller)
    return found


@Query
def handed_over(db: Database, key: Key) -> frozenset[Site]:
    arrivals = tracked(db, Visit(key, FUEL)).arrivals if may_see_a_client(db, key) else ()
    return frozenset(one.site for _, one in arrivals if one.via and one.is_remote_flaw)


@Firewall
def handovers(db: Database, path: str) -> Handovers:
    callers = sorted(keys(db, path)) if is_loaded(db, path) else ()
    return by_function((site, key) for key in callers for site in sorted(handed_over(db, key)))


def by_function(pairs: Iterable[tuple[Site, Key]]) -> Handovers:
    found: Handovers = {}
    for site, caller in pairs:
        found[site.key] = (*found.get(site.key, ()), (site, caller))
    return found


@Query
def _handovers_to(db: Database, wanted: tuple[str, Key]) -> tuple[tuple[Site, Key], ...]:
    path, key = wanted
    known = None if path == key.path else stored_handovers(db, path)
    found = (handovers(db, path) if known is None else known).get(key, ())
    return found if found and is_loaded(db, path) else ()


def _arrivals_from(
    db: Database, callers: list[Key], own: Arrival
) -> Iterator[tuple[Key, nodes.Node, Arrival]]:
    for caller in callers:
        for node, one in tracked(db, Visit(caller, FUEL)).arrivals:
            if one.site == own.site and one.sink.code == own.sink.code and one.is_remote_flaw:
                *_, (_, _, last) = _onward(db, Visit(caller, FUEL), node, one)
                if last.taint.name == own.taint.name:
                    yield caller, node, one
                    break


def _onward(
    db: Database, visit: Visit, node: nodes.Node, arrival: Arrival
) -> Iterator[tuple[Visit, nodes.Node, Arrival]]:
    """An arrival, and those inside the functions that it is handed to."""
    seen = set()
    while True:
        yield visit, node, arrival
        if not arrival.via or arrival.via in seen:
            return
        seen.add(arrival.via)
        visit, inner = arrival.via
        found = [one for one in tracked(db, visit).arrivals if one[1].without_positions() == inner]
        if not found:
            return
        node, arrival = min(found, key=lambda one: one[1].via is not None)


def trail(db: Database, key: Key, node: nodes.Node, arrival: Arrival) -> list[Evidence]:
    """Each step from the source to the sink, in whichever definitions they are."""
    steps: list[Evidence] = []
    for visit, call, one in _onward(db, Visit(key, FUEL), node, arrival):
        steps += _told(db, visit.key, one.taint.steps[bool(steps) :], 0)
        ending = (
            "hands it on"
            if one.via
            else "runs it as a program"
            if one.form == "program"
            else _ENDINGS[one.sink.code]
        )
        steps += _told(db, visit.key, (Step(call, f"{{}} {ending}"),), 0)
    return steps


def _told(db: Database, key: Key, steps: tuple[Step, ...], depth: int) -> Iterator[Evidence]:
    ctx = FunctionContext(db, key)
    for step in steps:
        if step.detour and depth < _DEEPEST_DETOUR:
            visit, taint = step.detour
            inner = next((one for one in tracked(db, visit).taints() if one == taint), None)
            is_passed = taint.origin is Origin.PARAMETER and step is not steps[0]
            yield from _told(db, visit.key, inner.steps[is_passed:] if inner else (), depth + 1)
        yield ctx.evidence(step.node, step.message.format(ctx.quote(step.node)), "taint")
