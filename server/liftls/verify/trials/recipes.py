"""Recipes for arguments. An object is given by the calls that build it, so each one can really occur."""

from __future__ import annotations

import itertools
import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from liftls.data.jobs import OPAQUE, UNREAD, Class, Function, Job, Shape
from liftls.syntax.lowering.contracts import parse_expression
from liftls.syntax.nodes import Passing
from liftls.verify.interpreter.instances import Inert
from liftls.verify.interpreter.interpreter import Interpreter
from liftls.verify.interpreter.machine import (
    EXACT,
    CallArguments,
    Frame,
    PreconditionFailed,
    Routine,
    Unreadable,
    Unsupported,
    Value,
)
from liftls.verify.interpreter.members import BuiltIn, Generated, look_up

Given = dict[str, Value]

COLLECTIONS = (list, tuple, set, frozenset, deque)
_LONGEST_ORDINARY = 1000


class Formal(NamedTuple):
    name: str
    shape: Shape
    passing: Passing = Passing.EITHER
    has_default: bool = False
    is_guessed: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class Call:
    """A call of a constructor or a method. Parameters with a default may be missing from `given`."""

    name: str
    formals: Sequence[Formal]
    given: Given


@dataclass(frozen=True, slots=True, eq=False)
class Built:
    """An object: the call of its constructor, and then those of its methods."""

    cls: Class
    calls: tuple[Call, ...]

    def __repr__(self) -> str:
        return f"{self.cls.name}{[(call.name, call.given) for call in self.calls]}"


@dataclass(frozen=True, slots=True, eq=False)
class State:
    """An object by the values of some of its fields, as the solver gives it. It may be out of reach."""

    cls: Class
    fields: Given


@dataclass(frozen=True, slots=True)
class Named:
    """A global, or a member of an enumeration. `cls` is the latter's class."""

    path: str
    text: str
    cls: Class | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class Same:
    """The very object that an earlier parameter gets."""

    name: str


def formals_of(function: Function) -> list[Formal]:
    params = {param.name: param for param in function.node.params}
    return [
        Formal(
            name, shape, params[name].passing, bool(params[name].default or params[name].stars), is_guessed
        )
        for name, shape, is_guessed, _ in function.parameters
    ]


def step_name(method: Function) -> str:
    """The name of a `Call` of a method. That of a property's setter ends in `=`."""
    return method.name + ("=" if method.key.variant == "setter" else "")


def constructor_of(job: Job, cls: Class) -> list[Formal] | None:
    """The parameters of a call of a class. None if they are not known."""
    found = [look_up(job, cls, name) for name in ("__new__", "__init__")]
    if own := [member for member in found if isinstance(member, Function)]:
        return formals_of(own[-1])
    if cls.kind == "tuple" or isinstance(found[1], Generated):
        return record_formals(cls)
    if all(isinstance(member, BuiltIn | None) for member in found):
        return [Formal("value", cls.payload, Passing.POSITIONAL_ONLY, True)] if cls.base else []
    return None


def record_formals(cls: Class) -> list[Formal]:
    return [
        Formal(
            item.parameter,
            getattr(cls.fields.get(item.name), "shape", OPAQUE),
            item.passing,
            bool(item.default),
        )
        for item in cls.record
        if item.parameter
    ]


def passed(formals: Sequence[Formal], given: Mapping[str, Value]) -> Iterator[tuple[str, str]]:
    """The parameter of each argument of a call, after `""`, `"*"`, `"**"` or its keyword."""
    is_positional = True
    for formal in formals:
        if formal.name not in given:
            is_positional = False
        elif formal.passing in (Passing.VAR_POSITIONAL, Passing.VAR_KEYWORD):
            if given[formal.name] and type(given[formal.name]) is not Unreadable:
                yield "*" if formal.passing is Passing.VAR_POSITIONAL else "**", formal.name
        else:
            yield (
                "" if is_positional and formal.passing is not Passing.KEYWORD_ONLY else formal.name,
                formal.name,
            )


def realised(machine: Interpreter, given: Mapping[str, Value]) -> Given:
    """New values for some recipes. No two lists or NaNs are the same object unless `Same` says so."""
    found: Given = {}
    with machine.building():
        for name, value in given.items():
            found[name] = found[value.name] if type(value) is Same else _made(machine, value)
    return found


def _made(machine: Interpreter, value: Value) -> Value:
    kind = type(value)
    if kind is float:
        return float("nan") if value != value else value
    if kind in COLLECTIONS:
        items = [_made(machine, item) for item in in_order(value)]
        return deque(items) if kind is deque else machine.domain.display(kind.__name__, items)
    if kind is dict:
        return machine.domain.display("dict", [_made(machine, pair) for pair in value.items()])
    if kind is Unreadable:
        return Inert(value.why)
    if kind is Named:
        node = parse_expression(value.text)
        assert node
        return (
            machine.members_of(value.cls)[value.text]
            if value.cls
            else machine.value(node, Frame(value.path, {}))
        )
    if kind is not Built:
        return value
    made = machine.call(Routine(value.cls), _arguments(machine, value.calls[0]))
    for call in value.calls[1:]:
        if call.name.endswith("="):
            machine.set_attribute(made, call.name[:-1], _arguments(machine, call).values[0], Frame("", {}))
        else:
            machine.call(machine.attribute(made, call.name, Frame("", {})), _arguments(machine, call))
    return made


def check_constraints(machine: Interpreter, given: Given, formals: Sequence[Formal]) -> None:
    """Raises `PreconditionFailed` unless each part of some recipes meets the constraints of its type."""
    for formal in formals:
        if formal.name in given and any(part.kind == "refined" for part in formal.shape.walk()):
            _check(machine, given[formal.name], formal.shape)


