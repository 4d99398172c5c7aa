"""The symbolic domain: Python's operations on symbolic values, along one path."""

from __future__ import annotations

import re
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from liftls.data.jobs import Class, Condition, Constant, ErrorClass, Function, Job, Library, Shape
from liftls.syntax import nodes
from liftls.syntax.facts import RESULT
from liftls.verify.effects import effects_of
from liftls.verify.interpreter.concrete import COMPARISONS, Concrete
from liftls.verify.interpreter.facilities import Facility
from liftls.verify.interpreter.instances import Instance
from liftls.verify.interpreter.interpreter import Interpreter
from liftls.verify.interpreter.library import DATA_TYPES
from liftls.verify.interpreter.machine import (
    ABSENT,
    CallArguments,
    Frame,
    Raised,
    Routine,
    Step,
    Unmodelled,
    Unreadable,
    Unsupported,
    Value,
)
from liftls.verify.interpreter.members import look_up
from liftls.verify.smt.terms import FALSE, TRUE, Term, any_of, term
from liftls.verify.symbolic import (
    containers,
    fallback,
    functions,
    numbers,
    regexes,
    sequences,
    strings,
    tables,
)
from liftls.verify.symbolic.heap import Heap, reachable
from liftls.verify.symbolic.modular import call_by_contract, fits
from liftls.verify.symbolic.objects import Objects
from liftls.verify.symbolic.paths import Path
from liftls.verify.symbolic.rows import changed_rows, row_of
from liftls.verify.symbolic.values import (
    NONE_ADDRESS,
    Box,
    Int,
    Number,
    Opaque,
    Real,
    Ref,
    Seq,
    aged,
    boolean,
    is_plain,
    lifted,
    listed,
    retyped,
)

Rounds = Callable[[nodes.For | nodes.While, Frame, Seq | None], Generator[Value, None, None]]

_FEE = 60
_LAZY = ("range", "enumerate", "zip", "reversed", "set", "frozenset", "dict", "iter", "map", "filter", "hash")
_OBJECTS = Ref | Opaque
_MUTABLE = ("list", "dict", "set", "deque")
_ABSTRACT = {
    "collections.abc.Sequence": ("str", "bytes", "list", "tuple", "range", "deque", "sequence"),
    "collections.abc.Mapping": ("dict",),
    "collections.deque": ("deque",),
}


class Unrolled(Unsupported):
    """A loop or a recursion ran past the bound on unrolling."""


class Contracts(NamedTuple):
    """Which contracts stand in for calls: `hypotheses` for the function's own, and those of the `trusted`.

    With `prefers`, a trusted callee is never inlined, and nor are the `skipped` in any case.
    `result` is the shape that the function returns.
    """

    hypotheses: tuple[Condition, ...] | None = None
    result: Shape = Shape("opaque")
    trusts: Callable[[Function], bool] = lambda function: False
    prefers: bool = False
    skipped: frozenset[Function] = frozenset()


