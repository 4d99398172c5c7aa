"""Read arguments back from a model of the solver. Only a trial can confirm them."""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping

from liftls.data.jobs import Job, Shape
from liftls.verify.interpreter.machine import Unreadable, Unsupported, Value
from liftls.verify.interpreter.members import is_factory
from liftls.verify.shapes.declared import ANYTHING
from liftls.verify.smt.solver import Assignment
from liftls.verify.smt.terms import TRUE, Term
from liftls.verify.symbolic.heap import Heap
from liftls.verify.symbolic.kinds import made_by
from liftls.verify.symbolic.unknowns import LARGEST_FLOAT
from liftls.verify.symbolic.values import Box, Int, Opaque, Real, Ref, Seq, lifted
from liftls.verify.trials.recipes import (
    Built,
    Call,
    Given,
    Named,
    Same,
    State,
    constructor_of,
    container,
    item_shape,
)

_LONGEST = 300
_DEEPEST = 4


class ExampleReader:
    def __init__(self, job: Job, heap: Heap, model: Assignment) -> None:
        self._job, self._heap, self._model = job, heap, model

    def arguments(
        self, values: Mapping[str, Value], before: Mapping[str, Value], shapes: Mapping[str, Shape]
    ) -> Given:
        """`before` has each argument as it was passed. Raises `Unsupported` if one is too large."""
        found: Given = {}
        for name, value in values.items():
            earlier = next((other for other in found if self._is_same(value, values[other])), None)
            found[name] = Same(earlier) if earlier else self._value(before[name], shapes[name], 0)
        return found

    def _is_same(self, a: Value, b: Value) -> bool:
        if isinstance(a, Ref) and isinstance(b, Ref) and a.classes[0].kind != "enum":
            return bool(self._model.value(a.address) == self._model.value(b.address))
        return any({id(a), id(b)} == set(map(id, pair)) for pair in self._heap.linked)

    def _value(self, value: Value, shape: Shape, depth: int) -> Value:
        model, job = self._model, self._job
        if shape.kind in ("union", "refined"):
            options = [part for part in shape.parts if part.kind != "none"]
            return value and self._value(value, options[0] if len(options) == 1 else Shape("opaque"), depth)
        cls = job.classes.get(shape.value) if shape.kind == "object" else None
        if cls and is_factory(job, cls) and (formals := constructor_of(job, cls)):
            made = self._value(value, made_by(job, cls), depth)
            parts = made if len(formals) > 1 and type(made) is tuple else [made]
            return Built(
                cls, (Call(cls.name, formals, dict(zip((f.name for f in formals), parts, strict=False))),)
            )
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
                return self._value(value.items, shape, depth)
            case Seq():
                return self._items(value, shape, depth)
            case Ref():
                return self._object(value, depth)
            case Opaque():
                return 0 if shape == ANYTHING else Unreadable(f"the type of {value.why}")
        return value

    def _items(self, items: Seq, shape: Shape, depth: int) -> Value:
        size = self._model.value(items.length)
        if size > _LONGEST:
            raise Unsupported("an example this long")
        values = (
            items.known
            if items.known is not None
            else [items.get(Term(str(n), "Int", n)) for n in range(size)]
        )
        if items.kind in ("str", "bytes"):
            points = self._model.values([lifted(value).value for value in values])
            if items.kind == "bytes":
                return bytes(point % 256 for point in points)
            return "".join(chr(point) if 0 <= point <= sys.maxunicode else "a" for point in points)
        shapes = shape.parts if shape.kind == "record" else [item_shape(shape)] * size
        return container(
            Shape(items.kind), [self._value(*pair, depth) for pair in zip(values, shapes, strict=False)]
        )

    def _object(self, ref: Ref, depth: int) -> Value:
        heap, model = self._heap, self._model
        cls = next((cls for cls in ref.classes if model.value(heap.has_class(ref, [cls]))), ref.classes[0])
        if cls.kind == "enum":
            members, address = heap.members(cls), model.value(ref.address)
            name = next((name for name, member in members.items() if member.address.known == address), None)
            return Named(cls.key.path, name or next(iter(members)), cls)
        seen = heap.seen.get(ref.address.text, {}) if depth < _DEEPEST else {}
        shapes = {name: cls.fields[name].shape if name in cls.fields else cls.payload for name in seen}
        return State(cls, {name: self._value(value, shapes[name], depth + 1) for name, value in seen.items()})