def _check(machine: Interpreter, value: Value, shape: Shape) -> None:
    if shape.kind == "union":
        for part in [part for part in shape.parts if suits(value, part)][:1] or shape.parts:
            _check(machine, value, part)
    elif shape.kind == "refined":
        if UNREAD in shape.value:
            raise Unsupported("the metadata of `Annotated`")
        if not machine.meets_constraints(_made(machine, value), shape):
            raise PreconditionFailed
        _check(machine, value, shape.parts[0])
    elif shape.parts and type(value) in (*COLLECTIONS, dict):
        parts = shape.parts if shape.kind == "record" else itertools.repeat(item_shape(shape))
        for item, part in zip(in_order(value), parts, strict=False):
            _check(machine, item, part)


def _arguments(machine: Interpreter, call: Call) -> CallArguments:
    values, named = list[Value](), {}
    check_constraints(machine, call.given, call.formals)
    for how, name in passed(call.formals, call.given):
        made = _made(machine, call.given[name])
        if how in ("", "*"):
            values += made if how else [made]
        elif how == "**":
            raise Unsupported("`**` in a constructor")
        else:
            named[how] = made
    return CallArguments(values, named)


class Place(NamedTuple):
    """A part of a recipe. `put` gives the whole recipe with another value there."""

    value: Value
    shape: Shape
    put: Callable[[Value], Value]


def places(value: Value, shape: Shape, put: Callable[[Value], Value] = lambda new: new) -> Iterator[Place]:
    """A recipe and each of its parts, outermost first."""
    shape, kind = _fitting(shape, value), type(value)
    yield Place(value, shape, put)
    if kind is Built:
        for n, call in enumerate(value.calls):

            def with_given(given: Given, n: int = n, call: Call = call) -> Value:
                return put(replace(value, calls=_with(value.calls, n, replace(call, given=given))))

            yield from places_in(call.given, call.formals, with_given)
    elif kind in COLLECTIONS or kind is dict:
        items = in_order(value)
        for n, item in enumerate(items):
            part = (
                shape.parts[n]
                if shape.kind == "record" and len(shape.parts) == len(items)
                else item_shape(shape)
            )
            yield from places(item, part, lambda new, n=n: put(collected(kind, _with(items, n, new))))  # type: ignore[misc]


def places_in(
    given: Given, formals: Sequence[Formal], put: Callable[[Given], Value] = lambda new: new
) -> Iterator[Place]:
    for formal in formals:
        if formal.name in given:

            def put_here(new: Value, name: str = formal.name) -> Value:
                return put({**given, name: new})

            yield from places(given[formal.name], formal.shape, put_here)


def in_order(value: Value) -> tuple[Value, ...]:
    """The items of a container, in an order that is the same in every process."""
    if isinstance(value, set | frozenset):
        return tuple(sorted(value, key=lambda item: (item if type(item) is int else 0, repr(item))))
    return tuple(value.items() if isinstance(value, dict) else value)


def _with(items: tuple[Value, ...], position: int, new: Value) -> tuple[Value, ...]:
    return (*items[:position], new, *items[position + 1 :])


def _fitting(shape: Shape, value: Value) -> Shape:
    """The part of a shape that a value belongs to."""
    if shape.kind == "refined":
        return _fitting(shape.parts[0], value)
    if shape.kind != "union":
        return shape
    options = [_fitting(part, value) for part in shape.parts]
    is_container = isinstance(value, (*COLLECTIONS, dict))
    like = [part for part in options if part.kind == type(value).__name__ or (is_container and part.parts)]
    return like[0] if like else shape


def suits(value: Value, shape: Shape) -> bool:
    """Whether a recipe is of a shape."""
    kind = type(value)
    if shape.kind in ("union", "refined"):
        return any(suits(value, part) for part in shape.parts)
    if shape.kind == "object":
        return kind in (Built, Named) and value.cls is not None and shape.value in value.cls.ancestors
    if shape.kind == "record":
        return kind is tuple and len(value) == len(shape.parts) and all(map(suits, value, shape.parts))
    if shape.parts:
        return kind is type(container(shape, ())) and all(
            suits(x, item_shape(shape)) for x in in_order(value)
        )
    if shape.kind in ("literal", "none"):
        return kind is type(shape.value) and value == shape.value
    return shape.kind in ("opaque", kind.__name__) or (shape.kind, kind) in (("float", int), ("int", bool))


def item_shape(shape: Shape) -> Shape:
    return (
        Shape("record", shape.parts)
        if shape.kind in ("dict", "mapping")
        else shape.parts[0]
        if shape.parts
        else OPAQUE
    )


def collected(kind: type, items: Sequence[Value]) -> Value:
    try:
        return kind(items)
    except TypeError:  # The annotation asks for keys that cannot be hashed, so only an empty one fits.
        return kind()


def container(shape: Shape, items: Sequence[Value]) -> Value:
    kinds = {
        "tuple": tuple,
        "set": set,
        "frozenset": frozenset,
        "dict": dict,
        "mapping": dict,
        "deque": deque,
    }
    return collected(kinds.get(shape.kind, list), items)


def is_extreme(given: Given) -> bool:
    """Whether an argument holds an absurdly large or small number, or is absurdly long."""

    def is_absurd(value: Value) -> bool:
        if type(value) is float:
            return math.isfinite(value) and value != 0 and not 1e-15 < abs(value) < 1e15
        return (
            abs(value) > EXACT
            if type(value) is int
            else type(value) is str and len(value) > _LONGEST_ORDINARY
        )

    parts = itertools.chain.from_iterable(places(value, OPAQUE) for value in given.values())
    return any(is_absurd(place.value) for place in parts)
