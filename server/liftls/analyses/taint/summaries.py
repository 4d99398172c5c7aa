"""What a function does to the values that it is given, and how a caller applies that to its own."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from types import MappingProxyType
from typing import NamedTuple

from liftls.analyses.taint.arguments import Arguments
from liftls.analyses.taint.sinks import Arrival
from liftls.analyses.taint.splicing import Part
from liftls.analyses.taint.values import (
    CLEAN,
    DICT,
    TUPLE,
    Origin,
    Step,
    Taint,
    Value,
    Visit,
    distinct,
    either,
    literal,
    sequence,  # fmt: skip
)
from liftls.models.schema import Misuse
from liftls.plain import replace
from liftls.semantic.calls.binding import ActualValue, map_actuals_to_formals
from liftls.semantic.calls.signatures import Parameter, Signature
from liftls.semantic.constants import UNKNOWN
from liftls.syntax import nodes

Finals = Mapping[str, Value]

_NONE: Finals = MappingProxyType({})


class Summary(NamedTuple):
    """It holds no position, so callers are analysed again only when it really changes."""

    # None for a function that never returns, or whose body is only a placeholder.
    result: Value | None = None
    # What the parameters' objects are afterwards, where that differs; and if the result is false or true.
    finals: Finals = _NONE
    by_outcome: tuple[Finals, Finals] = (_NONE, _NONE)
    # The parameters that reach a sink.
    passages: tuple[Arrival, ...] = ()
    # Whether a bound kept the analysis from following its parameters all the way.
    is_cut: bool = False


@dataclass(frozen=True, eq=False)
class Tracked:
    """`summary` still has the steps of its taints. Those do not count in a comparison, so none is made."""

    summary: Summary
    arrivals: tuple[tuple[nodes.Node, Arrival], ...]
    misuses: tuple[tuple[nodes.Node, Misuse], ...]
    stores: Mapping[str, Value]
    # Where a bound kept a client's data from being followed.
    cut_at: nodes.Node | None

    def taints(self) -> Iterator[Taint]:
        own = self.summary
        for value in (own.result or CLEAN, *own.finals.values(), *self.stores.values()):
            yield from value.everything()


def stripped(value: Value) -> Value:
    return value.changing(lambda one: replace(one, steps=()) if one.steps else one)


def without_positions(summary: Summary) -> Summary:
    def each(finals: Finals) -> Finals:
        return {name: stripped(value) for name, value in finals.items()}

    return Summary(
        summary.result and stripped(summary.result),
        each(summary.finals),
        (each(summary.by_outcome[0]), each(summary.by_outcome[1])),
        tuple(dict.fromkeys(one.without_positions() for one in summary.passages)),
        summary.is_cut,
    )


def bound(signature: Signature, receiver: Part | None, given: Arguments) -> dict[str, Part]:
    """What each parameter gets."""
    actuals = [ActualValue(part) for part in (*filter(None, [receiver]), *given.positional)]
    actuals += [ActualValue(part, key) for key, part in given.named.items() if isinstance(key, str)]
    passed: dict[str, list[ActualValue[Part]]] = {}
    for formal, actual in map_actuals_to_formals(signature.parameters, actuals).pairs:
        passed.setdefault(formal.name, []).append(actual)
    return {
        formal.name: _received(formal, passed.get(formal.name, ()), given) for formal in signature.parameters
    }


def _received(formal: Parameter, actuals: Sequence[ActualValue[Part]], given: Arguments) -> Part:
    if formal.passing is nodes.Passing.VAR_POSITIONAL:
        rest = sequence([actual.value.value for actual in actuals], TUPLE)
        return Part(rest.grown(given.more) if given.more else rest)
    if formal.passing is nodes.Passing.VAR_KEYWORD:
        rest = Value(kind=DICT, entries={actual.keyword: actual.value.value for actual in actuals})
        return Part(replace(rest, taints=given.more_named.taints, kind=None) if given.more_named else rest)
    if actuals:
        return actuals[0].value
    return Part(
        given.more or (given.more_named.at(formal.name) if given.more_named else literal(formal.default))
    )


class Application:
    """Puts a caller's values in the place of a callee's parameters."""

    def __init__(self, node: nodes.Node, callee: Visit, arguments: Mapping[str, Part]) -> None:
        self._node, self._callee, self._arguments = node, callee, arguments

    def value(self, inner: Value) -> Value:
        same = [self.given(one) for one in inner.taints if one.origin is Origin.PARAMETER and one.exact]
        made = [
            t
            for one in inner.taints
            if not (one.origin is Origin.PARAMETER and one.exact)
            for t in self.taints(one)
        ]
        if inner.is_parameter and same:
            found = reduce(either, same)
            found = (
                replace(found, kind=found.kind or inner.kind, marks=found.marks | inner.marks)
                if inner.marks or not found.kind
                else found
            )
        else:
            items = tuple(map(self.value, inner.items))
            found = replace(inner, taints=distinct(made), items=items, entries={}, is_parameter=False)
            if same:
                joined = reduce(either, same, replace(found, constant=UNKNOWN))
                found = replace(joined, kind=joined.kind or inner.kind, items=items or joined.items)
        for key, entry in inner.entries.items():
            found = found.with_entry(key, self.value(entry))
        return found

    def given(self, inner: Taint) -> Value:
        """The caller's value for a parameter's part, with what the callee has shown about it."""
        part = self._arguments.get(inner.name)
        value = reduce(Value.at, inner.path, part.value if part else CLEAN)
        return value.cleaned(inner.harmless_in) if inner.harmless_in else value

    def taints(self, inner: Taint, with_detour: bool = True) -> Iterator[Taint]:
        if inner.origin is not Origin.PARAMETER:
            yield replace(inner, steps=(Step(self._node, "{} gives it", (self._callee, inner)),))
            return
        for taint in self.given(inner).made():
            if inner.spliced or inner.opaque:
                taint = replace(taint, spliced=inner.spliced, opaque=inner.opaque)
            yield (
                taint.after(Step(self._node, "{} passes it on", (self._callee, inner)))
                if with_detour
                else taint
            )
