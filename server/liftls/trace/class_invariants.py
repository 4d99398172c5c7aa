"""Mine the invariants of a class from the states that its objects had between calls.

Tests build objects from few arguments, so much holds by their habit alone. A candidate therefore needs a
field that some method changed, or one that the code checks.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Iterator, Sequence
from itertools import combinations, permutations

from liftls.trace.calls import Fields, RecordedCall, support
from liftls.trace.columns import FEWEST, Column
from liftls.trace.invariants import Invariant
from liftls.trace.states import CONSTRUCTORS, field_columns, keeps_invariants

_MOST = 5
_MOST_OPTIONS = 5
# How many different values it takes where the fit is exact, or where the code backs the candidate.
_FEWEST_BACKED = 4
_LIMIT = re.compile(r"(?i)max|limit|capacity")
_COMPARES = re.compile(r" [<>] | (?:min|max) \(| = = ")


def mine_class(methods: Sequence[tuple[str, Sequence[RecordedCall]]], code: str) -> list[Invariant]:
    """`methods` has the name and the calls of each, and `code` their text as `Located.code` gives it."""
    states: dict[Fields, None] = {}
    changed: set[str] = set()
    seen = []
    for name, calls in methods:
        for call in calls if keeps_invariants(name) else ():
            if call.state and call.state.after and not call.state.is_inner:
                before, after = call.state.before, call.state.after
                seen.append(call)
                states[after] = None
                if name not in CONSTRUCTORS:
                    states[before] = None
                    if before != after:
                        changed.update(f"self.{field}" for field, _ in set(after) - set(before))
    if len(states) < FEWEST:
        return []
    miner = _Miner(field_columns([dict(state) for state in states], code), changed, code)
    backing = support(seen)
    return [Invariant(text, "class", backing) for text in miner.found()][:_MOST]


class _Miner:
    def __init__(self, table: Sequence[Column], changed: set[str], code: str) -> None:
        self._table, self._changed, self._code = table, changed, code
        self._lines = [line.lstrip() for line in code.split(" ; ")]

    def found(self) -> Iterator[str]:
        """The strongest first, and none that an earlier one implies."""
        is_text = {column.variable for column in self._table if column.recorded[0].type in ("str", "bytes")}
        numbers = [column for column in self._table if column.is_number]
        for first, other in combinations(sorted(numbers, key=lambda column: column.is_length), 2):
            if first in numbers and (text := self._equality(first, other)):
                numbers.remove(first)
                yield text
        yield from self._totals(numbers)
        for low, high in permutations(numbers, 2):
            if not {low.variable, high.variable} <= is_text and self._is_bound(low, high):
                yield f"{low.name} <= {high.name}"
        yield from filter(None, map(self._sign, numbers))
        for column in self._table:
            if column.name in self._changed:
                yield from (*self._options(column), *self._arrangement(column))

    def _equality(self, first: Column, other: Column) -> str | None:
        is_kept = {first.variable, other.variable} <= self._changed
        if not is_kept or len(set(first.values)) < _FEWEST_BACKED:
            return None
        gaps = set(map(operator.sub, first.values, other.values))
        gap = {0: "", 1: " + 1", -1: " - 1"}.get(gaps.pop()) if len(gaps) == 1 else None
        return None if gap is None else f"{first.name} == {other.name}{gap}"

    def _totals(self, numbers: Sequence[Column]) -> Iterator[str]:
        for items in self._table:
            if items.kinds == {list} and all(type(item) is int for row in items.values for item in row):
                sums = [sum(row) for row in items.values]
                if len(set(sums)) >= _FEWEST_BACKED and items.name in self._changed:
                    totals = (total for total in numbers if total.values == sums and not total.is_length)
                    yield from (f"{total.name} == sum({items.name})" for total in totals)

    def _is_bound(self, low: Column, high: Column) -> bool:
        """Whether one stays at or below the other, and the code compares the two or names a limit."""
        pairs = set(zip(low.values, high.values, strict=True))
        if len(pairs) < _FEWEST_BACKED or not all(left <= right for left, right in pairs):
            return False
        if low.values == high.values or low.variable == high.variable:
            return False
        if self._changed.isdisjoint((low.variable, high.variable)):
            lines = list(self._checks())
        else:
            # A limit that no test came up to shows nothing. An index stops one short of it.
            reached = {right for left, right in pairs if right and right - left in (0, high.is_length)}
            if len(reached) > 1 and high.variable not in self._changed and _LIMIT.search(high.name):
                return True
            lines = self._lines if reached else []
        return any(_COMPARES.search(line) and _names(line, low) and _names(line, high) for line in lines)

    def _checks(self) -> Iterator[str]:
        """The lines that raise unless something holds."""
        for line, following in zip(self._lines, [*self._lines[1:], ""], strict=True):
            if line.startswith("assert ") or (line.startswith("if ") and following.startswith("raise ")):
                yield line

    def _sign(self, column: Column) -> str | None:
        values = set(column.values)
        if column.is_length or len(values) < _FEWEST_BACKED or min(values) < 0:
            return None
        if column.name in self._changed:
            # That a private tally only grows tells a caller nothing.
            if column.name.startswith("self._") and f" {_tokens(column)} - = " not in self._code:
                return None
            return f"{column.name} >= 0" if 0 in values or len(values) >= FEWEST else None
        field = re.escape(column.name.removeprefix("self.").lstrip("_"))
        for line in self._checks():
            if limit := re.match(rf"if (?:self \. )?_*{field} (< 0|< = 0|< 1) ", line):
                is_strict = limit[1] != "< 0" and 0 not in values
                return f"{column.name} {'>' if is_strict else '>='} 0"
        return None

    def _options(self, column: Column) -> Iterator[str]:
        """`self.x in (...)`, if the code spells those words and assigns it no others."""
        if column.kinds == {str} and 2 <= column.variety <= _MOST_OPTIONS:
            assigned = re.findall(rf"(?<!,) {re.escape(_tokens(column))} = (?!= )(.*?)(?= ; )", self._code)
            words = {f'"{word}"' for word in column.values}
            if assigned and words >= set(assigned) and all(f" {word} " in self._code for word in words):
                yield f"{column.name} in ({', '.join(map(repr, sorted(set(column.values))))})"

    def _arrangement(self, column: Column) -> Iterator[str]:
        """That a list is sorted or has no repeats, if the code sees to it."""
        rows = [value.plain for value in set(column.recorded) if value.text and value.type.startswith("list")]
        kinds = {type(item) for row in rows for item in row}
        if sum(len(row) > 1 for row in rows) < _FEWEST_BACKED or not (
            kinds <= {int, float} or kinds == {str}
        ):
            return
        if any(not value.type.startswith("list") for value in column.recorded):
            return
        field, name = _tokens(column), column.name
        is_sorting = any(way in self._code for way in (f" {field} . sort ( ) ", f" insort ( {field} , "))
        if is_sorting and all(row == sorted(row) for row in rows):
            yield f"{name} == sorted({name})"
        is_checking = any(line.startswith("if ") and f" not in {field} " in line for line in self._lines)
        if is_checking and all(len(set(row)) == len(row) for row in rows):
            yield f"len(set({name})) == len({name})"


def _tokens(column: Column) -> str:
    return column.variable.replace(".", " . ")


def _names(line: str, column: Column) -> bool:
    """Whether a line has a field, or a variable that is named after it."""
    field = re.escape(column.variable.removeprefix("self.").lstrip("_"))
    name = rf"(?:self \. )?_*{field}"
    return (
        re.search(rf"(?<!\w)len \( {name} \)" if column.is_length else rf"(?<!\w){name}(?!\w)", line)
        is not None
    )
