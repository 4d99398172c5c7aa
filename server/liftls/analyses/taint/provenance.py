"""Where a value has come from, searched backward from one expression through callers and fields.

This answers questions that are rare and that need no client: whether a library's caller can reach a sink, and
what is written to a store.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from itertools import islice
from typing import NamedTuple

from liftls.analyses.taint.domain.taints import Origin, Step, Taint, Visit, is_attribute
from liftls.analyses.taint.domain.values import CLEAN, Value
from liftls.analyses.taint.planning.dependences import OPERAND
from liftls.analyses.taint.tracking.tracker import tracked
from liftls.analyses.taint.trails import told
from liftls.data.hole import Evidence
from liftls.db.queries import Database
from liftls.plain import replace
from liftls.semantic import symbols
from liftls.semantic.calls.binding import is_variadic
from liftls.semantic.calls.graph import calls_to
from liftls.semantic.calls.sites import bind
from liftls.semantic.inputs import Symbol, context, definition
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key, ScopeKind

_MOST_CALLERS = 8
_MOST_HOPS = 40


class Hop(NamedTuple):
    """A taint in a definition, and the argument or the assigned value that carries it to the next."""

    key: Key
    taint: Taint
    node: nodes.Node | None = None


# From the source to where the search began.
Way = tuple[Hop, ...]


def value_at(db: Database, key: Key, node: nodes.Expr) -> Value:
    """An expression's value, in terms of sources and of its definition's parameters."""
    visit = Visit(key, OPERAND, True, True, operand=(node.start, node.end))
    return tracked(db, visit).summary.result or CLEAN


def ways_to(db: Database, starts: Iterable[Hop], is_harmful: Callable[[Taint], bool]) -> Iterator[Way]:
    """Each way, shortest first. Its first taint has the facts of all that follow."""
    ways: list[Way] = [(hop,) for hop in starts if is_harmful(hop.taint)]
    seen = set()
    for way in islice(ways, _MOST_HOPS):
        yield way
        for hop in hops_before(db, way[0]):
            if is_harmful(hop.taint) and hop[:2] not in seen:
                seen.add(hop[:2])
                ways.append((hop, *way))


def hops_before(db: Database, hop: Hop) -> Iterator[Hop]:
    for key, node, path in given_for(db, hop):
        for taint in reduce(Value.at, path, value_at(db, key, node)).flat().taints:
            inner = hop.taint
            taint = replace(
                taint, spliced=taint.spliced or inner.spliced, opaque=taint.opaque or inner.opaque
            )
            yield Hop(key, taint.knowing(inner.harmless_in), node)


def given_for(db: Database, hop: Hop) -> Iterator[tuple[Key, nodes.Expr, tuple[object, ...]]]:
    """The expressions that supply a parameter or a field, outside tests, each with the part that is meant."""
    key, taint, _ = hop
    if taint.origin not in (Origin.PARAMETER, Origin.OUTER):
        return
    if field := field_of(db, hop):
        for here, bindings in symbols.slot_bindings(db, field):
            if here.scope.kind is ScopeKind.FUNCTION:
                yield from ((here.key, value, taint.path[1:]) for _, value in bindings if value)
    elif binder := symbols.binder_of(db, definition(db, key), taint.name):
        calls = (
            pair for pair in calls_to(db, binder.key, is_near=True) if not context(db, pair[0].path).is_test
        )
        for caller, site in islice(calls, _MOST_CALLERS):
            for formal, actual in bind(db, site).pairs:
                if (
                    formal.name == taint.name
                    and actual.value
                    and actual.value in definition(db, actual.home or caller).scope.parents
                ):
                    yield (
                        actual.home or caller,
                        actual.value,
                        () if actual.is_item or is_variadic(formal) else taint.path,
                    )


def field_of(db: Database, hop: Hop) -> Symbol | None:
    """The field of a method's own object that a taint stands for."""
    here, taint = definition(db, hop.key), hop.taint
    receiver = symbols.receiver_of(here)
    if not (
        receiver and here.owner and taint.name == receiver.name and taint.path and is_attribute(taint.path[0])
    ):
        return None
    return symbols.home_of(db, (Ref(here.owner, hop.key.path), str(taint.path[0])[1:]))


def evidence_for(db: Database, way: Way) -> Iterator[Evidence]:
    """The steps of all hops that lead on to another."""
    for number, (key, taint, node) in enumerate(way):
        if node:
            is_inner = number and taint.origin is Origin.PARAMETER
            yield from told(db, key, (*taint.steps[1 if is_inner else 0 :], Step(node, "{} is handed on")))
