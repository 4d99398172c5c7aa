"""What a function does to the values that it is given, and how a caller applies that to its own."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from liftls.analyses.taint.domain.aliases import without_identities
from liftls.analyses.taint.domain.arguments import Arguments, Condition, holds_for
from liftls.analyses.taint.domain.facts import ITERATED, NOT_IN_KEYS, UNSURE
from liftls.analyses.taint.domain.splicing import Part
from liftls.analyses.taint.domain.taints import Origin, Step, Taint, Visit, distinct
from liftls.analyses.taint.domain.values import (
    CLEAN,
    DICT,
    TUPLE,
    Identity,
    Value,
    join,
    literal,
    sequence,
    widen,
)
from liftls.analyses.taint.sinks.hits import SinkHit, most_general
from liftls.models.schema import Misuse
from liftls.plain import replace
from liftls.semantic.calls.binding import ActualValue, is_variadic, map_actuals_to_formals
from liftls.semantic.calls.signatures import Parameter
from liftls.semantic.constants import UNKNOWN
from liftls.syntax import nodes

Values = Mapping[str, Value]
# For some parameters and their parts, the facts that guards have shown about them.
Checks = Mapping[Identity, frozenset[str]]

_NO_VALUES: Values = {}
_MOST_GUESSES = 8


class Summary(NamedTuple):
    """It holds no position, so callers are analysed again only when it really changes."""

    # None for a function that never returns, or whose body is only a placeholder.
    result: Value | None = None
    # The parts of parameters that the result may be.
    aliases: frozenset[Identity] = frozenset()
    # What the parameters' objects are afterwards, where they were written.
    finals: Values = _NO_VALUES
    # What is known of the parameters if the result is false, if it is true, and in any case.
    checks: tuple[Checks, Checks, Checks] = ({}, {}, {})
    # The parameters and captured variables that reach a sink.
    hits: tuple[SinkHit, ...] = ()
    # All that is ever given to the variables which the visit asks for, or which it shares with another.
    stores: Values = _NO_VALUES
    # Whether it only stands for a recursive call that has not been analysed yet.
    is_pending: bool = False


BOTTOM = Summary(literal(None), is_pending=True)


@dataclass(frozen=True, eq=False)
class Tracked:
    """`summary` still has the steps of its taints. Those do not count in a comparison, so none is made."""

    summary: Summary
    hits: tuple[tuple[nodes.Node, SinkHit], ...] = ()
    misuses: tuple[tuple[nodes.Node, Misuse], ...] = ()

    def taints(self) -> Iterator[Taint]:
        own = self.summary
        for value in (own.result or CLEAN, *own.finals.values(), *own.stores.values()):
            yield from value.everything()


def _stripped(value: Value) -> Value:
    return without_identities(value).changing(
        lambda taint: replace(taint, steps=()) if taint.steps else taint
    )


def summarise(tracked: Tracked) -> Summary:
    summary = tracked.summary
    return summary._replace(
        result=summary.result and _stripped(summary.result),
        finals={name: _stripped(value) for name, value in summary.finals.items()},
        hits=tuple([hit.without_positions() for hit in most_general(summary.hits)]),
        stores={name: _stripped(value) for name, value in summary.stores.items()},
    )


def join_summaries(old: Summary, new: Summary, grow: Callable[[Value, Value], Value] = join) -> Summary:
    if old.is_pending:
        return new._replace(hits=_admitted((), new.hits))

    def unchanged(name: str) -> Value:
        return Value((Taint(Origin.PARAMETER, name),), is_parameter=True)

    def common(a: Checks, b: Checks) -> Checks:
        return {name: facts & b[name] for name, facts in a.items() if name in b}

    finals = {
        name: grow(old.finals.get(name, final), new.finals.get(name) or unchanged(name))
        for name, final in {**old.finals, **new.finals}.items()
    }
    stores = {name: grow(old.stores.get(name, value), value) for name, value in new.stores.items()}
    if_false, if_true, always = map(common, old.checks, new.checks)
    return Summary(
        grow(old.result, new.result) if old.result and new.result else old.result or new.result,
        old.aliases | new.aliases,
        finals,
        (if_false, if_true, always),
        most_general((*old.hits, *_admitted(old.hits, new.hits))),
        {**old.stores, **stores},
    )


def _admitted(old: Sequence[SinkHit], new: Sequence[SinkHit]) -> tuple[SinkHit, ...]:
    """The new hits, with only as many guesses as there is room for. In a cycle, they reach every sink."""
    room = max(0, _MOST_GUESSES - sum(hit.is_guess for hit in old))
    known = set(old)
    left_out = set([hit for hit in new if hit.is_guess and hit not in known][room:])
    return tuple(hit for hit in new if hit not in left_out)


def widen_summaries(old: Summary, new: Summary) -> Summary:
    """A new hit forgets which part of its parameter reaches the sink, since recursion may try every path."""
    known = set(old.hits)
    hits = (hit if hit in known or not hit.taint.path else _of_whole(hit) for hit in new.hits)
    return join_summaries(old, new._replace(hits=tuple(hits)), widen)


def _of_whole(hit: SinkHit) -> SinkHit:
    return replace(hit, taint=hit.taint.moved(hit.taint.path[:1], False))


def bound(formals: Sequence[Parameter], receiver: Part | None, given: Arguments) -> dict[str, Part]:
    """What each parameter gets. One that is left to a default which is no constant is missing."""
    actuals = [ActualValue(part) for part in (*filter(None, [receiver]), *given.positional)]
    actuals += [ActualValue(part, key) for key, part in given.named.items() if isinstance(key, str)]
    binding = map_actuals_to_formals(formals, actuals)
    found = {formal.name: actual.value for formal, actual in binding.pairs}
    for formal in filter(is_variadic, formals):
        found[formal.name] = Part(_rest(formal, [arg for to, arg in binding.pairs if to is formal], given))
    for formal in binding.unbound:
        if unpacked := given.more or (given.more_named and given.more_named.at(formal.name)):
            found[formal.name] = Part(unpacked)
        elif formal.default is not UNKNOWN:
            found[formal.name] = Part(literal(formal.default))
    return found


def _rest(formal: Parameter, actuals: Sequence[ActualValue[Part]], given: Arguments) -> Value:
    if formal.passing is nodes.Passing.VAR_POSITIONAL:
        rest = sequence([actual.value.value for actual in actuals], TUPLE)
        return rest.grown(given.more) if given.more else rest
    rest = Value(kind=DICT, entries={actual.keyword: actual.value.value for actual in actuals})
    return replace(rest, taints=given.more_named.taints, kind=None) if given.more_named else rest


class Application:
    """Puts a caller's values in the place of a callee's parameters.

    `captured` does the same for the parameters of a function around the callee, if it gives a value.
    """

    def __init__(
        self,
        node: nodes.Node,
        callee: Visit,
        arguments: Mapping[str, Part],
        captured: Callable[[str], Value | None],
    ) -> None:
        self._node, self._callee, self._arguments, self._captured = node, callee, arguments, captured

    def _whole(self, inner: Taint) -> Value | None:
        if inner.origin is Origin.PARAMETER:
            return part.value if (part := self._arguments.get(inner.name)) else CLEAN
        return self._captured(inner.name) if inner.origin is Origin.OUTER else None

    def value(self, inner: Value) -> Value:
        if inner.weight == 1:
            return inner
        exact = [taint for taint in inner.taints if taint.origin is Origin.PARAMETER and taint.exact]
        same = list(map(self._given, exact))
        if inner.is_parameter and same:
            found = reduce(join, same)
            if inner.marks or (inner.kind and not found.kind):
                found = replace(found, kind=found.kind or inner.kind, marks=found.marks | inner.marks)
        else:
            made = (new for taint in inner.taints if taint not in exact for new in self._taints(taint))
            items = tuple(map(self.value, inner.items))
            found = replace(inner, taints=distinct(made), items=items, entries={}, is_parameter=False)
            if same:
                joined = reduce(join, same, replace(found, constant=UNKNOWN))
                found = replace(joined, kind=joined.kind or inner.kind, items=items or joined.items)
        for key, entry in inner.entries.items():
            found = found.with_entry(key, self.value(entry))
        return found

    def at_sink(self, inner: Taint) -> Value:
        """The caller's value for what reaches a sink in the callee."""
        if inner.exact and self._whole(inner) is not None:
            return self._given(inner)
        return Value(tuple(self._taints(inner, with_detour=False)), self._given(inner).text)

    def conditions(self, inner: frozenset[Condition]) -> frozenset[Condition] | None:
        """Those that the caller passes on in its turn. None if its arguments rule the sink out."""
        passed_on = set()
        for condition in inner:
            name, path, option, wanted, by_default = condition
            if name not in self._arguments:
                if not by_default:
                    return None
                continue
            whole = reduce(Value.at, path[:-1], self._arguments[name].value)
            value = whole.at(path[-1]) if path else whole
            taint = value.parameter or (value.taints[0] if path and _is_forwarded(value) else None)
            is_absent = bool(path) and whole.kind == DICT and path[-1] not in whole.entries
            if taint:
                passed_on.add(condition._replace(name=taint.name, path=taint.path))
            elif (option.absent if is_absent else holds_for(option, value)) != wanted:
                return None
        return frozenset(passed_on)

    def _given(self, inner: Taint) -> Value:
        """The caller's value for a parameter's part, with what the callee has shown about it."""
        value = self._whole(inner) or CLEAN
        if inner.name == "self" and inner.path and not all(taint.exact for taint in value.taints):
            # An object that holds the data somewhere seldom has it in the very field that its method reads.
            value = replace(value, taints=tuple(t if t.exact else t.knowing([UNSURE]) for t in value.taints))
        value = reduce(Value.at, inner.path, value)
        facts = inner.harmless_in
        if ITERATED in facts and not value.parameter:
            facts -= {ITERATED}
            has_keys = value.kind == DICT or any(NOT_IN_KEYS in taint.harmless_in for taint in value.taints)
            value = value.any_element(with_entries=False) if has_keys else value
        return value.cleaned(facts) if facts else value

    def _taints(self, inner: Taint, with_detour: bool = True) -> Iterator[Taint]:
        if self._whole(inner) is None:
            yield replace(inner, steps=(Step(self._node, "{} gives it", (self._callee, inner)),))
            return
        step = Step(self._node, "{} passes it on", (self._callee, inner))
        for taint in self._given(inner).made():
            if inner.spliced or inner.opaque:
                taint = replace(taint, spliced=inner.spliced, opaque=inner.opaque)
            yield taint.after(step) if with_detour else taint


def _is_forwarded(entry: Value) -> bool:
    """Whether it is an entry of the caller's own `**kwargs`."""
    return len(entry.taints) == 1 and entry.taints[0].origin is Origin.PARAMETER and entry.taints[0].exact
