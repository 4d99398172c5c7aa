"""Generate arguments for trials: simple values first, then edge cases, then seeded random ones."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Iterator

from liftls.data.jobs import Job, Shape
from liftls.syntax import nodes
from liftls.verify.interpreter.machine import Unreadable, Value

Given = dict[str, Value]

_INTS = (0, 1, -1, 2, -2, 3, 5, 10, -10, 7, 100, -100, 1000)
_FLOATS = (0.0, 1.0, -1.0, 0.5, 2.0, 0.1, -0.5, 0.2, 0.3, 1.5, 2.5, 3.0, 10.0, 100.0)
_EDGES = (
    math.nan,
    math.inf,
    -math.inf,
    1e16,
    -1e16,
    1e100,
    1e200,
    1e308,
    -1e308,
    1e-200,
    -1e-20,
    5e-324,
    0,
    1,
    -1,
)
_LARGE = (2**53 + 1, -(2**53) - 1, 10**400, -(10**400), True, False)
_TEXTS = ("", "a", " ", "b", "A", "ab", "0", "aa", "a b", " a", "-", "\n", "ß", "İ", "²", "é", "1.5")
_MOST_CONSTANTS = 12


class Sampler:
    def __init__(self, job: Job) -> None:
        self._job, self._random = job, random.Random(0)
        found = _constants(job)
        numbers = [value for value in found if isinstance(value, int | float) and abs(value) < 1e308]
        near = [sign * int(number) + step for number in numbers for sign in (1, -1) for step in (0, 1, -1)]
        floats = [sign * float(number) for number in numbers for sign in (1, -1)]
        floats += [math.nextafter(number, end) for number in floats for end in (-math.inf, math.inf)]
        self._pools: dict[str, list[Value]] = {
            "int": [*dict.fromkeys([*_INTS, *near]), *_LARGE],
            "float": [*dict.fromkeys([*_FLOATS, *floats]), *_EDGES],
            "str": list(dict.fromkeys([*_TEXTS, *(value for value in found if isinstance(value, str))])),
            "bool": [False, True],
            "none": [None],
            "opaque": [0, 1],
        }

    def __iter__(self) -> Iterator[Given]:
        parameters = self._job.parameters
        pools = [
            [fixed] if (fixed := stand_in(name, shape)) else self._listed(shape)
            for name, shape, _ in parameters
        ]
        names = [param.name for param in parameters]
        width = max(2, int(120 ** (1 / max(len(pools), 1))))
        for values in itertools.islice(itertools.product(*(pool[:width] for pool in pools)), 130):
            yield dict(zip(names, values, strict=True))
        # Making all arguments equal finds the faults that need two extreme values at once.
        for n in range(width, max(map(len, pools), default=0)):
            yield {name: pool[n % len(pool)] for name, pool in zip(names, pools, strict=True)}
        while any(len(pool) > 1 for pool in pools):
            yield {name: stand_in(name, shape) or self._drawn(shape) for name, shape, _ in parameters}

    def _listed(self, shape: Shape) -> list[Value]:
        if shape.kind in self._pools:
            return self._pools[shape.kind]
        if shape.kind == "literal":
            return [shape.value]
        if _is_always_empty(shape):
            return [_container(shape, ())]
        parts = [self._listed(part) for part in shape.parts]
        if shape.kind == "union":
            return [part[n] for n in range(max(map(len, parts))) for part in parts if n < len(part)]
        if shape.kind == "record":
            return list(itertools.islice(itertools.product(*(part[:4] for part in parts)), 64))
        items = list(zip(*parts, strict=False)) if shape.kind == "dict" else parts[0]
        rows = [row for size in range(4) for row in itertools.product(items[:3], repeat=size)]
        found = [_container(shape, row) for row in (*rows, *((item,) for item in items[3:]))]
        return found + _other_sequences(shape.parts[0], rows[:5]) if shape.kind == "sequence" else found

    def _drawn(self, shape: Shape) -> Value:
        chance = self._random
        if shape.kind in ("int", "float", "str") and chance.random() < 0.3:
            scale = 10 ** chance.randrange(1, 4)
            if shape.kind == "str":
                return "".join(chance.choices(self._pools["str"], k=chance.randrange(2, 6)))
            return (
                chance.randrange(-scale // 2, scale)
                if shape.kind == "int"
                else round(chance.uniform(-0.3, 1) * scale / 10, 2)
            )
        if shape.kind in self._pools:
            return chance.choice(self._pools[shape.kind][: chance.choice((7, None))])
        if shape.kind in ("literal", "union"):
            return self._drawn(chance.choice(shape.parts)) if shape.parts else shape.value
        if shape.kind == "record":
            return tuple(map(self._drawn, shape.parts))
        if _is_always_empty(shape):
            return _container(shape, ())
        item = Shape("record", shape.parts) if shape.kind == "dict" else shape.parts[0]
        return _container(
            shape, tuple(self._drawn(item) for _ in range(chance.choice((0, 1, 2, 2, 3, 3, 4, 6, 11))))
        )


def _other_sequences(item: Shape, rows: list[tuple[Value, ...]]) -> list[Value]:
    """Sequences other than lists, since a `Sequence` may be a tuple, bytes or a string."""
    others: dict[str, list[Value]] = {"int": [b"", b"a"], "str": ["", "ab"]}
    return [*rows, *others.get(item.kind, ())]


def stand_in(name: str, shape: Shape) -> Unreadable | None:
    return Unreadable(f"the type of `{name}`") if shape.kind == "opaque" else None


def _is_always_empty(shape: Shape) -> bool:
    """Whether a container's items are opaque, so that only an empty one can be generated."""
    return Shape("opaque") in shape.parts


