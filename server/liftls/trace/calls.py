"""Recorded calls, and the values in them."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from liftls.errors import counted

# As `liftls.syntax.facts` has it, which is too heavy to import on the way to a test run.
RESULT = "__return__"

_WORDS = {"None": None, "True": True, "False": False} | {
    f"float('{name}')": float(name) for name in ("nan", "inf", "-inf")
}


class RecordedValue(NamedTuple):
    """A recorded value. `type` reads like `list[int|shop.cart:Item]`; `text` is its source, if kept."""

    type: str
    text: str | None = None
    size: int | None = None

    @property
    def plain(self) -> Any:
        """The value itself, which is shared, so do not change it. It needs a `text`."""
        assert self.text
        return _literal(self.text)


Fields = tuple[tuple[str, RecordedValue], ...]


class ObjectState(NamedTuple):
    """The fields of `self` when a call began, and when it returned."""

    before: Fields
    after: Fields | None
    # Whether another method of the object was running, and so may have had it half changed.
    is_inner: bool


class RecordedCall(NamedTuple):
    """Equal calls within one test. `result` is the exception if it raised, and None if no end was seen."""

    test: str
    times: int
    arguments: tuple[RecordedValue, ...]
    outcome: Literal["returned", "raised", "started"]
    result: RecordedValue | None
    # The positions of the arguments that were different afterwards.
    changed: tuple[int, ...]
    state: ObjectState | None = None

    @property
    def outside(self) -> tuple[object, ...]:
        """What its caller gave and got."""
        return self[2:6]

    @property
    def is_replayable(self) -> bool:
        """Whether its arguments and how it ended can all be written as source."""
        has_end = self.result and (self.result.type != "?" if self.outcome == "raised" else self.result.text)
        return bool(has_end) and all(argument.text for argument in self.arguments)

    @property
    def test_name(self) -> str:
        return self.test.partition("[")[0]


class Support(NamedTuple):
    calls: int
    tests: int

    def __str__(self) -> str:
        return f"{counted(self.calls, 'call')} from {counted(self.tests, 'test')}"


def support(calls: Sequence[RecordedCall]) -> Support:
    return Support(sum(call.times for call in calls), len({call.test for call in calls}))


class _Numbers(dict[RecordedValue | Fields, int]):
    """Numbers the values and the states. A state is listed as the number of each field's value."""

    def __init__(self) -> None:
        self.listed: list[object] = []

    def __missing__(self, item: RecordedValue | Fields) -> int:
        entry = item if isinstance(item, RecordedValue) else {name: self[value] for name, value in item}
        self[item] = len(self.listed)
        self.listed.append(entry)
        return len(self.listed) - 1


def rows_of(calls: Iterable[RecordedCall]) -> tuple[list[object], list[object]]:
    """Encode calls for JSON: each value and state once, and the calls with numbers in their place."""
    numbers, rows = _Numbers(), list[object]()
    number = numbers.__getitem__
    for test, times, given, end, got, changed, state in calls:
        row: list[object] = [test, times, [*map(number, given)], end, got and number(got), changed]
        if state:
            after = None if state.after is None else number(state.after)
            row.append((number(state.before), after, state.is_inner))
        rows.append(row)
    return numbers.listed, rows


def values_from(entries: Iterable[Any]) -> list[Any]:
    """Decode the table of values and states that rows refer to."""
    found: list[Any] = []
    for entry in entries:
        is_state = type(entry) is dict
        found.append(
            tuple([(name, found[at]) for name, at in entry.items()]) if is_state else RecordedValue(*entry)
        )
    return found


def calls_from(rows: Iterable[Any], values: Sequence[Any]) -> list[RecordedCall]:
    value = values.__getitem__

    def state(before: int, after: int | None, is_inner: bool) -> ObjectState:
        return ObjectState(value(before), None if after is None else value(after), is_inner)

    return [
        RecordedCall(
            test,
            times,
            tuple(map(value, given)),
            end,
            None if got is None else value(got),
            tuple(changed),
            state(*states[0]) if states else None,
        )
        for test, times, given, end, got, changed, *states in rows
    ]


@lru_cache(maxsize=1 << 15)
def _literal(text: str) -> object:
    if text in _WORDS:
        return _WORDS[text]
    if text[-1].isdigit():
        return int(text) if text.lstrip("-").isdigit() else float(text)
    return text[1:-1] if text[0] in "'\"" and "\\" not in text else ast.literal_eval(text)
