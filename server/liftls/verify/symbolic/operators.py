"""Python's operators on symbolic values."""

from __future__ import annotations

from collections.abc import Sequence

from liftls.data.jobs import Class, Job, Library
from liftls.syntax import nodes
from liftls.verify.interpreter.concrete import COMPARISONS, Concrete
from liftls.verify.interpreter.interpreter import Interpreter
from liftls.verify.interpreter.library import DATA_TYPES
from liftls.verify.interpreter.machine import (
    ABSENT,
    CallArguments,
    Raised,
    Routine,
    Unsupported,
    Value,
)
from liftls.verify.interpreter.members import look_up
from liftls.verify.smt.terms import FALSE, TRUE, Term, any_of, term
from liftls.verify.symbolic import (
    containers,
    functions,
    numbers,
    regexes,
    sequences,
    strings,
    tables,
)
from liftls.verify.symbolic.heap import Heap
from liftls.verify.symbolic.objects import Objects
from liftls.verify.symbolic.paths import Path
from liftls.verify.symbolic.rows import changed_rows, row_of
from liftls.verify.symbolic.values import (
    Box,
    Int,
    Number,
    Opaque,
    Real,
    Ref,
    Seq,
    boolean,
    is_plain,
    lifted,
    listed,
)

OBJECTS = Ref | Opaque

MUTABLE = ("list", "dict", "set", "deque")

_ABSTRACT = {
    "collections.abc.Sequence": ("str", "bytes", "list", "tuple", "range", "deque", "sequence"),
    "collections.abc.Mapping": ("dict",),
    "collections.deque": ("deque",),
}


