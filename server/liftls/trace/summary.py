"""The summary of the traced calls of one version of a function."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from liftls.trace.calls import (
    RESULT,
    RecordedCall,
    RecordedValue,
    Support,
    calls_from,
    rows_of,
    support,
    values_from,
)
from liftls.trace.invariants import Invariant, columns, mine

_MOST_KEPT = 60
_MOST_TYPES = 40


class Summary(NamedTuple):
    parameters: tuple[str, ...]
    reach: Support
    # Whether it was called so often that some calls were passed over.
    is_sampled: bool
    # The calls that did not raise, and the types in them by parameter and `RESULT`.
    accepted: Support
    types: dict[str, list[str]]
    # By the exception's type.
    raised: dict[str, Support]
    invariants: tuple[Invariant, ...]
    # A sample of distinct calls: the edge cases first, and then replayable ones.
    kept: tuple[RecordedCall, ...]

    def encoded(self) -> str:
        return json.dumps(self._asdict() | {"kept": rows_of(self.kept)}, check_circular=False)


def decoded(text: str) -> Summary:
    """Raises `ValueError`, `TypeError` or `LookupError` if the text is no summary."""
    data = json.loads(text)
    values, rows = data["kept"]
    return Summary(
        tuple(data["parameters"]),
        Support(*data["reach"]),
        data["is_sampled"],
        Support(*data["accepted"]),
        dict(data["types"]),
        {name: Support(*counts) for name, counts in dict(data["raised"]).items()},
        tuple(Invariant(text, kind, Support(*seen)) for text, kind, seen in data["invariants"]),
        tuple(calls_from(rows, values_from(values))),
    )


def summarise(
    parameters: Sequence[str], calls: Sequence[RecordedCall], is_sampled: bool, code: str
) -> Summary:
    accepted = [call for call in calls if call.outcome != "raised"]
    types = {name: {call.arguments[at].type for call in accepted} for at, name in enumerate(parameters)}
    types[RESULT] = {call.result.type for call in accepted if call.result}
    raised: dict[str, list[RecordedCall]] = {}
    for call in calls:
        if call.outcome == "raised" and call.result:
            raised.setdefault(call.result.type, []).append(call)
    return Summary(
        tuple(parameters),
        support(calls),
        is_sampled,
        support(accepted),
        {name: sorted(seen) if len(seen) <= _MOST_TYPES else ["?"] for name, seen in types.items()},
        {name: support(group) for name, group in raised.items()},
        tuple(mine(parameters, calls, code)),
        _kept(parameters, calls),
    )


def _kept(parameters: Sequence[str], calls: Sequence[RecordedCall]) -> tuple[RecordedCall, ...]:
    distinct = list({call[2:]: call for call in reversed(calls)}.values())[::-1]
    if len(distinct) <= _MOST_KEPT:
        return tuple(distinct)
    distinct.sort(key=lambda call: not call.is_replayable)
    pool = [call for call in distinct if call.is_replayable] or distinct
    spread = pool[:: max(len(pool) // _MOST_KEPT, 1)]
    return tuple(dict.fromkeys([*_edges(parameters, distinct), *pool[:10], *spread]))[:_MOST_KEPT]


def _edges(parameters: Sequence[str], calls: list[RecordedCall]) -> Iterator[RecordedCall]:
    """The calls that are likeliest to break a condition that someone states later."""
    yield from {
        (call.outcome, call.result and call.result.type[:4]): call for call in reversed(calls)
    }.values()
    returned = [call for call in calls if call.outcome == "returned"]
    for column in reversed(columns(parameters, returned)):
        numbers = [
            (value, n)
            for n, value in enumerate(column.values)
            if type(value) in (int, float) and value == value
        ]
        yield from (returned[pick(numbers)[1]] for pick in (min, max) if numbers)
        yield from (returned[column.values.index(edge)] for edge in (None, 0) if edge in column.values)
    yield from _edges_of_state(returned)


def _edges_of_state(calls: list[RecordedCall]) -> Iterator[RecordedCall]:
    """Those that left a field, or its length, least or greatest, or changed it by the least or the most."""
    series: dict[tuple[str, bool], list[tuple[float, int]]] = {}
    for n, call in enumerate(calls):
        if call.state and call.state.after and call.state.after != call.state.before:
            before = dict(call.state.before)
            for name, value in call.state.after:
                if value != before.get(name) and (new := _magnitude(value)) is not None:
                    series.setdefault((name, False), []).append((new, n))
                    if name in before and (old := _magnitude(before[name])) is not None:
                        series.setdefault((name, True), []).append((new - old, n))
    yield from (calls[pick(numbers)[1]] for numbers in series.values() for pick in (min, max))


def _magnitude(value: RecordedValue) -> float | None:
    return value.plain if value.text and value.type in ("int", "float") else value.size
