"""Make a symbolic value that stands for all values of a shape."""

from __future__ import annotations

import sys
from dataclasses import replace
from fractions import Fraction

from liftls.data.jobs import Shape
from liftls.verify.interpreter.machine import EXACT, Unsupported, Value
from liftls.verify.smt.terms import TRUE, Term, choose
from liftls.verify.symbolic import keys
from liftls.verify.symbolic.paths import Path
from liftls.verify.symbolic.values import (
    Int,
    Opaque,
    Real,
    Ref,
    Seq,
    lifted,
    listed,
    merged,
    moved,
    sample,
    settled,
)

LARGEST_FLOAT = Fraction(sys.float_info.max)


def unknown(path: Path, shape: Shape, why: str = "a value") -> Value:
    """A fresh value of a shape, which need not meet constraints or invariants. `why` names it.

    The extra kind `number` is a float or an integer of any size, `instances` an object of some classes, and
    `unknown` an opaque value that a loop has made.
    """
    match shape.kind:
        case "none" | "literal":
            return shape.value
        case "union":
            options = shape.parts
            return unknown(
                path,
                next((option for option in options[:-1] if path.branch(path.fresh("Bool"))), options[-1]),
                why,
            )
        case "bool":
            truth = path.fresh("Bool")
            return Int(choose(truth, 1, 0), TRUE, truth)
        case "int":
            number = Int(path.fresh("Int"), path.fresh("Bool"))
            path.assume(number.is_bool.implies(number.value.within(0, 1)))
            return number
        case "float" | "number":
            return _real(path, shape.kind == "float")
        case "record":
            return listed("tuple", [unknown(path, part, why) for part in shape.parts])
        case "str":
            return text(path)
        case "bytes":
            size, byte = length(path), path.function("Int")
            path.axiom(lambda index: byte(index).within(0, 255))
            return Seq("bytes", size, lambda index: Int(byte(index)))
        case "list" | "tuple" | "sequence" | "set" | "frozenset" | "dict" | "mapping" | "deque":
            return _items(path, shape._replace(kind="dict") if shape.kind == "mapping" else shape, why)
        case "refined":
            return unknown(path, shape.parts[0], why)
        case "object" | "instances":
            return path.heap.some_object(shape, why)
        case "opaque" | "unknown" | "global":
            return Opaque(path.fresh("Int"), shape.value if shape.kind == "unknown" else why)
        case "iterable" | "iterator":
            return Opaque(path.fresh("Int"), why, item=shape.parts[0])
    raise Unsupported("a value of this type")


def _real(path: Path, fits: bool) -> Real:
    number = Real(path.fresh("Real"), path.fresh("Bool"), path.fresh("Bool"), path.fresh("Bool"), fits)
    size = abs(number.value)
    path.assume(
        number.is_inf.implies(~number.is_nan & size.eq(1)),
        number.is_int.implies(number.is_finite & (size.eq(0) | (size >= 1))),
        choose(number.is_int, size <= EXACT if fits else TRUE, size <= LARGEST_FLOAT),
    )
    return number


def length(path: Path) -> Term:
    found = path.fresh("Int")
    path.assume(found.within(0, 2**63 - 1))
    return found


def text(path: Path) -> Seq:
    found = keys.text_with(path, path.fresh("Int"))
    path.assume(found.length.within(0, 2**63 - 1))
    path.axiom(lambda index: found.get(index).value.within(0, sys.maxunicode))
    return found


def _items(path: Path, shape: Shape, why: str) -> Seq:
    size = length(path)
    part = Shape("record", shape.parts) if shape.kind == "dict" else shape.parts[0]
    try:
        variable, branches = path.survey(size, lambda _: settled(unknown(path, part, f"the items of {why}")))
        item = branches[-1].outcome
        for condition, other in branches[:-1]:
            item = merged(condition, other, item)
    except (Unsupported, IndexError):

        def refuse(index: Term) -> Value:
            raise Unsupported("items of this type")

        return Seq(shape.kind, size, refuse)
    items = Seq(shape.kind, size, lambda index: moved(item, variable, index))
    return (
        replace(items, place=keys.places(path, items))
        if shape.kind in ("dict", "set", "frozenset")
        else items
    )


def shape_of(value: Value, is_item: bool = False) -> Shape:
    """The narrowest shape with this value in it. An empty list has no parts."""
    match value := lifted(value):
        case None:
            return Shape("none")
        case Int():
            return Shape("bool" if value.is_bool is TRUE else "int")
        case Real():
            return Shape("number")
        case Seq(kind="str" | "bytes"):
            return Shape(value.kind)
        case Ref(past=None):
            return Shape("instances", (), frozenset(cls.key for cls in value.classes))
        case Opaque():
            return Shape("unknown", (), value.why)
        case Seq(kind="tuple", known=tuple(items)):
            return Shape("record", tuple(shape_of(item, True) for item in items))
        case Seq(kind="list" | "dict" | "set" | "deque") if not is_item or value.known != ():
            item = None if value.known == () else shape_of(sample(value), True)
            return Shape(value.kind, () if item is None else item.parts if value.kind == "dict" else (item,))
    return Shape("opaque")


def widened(a: Shape, b: Shape) -> Shape:
    """The join of two shapes."""
    if "opaque" in (a.kind, b.kind):
        return Shape("opaque")
    if "none" in (a.kind, b.kind) or "union" in (a.kind, b.kind):
        rest = [side.parts[1] if side.kind == "union" else side for side in (a, b) if side.kind != "none"]
        inner = widened(rest[0], rest[-1]) if rest else None
        return (
            a
            if inner is None
            else inner
            if inner.kind == "opaque"
            else Shape("union", (Shape("none"), inner))
        )
    if a.kind == b.kind == "instances":
        return a._replace(value=a.value | b.value)
    if "unknown" in (a.kind, b.kind):
        return Shape("opaque") if a.parts or b.parts else a if a.kind == "unknown" else b
    order = ("bool", "int", "number")
    if a.kind in order and b.kind in order:
        return max(a, b, key=lambda side: order.index(side.kind))
    if a.kind == b.kind and a.kind != "record" and not (a.parts and b.parts):
        return a if a.parts else b
    if a.kind == b.kind and len(a.parts) == len(b.parts):
        return Shape(a.kind, tuple(map(widened, a.parts, b.parts)))
    return Shape("opaque")