class Symbolic:
    """The symbolic `Domain`. It unrolls loops up to `bound` times, unless `summarise` is set."""

    def __init__(self, path: Path, job: Job, bound: int, contracts: Contracts) -> None:
        self.path, self.bound, self._job, self._contracts = path, bound, job, contracts
        self.summarise: Rounds | None = None
        path.heap = self._heap = Heap(path, job, self)
        path.heap.objects = self._objects = Objects(path)
        path.heap.machine = self.machine = Interpreter(job, self)
        # The callees with a contract that were inlined.
        self.inlined: set[Function] = set()
        self._summarised: list[Function] = []
        self._generators = 0

    def tick(self) -> None:
        self.path.solver.spend(_FEE)

    def truth(self, value: Value) -> bool:
        return bool(value) if is_plain(value) else self.path.branch(self._objects.truth(value))

    def adopt(self, constant: object) -> Value:
        if isinstance(constant, Instance) and constant.cls.kind == "enum":
            return self._heap.member(constant.cls, constant.fields["name"])
        if isinstance(constant, Instance) or type(constant) is object:
            # It is one of the job's constants, which stay alive, and are numbered as they are met.
            numbers = self._job.memo.setdefault("constants", {})
            number = numbers.setdefault(id(constant), (len(numbers), constant))[0]
            with self.path.depending_on([], f"constant {number}"):
                found = self.unknown(f"a constant `{type(constant).__name__}`")
            self.path.assume(~found.address.eq(NONE_ADDRESS))
            return found
        if type(constant) in (tuple, list, frozenset, set, dict):
            assert isinstance(constant, Iterable)
            items = sorted(constant, key=repr) if isinstance(constant, frozenset | set) else constant
            parts = [self.adopt(item) for item in (constant.items() if isinstance(constant, dict) else items)]
            if isinstance(constant, dict):
                return listed("dict", parts)
            return self.display(type(constant).__name__, parts)
        if type(constant) is bytes:
            return listed("bytes", list(constant))
        if type(constant) is range:
            return self.call("range", CallArguments([constant.start, constant.stop, constant.step]))
        if not (is_plain(constant) or isinstance(constant, re.Pattern | Routine | Facility)):
            raise Unsupported("a value of this type")
        return constant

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
        if isinstance(left, _OBJECTS) or isinstance(right, _OBJECTS):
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
        if a.kind in _MUTABLE and in_place:
            self._put_in(left, [right])
            containers.change(self.path, left, result)
            return left
        return self._made(result)

    def _made(self, items: Seq) -> Value:
        return Box(self.path, items) if items.kind in _MUTABLE else items

    def compare(self, op: str, left: Value, right: Value) -> Value:
        if is_plain(left) and is_plain(right):
            return Concrete().compare(op, left, right)
        if op in COMPARISONS and (isinstance(left, _OBJECTS) or isinstance(right, _OBJECTS)):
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
            if isinstance(right, _OBJECTS):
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
        if isinstance(holder, Opaque):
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

    def can_list(self, value: Value) -> bool:
        return not self.summarise or getattr(lifted(value), "known", None) is not None

    def store(self, holder: Value, index: Value, value: Value) -> None:
        if isinstance(holder, _OBJECTS):
            self._change_object(holder, "__setitem__", index, value)
            return
        path, items = self.path, lifted(holder)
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
        if isinstance(holder, _OBJECTS):
            self._change_object(holder, "__delitem__", index)
        elif getattr(lifted(holder), "kind", "") in ("list", "dict") and type(index) is not slice:
            self.method(holder, "pop", CallArguments([index]))
        else:
            raise Unsupported("this use of `del`")

    def _change_object(self, holder: Ref | Opaque, name: str, *values: Value) -> None:
        if isinstance(holder, Opaque) or self.machine.special(holder, name, *values) is ABSENT:
            self.method(holder, name, CallArguments(values))

    def display(self, kind: str, items: Sequence[Value]) -> Value:
        if kind in ("set", "frozenset"):
            return self._made(tables.distinct(self.path, listed("tuple", items), kind))
        return self._made(
            tables.dictionary(self.path, listed("tuple", items)) if kind == "dict" else listed(kind, items)
        )

    def items(self, value: Value) -> Iterator[Value]:
        value = self._source(value)
        read = containers.sources([value])
        for item in self._unrolled(containers.iterated(self.path, value)):
            yield item
            containers.check_unchanged(read)

    def _source(self, value: Value) -> Value:
        return self._objects.iterable(value) if isinstance(value, _OBJECTS) else value

    def _unrolled(self, items: Seq) -> Iterator[Value]:
        if items.known is not None:
            yield from items.known
            return
        for n in range(self.bound + 1):
            if not self.path.branch(items.length > n):
                return
            if n < self.bound:
                yield sequences.at(self.path, items, term(n))
        raise Unrolled("a loop")

    def unpack(self, value: Value, count: int) -> Sequence[Value]:
        if isinstance(value, Opaque):
            return [self._objects.operation(value) for _ in range(count)]
        items = containers.iterated(self.path, value)
        if not self.path.branch(items.length.eq(count)):
            raise Raised(ValueError)
        return [sequences.at(self.path, items, term(n)) for n in range(count)]

    def comprehend(self, kind: str, source: Value, step: Step, is_lazy: bool = False) -> Value:
        path = self.path
        items = containers.iterated(path, source)
        if items.known is not None or is_lazy:
            return self.flatten(
                kind, (value for is_kept, value in map(step, items.known or ()) if is_kept), is_lazy
            )
        made = sequences.comprehended(
            path, items, lambda item: self._exported(*step(item)), "list" if kind == "list" else "iterator"
        )
        return Box(
            path,
            tables.distinct(path, made)
            if kind == "set"
            else tables.dictionary(path, made)
            if kind == "dict"
            else made,
        )

    def _exported(self, is_kept: bool, value: Value) -> tuple[bool, Value]:
        self._heap.export([value])
        return is_kept, value

    def flatten(self, kind: str, items: Iterator[Value], is_lazy: bool) -> Value:
        if is_lazy:
            raise Unsupported("a generator that is not used at once")
        if kind != "generator":
            return self.display(kind, list(items))
        with self._eagerly():
            return Box(self.path, listed("iterator", list(items)))

    @contextmanager
    def _eagerly(self) -> Iterator[None]:
        """A context for code that Python runs on demand, and perhaps not to its end."""
        self._generators += 1
        try:
            with self.path.leaving_lists_alone():
                yield
        except Raised as raised:
            raise Unsupported(f"a possible `{raised.names[0]}` for some item") from None
        finally:
            self._generators -= 1

    def generator(self, items: Iterator[Value], frame: Frame) -> Value:
        function = self._job.function
        if frame.function is function and not self.machine.depth and self._contracts.hypotheses:
            is_named = any(RESULT in clause.text for clause in function.postconditions)
            if not (is_named or any(effects_of(self._job, function))):
                return self.unknown("the generator")
        read = reachable(frame.variables.values())
        if frame.parent or any(isinstance(value, Routine) and value.frame for value in read):
            raise Unsupported("a generator that reads variables of another function")
        # An iterator that it is given is used up here, and so before its time.
        with self._eagerly():
            for name, value in list(frame.variables.items()):
                if isinstance(value, Box) and value.items.kind == "iterator":
                    raise Unsupported(f"a generator that is given the iterator `{name}`")
            frame.variables["<yielded>"] = yielded = Box(self.path, listed("list", []))
            for item in items:
                containers.method(self.path, yielded, "append", CallArguments([item]))
        has_objects = any(not (is_plain(value) or isinstance(value, Number | Box)) for value in read)
        sources = containers.sources([*read, *([self._heap.clock] if has_objects else [])])
        return Box(self.path, retyped(yielded.items, "iterator"), sources)

    def call(self, name: str, arguments: CallArguments) -> Value:
        path, values = self.path, arguments.values
        match name, *values:
            case ("object",):
                return self.unknown("a new `object`", True)
            case "bool", value:
                return boolean(self._objects.truth(value))
            case "is_plain_type", value:
                return (
                    boolean(path.fresh("Bool"))
                    if isinstance(value, Opaque)
                    else not getattr(value, "factory", None)
                )
            case "is_attribute_certain", holder, attribute:
                fields = [
                    cls.fields.get(attribute) for cls in getattr(holder, "classes", ()) if not cls.is_open
                ]
                if not (isinstance(holder, Ref) and len(fields) == len(holder.classes)) or any(
                    f and f.is_inferred for f in fields
                ):
                    raise Unsupported(f"whether such a value has `{attribute}`")
                return True
            case "repr", value if not is_plain(value):
                return self.formatted(value, "r", "")
            case "copy.copy", Box() as value:
                return self.method(value, "copy", CallArguments([]))
            case "map", Routine(frame=None) as function, source:
                step: Step = lambda item: (True, self.machine.call(function, CallArguments([item])))  # noqa: E731
                made = self.comprehend("generator", source, step)
                made.sources = containers.sources([source, self._heap.clock])
                return made
            case (("re.match" | "re.fullmatch" | "re.search"), (str() | re.Pattern()) as pattern, text) if (
                not arguments.named
            ):
                compiled = Concrete().call("re.compile", CallArguments([pattern]))
                return self.method(compiled, name.removeprefix("re."), CallArguments([text]))
        if (
            name not in _LAZY
            and "." not in name.removeprefix("math.").removeprefix("re.")
            and _are_plain(arguments)
        ):
            return self.adopt(Concrete().call(name, arguments))
        if (
            values
            and isinstance(values[0], _OBJECTS)
            and (found := self._objects.built_in(name, arguments)) is not ABSENT
        ):
            return found
        if name in functions.ITERATING and not (name in ("min", "max") and len(values) > 1):
            arguments = arguments._replace(
                values=[self._source(v) if n == 0 or name == "zip" else v for n, v in enumerate(values)]
            )
        elif name != "print" and any(isinstance(value, Opaque) for value in values):
            if name.startswith(("heapq.", "bisect.insort", "next")) or any(
                isinstance(v, Routine) for v in values
            ):
                return self.unknown_call(f"`{name}`", values, Shape("opaque"))
            return self._objects.operation(*values)
        try:
            return functions.call(path, name, arguments)
        except Unmodelled:
            return self._fall_back(name, None, arguments)

    def _fall_back(self, name: str, holder: Value, arguments: CallArguments) -> Value:
        if not self._job.has_contracts:
            raise Unsupported(f"`{name}`")
        return fallback.result_of(self.path, name, holder, arguments)

    def attribute(self, holder: Value, name: str) -> Value:
        if isinstance(holder, Opaque):
            return self._objects.operation(holder, name=f".{name}")
        if holder is None and not name.startswith("_"):
            raise Raised(AttributeError)
        if type(holder) is slice and name in ("start", "stop", "step"):
            return getattr(holder, name)
        raise Unsupported(f"`.{name}`")

    def method(self, holder: Value, name: str, arguments: CallArguments) -> Value:
        if isinstance(holder, Opaque):
            return self._objects.opaque_method(holder, name, [*arguments.values, *arguments.named.values()])
        if isinstance(holder, Ref) and name == "__init__" and all(cls.error for cls in holder.classes):
            return None
        holder = self._objects.payload(holder)
        try:
            return self._built_in_method(holder, name, arguments)
        except Unmodelled:
            return self._fall_back(name, holder, arguments)

    def _built_in_method(self, holder: Value, name: str, arguments: CallArguments) -> Value:
        path, values = self.path, arguments.values
        if (
            isinstance(holder, re.Pattern)
            and name in regexes.MATCHERS
            and len(values) == 1
            and not arguments.named
        ):
            is_unknown = isinstance(values[0], Opaque)
            return (
                self._objects.operation(values[0])
                if is_unknown
                else regexes.matched(path, holder, name, values[0])
            )
        if isinstance(holder, regexes.Match):
            return regexes.match_method(path, holder, name, arguments)
        if holder is None or (
            isinstance(holder, int | float | str | re.Pattern) and _are_plain(arguments) and name[0] != "_"
        ):
            return self.adopt(Concrete().method(holder, name, arguments))
        if not isinstance(items := lifted(holder), Seq):
            raise Unmodelled(name)
        if name.startswith("__"):
            return self._special(holder, name.strip("_"), arguments)
        self._put_in(holder, values)
        if items.kind in (*tables.SETS, "dict"):
            return (tables.dict_method if items.kind == "dict" else tables.set_method)(
                path, holder, name, arguments
            )
        if items.kind != "str":
            return containers.method(path, holder, name, arguments)
        if name == "format" and isinstance(holder, str):
            return strings.filled(path, holder, arguments)
        if arguments.named:
            raise Unmodelled(name)
        if name == "join" and len(values) == 1:
            return strings.join(path, items, containers.iterated(path, values[0]))
        if any(isinstance(value, Opaque) for value in values):
            return self._objects.operation(*values)
        return strings.method(path, items, name, [self._objects.payload(value) for value in values])

    def _special(self, holder: Value, name: str, arguments: CallArguments) -> Value:
        """A special method of a built-in container, called by name."""
        kind = lifted(holder).kind
        match name, *arguments.values:
            case _ if arguments.named:
                pass
            case (("len" | "iter"),):
                return self.call(name, CallArguments([holder]))
            case "getitem", index:
                return self.index(holder, index)
            case "setitem", index, value:
                return self.store(holder, index, value)
            case "delitem", index:
                return self.delete(holder, index)
            case "contains", item:
                return self.compare("in", item, holder)
            case "init", *source if kind in _MUTABLE and lifted(holder).known == ():
                return containers.change(self.path, holder, lifted(self.call(kind, CallArguments(source))))
        raise Unsupported(f"the method `__{name}__`")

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
        if isinstance(value, _OBJECTS):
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

    def exception(self, kind: ErrorClass, values: Sequence[Value]) -> Value:
        return Opaque(self.path.fresh("Int"), "an exception", True)

    def allocate(self, cls: Class, payload: Value = ABSENT) -> Value:
        return self._heap.allocate(cls, payload)

    def enum_member(self, cls: Class, name: str) -> Value:
        return self._heap.member(cls, name)

    def class_of(self, value: Value, told_by: Callable[[Class], Hashable]) -> Class | None:
        if not isinstance(value, Ref):
            return None
        groups: dict[Hashable, list[Class]] = {}
        for cls in value.classes if len(value.classes) > 1 else ():
            groups.setdefault(told_by(cls), []).append(cls)
        *others, last = groups.values() or [list(value.classes)]
        return next(
            (group for group in others if self.path.branch(self._heap.has_class(value, group))), last
        )[0]

    def field(self, holder: Value, cls: Class, name: str) -> Value:
        return self._heap.read(holder, cls, name)

    def set_field(self, holder: Value, cls: Class, name: str, value: Value) -> None:
        if cls.is_open:
            self.path.grant("plain", f"`{cls.name}.{name}`")
        if field := cls.fields.get(name):
            shape = field.shape.parts[0] if field.shape.kind == "refined" else field.shape
            if any(
                outcome is False
                for _, outcome in self.path.side_trip(partial(fits, self.path, value, shape, False))
            ):
                self._heap.misfits.add(name)
        self._heap.write(holder, name, value)

    def snapshot(self, value: Value) -> Value:
        past = self._heap.now()
        return [aged(item, past) for item in value]

    def unknown(self, what: str, is_library: bool = False) -> Value:
        if not self._job.has_contracts:
            raise Unsupported(what)
        return Opaque(self.path.fresh("Int"), what.partition(",")[0], is_library)

    def is_unknown(self, value: Value) -> bool:
        return isinstance(value, Opaque)

    def may_be(self) -> bool:
        return self.path.branch(self.path.fresh("Bool"))

    def changeable(self, constant: Constant, what: str, initial: Value) -> Value:
        with self.path.depending_on([], f"{constant.path} {what}"):
            found = self.unknown(what)
        if isinstance(constant.value, nodes.Display | nodes.Dict) or initial is not ABSENT:
            self.path.assume(~found.address.eq(NONE_ADDRESS))
        return found

    def unknown_call(
        self, what: str, values: Sequence[Value], result: Shape, is_library: bool = False
    ) -> Value:
        if not self._job.has_contracts:
            raise Unsupported(what.removesuffix(","))
        values = [value for value in values if type(value) is not Unreadable]
        return self._objects.unknown_call(what, values, result, is_library)

    def by_contract(self, function: Function, given: Mapping[str, Value], is_forced: bool) -> Value:
        contracts, is_root = self._contracts, function is self._job.function
        promises = tuple(clause for clause in function.postconditions if clause.node)
        can_stand_in = not (function.is_generator or function.is_constructor or function.name == "__new__")
        if (
            function in contracts.skipped
            and function.is_generator
            and not any(effects_of(self._job, function))
        ):
            self.path.grant("returns", f"`{function.key.name}`")
            return self.unknown(f"the result of `{function.key.name}`")
        if not (is_forced or function.is_abstract or (can_stand_in and function in contracts.skipped)):
            has_contract = can_stand_in and any(not clause.is_invariant for clause in promises)
            if not (has_contract and contracts.prefers and contracts.trusts(function)):
                self.inlined |= {function} if has_contract else set()
                return ABSENT
        is_unchecked = not any(clause.is_enforced for clause in (*function.preconditions, *promises))
        if contracts.hypotheses is None and function in self.machine.running and is_unchecked:
            if self.machine.running.count(function) > self.bound:
                raise Unrolled("a recursion")
            return ABSENT
        if (
            not can_stand_in
            or self._generators
            or function in self._summarised
            or not self._job.has_contracts
        ):
            raise Unsupported(f"the recursion in `{function.key.name}`")
        if is_root and (contracts.hypotheses is None or function not in self.machine.running):
            raise Unsupported(f"the recursion in `{function.key.name}`")
        if not (is_root or contracts.trusts(function)):
            raise Unsupported(f"a call of `{function.key.name}`, whose own contract is refuted")
        self.path.grant(
            "induction" if is_root else "contracts" if promises else "returns", f"`{function.key.name}`"
        )
        if not is_root and not promises and function.result.kind != "opaque":
            self.path.grant("declared", f"`{function.key.name}`")
        self._summarised.append(function)
        self.machine.depth += 1
        try:
            if is_root:
                return call_by_contract(
                    self.path, function, given, contracts.hypotheses or (), contracts.result
                )
            return call_by_contract(self.path, function, given, promises, function.result)
        finally:
            self.machine.depth -= 1
            self._summarised.pop()

    def override(self, holder: Value, name: str) -> Function | None:
        if not isinstance(holder, Ref) or len({look_up(self._job, cls, name) for cls in holder.classes}) < 2:
            return None
        common = [
            key for key in holder.classes[0].ancestors if all(key in cls.ancestors for cls in holder.classes)
        ]
        base = next((self._job.classes[key] for key in common if key in self._job.classes), None)  # type: ignore[index]
        found = base and look_up(self._job, base, name)
        if not (isinstance(found, Function) and found.binding == "method") or found is self._job.function:
            return None
        has_contract = any(not clause.is_invariant for clause in found.postconditions)
        # Each override is followed, unless that may never end or the contract is preferred.
        is_recursive = any(running.name == name for running in self.machine.running)
        self.inlined |= {found} if has_contract else set()
        return (
            found
            if has_contract and (self._contracts.prefers or is_recursive) and self._contracts.trusts(found)
            else None
        )

    def rebind_outer(self) -> None:
        raise Unsupported("an assignment to a variable of an enclosing scope")

    @contextmanager
    def leaving_alone(self, values: Iterable[Value]) -> Iterator[None]:
        frozen = self.path.frozen
        with self.path.leaving_lists_alone():
            try:
                yield
            finally:
                self.path.frozen = frozen

    def rounds(
        self, loop: nodes.For | nodes.While, frame: Frame, source: Value
    ) -> Generator[Value, None, None]:
        if self._generators and isinstance(loop, nodes.While):
            raise Unsupported("`while` in a generator")
        source = self._source(source)
        self._objects.move_on()
        read = containers.sources([source])
        items = containers.iterated(self.path, source) if isinstance(loop, nodes.For) else None
        is_short = items is not None and items.known is not None and len(items.known) <= self.bound
        if self.summarise and not is_short and not self.path.is_nested:
            passes: Iterator[Value] = self.summarise(loop, frame, items)
        else:
            passes = self._unrolled(items) if items else self._endless()
        try:
            for item in passes:
                containers.check_unchanged(read)
                yield item
            containers.check_unchanged(read)
        finally:
            getattr(passes, "close", lambda: None)()

    def _endless(self) -> Iterator[None]:
        yield from [None] * (self.bound + 1)
        raise Unrolled("a loop")


def _are_plain(arguments: CallArguments) -> bool:
    return not arguments.key and all(map(is_plain, (*arguments.values, *arguments.named.values())))