class Operators:
    path: Path
    machine: Interpreter
    _job: Job
    _heap: Heap
    _objects: Objects

    def truth(self, value: Value) -> bool:
        return bool(value) if is_plain(value) else self.path.branch(self._objects.truth(value))

    def unary(self, op: str, value: Value) -> Value:
        if is_plain(value):
            return Concrete().unary(op, value)
        if op == "not":
            return boolean(~self._objects.truth(value))
        if isinstance(value, Number):
            return numbers.unary(op, value)
        if isinstance(value, Opaque):
            return self._objects.operation(value)
        found = self.machine.special(value, {"-": "__neg__", "+": "__pos__", "~": "__invert__"}[op])
        if found is ABSENT and not isinstance(value, Ref):
            raise Raised(TypeError)
        return self.unary(op, self._objects.payload(value)) if found is ABSENT else found

    def binary(self, op: str, left: Value, right: Value, in_place: bool = False) -> Value:
        if is_plain(left) and is_plain(right):
            return Concrete().binary(op, left, right)
        if op == "%" and isinstance(left, str) and isinstance(right, Opaque) and left.count("%") == 1:
            return strings.interpolated(self.path, left.replace("%d", "%s"), right)
        if isinstance(left, OBJECTS) or isinstance(right, OBJECTS):
            return self._objects.binary(op, left, right, in_place)
        a, b = lifted(left), lifted(right)
        if isinstance(a, Number) and isinstance(b, Number):
            return numbers.binary(self.path, op, a, b)
        if op == "*" and isinstance(b, Seq):
            a, b, in_place = b, a, False
        if isinstance(a, Number | None) and isinstance(b, Number | None):
            raise Raised(TypeError)
        if op == "%" and isinstance(left, str):
            return strings.interpolated(self.path, left, right)
        kinds = (getattr(a, "kind", ""), getattr(b, "kind", ""))
        if op in "|&-" and kinds[0] in tables.SETS and kinds[1] in tables.SETS:
            result = tables.combined(self.path, op, a, right)
        elif kinds[0] not in ("str", "bytes", "list", "tuple"):
            raise Unsupported(f"`{op}` on such values")
        elif op == "+" and (kinds[0] == kinds[1] or (in_place and kinds[0] == "list" and kinds[1])):
            result = sequences.joined(a, b if kinds[0] == kinds[1] else containers.iterated(self.path, right))
        elif op == "*" and isinstance(b, Int):
            result = sequences.repeated(a, b.value)
        else:
            raise Unsupported(f"`{op}` on such values")
        if a.kind in MUTABLE and in_place:
            self._put_in(left, [right])
            containers.change(self.path, left, result)
            return left
        return self._made(result)

    def _made(self, items: Seq) -> Value:
        return Box(self.path, items) if items.kind in MUTABLE else items

    def compare(self, op: str, left: Value, right: Value) -> Value:
        if is_plain(left) and is_plain(right):
            return Concrete().compare(op, left, right)
        if op in COMPARISONS and (isinstance(left, OBJECTS) or isinstance(right, OBJECTS)):
            return (self._objects.compared if op in ("==", "!=") else self._objects.ordered)(op, left, right)
        opposite = {"!=": "==", "is not": "is", "not in": "in"}.get(op)
        holds = self._test(opposite or op, left, right)
        return boolean(~holds if opposite else holds)

    def _test(self, op: str, left: Value, right: Value) -> Term:
        if op == "is":
            return self._is(right, left) if isinstance(left, bool | None) else self._is(left, right)
        if op == "==":
            are_tables = all(getattr(lifted(side), "kind", "") == "dict" for side in (left, right))
            if are_tables and Library("collections.OrderedDict") in self._job.meanings.values():
                raise Unsupported("`==` between dictionaries that may be ordered")
            return sequences.equal(self.path, left, right)
        if op == "in":
            if isinstance(right, OBJECTS):
                return self._objects.contains(right, left)
            if not isinstance(items := lifted(right), Seq):
                raise Raised(TypeError)
            if items.kind == "iterator":
                raise Unsupported("`in` on an iterator")
            if isinstance(left, Opaque) and items.kind in ("str", "sequence"):
                return self._objects.contains(left, right)
            return sequences.contains(self.path, items, left)
        pair = (left, right) if op[0] == "<" else (right, left)
        return functions.precedes(self.path, op.replace(">", "<"), *pair)

    def _is(self, value: Value, other: Value) -> Term:
        if not all(is_plain(side) or isinstance(side, Number | Seq | Box) for side in (value, other)):
            return self._objects.identical(value, other)
        if other is None:
            return term(value is None)
        if isinstance(value, Box) and isinstance(other, Box):
            return self._heap.identical(value, other)
        if value is other and isinstance(value, Number | Seq):
            return TRUE
        if all(isinstance(side, Int) and side.is_bool is TRUE for side in (value, other)):
            return value.value.eq(other.value)  # type: ignore[no-any-return]
        if isinstance(other, bool) and isinstance(number := lifted(value), Int | Seq):
            return number.is_bool & number.value.eq(int(other)) if isinstance(number, Int) else FALSE
        if all(
            isinstance(lifted(side), Number | Seq) and not isinstance(side, Box) for side in (value, other)
        ):
            are_ints = isinstance(lifted(value), Int) and isinstance(lifted(other), Int)
            return self.path.fresh("Bool") & (
                lifted(value).value.eq(lifted(other).value) if are_ints else TRUE
            )
        raise Unsupported("`is` between such values")

    def index(self, holder: Value, index: Value) -> Value:
        path, bounds = self.path, (index.start, index.stop, index.step) if type(index) is slice else (index,)
        if is_plain(holder) and all(map(is_plain, bounds)):
            return Concrete().index(holder, index)
        if isinstance(holder, Ref):
            if (found := self.machine.special(holder, "__getitem__", index)) is not ABSENT:
                return found
            if any(look_up(self._job, cls, "__missing__") for cls in holder.classes):
                raise Unsupported("`__missing__`")
            return self.index(self._objects.payload(holder), index)
        if isinstance(holder, regexes.Match):
            return regexes.group(path, holder, index)
        items = lifted(holder)
        if isinstance(items, Seq) and items.kind == "dict" and type(index) is not slice:
            return tables.value_of(path, holder, index)
        if any(isinstance(operand, Opaque) for operand in (holder, *bounds)):
            self._heap.expose(getattr(items, "known", None) or ())
            return self._objects.operation(holder, *bounds, name=f"[{len(bounds)}]")
        if type(index) is slice:
            if not isinstance(items, Seq) or items.kind not in sequences.INDEXED or items.kind == "deque":
                raise Unsupported("a slice of such a value")
            return self._made(sequences.sliced(path, items, *bounds))
        if not isinstance(items, Seq) or items.kind not in sequences.INDEXED:
            raise Raised(TypeError)
        item = sequences.at(path, items, sequences.position(path, items, index))
        return listed("str", [item]) if items.kind == "str" else item

    def subscript(self, node: nodes.Subscript, holder: Value, index: Value) -> Value:
        item, job = self.index(holder, index), self._job
        if ("rows", job.key) not in job.memo:
            job.memo["rows", job.key] = changed_rows(job.function) if job.has_contracts else set()
        if node not in job.memo["rows", job.key] or self.machine.depth:
            return item
        return row_of(self.path, holder, index, item, nodes.dotted(node.value) or "")

    def store(self, holder: Value, index: Value, value: Value) -> None:
        if isinstance(holder, OBJECTS):
            self._change_object(holder, "__setitem__", index, value)
            return
        path, items = self.path, lifted(holder)
        if isinstance(index, Opaque) and getattr(items, "kind", "") == "list":
            self._objects.container_change(f"an assignment at {index.why}", [holder, value])
            return
        if not isinstance(items, Seq) or items.kind not in ("list", "deque", "dict") or type(index) is slice:
            raise Unsupported("this assignment to an item")
        if items.kind == "dict":
            changed = tables.with_entry(path, items, index, value)
        else:
            changed = sequences.replaced(items, sequences.position(path, items, index), value)
        self._put_in(holder, [value])
        containers.change(path, holder, changed)

    def _put_in(self, holder: Value, values: Sequence[Value]) -> None:
        if isinstance(holder, Box) and holder in self._heap.origins:
            self._heap.expose(values)

    def delete(self, holder: Value, index: Value) -> None:
        if isinstance(holder, OBJECTS):
            self._change_object(holder, "__delitem__", index)
        elif getattr(lifted(holder), "kind", "") == "list" and type(index) is not slice:
            place = sequences.position(self.path, items := lifted(holder), index)
            containers.change(self.path, holder, containers.without(items, place))
        elif getattr(lifted(holder), "kind", "") == "dict" and type(index) is not slice:
            self._heap.domain.method(holder, "pop", CallArguments([index]))
        elif getattr(lifted(holder), "kind", "") == "list" and index.step is None:
            items = lifted(holder)
            gone = sequences.sliced(self.path, items, index.start, index.stop, None).length
            start = sequences.sliced(self.path, items, None, index.start or 0, None)
            rest = sequences.stretch(items, start.length + gone, items.length - start.length - gone)
            containers.change(self.path, holder, sequences.joined(start, rest))
        else:
            raise Unsupported("this use of `del`")

    def _change_object(self, holder: Ref | Opaque, name: str, *values: Value) -> None:
        if isinstance(holder, Opaque) or self.machine.special(holder, name, *values) is ABSENT:
            self._heap.domain.method(holder, name, CallArguments(values))

    def display(self, kind: str, items: Sequence[Value]) -> Value:
        if kind in ("set", "frozenset"):
            return self._made(tables.distinct(self.path, listed("tuple", items), kind))
        return self._made(
            tables.dictionary(self.path, listed("tuple", items)) if kind == "dict" else listed(kind, items)
        )

    def formatted(self, value: Value, conversion: str, spec: str) -> Value:
        if is_plain(value):
            return Concrete().formatted(value, conversion, spec)
        if not isinstance(value, Number) and (
            conversion not in ("", "s") or spec or getattr(value, "kind", "") != "str"
        ):
            return self._objects.printed(value, conversion, spec)
        if conversion and spec:
            raise Unsupported(f"the conversion `!{conversion}`")
        return strings.printed(self.path, value, spec)

    def is_instance(self, value: Value, classes: Sequence[str | Class]) -> Value:
        if isinstance(value, OBJECTS):
            return boolean(self._objects.is_instance(value, classes))
        names = [cls for cls in classes if isinstance(cls, str)]
        if not is_plain(value) and any(isinstance(cls, Class) and cls.base for cls in classes):
            raise Unsupported("`isinstance` with a subclass of a built-in type")
        is_protocol = any(isinstance(cls, Class) and "typing.Protocol" in cls.ancestors for cls in classes)
        if is_protocol or not all(
            name.startswith(("builtins.", "types.None")) or name in _ABSTRACT for name in names
        ):
            raise Unsupported("`isinstance` with this class")
        match value := lifted(value):
            case Int():
                tests = {"int": TRUE, "bool": value.is_bool}
            case Real():
                is_bool = value.is_int & value.value.within(0, 1) & self.path.fresh("Bool")
                tests = {"int": value.is_int, "float": ~value.is_int, "bool": is_bool}
            case Seq(kind="sequence") if {"list", "tuple", "str", "bytes"} & {
                name.rpartition(".")[2] for name in names
            }:
                return boolean(self.path.fresh("Bool"))
            case Seq():
                tests = {value.kind: TRUE} | {
                    name: TRUE for name, kinds in _ABSTRACT.items() if value.kind in kinds
                }
            case Routine() if all(name in DATA_TYPES for name in names):
                return False
            case None | slice():
                tests = {"types.NoneType" if value is None else "slice": TRUE}
            case _:
                raise Unsupported("`isinstance` on such a value")
        return boolean(
            any_of((tests | {"object": TRUE}).get(name.removeprefix("builtins."), FALSE) for name in names)
        )
