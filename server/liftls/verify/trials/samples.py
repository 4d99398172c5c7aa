"""Generate arguments for trials: simple values first, then edge cases, then seeded random ones."""

from __future__ import annotations

import itertools
import math
import random
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from liftls.data.jobs import OPAQUE, Class, Constant, Function, Job, Shape
from liftls.syntax import nodes
from liftls.syntax.facts import Key
from liftls.verify.effects import effects_of
from liftls.verify.interpreter.interpreter import enum_names
from liftls.verify.interpreter.machine import Stop, Unreadable, Value
from liftls.verify.interpreter.members import instances_of, look_up
from liftls.verify.trials.recipes import (
    Built,
    Call,
    Formal,
    Given,
    Named,
    Same,
    constructor_of,
    container,
    formals_of,
    item_shape,
    places,
    step_name,
    suits,
)
from liftls.verify.trials.texts import is_matched, matching
from liftls.verify.trials.written import written_calls

_INTS = (0, 1, -1, 2, -2, 3, 5, 10, -10, 7, 100, -100, 1000, 4, 6)
_FLOATS = (0.0, 1.0, -1.0, 0.5, 2.0, 0.1, -0.5, 0.2, 0.3, 1.5, 2.5, 3.0, 10.0, 100.0)
_EDGES = (math.nan, math.inf, -math.inf, 0, 1, -1)
_EXTREME_FLOATS = (1e16, -1e16, 1e100, 1e200, 1e308, -1e308, 1e-200, -1e-20, 5e-324)
_EXTREME_INTS = (2**53 + 1, -(2**53) - 1, 2**54, 2**54 + 1, 10**400, -(10**400))
_TEXTS = ("", "a", " ", "b", "A", "ab", "0", "aa", "a b", " a", "-", "\n", "ß", "İ", "²", "é", "1.5")
_MOST_CONSTANTS = 24
_SIZES = (0, 1, 2, 2, 3, 3, 4, 6, 11)
_DEEPEST = 3
_MUTABLE = ("list", "dict", "set", "object")

# Tries to make an object, and gives a recipe like it that works, with its state. None if there is none.
Check = Callable[[Built], tuple[Built, object] | None]


