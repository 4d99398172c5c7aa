"""Recorded calls, and the values in them."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import count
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


class RecordedCall(NamedTuple):
    """Equal calls within one test. `result` is the exception if it raised, and None if no end was seen."""

    test: str
    times: int
    arguments: tuple[RecordedValue, ...]
    outcome: Literal["returned", "raised", "started"]
    result: RecordedValue | None
    # The positions of the arguments that were different afterwards.
    changed: tuple[int, ...]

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


def rows_of(calls: Iterable[RecordedCall]) -> tuple[list[RecordedValue], list[object]]:
    """Encode calls for JSON: each value once, and the calls with numbers in their place."""
    numbers: defaultdict[RecordedValue, int] = defaultdict(count().__next__)
    number = numbers.__getitem__
    rows: list[object] = [
        (test, times, [*map(number, given)], end, got and number(got), changed)
        for test, times, given, end, got, changed in calls
    ]
    return list(numbers), rows


def calls_from(rows: Iterable[Any], values: Sequence[RecordedValue]) -> list[RecordedCall]:
    value = values.__getitem__
    return [
        RecordedCall(
            test, times, tuple(map(value, given)), end, None if got is None else value(got), tuple(changed)
        )
        for test, times, given, end, got, changed in rows
    ]


@lru_cache(maxsize=1 << 15)
def _literal(text: str) -> object:
    if text in _WORDS:
        return _WORDS[text]
    if text[-1].isdigit():
        return int(text) if text.lstrip("-").isdigit() else float(text)
    return text[1:-1] if text[0] in "'\"" and "\\" not in text else ast.literal_eval(text)
