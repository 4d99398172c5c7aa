"""Simpler variants of an argument, with which a counterexample is shrunk."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from liftls.data.jobs import Shape
from liftls.verify.interpreter.machine import Value
from liftls.verify.trials.recipes import COLLECTIONS, Built, Formal, Given, collected, in_order, places_in
from liftls.verify.trials.spelling import spelled_number

_MOST_CUTS = 20


def simpler(given: Given, formals: Sequence[Formal]) -> Iterator[Given]:
    """Variants that differ in one part, the outermost and simplest first."""
    for place in places_in(given, formals):
        options = place.shape.parts if place.shape.kind == "union" else (place.shape,)
        if all(option.kind != "literal" for option in options):
            yield from map(place.put, _simpler(place.value, place.shape))


def _simpler(value: Value, shape: Shape) -> Iterator[Value]:
    kind = type(value)
    if kind is int:
        sign = -1 if value < 0 else 1
        powers = [sign * 10**power for power in (1, 2, 3, 6, 20, 400)]
        options = [0, 1, -1, 2, -value, *powers, sign * (abs(value) // 2), value - sign]
        yield from (option for option in dict.fromkeys(options) if _bulk(option) < _bulk(value))
    elif kind is float:
        rounded = (float(f"{value:.{digits}g}") for digits in (1, 2, 4, 8))
        floats = [0.0, 1.0, -1.0, 0.5, 2.0, 0.1, *rounded, 1e16, 1e308]
        is_odd = not math.isfinite(value)
        yield from (
            x for x in floats if math.isfinite(x) and (abs(x) < 1e15 if is_odd else _bulk(x) < _bulk(value))
        )
    elif kind in (str, bytes):
        yield from _shorter(value)
        yield from (value.replace(char, "a") for char in dict.fromkeys(value) if kind is str and char != "a")
    elif (kind in COLLECTIONS or kind is dict) and shape.kind != "record":
        yield from (collected(kind, items) for items in _shorter(in_order(value)))
    elif kind is Built:
        first, *others = value.calls
        yield from (replace(value, calls=(first, *calls)) for calls in _shorter(others))
        for n, call in enumerate(value.calls):
            for formal in (
                formal for formal in call.formals if formal.has_default and formal.name in call.given
            ):
                given = {name: argument for name, argument in call.given.items() if name != formal.name}
                calls = (*value.calls[:n], replace(call, given=given), *value.calls[n + 1 :])
                yield replace(value, calls=calls)


def _shorter(items: Value) -> Iterator[Value]:
    if len(items) > 3:
        yield from (items[: len(items) // 2], items[len(items) // 2 :])
    yield from (items[:n] + items[n + 1 :] for n in range(min(len(items), _MOST_CUTS)))


def _bulk(number: float) -> tuple[int, float, bool]:
    return len(spelled_number(abs(number))), abs(number), number < 0