class Sampler:
    """Draws values for `formals`. With `is_extreme`, absurdly large numbers are among them."""

    def __init__(self, job: Job, formals: Sequence[Formal], check: Check, is_extreme: bool = False) -> None:
        self._job, self._formals, self._check = job, formals, check
        self.chance = random.Random(0)
        found, self._patterns = _constants(job)
        numbers = [value for value in found if isinstance(value, int | float) and abs(value) < 1e308]
        numbers = [number for number in numbers if is_extreme or abs(number) < 1e15][:12]
        near = [sign * int(number) + step for number in numbers for sign in (1, -1) for step in (0, 1, -1)]
        floats = [sign * float(number) for number in numbers for sign in (1, -1)]
        floats += [math.nextafter(x, end) for x in floats for end in (-math.inf, math.inf) if x or is_extreme]
        texts = [value for value in found if isinstance(value, str)]
        self._alphabet = list(dict.fromkeys(char for text in texts if len(text) < 5 for char in text)) or [
            "a",
            "b",
        ]
        self._pools: dict[str, list[Value]] = {
            "int": list(
                dict.fromkeys([*_INTS[:3], *_EXTREME_INTS, *near] if is_extreme else [*_INTS, *near])
            ),
            "float": [
                *dict.fromkeys([*_FLOATS[:2], *_EXTREME_FLOATS] if is_extreme else _FLOATS),
                *floats,
                *_EDGES,
            ],
            "str": list(dict.fromkeys([*_TEXTS, *texts])),
            "bytes": [b"", b"a", b"\x00", b"ab", b"\xff", b"0", b" "],
            "bool": [False, True],
            "none": [None],
            "opaque": [0, 1, "a", 2, None],
        }
        # A `bool` is an `int`, but a counterexample that needs one is the last resort.
        self._pools["int"] += [True, False] if is_extreme or not job.has_contracts else []
        # The objects that could be built so far, and their states.
        self._objects: dict[Key, list[Built]] = {}
        self._states: dict[Key, list[object]] = {}
        self._failures = Counter[str]()

    def __iter__(self) -> Iterator[Given]:
        formals = self._formals
        pools = [[fixed] if (fixed := stand_in(f.name, f.shape)) else self._listed(f.shape) for f in formals]
        names = [formal.name for formal in formals]
        width = max(2, int(120 ** (1 / max(len(pools), 1))))
        for values in itertools.islice(itertools.product(*(pool[:width] for pool in pools)), 130):
            yield dict(zip(names, values, strict=True))
        # Making all arguments equal finds the faults that need two extreme values at once.
        for n in range(width, max(map(len, pools), default=0) if all(pools) else 0):
            yield {name: pool[n % len(pool)] for name, pool in zip(names, pools, strict=True)}
        while any(
            len(pool) > 1 or formal.shape.kind == "object"
            for pool, formal in zip(pools, formals, strict=True)
        ):
            yield self._shared(self._echoing(self.arguments(formals), formals))

    def arguments(self, formals: Sequence[Formal], depth: int = 0) -> Given:
        return {
            formal.name: stand_in(formal.name, formal.shape) or self.drawn(formal.shape, depth)
            for formal in formals
        }

    def simplest(self, formal: Formal) -> Value:
        return stand_in(formal.name, formal.shape) or self._listed(formal.shape, 1)[0]

    def _echoing(self, given: Given, formals: Sequence[Formal], earlier: Value = None) -> Given:
        """Often, pass a value that some object among the arguments, or an `earlier` one, was given before."""
        objects = [value for value in (*given.values(), earlier) if type(value) is Built]
        used = [
            place.value
            for made in objects
            for place in places(made, OPAQUE)
            if type(place.value) in (int, str)
        ]
        for formal in formals if used else ():
            fitting = [
                value for value in used if suits(value, formal.shape) and not stand_in("", formal.shape)
            ]
            if formal.name in given and fitting and self.chance.random() < 0.5:
                given = {**given, formal.name: self.chance.choice(fitting)}
        return given

    def _shared(self, given: Given) -> Given:
        """Now and then, pass one object for two parameters."""
        pairs = [
            (first.name, second.name)
            for first, second in itertools.combinations(self._formals, 2)
            if first.shape == second.shape
            and first.shape.kind in _MUTABLE
            and type(given[first.name]) is not Named
        ]
        if not (pairs and self._job.has_contracts and self.chance.random() < 0.1):
            return given
        first, second = self.chance.choice(pairs)
        return {**given, second: Same(first)}

    def _listed(self, shape: Shape, depth: int = 0) -> list[Value]:
        if shape.kind in self._pools:
            return self._pools[shape.kind]
        if shape.kind in ("literal", "global"):
            return [shape.value if shape.kind == "literal" else Named(*shape.value)]
        if shape.kind == "object":
            return self._known_objects(shape.value, depth)[:8] or [Unreadable(f"a `{shape.value.name}`")]
        if _is_always_empty(shape):
            return [container(shape, ())]
        parts = [self._listed(part, depth) for part in shape.parts]
        if shape.kind in ("union", "refined"):
            return [part[n] for n in range(max(map(len, parts))) for part in parts if n < len(part)]
        if shape.kind == "record":
            return list(itertools.islice(itertools.product(*(part[:4] for part in parts)), 64))
        items = list(zip(*parts, strict=False)) if len(parts) == 2 else parts[0]
        rows = [row for size in range(4) for row in itertools.product(items[:3], repeat=size)]
        found = [container(shape, row) for row in (*rows, *((item,) for item in items[3:]))]
        return found + _other_sequences(shape.parts[0], rows[:5]) if shape.kind == "sequence" else found

    def drawn(self, shape: Shape, depth: int = 0) -> Value:
        chance, kind = self.chance, shape.kind
        if kind in ("int", "float", "str") and chance.random() < (0.6 if kind == "str" else 0.3):
            return self._made_up(kind)
        if kind in self._pools:
            return chance.choice(self._pools[kind][: chance.choice((7, None))])
        if kind in ("literal", "global"):
            return self._listed(shape)[0]
        if kind in ("union", "refined"):
            flat = [part for part in shape.parts if part.kind != "object"]
            return self.drawn(chance.choice(flat if flat and depth >= _DEEPEST else shape.parts), depth)
        if kind == "record":
            return tuple(self.drawn(part, depth) for part in shape.parts)
        if kind == "object":
            return self._object(shape.value, depth)
        has_objects = any(part.kind == "object" for part in shape.walk())
        if _is_always_empty(shape) or (has_objects and depth >= _DEEPEST):
            return container(shape, ())
        item, size = item_shape(shape), chance.choice(_SIZES[: 6 if has_objects or depth else None])
        if item.kind in ("list", "sequence") and chance.random() < 0.6:  # Most tables are rectangular.
            width = chance.choice((size, *_SIZES[1:6]))
            rows = [[self.drawn(item.parts[0], depth + 1) for _ in range(width)] for _ in range(min(size, 4))]
            return container(shape, [] if _is_always_empty(item) else rows)
        items = [self.drawn(item, depth + bool(item.parts)) for _ in range(size)]
        if (
            item.kind == "int" and chance.random() < 0.4
        ):  # Sorted, distinct and natural numbers are often asked for.
            items = chance.sample(range(size + chance.choice((0, 3))), size)
            items = sorted(items) if chance.random() < 0.5 else items
        return container(shape, items)

    def _made_up(self, kind: str) -> Value:
        chance, scale = self.chance, 10 ** self.chance.randrange(1, 4)
        if kind == "int":
            return chance.randrange(-scale // 2, scale) if chance.random() < 0.6 else chance.randrange(8)
        if kind == "float":
            return round(chance.uniform(-0.3, 1) * scale / 10, 2)
        if self._patterns and chance.random() < 0.5:
            return matching(chance.choice(self._patterns), chance)
        parts = chance.choice((self._pools["str"], self._alphabet))
        return "".join(chance.choices(parts, k=chance.randrange(1, 6)))

    def _known_objects(self, key: Key, depth: int) -> list[Value]:
        """Some instances of a class, the simplest first."""
        cls = self._job.classes.get(key)
        if cls and cls.kind == "enum":
            try:
                return [
                    Named(key.path, name, cls) for name in dict.fromkeys(enum_names(self._job, cls).values())
                ]
            except Stop:
                return []
        if key not in self._objects:
            self._objects[key], self._states[key] = [], []
            for cls in instances_of(self._job, key):
                formals = constructor_of(self._job, cls)
                needed = [formal for formal in formals or () if not formal.has_default]
                pools = [
                    [fixed] if (fixed := stand_in(f.name, f.shape)) else self._listed(f.shape, depth + 1)
                    for f in needed
                ]
                for n in range(3 if needed else 1) if formals is not None else ():
                    given = {
                        formal.name: pool[n % len(pool)] for formal, pool in zip(needed, pools, strict=True)
                    }
                    self._keep(key, Built(cls, (Call(cls.name, formals or (), given),)))
                for given in written_calls(self._job, cls, formals or ()):
                    self._keep(key, Built(cls, (Call(cls.name, formals or (), given),)))
            for _ in range(4 if depth == 0 else 0):
                self._keep(key, self._new_object(key, depth))
        return list(self._objects[key])

    def _object(self, key: Key, depth: int) -> Value:
        known = self._known_objects(key, depth)
        is_due = self.chance.random() < 0.5 / (1 + depth) or not known
        may_build = is_due and key in self._objects and depth < _DEEPEST
        if may_build and (new := self._keep(key, self._new_object(key, depth))):
            return new
        small = [recipe for recipe in known if len(repr(recipe)) < 400] if depth else known
        return self.chance.choice(small or known[:1]) if known else Unreadable(f"a `{key.name}`")

    def _new_object(self, key: Key, depth: int) -> Built | None:
        """Another call of a constructor, or a known object after one more call of a method."""
        chance, known = self.chance, self._objects[key]
        if known and chance.random() < 0.25 and (first := chance.choice(known).calls[0]).given:
            name = chance.choice(list(first.given))
            shape = next(formal.shape for formal in first.formals if formal.name == name)
            varied = replace(first, given={**first.given, name: self._like(first.given[name], shape, depth)})
            return Built(next(made.cls for made in known if made.calls[0] is first), (varied,))
        if known and chance.random() < 0.7:
            built = chance.choice(known[-3:] if chance.random() < 0.5 else known)
            if (methods := mutators_of(self._job, built.cls)) and len(built.calls) < 12:
                # A method that keeps failing is tried less and less.
                (method,) = chance.choices(
                    methods, [2.0 ** -self._failures[step_name(other)] for other in methods]
                )
                call = self._call(step_name(method), formals_of(method), depth)
                call = replace(call, given=self._echoing(call.given, call.formals, built))
                return replace(built, calls=(*built.calls, call))
        cls = chance.choice(instances_of(self._job, key) or (None,))
        formals = constructor_of(self._job, cls) if cls else None
        return Built(cls, (self._call(cls.name, formals, depth),)) if cls and formals is not None else None

    def _like(self, value: Value, shape: Shape, depth: int) -> Value:
        """Another value for an argument. A text is replaced by one that matches the same pattern."""
        is_short = type(value) is str and len(value) < 14
        patterns = [pattern for pattern in self._patterns if is_short and is_matched(pattern, value)]
        if patterns:
            return matching(self.chance.choice(patterns), self.chance)
        return value if type(value) is Unreadable else self.drawn(shape, depth + 1)

    def _call(self, name: str, formals: Sequence[Formal], depth: int) -> Call:
        # Real calls leave most options alone, and the later ones most of all.
        optional = [f.name for f in formals if f.has_default and f.shape.kind != "opaque"]
        passed = [name for n, name in enumerate(optional) if self.chance.random() < 0.6 / (1 + n)]
        wanted = [formal for formal in formals if not formal.has_default or formal.name in passed]
        return Call(name, formals, self.arguments(wanted, depth + 1))

    def _keep(self, key: Key, recipe: Built | None) -> Built | None:
        found = self._check(recipe) if recipe else None
        if recipe:
            name = recipe.calls[-1].name
            self._failures[name] = 0 if found else min(self._failures[name] + 1, 20)
        if not found:
            return None
        if found[1] not in self._states[key][-50:]:
            self._objects[key].append(found[0])
            self._states[key].append(found[1])
        return found[0]


def mutators_of(job: Job, cls: Class) -> list[Function]:
    """The public methods of a class that may change something."""
    if ("mutators", cls) not in job.memo:
        owners = (job.classes[key] for key in cls.ancestors if isinstance(key, Key) and key in job.classes)
        names = dict.fromkeys(name for owner in owners for name in owner.members)
        found = (look_up(job, cls, name) for name in names if name[0] != "_" or name == "__setitem__")
        job.memo["mutators", cls] = [
            method
            for method in found
            if isinstance(method, Function) and method.binding == "method" and not method.is_generator
            if not method.obstacle and any(effects_of(job, method))
        ]
    methods: list[Function] = job.memo["mutators", cls]
    return methods


def _other_sequences(item: Shape, rows: list[tuple[Value, ...]]) -> list[Value]:
    """Sequences other than lists, since a `Sequence` may be a tuple, bytes or a string."""
    others: dict[str, list[Value]] = {"int": [b"", b"a"], "str": ["", "ab"]}
    return [*rows, *others.get(item.kind, ())]


def stand_in(name: str, shape: Shape) -> Unreadable | None:
    is_unknown = shape.kind == "iterator" or (shape.kind == "opaque" and shape.value is None)
    return Unreadable(f"the type of `{name}`") if is_unknown else None


def _is_always_empty(shape: Shape) -> bool:
    """Whether a container's items are of an unknown type, so that only an empty one can be made."""
    return shape.kind != "record" and any(stand_in("", part) for part in shape.parts)


def _constants(job: Job) -> tuple[list[int | float | str], list[str]]:
    """The short literals of a job's code, the verified function's first, and its regular expressions."""
    roots: list[nodes.Node] = []
    for function in job.functions.values():
        roots += [
            clause.node for clause in (*function.preconditions, *function.postconditions) if clause.node
        ]
        roots += [statement for statement in function.node.body if not isinstance(statement, nodes.ExprStmt)]
    roots += [meaning.value for meaning in job.meanings.values() if isinstance(meaning, Constant)]
    members = (member for cls in job.classes.values() for member in cls.members.values())
    roots += [member.value for member in members if isinstance(member, Constant)]
    parts = [part for root in roots for part in nodes.walk(root)]
    calls = (
        part
        for part in parts
        if type(part) is nodes.Call and (nodes.dotted(part.func) or "").startswith("re.")
    )
    patterns = [text for call in calls if isinstance(text := getattr(call.argument(0), "value", None), str)]
    messages = {node for part in parts if type(part) is nodes.Raise for node in nodes.walk(part)}
    found = [
        part.value for part in parts if isinstance(part, nodes.Constant | nodes.Str) and part not in messages
    ]
    short = [
        value
        for value in found
        if isinstance(value, int | float)
        or (isinstance(value, str) and len(value) < 20 and value not in patterns)
    ]
    return list(dict.fromkeys(short))[:_MOST_CONSTANTS], list(dict.fromkeys(patterns))
