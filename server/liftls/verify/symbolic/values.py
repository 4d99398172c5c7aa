"""Symbolic values. A number, string or `None` that is the same in every run stays a plain value."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from liftls.data.jobs import Class, Shape
from liftls.verify.interpreter.machine import EXACT, Frame, Routine, Unsupported, Value
from liftls.verify.smt.terms import FALSE, TRUE, Term, choose, term
from liftls.verify.symbolic.paths import Path


@dataclass(frozen=True, slots=True, eq=False)
class Int:
    """An integer or a bool. `truth`, if given, is a simpler term for its being non-zero."""

    value: Term
    is_bool: Term = FALSE
    truth: Term | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Real:
    """A float, or where `is_int` holds, an integer in a float's place.

    An infinity takes its sign from `value`. If it `fits`, the integer is at most `EXACT` in size.
    """

    value: Term
    is_nan: Term = FALSE
    is_inf: Term = FALSE
    is_int: Term = FALSE
    fits: bool = True
    is_rounded: bool = False

    @property
    def is_finite(self) -> Term:
        return ~self.is_nan & ~self.is_inf


@dataclass(frozen=True, slots=True, eq=False)
class Seq:
    """An immutable sequence: code points for a `str`, pairs for a `dict`.

    `get` uses no path, and means nothing out of range. `known` has the items if their number is
    fixed. `members` has the same items in a simpler form, perhaps repeated or in another order.
    """

    kind: str
    length: Term
    get: Callable[[Term], Value]
    known: tuple[Value, ...] | None = None
    members: Seq | None = None
    # Where parts were joined, and so where a substring is likely to start.
    seams: tuple[Term, ...] = ()
    # A sequence with the same sum, in a form that is easier for the solver.
    addends: Seq | None = None
    # For a text: a number that just the equal texts share.
    identity: Term | None = None
    # For a dictionary: the position of the key with some code, or -1. For a set, only the sign counts.
    place: Callable[[Term], Term] | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Past:
    """The heap at some moment: the assignments until then, and what the shared containers held."""

    writes: tuple[Any, ...]
    contents: Mapping[Box, Seq]
    # Those that had changed by then.
    changed: tuple[Box, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Ref:
    """An object of one of some classes, by its address. Objects that exist on entry have none below zero.

    One with a `past` has the fields that it had then. `serial` is the age of a new one.
    """

    address: Term
    classes: tuple[Class, ...]
    past: Past | None = None
    serial: int = -1


@dataclass(frozen=True, slots=True, eq=False)
class Opaque:
    """A value of which nothing is known but its address. `why` names where it comes from.

    One that `is_library` holds no object of the project. `item` is the shape of what iterating gives.
    """

    address: Term
    why: str
    is_library: bool = False
    item: Shape | None = None


class Box:
    """A mutable object with an identity: a list, a dictionary, a set or an iterator."""

    def __init__(self, path: Path, items: Seq, sources: Sequence[tuple[Box, Seq]] = ()) -> None:
        self.items, self.serial, self.path = items, path.serial, path
        # For an iterator: the lists that it reads, as they were when it was made.
        self.sources = sources
        # What makes the missing values of a `defaultdict`.
        self.factory: Value = None
        self.is_used_up = False
        path.serial += 1

    def change(self, path: Path, items: Seq) -> None:
        if self.is_used_up:
            raise Unsupported("an iterator that is used twice")
        for box in (self, *path.heap.aliases_of(self)):
            if box in path.frozen:
                raise Unsupported("a change to a container that may be an item of another")
            for watch in path.watchers:
                watch(box)
            box.items = items if box is self else retyped(items, box.items.kind)


Number = Int | Real

NONE_ADDRESS = term(-1)


def boolean(test: Term) -> Value:
    return Int(choose(test, 1, 0), TRUE, test) if test.known is None else bool(test.known)


def integer(value: Term) -> Value:
    return Int(value) if value.known is None else value.known


def is_plain(value: Value) -> bool:
    return value is None or isinstance(value, int | float | str)


def lifted(value: Value) -> Value:
    """The symbolic form of anything but `None`."""
    match value:
        case int():
            return Int(term(int(value)), term(isinstance(value, bool)))
        case float() if math.isfinite(value):
            return Real(term(Fraction(value)))
        case float():
            return Real(
                term(Fraction(-1 if value < 0 else 1)), term(math.isnan(value)), term(math.isinf(value))
            )
        case str():
            return listed("str", [ord(char) for char in value])
        case Box():
            if value.items.kind in ("keys", "view") and any(
                box.items is not was for box, was in value.sources
            ):
                raise Unsupported("a view of a dictionary that has changed")
            return value.items
    return value


def as_real(number: Number) -> Real:
    if isinstance(number, Real):
        return number
    fits = number.is_bool is TRUE or (
        number.value.known is not None and -EXACT <= number.value.known <= EXACT
    )
    return Real(number.value.real(), is_int=TRUE, fits=fits)


def settled(value: Value) -> Value:
    """The symbolic form of a value that becomes part of a formula. A list is frozen from then on."""
    if isinstance(value, Box):
        if value.items.kind == "iterator":
            raise Unsupported("an iterator as an item")
        value.path.frozen |= {value, *(box for box, _ in value.sources)}
    return lifted(value)


def listed(kind: str, items: Sequence[Value]) -> Seq:
    def get(index: Term) -> Value:
        if index.known is not None and 0 <= index.known < len(items):
            return settled(items[int(index.known)])
        found = settled(items[-1] if items else 0)
        for n in reversed(range(len(items) - 1)):
            found = merged(index.eq(n), settled(items[n]), found)
        return found

    return Seq(kind, term(len(items)), get, tuple(items))


def merged(test: Term, a: Value, b: Value) -> Value:
    """`a if test else b`, for values of one kind."""
    if test.known is not None:
        return a if test.known else b
    a, b = settled(a), settled(b)
    if a is None and b is None:
        return None
    if isinstance(a, Int) and isinstance(b, Int):
        return Int(choose(test, a.value, b.value), choose(test, a.is_bool, b.is_bool))
    if isinstance(a, Number) and isinstance(b, Number):
        x, y = as_real(a), as_real(b)
        parts = zip(
            (x.value, x.is_nan, x.is_inf, x.is_int), (y.value, y.is_nan, y.is_inf, y.is_int), strict=True
        )
        value, is_nan, is_inf, is_int = (choose(test, *pair) for pair in parts)
        return Real(value, is_nan, is_inf, is_int, x.fits and y.fits)
    if isinstance(a, Ref) and isinstance(b, Ref) and a.past is b.past:
        return Ref(choose(test, a.address, b.address), tuple(dict.fromkeys(a.classes + b.classes)), a.past)
    if isinstance(a, Opaque) or isinstance(b, Opaque):
        return _merged_opaque(test, a, b)
    if not (isinstance(a, Seq) and isinstance(b, Seq) and a.kind == b.kind):
        raise Unsupported("items of different types")
    if a.known is not None and b.known is not None and len(a.known) == len(b.known):
        return listed(a.kind, [merged(test, x, y) for x, y in zip(a.known, b.known, strict=True)])
    first, second = (b if a.known == () else a), (a if b.known == () else b)
    return Seq(
        a.kind,
        choose(test, a.length, b.length),
        lambda index: merged(test, first.get(index), second.get(index)),
        identity=None if a.identity is None or b.identity is None else choose(test, a.identity, b.identity),
    )


def _merged_opaque(test: Term, a: Value, b: Value) -> Opaque:
    """Beside a value that is not known, a number or a text is known only by an address made from it."""
    known = a if isinstance(a, Opaque) else b

    def address(value: Value) -> Term:
        if isinstance(value, Opaque | Ref) or value is None:
            return NONE_ADDRESS if value is None else value.address
        if isinstance(value, Int):
            return Term(f"(address_of 0 {choose(value.is_bool, 1, 0).text} {value.value.text})", "Int")
        if isinstance(value, Seq) and value.identity is not None:
            return Term(f"(address_of 1 0 {value.identity.text})", "Int")
        raise Unsupported("items of different types")

    return Opaque(choose(test, address(a), address(b)), known.why)


def moved(value: Value, variable: Term, index: Term) -> Value:
    """Substitute `index` for `variable` throughout a value."""

    def put(formula: Term) -> Term:
        return formula.put(variable, index)

    match value:
        case Int():
            return Int(
                put(value.value), put(value.is_bool), None if value.truth is None else put(value.truth)
            )
        case Real():
            return Real(put(value.value), put(value.is_nan), put(value.is_inf), put(value.is_int), value.fits)
        case Seq(known=None):
            place = value.place
            return Seq(
                value.kind,
                put(value.length),
                lambda inner: moved(value.get(inner), variable, index),
                identity=None if value.identity is None else put(value.identity),
                place=None if place is None else lambda code: put(place(code)),
            )
        case Ref():
            return Ref(put(value.address), value.classes, value.past)
        case Opaque():
            return replace(value, address=put(value.address))
        case Routine(frame=Frame()) | Routine(receiver=Ref()):
            raise Unsupported("a function as an item")
        case Seq(known=tuple(items)):
            return listed(value.kind, [moved(settled(item), variable, index) for item in items])
        case _ if not (is_plain(value) or isinstance(value, Routine)):
            raise Unsupported("such a value as an item")
    return value


def signature(value: Value, depth: int = 0) -> str:
    """Text that two values share only if they are the same in every run."""
    match value := lifted(value):
        case Int():
            return f"int({value.value.text}, {value.is_bool.text})"
        case Real():
            return f"real({value.value.text}, {value.is_nan.text}, {value.is_inf.text}, {value.is_int.text})"
        case Seq(known=None):
            item = value.get(Term(f"?{depth}?", "Int"))
            return f"{value.kind}({value.length.text}: {signature(item, depth + 1)})"
        case Seq(known=tuple(items)):
            return f"{value.kind}[{', '.join(signature(item, depth) for item in items)}]"
        case Ref(past=Past() as past):
            return f"object({value.address.text}, {len(past.writes)})"
        case Ref() | Opaque():
            return f"object({value.address.text})"
        case None:
            return "none"
    raise Unsupported("such a value as an item")


def aged(value: Value, past: Past) -> Value:
    """A value as it was at some moment, which no later change affects."""
    match value := past.contents.get(value, value.items) if isinstance(value, Box) else value:
        case Ref(past=None) if value.classes[0].kind != "enum":
            return replace(value, past=past)
        case Seq(known=tuple(items)) if value.kind != "str":
            return listed(value.kind, [aged(item, past) for item in items])
        case Seq() if value.kind not in ("str", "bytes"):
            key = sample(value) if value.place else None
            # A copy of an object is another key.
            is_copied = isinstance(key.known[0] if key and value.kind == "dict" else key, Ref | Opaque)
            place = None if is_copied else value.place
            return replace(value, get=lambda index: aged(value.get(index), past), members=None, place=place)
        case Opaque():
            return replace(value, why=f"the old {value.why}")
    return value


def sample(items: Seq) -> Value:
    """An item at an arbitrary index, which shows the type of them all."""
    return items.get(Term("?", "Int"))


def retyped(items: Seq, kind: str) -> Seq:
    return replace(
        items, kind=kind, place=items.place if kind in ("dict", "set", "frozenset", "keys") else None
    )
