"""The steps of a flow as evidence, in whichever definitions they are."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from liftls.analyses.taint.domain.facts import OUTPUT, SHELL, SQL
from liftls.analyses.taint.domain.taints import Origin, Step, Taint, Visit
from liftls.analyses.taint.sinks.hits import SinkHit
from liftls.analyses.taint.sinks.shapes import shaped_sinks
from liftls.analyses.taint.tracking.tracker import tracked
from liftls.data.hole import Evidence
from liftls.db.queries import Database, Query
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.syntax.facts import Key

_BY_FORM = {"program": "runs it as a program", "option": "passes it where the program reads options"}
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
    "mass-assignment": "sets the fields that it names",
    "regex-dos": "matches it",
    "permissive-cors": "allows it as an origin",
}


_Via = tuple[Visit, SinkHit]
_Hit = tuple[Key, nodes.Node, SinkHit]


def onward(db: Database, key: Key, node: nodes.Node, hit: SinkHit) -> list[_Hit]:
    """A hit, and those inside the functions that it is passed to, by the shortest way to the sink."""
    return [(key, node, hit), *(_hit_at(db, *step) for step in (_way(db, hit.via) if hit.via else ()))]


def last_of(db: Database, key: Key, node: nodes.Node, hit: SinkHit) -> _Hit:
    """As the end of `onward`, without tracking the functions on the way again."""
    way = _way(db, hit.via) if hit.via else ()
    return _hit_at(db, *way[-1]) if way else (key, node, hit)


def _hit_at(db: Database, visit: Visit, number: int) -> _Hit:
    return visit.key, *tracked(db, visit).hits[number]


@Query
def _way(db: Database, start: _Via) -> tuple[tuple[Visit, int], ...]:
    """Each hit on the way by its number, since syntax nodes are not kept for long."""
    ways: list[tuple[tuple[tuple[Visit, int], ...], _Via | None]] = [((), start)]
    seen = set()
    for way, via in ways:
        if via is None:
            return way
        if via not in seen:
            seen.add(via)
            visit, inner = via
            alike = _hits_by_kind(db, visit).get(_kind(inner), [])
            # A summary of a recursive function may be coarser than any one of its hits.
            same = [entry for entry in alike if entry[1] == inner]
            ways += [((*way, (visit, number)), onwards) for number, _, onwards in same or alike]
    return ways[-1][0]


@Query
def _hits_by_kind(db: Database, visit: Visit) -> dict[object, list[tuple[int, SinkHit, _Via | None]]]:
    found: dict[object, list[tuple[int, SinkHit, _Via | None]]] = {}
    for number, (_, hit) in enumerate(tracked(db, visit).hits):
        found.setdefault(_kind(hit), []).append((number, hit.without_positions(), hit.via))
    return found


def _kind(hit: SinkHit) -> object:
    return hit.site, hit.taint.name, hit.sink.code


def trail(db: Database, key: Key, node: nodes.Node, hit: SinkHit) -> list[Evidence]:
    """Each step from the source to the sink."""
    steps: list[Evidence] = []
    for home, call, inner in onward(db, key, node, hit):
        ending = _BY_FORM.get(inner.form) or getattr(inner.sink, "does", "") or _ENDINGS[inner.sink.code]
        last = Step(call, f"{{}} {'hands it on' if inner.via else ending}")
        steps += told(db, home, (*inner.taint.steps[bool(steps) :], last))
        if (
            inner.form.startswith(OUTPUT)
            and not inner.via
            and (rendering := shaped_sinks(db, home)[call].rendering)
        ):
            place, output = steps[-1].place, rendering.outputs[int(inner.form.removeprefix(OUTPUT))]
            steps += [Evidence("taint", place, message, far=region) for region, message in output.steps]
    return steps


def told(db: Database, key: Key, steps: tuple[Step, ...]) -> Iterator[Evidence]:
    """Some steps of one definition, with those inside the functions that they pass through."""
    return _told(db, key, steps, set())


def _told(
    db: Database, key: Key, steps: tuple[Step, ...], seen: set[tuple[Visit, Taint]]
) -> Iterator[Evidence]:
    ctx = FunctionContext(db, key)
    for step in steps:
        if step.detour and step.detour not in seen:
            seen.add(step.detour)
            visit, taint = step.detour
            inner = next((other for other in tracked(db, visit).taints() if other == taint), None)
            is_passed = taint.origin is Origin.PARAMETER and step is not steps[0]
            yield from _told(db, visit.key, inner.steps[is_passed:] if inner else (), seen)
        yield ctx.evidence(step.node, step.message.format(ctx.quote(step.node)), "taint")


def reshapings(steps: Iterable[Evidence]) -> int:
    """How many steps make a new value from the old one. Handing it to a callee does not."""
    endings = ("splices it into text", "joins it into a path", "passes it on", "gives it")
    return sum(step.message.endswith(endings) for step in steps)
