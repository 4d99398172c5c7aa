"""Change arguments so that a test comes out the other way, as a fuzzer does that watches comparisons.

If `len(rows) == 11` was false for a list of two, that list is stretched to eleven. If a line failed to match
a pattern, it is replaced by a text that does.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from liftls.verify.interpreter.machine import Value
from liftls.verify.trials.recipes import (
    COLLECTIONS,
    Formal,
    Given,
    Place,
    collected,
    in_order,
    item_shape,
    places_in,
)
from liftls.verify.trials.samples import Sampler, stand_in
from liftls.verify.trials.texts import matching

Test = tuple[str, Value, Value]

_LONGEST = 64
_SCALARS = (int, float, str)


def steered(
    sampler: Sampler, given: Given, formals: Sequence[Formal], tests: Sequence[Test], is_last: bool
) -> Given:
    """With `is_last`, the last test is the one to turn. If none can be, some part is drawn anew."""
    chance = sampler.chance
    parts = [
        place for place in places_in(given, formals) if place.shape.kind not in ("literal", "union", "bool")
    ]
    order = [n for n, test in enumerate(tests) if test[0] != "len"][::-1]
    if not is_last or chance.random() < 0.15:
        chance.shuffle(order)
    for n in order[:2] if chance.random() < 0.9 else ():
        sized = [value for op, value, _ in tests[max(n - 3, 0) : n] if op == "len"]
        if options := list(_Steering(sampler, parts, sized).options(*tests[n])):
            place, value = options[0] if chance.random() < 0.5 else chance.choice(options)
            found: Given = place.put(value)
            return found
    parts = [place for place in places_in(given, formals) if not stand_in("", place.shape)]
    return (place := chance.choice(parts)).put(sampler.drawn(place.shape, 1)) if parts else given


class _Steering:
    """`sized` are the values whose lengths were taken just before the test."""

    def __init__(self, sampler: Sampler, parts: Sequence[Place], sized: Sequence[Value]) -> None:
        self._sampler, self._chance, self._parts, self._sized = sampler, sampler.chance, parts, sized

    def options(self, op: str, left: Value, right: Value) -> Iterator[tuple[Place, Value]]:
        if op == "matches" and type(left) is str and type(right) is str:
            yield from self._texts(left, matching(right, self._chance))
        elif op in ("startswith", "endswith") and type(left) is str and type(right) is str:
            yield from self._texts(left, right + left if op == "startswith" else left + right)
        elif op in ("in", "not in") and type(left) in _SCALARS:
            yield from self._members(left, right)
        elif type(left) is type(right) is str:
            for old, new in ((left, right), (right, left)):
                yield from self._texts(old, new if old != new else self._chance.choice("ab"))
        elif type(left) in (int, float) and type(right) in (int, float) and abs(left) + abs(right) < 1e15:
            yield from self._numbers(op, left, right)

    def _texts(self, old: str, new: str) -> Iterator[tuple[Place, Value]]:
        texts = [place for place in self._parts if type(place.value) is str]
        if whole := [place for place in texts if place.value == old]:
            yield from ((place, new) for place in whole)
            return
        for place in (place for place in texts if old in place.value):
            starts = [n for n in range(len(place.value) + 1) if place.value.startswith(old, n)]
            start = self._chance.choice((starts[0], starts[-1], self._chance.choice(starts)))
            yield place, place.value[:start] + new + place.value[start + len(old) :]

    def _members(self, item: Value, among: Value) -> Iterator[tuple[Place, Value]]:
        if type(among) not in (str, dict, range, *COLLECTIONS) or (
            type(among) is range and abs(among.stop) > 1e6
        ):
            return
        others = [
            other
            for other in (among if type(among) is dict else in_order(among)[:50])
            if type(other) is type(item)
        ]
        if others and item not in others:
            new = self._chance.choice(others)
            yield from self._texts(item, new) if type(item) is str else self._replacing(item, new)
        for place in self._parts:
            kind = type(place.value)
            if kind is not type(among) or len(place.value) != len(among) or place.shape.kind == "record":
                continue
            if kind is str and type(item) is str:
                cut = self._chance.randrange(len(among) + 1)
                yield place, among.replace(item, "") if item in among else among[:cut] + item + among[cut:]
            elif place.shape.parts and place.shape.parts[0].kind == type(item).__name__:
                entry = (item, self._sampler.drawn(place.shape.parts[-1], 1)) if kind is dict else item
                items = in_order(place.value)
                yield (
                    place,
                    collected(kind, [x for x in items if x != item] if item in others else [*items, entry]),
                )

    def _replacing(self, old: float, new: float) -> Iterator[tuple[Place, Value]]:
        for place in self._parts:
            if type(place.value) in (int, float) and place.value == old:
                yield place, float(new) if place.shape.kind == "float" else math.floor(new)

    def _numbers(self, op: str, left: float, right: float) -> Iterator[tuple[Place, Value]]:
        chance, is_found = self._chance, False
        gap = 0 if op in ("==", "!=") and left != right else chance.choice((0, 1, 1, 2, 5))
        direction = 1 if left < right else -1 if left > right else chance.choice((1, -1))
        for old, new in ((left, right + direction * gap), (right, left - direction * gap)):
            lengths = [
                value
                for value in self._sized
                if type(value) in (str, dict, *COLLECTIONS) and len(value) == old
            ]
            for option in self._resized(lengths, int(new)) if lengths else self._replacing(old, new):
                is_found = True
                yield option
        # A side may be a sum, to which any number may belong.
        for place in self._parts if not is_found else ():
            if type(place.value) is int:
                yield place, place.value + chance.choice((1, -1)) * (int(right - left) or 1)

    def _resized(self, measured: Sequence[Value], size: int) -> Iterator[tuple[Place, Value]]:
        for place in self._parts if 0 <= size <= _LONGEST else ():
            kind = type(place.value)
            if place.shape.kind == "record" or not any(
                type(value) is kind
                and len(value) == len(place.value)
                and (kind is not str or value == place.value)
                for value in measured
            ):
                continue
            if kind is str:
                yield place, ((place.value or "a") * size)[:size]
            elif not stand_in("", item := item_shape(place.shape)):
                more = [self._sampler.drawn(item, 1) for _ in range(size - len(place.value))]
                yield place, collected(kind, [*in_order(place.value), *more][:size])
