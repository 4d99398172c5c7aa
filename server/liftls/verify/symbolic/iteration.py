"""Loops, comprehensions and generators on symbolic values."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager

from liftls.syntax import nodes
from liftls.syntax.facts import RESULT
from liftls.verify.effects import effects_of
from liftls.verify.interpreter.machine import (
    CallArguments,
    Frame,
    Raised,
    Routine,
    Step,
    Unsupported,
    Value,
)
from liftls.verify.smt.terms import term
from liftls.verify.symbolic import (
    containers,
    sequences,
    tables,
)
from liftls.verify.symbolic.operators import OBJECTS, Operators
from liftls.verify.symbolic.sharing import reachable
from liftls.verify.symbolic.values import (
    Box,
    Number,
    Opaque,
    Seq,
    is_plain,
    lifted,
    listed,
    retyped,
)

Rounds = Callable[[nodes.For | nodes.While, Frame, Seq | None], Generator[Value, None, None]]


class Unrolled(Unsupported):
    """A loop or a recursion ran past the bound on unrolling."""


class Iteration(Operators):
    """It unrolls loops up to `bound` times, unless `summarise` is set."""

    bound: int
    summarise: Rounds | None = None
    # Whether postconditions are to be proved, and how many generators are running.
    _is_proving = False
    _generators = 0

    def can_list(self, value: Value) -> bool:
        return not self.summarise or getattr(lifted(value), "known", None) is not None

    def items(self, value: Value) -> Iterator[Value]:
        value = self._source(value)
        read = containers.sources([value])
        for item in self._unrolled(containers.iterated(self.path, value)):
            yield item
            containers.check_unchanged(read)

    def _source(self, value: Value) -> Value:
        return self._objects.iterable(value) if isinstance(value, OBJECTS) else value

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
        if frame.function is function and not self.machine.depth and self._is_proving:
            is_named = any(RESULT in clause.text for clause in function.postconditions)
            if not (is_named or any(effects_of(self._job, function))):
                return self._heap.domain.unknown("the generator")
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
