"""What a function does to the values that it is given, and how a caller applies that to its own."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from types import MappingProxyType
from typing import NamedTuple

from liftls.analysis import names
from liftls.analysis.constants import UNKNOWN, evaluate
from liftls.analysis.inputs import definition
from liftls.analysis.taint.arguments import Arguments
from liftls.analysis.taint.sinks import Arrival
from liftls.analysis.taint.splicing import Part
from liftls.analysis.taint.values import (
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
    sequence,
)  # fmt: skip
from liftls.memo import Database, Query
from liftls.model import code
from liftls.model.facts import Key
from liftls.model.plain import replace
from liftls.model.security import Misuse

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
    arrivals: tuple[tuple[code.Node, Arrival], ...]
    misuses: tuple[tuple[code.Node, Misuse], ...]
    stores: Mapping[str, Value]
    # Where a bound kept a client's data from being followed.
    cut_at: code.Node | None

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


class Shape(NamedTuple):
    """Each parameter with how it is passed and its constant default; `receiver` is "", "self" or "class"."""

    parameters: tuple[tuple[str, code.Passing, Value], ...]
    receiver: str


@Query
def shape_of(db: Database, key: Key) -> Shape:
    here = definition(db, key)
    parameters = tuple(
        (one.name, one.passing, literal(evaluate(one.default) if one.default else UNKNOWN))
        for one in here.scope.params
    )
    kind = "class" if names.has_decorator(here, "classmethod") else "self"
    return Shape(parameters, kind if names.receiver_of(here) else "")


def bound(shape: Shape, receiver: Part | None, given: Arguments) -> dict[str, Part]:
    """What each parameter gets."""
    positional, named = [*filter(None, [receiver]), *given.positional], dict(given.named)
    found = {}
    for name, passing, default in shape.parameters:
        if passing is code.Passing.VAR_POSITIONAL:
            rest = sequence([one.value for one in positional], TUPLE)
            found[name], positional = Part(rest.grown(given.more) if given.more else rest), []
        elif passing is code.Passing.VAR_KEYWORD:
            rest = Value(kind=DICT, entries={key: one.value for key, one in named.items()})
            found[name] = Part(
                replace(rest, taints=given.more_named.taints, kind=None) if given.more_named else rest
            )
        elif positional and passing is not code.Passing.KEYWORD_ONLY:
            found[name] = positional.pop(0)
        elif name in named:
            found[name] = named.pop(name)
        else:
            found[name] = Part(given.more or (given.more_named.at(name) if given.more_named else default))
    return found


class Application:
    """Puts a caller's values in the place of a callee's parameters."""

    def __init__(self, node: code.Node, callee: Visit, arguments: Mapping[str, Part]) -> None:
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
