"""The symbolic domain: Python's operations on symbolic values, along one path."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager

from liftls.syntax import nodes
from liftls.verify.interpreter.concrete import Concrete
from liftls.verify.interpreter.machine import CallArguments, Frame, Raised, Step, Unsupported, Value
from liftls.verify.smt.terms import FALSE, TRUE, Term, any_of, term
from liftls.verify.symbolic import containers, functions, numbers, sequences, strings
from liftls.verify.symbolic.paths import Path
from liftls.verify.symbolic.values import Box, Int, Number, Real, Seq, boolean, is_plain, lifted, listed

Rounds = Callable[[nodes.For | nodes.While, Frame, Seq | None], Generator[Value, None, None]]

_FEE = 100
_LAZY = ("range", "enumerate", "zip", "reversed", "set", "frozenset", "dict")


class Unrolled(Unsupported):
    """A loop ran past the bound on unrolling."""


class Symbolic:
    """The symbolic `Domain`. It unrolls loops up to `bound` times, unless `summarise` is set."""

    def __init__(self, path: Path, bound: int) -> None:
        self.path, self.bound = path, bound
        self.summarise: Rounds | None = None

    def tick(self) -> None:
        self.path.solver.spend(_FEE)

    def truth(self, value: Value) -> bool:
        return bool(value) if is_plain(value) else self.path.branch(sequences.truth_of(value))

    def adopt(self, constant: object) -> Value:
        if isinstance(constant, tuple | list | frozenset):
            items = sorted(constant, key=repr) if isinstance(constant, frozenset) else constant
            return self.display(
                type(constant).__name__.removeprefix("frozen"), [self.adopt(item) for item in items]
            )
        if not is_plain(constant):
            raise Unsupported("a value of this type")
        return constant

    def unary(self, op: str, value: Value) -> Value:
        if is_plain(value):
            return Concrete().unary(op, value)
        if op == "not":
            return boolean(~sequences.truth_of(value))
        if isinstance(value, Number):
            return numbers.unary(op, value)
        raise Raised(TypeError)

    def binary(self, op: str, left: Value, right: Value, in_place: bool = False) -> Value:
        if is_plain(left) and is_plain(right):
            return Concrete().binary(op, left, right)
        a, b = lifted(left), lifted(right)
        if isinstance(a, Number) and isinstance(b, Number):
            return numbers.binary(self.path, op, a, b)
        if op == "*" and isinstance(b, Seq):
            a, b, in_place = b, a, False
        if isinstance(a, Number | None) and isinstance(b, Number | None):
            raise Raised(TypeError)
        if not isinstance(a, Seq) or a.kind not in ("str", "list", "tuple"):
            raise Unsupported(f"`{op}` on such values")
        if op == "+" and isinstance(b, Seq) and a.kind == b.kind:
            result = sequences.joined(a, b)
        elif op == "*" and isinstance(b, Int):
            result = sequences.repeated(a, b.value)
        else:
            raise Unsupported(f"`{op}` on such values")
        if a.kind == "list" and in_place:
            containers.change(self.path, left, result)
            return left
        return self._made(result)

    def _made(self, items: Seq) -> Value:
        return Box(self.path, items) if items.kind in ("list", "dict") else items

    def compare(self, op: str, left: Value, right: Value) -> Value:
        if is_plain(left) and is_plain(right):
            return Concrete().compare(op, left, right)
        opposite = {"!=": "==", "is not": "is", "not in": "in"}.get(op)
        holds = self._test(opposite or op, left, right)
        return boolean(~holds if opposite else holds)

    def _test(self, op: str, left: Value, right: Value) -> Term:
        if op == "is":
            return _is(right, left) if isinstance(left, bool | None) else _is(left, right)
        if op == "==":
            return sequences.equal(self.path, left, right)
        if op == "in":
            if not isinstance(items := lifted(right), Seq):
                raise Raised(TypeError)
            if items.kind == "iterator":
                raise Unsupported("`in` on an iterator")
            return sequences.contains(self.path, items, left)
        pair = (left, right) if op[0] == "<" else (right, left)
        return functions.precedes(self.path, op.replace(">", "<"), *pair)

    def index(self, holder: Value, index: Value) -> Value:
        if is_plain(holder) and is_plain(index):
            return Concrete().index(holder, index)
        items = lifted(holder)
        if isinstance(items, Seq) and items.kind == "dict":
            if (place := containers.look_up(self.path, items, index)) is None:
                raise Raised(KeyError)
            return containers.value_at(self.path, items, place)
        if not isinstance(items, Seq) or items.kind not in sequences.INDEXED:
            raise Raised(TypeError)
        item = sequences.at(self.path, items, sequences.position(self.path, items, index))
        return listed("str", [item]) if items.kind == "str" else item

    def cut(self, holder: Value, lower: Value, upper: Value, step: Value) -> Value:
        if all(map(is_plain, (holder, lower, upper, step))):
            return Concrete().cut(holder, lower, upper, step)
        if not isinstance(items := lifted(holder), Seq) or items.kind not in sequences.INDEXED:
            raise Unsupported("a slice of such a value")
        return self._made(sequences.sliced(self.path, items, lower, upper, step))

    def store(self, holder: Value, index: Value, value: Value) -> None:
        path, items = self.path, lifted(holder)
        if not isinstance(items, Seq) or items.kind not in ("list", "dict"):
            raise Unsupported("an assignment to an item of such a value")
        if items.kind == "dict":
            containers.change(path, holder, containers.with_entry(path, items, index, value))
        else:
            containers.change(
                path, holder, sequences.replaced(items, sequences.position(path, items, index), value)
            )

    def display(self, kind: str, items: Sequence[Value]) -> Value:
        if kind == "set":
            return containers.distinct(self.path, listed("tuple", items))
        if kind != "dict":
            return self._made(listed(kind, items))
        pairs = listed("dict", [])
        for pair in items:
            pairs = containers.with_entry(self.path, pairs, *pair.known)
        return self._made(pairs)

    def items(self, value: Value) -> Iterator[Value]:
        read = containers.sources([value])
        for item in self._unrolled(containers.iterated(self.path, value)):
            yield item
            containers.check_unchanged(read)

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
        items = containers.iterated(self.path, value)
        if not self.path.branch(items.length.eq(count)):
            raise Raised(ValueError)
        return [sequences.at(self.path, items, term(n)) for n in range(count)]

    def comprehend(self, kind: str, source: Value, step: Step) -> Value:
        path = self.path
        items = containers.iterated(path, source)
        if items.known is None and kind != "dict":
            made = sequences.comprehended(path, items, step, "iterator" if kind == "generator" else "list")
            return containers.distinct(path, made) if kind == "set" else Box(path, made)
        try:
            with path.leaving_lists_alone():
                kept = [value for is_kept, value in map(step, self._unrolled(items)) if is_kept]
        except Raised as raised:
            if kind == "generator":  # Whatever consumes it might have stopped earlier.
                raise Unsupported(f"a possible `{raised.names[0]}` for some item") from None
            raise
        return Box(path, listed("iterator", kept)) if kind == "generator" else self.display(kind, kept)

    def call(self, name: str, arguments: CallArguments) -> Value:
        if name not in _LAZY and _are_plain(arguments):
            return self.adopt(Concrete().call(name, arguments))
        return functions.call(self.path, name, arguments)

    def method(self, holder: Value, name: str, arguments: CallArguments) -> Value:
        if holder is None or (is_plain(holder) and _are_plain(arguments)):
            return self.adopt(Concrete().method(holder, name, arguments))
        if not isinstance(items := lifted(holder), Seq):
            raise Unsupported(f"the method `{name}`")
        if items.kind != "str":
            return containers.method(self.path, holder, name, arguments)
        if arguments.named:
            raise Unsupported(f"this use of `{name}`")
        if name == "join" and len(arguments.values) == 1:
            return strings.join(self.path, items, containers.iterated(self.path, arguments.values[0]))
        return strings.method(self.path, items, name, arguments.values)

    def formatted(self, value: Value, conversion: str, spec: str) -> Value:
        if is_plain(value):
            return Concrete().formatted(value, conversion, spec)
        if conversion and (spec or (conversion != "s" and not isinstance(value, Number))):
            raise Unsupported(f"the conversion `!{conversion}`")
        return strings.printed(self.path, value, spec)

    def is_instance(self, value: Value, classes: Sequence[str]) -> Value:
        match value := lifted(value):
            case Int():
                tests = {"int": TRUE, "bool": value.is_bool}
            case Real():
                is_bool = value.is_int & value.value.within(0, 1) & self.path.fresh("Bool")
                tests = {"int": value.is_int, "float": ~value.is_int, "bool": is_bool}
            case Seq(kind="sequence" | "set"):
                raise Unsupported("`isinstance` on such a container")
            case _:
                tests = {value.kind: TRUE} if value else {}
        return boolean(any_of(tests.get(cls, FALSE) for cls in classes))

    def leaving_alone(self, values: Iterable[Value]) -> AbstractContextManager[None]:
        return self.path.leaving_lists_alone()

    def rounds(
        self, loop: nodes.For | nodes.While, frame: Frame, source: Value
    ) -> Generator[Value, None, None]:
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


def _is(value: Value, other: Value) -> Term:
    if other is None:
        return term(value is None)
    if isinstance(value, Box) and isinstance(other, Box):
        return term(value is other)
    if isinstance(other, bool) and isinstance(number := lifted(value), Int | Seq):
        return number.is_bool & number.value.eq(int(other)) if isinstance(number, Int) else FALSE
    raise Unsupported("`is` between such values")
