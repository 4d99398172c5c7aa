"""The analysis of each definition as memoised queries, which form no cycle.

Calls within a file are solved by its recursive groups. Each step that those do not foresee, such as
a call into another file, takes one unit of fuel. Variables and attributes that are assigned
elsewhere are read from an analysis with still less.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce

from liftls.analyses.taint.summaries import Summary, Tracked, stripped, without_positions
from liftls.analyses.taint.tracker import Tracker
from liftls.analyses.taint.values import CLEAN, Origin, Step, Taint, Value, Visit, either, literal
from liftls.db.queries import Database, Firewall, Query
from liftls.plain import replace
from liftls.semantic import symbols
from liftls.semantic.calls.graph import callees, group_of
from liftls.semantic.constants import UNKNOWN, slot_constant
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Symbol, definition, keys, members
from liftls.syntax import nodes
from liftls.syntax.facts import Key

FUEL = 6
_MOST_ROUNDS = 12


class _Surroundings:
    def __init__(self, db: Database, visit: Visit, known: Mapping[Key, Summary]) -> None:
        self._db, self._visit, self._known = db, visit, known

    def summary(self, callee: Key) -> tuple[Visit, Summary] | None:
        key, fuel = self._visit
        if callee in self._known and callee in callees(self._db, key):
            return Visit(callee, fuel), self._known[callee]
        is_foreseen = callee.path == key.path and callee in callees(self._db, key)
        visit = Visit(callee, fuel - (not is_foreseen))
        return (visit, summary(self._db, visit)) if visit.fuel >= 0 else None

    def slot(self, slot: Symbol, node: nodes.Node) -> Value:
        found = members(self._db, slot)
        if any(how == "definition" for how, _ in found):
            return CLEAN
        constant = slot_constant(self._db, slot)
        if constant is not UNKNOWN and not isinstance(constant, tuple):
            # Anyone may set an attribute, so no branch is taken for dead because of one.
            return literal(constant) if not slot.namespace else Value(text=literal(constant).text)
        values = [self._stored(key, slot.name, how == "attribute", node) for how, key in found]
        return reduce(either, values).changing(lambda one: None if one.origin is Origin.OUTER else one)

    def shared(self, node: nodes.Attribute) -> Value:
        name = nodes.dotted(node) or ""
        values = [
            self._stored(key, name, False, node) for key in _assigners(self._db, (self._visit.key.path, name))
        ]
        return reduce(either, values or [CLEAN]).changing(
            lambda one: None if one.origin is Origin.OUTER else one
        )

    def captured(self, binder: Key, node: nodes.Name) -> Value:
        value = self._stored(binder, node.id, False, node)
        receiver = symbols.receiver_of(definition(self._db, binder))
        return value.changing(lambda one: None if receiver and one.name == receiver.name else one)

    def _stored(self, key: Key, name: str, is_attribute: bool, node: nodes.Node) -> Value:
        visit = Visit(key, min(self._visit.fuel - 1, 1))
        value = _stored(self._db, (visit, name, is_attribute)) if visit.fuel >= 0 else CLEAN

        def read(taint: Taint) -> Taint:
            origin = Origin.OUTER if taint.origin is Origin.PARAMETER else taint.origin
            return replace(taint, origin=origin, steps=(Step(node, "{} holds it", (visit, taint)),))

        return value.changing(read)


@Firewall
def _assigners(db: Database, wanted: tuple[str, str]) -> tuple[Key, ...]:
    path, name = wanted
    return tuple(sorted(key for key in keys(db, path) if name in definition(db, key).scope.bindings))


@Query
def _stored(db: Database, wanted: tuple[Visit, str, bool]) -> Value:
    visit, name, is_attribute = wanted
    if is_attribute:
        name = f"{definition(db, visit.key).scope.params[0].name}.{name}"
    return _loosened(stripped(tracked(db, visit).stores.get(name, CLEAN)))


def _loosened(value: Value) -> Value:
    """Other code may add to a container, or change a number in it."""
    return replace(
        value,
        constant=value.constant if isinstance(value.constant, str) and not value.items else UNKNOWN,
        is_whole=value.is_whole and value.kind is not None and "tuple" in value.kind.name,
        entries={key: replace(one, is_parameter=False) for key, one in value.entries.items()},
        is_parameter=False,
    )


@Query
def tracked(db: Database, visit: Visit) -> Tracked:
    return Tracker(FunctionContext(db, visit.key), _Surroundings(db, visit, {})).run()


@Query
def summary(db: Database, visit: Visit) -> Summary:
    if group := group_of(db, visit.key):
        return _solution(db, (group, visit.fuel))[visit.key]
    return without_positions(tracked(db, visit).summary)


@Query
def _solution(db: Database, wanted: tuple[tuple[Key, ...], int]) -> dict[Key, Summary]:
    """A recursive group is always solved from nothing, so that no taint lingers after its cause is gone."""
    group, fuel = wanted
    known = dict.fromkeys(group, Summary(literal(None)))
    # Each member's last summary, with those of its callees that it was made from.
    last: dict[Key, tuple[list[Summary], Summary]] = {}
    for _ in range(_MOST_ROUNDS):
        before = dict(known)
        for key in group:
            called = callees(db, key)
            given = [one for callee, one in known.items() if callee in called]
            if key not in last or last[key][0] != given:
                found = (
                    Tracker(FunctionContext(db, key), _Surroundings(db, Visit(key, fuel), known))
                    .run()
                    .summary
                )
                last[key] = given, without_positions(found)
            known[key] = _widened(before[key], last[key][1])
        if known == before:
            return known
    return {key: one._replace(is_cut=True) for key, one in known.items()}


def _widened(old: Summary, new: Summary) -> Summary:
    """Results only grow, and keep their first text, which makes the rounds end."""
    result = either(old.result, new.result) if old.result and new.result else new.result
    finals = {name: either(old.finals.get(name, one), one) for name, one in new.finals.items()}
    passages = tuple(dict.fromkeys((*old.passages, *new.passages)))
    return new._replace(result=result, finals=finals, passages=passages)