def _container(shape: Shape, items: tuple[Value, ...]) -> Value:
    try:
        return {"tuple": tuple, "set": set, "dict": dict}.get(shape.kind, list)(items)
    except TypeError:  # The annotation asks for keys that cannot be hashed, so only an empty one fits.
        return _container(shape, ())


def _constants(job: Job) -> list[int | float | str]:
    roots: list[nodes.Node] = []
    for function in job.functions.values():
        roots += [
            clause.node for clause in (*function.preconditions, *function.postconditions) if clause.node
        ]
        roots += [statement for statement in function.node.body if not isinstance(statement, nodes.ExprStmt)]
    roots += [
        node
        for meaning in job.meanings.values()
        if isinstance(node := getattr(meaning, "value", None), nodes.Node)
    ]
    found = [
        part.value
        for root in roots
        for part in nodes.walk(root)
        if isinstance(part, nodes.Constant | nodes.Str)
    ]
    short = [
        value
        for value in found
        if isinstance(value, int | float) or (isinstance(value, str) and len(value) < 20)
    ]
    return list(dict.fromkeys(short))[:_MOST_CONSTANTS]


def copied(value: Value) -> Value:
    """A deep copy in which no two lists, and no two NaNs, are the same object."""
    if type(value) is dict:
        return {copied(key): copied(item) for key, item in value.items()}
    if type(value) in (list, tuple, set):
        return type(value)(map(copied, value))
    return float("nan") if value != value else value


def spelled(value: Value) -> str:
    """A Python expression for a value."""
    match value:
        case Unreadable():
            return "..."
        case float() if not math.isfinite(value):
            return f"float('{value}')"
        case int() if abs(value) > 10**9:
            for base, step in itertools.product((10, 2), (0, 1, -1)):
                power = round(math.log(abs(value), base))
                if base**power + step == abs(value):
                    rest = f" {'+' if step * value > 0 else '-'} 1" if step else ""
                    return f"{'-' if value < 0 else ''}{base}**{power}{rest}"
            return repr(value) if value.bit_length() < 8000 else hex(value)
        case str() if any(ord(char) > 0x24F for char in value):
            return ascii(value)
        case dict():
            return "{" + ", ".join(f"{spelled(key)}: {spelled(item)}" for key, item in value.items()) + "}"
        case list():
            return f"[{', '.join(map(spelled, value))}]"
        case tuple():
            return f"({', '.join(map(spelled, value))}{',' if len(value) == 1 else ''})"
        case set():
            return "{" + ", ".join(sorted(map(spelled, value))) + "}" if value else "set()"
    return repr(value)


def simpler(value: Value) -> Iterator[Value]:
    """The candidates for shrinking a value: simpler ones of the same type, the simplest first."""
    if type(value) in (int, bool):
        sign = -1 if value < 0 else 1
        powers = [sign * 10**power for power in (1, 2, 3, 6, 20, 400)]
        options = [0, 1, -1, 2, -value, *powers, sign * (abs(value) // 2), value - sign]
        size = (len(spelled(value)) - (value < 0), abs(value), value < 0)
        yield from (
            option
            for option in options
            if type(value) is int and (len(spelled(abs(option))), abs(option), option < 0) < size
        )
    elif type(value) is float:
        options = [*_FLOATS[:6], *(float(f"{value:.{digits}g}") for digits in (1, 2, 4, 8)), 1e16, 1e308]
        bulk = (len(spelled(value)), abs(value))
        yield from (
            option
            for option in options
            if (len(spelled(option)), abs(option)) < bulk and math.isfinite(option)
        )
    elif type(value) is str:
        yield from (value[:n] + value[n + 1 :] for n in range(min(len(value), 20)))
        yield from (value.replace(char, "a") for char in dict.fromkeys(value) if char != "a")
    elif type(value) is dict:
        yield from ({key: item for key, item in value.items() if key is not gone} for gone in value)
    elif type(value) in (list, tuple):
        if type(value) is list:
            yield from (value[:n] + value[n + 1 :] for n in range(min(len(value), 20)))
        for n, item in enumerate(value[:8]):
            yield from (type(value)([*value[:n], smaller, *value[n + 1 :]]) for smaller in simpler(item))
