"""Make a symbolic value that stands for all values of a shape, and read one back from a model."""

from __future__ import annotations

import math
import sys
from fractions import Fraction

from liftls.data.jobs import Shape
from liftls.verify.interpreter.machine import EXACT, Unsupported, Value
from liftls.verify.smt.solver import Assignment
from liftls.verify.smt.terms import TRUE, Term, choose
from liftls.verify.symbolic.paths import Path
from liftls.verify.symbolic.values import Box, Int, Real, Seq, lifted, listed, merged, moved, sample, settled

LARGEST_FLOAT = Fraction(sys.float_info.max)
_LONGEST_EXAMPLE = 300


def unknown(path: Path, shape: Shape) -> Value:
    """A fresh value of a shape. The extra kind `number` is a float, or an integer of any size."""
    match shape.kind:
        case "none" | "literal":
            return shape.value
        case "union":
            options = shape.parts
            return unknown(
                path,
                next((option for option in options[:-1] if path.branch(path.fresh("Bool"))), options[-1]),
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
            return listed("tuple", [unknown(path, part) for part in shape.parts])
        case "str":
            return text(path)
        case "list" | "tuple" | "sequence" | "set" | "dict":
            return _items(path, shape)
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
    size, point = length(path), path.function("Int")
    path.axiom(lambda index: point(index).within(0, sys.maxunicode))
    return Seq("str", size, lambda index: Int(point(index)))


def _items(path: Path, shape: Shape) -> Seq:
    size = length(path)
    part = Shape("record", shape.parts) if shape.kind == "dict" else shape.parts[0]
    try:
        variable, branches = (
            path.survey(size, lambda _: settled(unknown(path, part))) if _is_uniform(part) else (size, [])
        )
        item = branches[-1].outcome
        for condition, other in branches[:-1]:
            item = merged(condition, other, item)
    except (Unsupported, IndexError):

        def refuse(index: Term) -> Value:
            raise Unsupported("items of this type")

        return Seq(shape.kind, size, refuse)
    return Seq(shape.kind, size, lambda index: moved(item, variable, index))


def _is_uniform(shape: Shape) -> bool:
    return shape.kind not in ("opaque", "iterable") and all(map(_is_uniform, shape.parts))


def shape_of(value: Value, is_item: bool = False) -> Shape:
    """The narrowest shape with this value in it. An empty list has no parts."""
    match value := lifted(value):
        case None:
            return Shape("none")
        case Int():
            return Shape("bool" if value.is_bool is TRUE else "int")
        case Real():
            return Shape("number")
        case Seq(kind="str"):
            return Shape("str")
        case Seq(kind="tuple", known=tuple(items)):
            return Shape("record", tuple(shape_of(item, True) for item in items))
        case Seq(kind="list" | "dict") if not is_item:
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
    order = ("bool", "int", "number")
    if a.kind in order and b.kind in order:
        return max(a, b, key=lambda side: order.index(side.kind))
    if a.kind == b.kind != "record" and not (a.parts and b.parts):
        return a if a.parts else b
    if a.kind == b.kind and len(a.parts) == len(b.parts):
        return Shape(a.kind, tuple(map(widened, a.parts, b.parts)))
    return Shape("opaque")


def example(model: Assignment, value: Value) -> Value:
    """The real value nearest to what a model gives. Raises `Unsupported` if that is too large."""
    match value:
        case Int():
            number, is_bool = model.values([value.value, value.is_bool])
            return bool(number) if is_bool and number in (0, 1) and value.is_bool is TRUE else number
        case Real():
            number, is_nan, is_inf = model.values([value.value, value.is_nan, value.is_inf])
            if is_nan or is_inf or abs(number) > LARGEST_FLOAT:
                return math.nan if is_nan else -math.inf if number < 0 else math.inf
            return float(number)
        case Box():
            return example(model, value.items)
        case Seq():
            size = model.value(value.length)
            if size > _LONGEST_EXAMPLE:
                raise Unsupported("an example this long")
            items = (
                value.known
                if value.known is not None
                else [value.get(Term(str(n), "Int", n)) for n in range(size)]
            )
            return _collected(value.kind, [example(model, item) for item in items])
    return value


def _collected(kind: str, items: list[Value]) -> Value:
    if kind == "str":
        return "".join(chr(point) if 0 <= point <= sys.maxunicode else "a" for point in items)
    try:
        return {"tuple": tuple, "set": set, "dict": dict}.get(kind, list)(items)
    except TypeError:
        raise Unsupported("a key that cannot be hashed") from None
