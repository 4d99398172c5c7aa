"""Step through lowered statements. A block runs as a Python generator, so that `yield` can suspend it."""

from __future__ import annotations

import sys
from abc import abstractmethod
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from typing import Any, ClassVar, NamedTuple

from liftls.data.jobs import OPAQUE, Class, ErrorClass, Job, Library
from liftls.syntax import nodes
from liftls.verify.interpreter.expressions import unmodelled
from liftls.verify.interpreter.facilities import LOCK
from liftls.verify.interpreter.machine import (
    ABSENT,
    ANY_ERROR,
    CallArguments,
    Domain,
    Frame,
    PreconditionFailed,
    Raised,
    Routine,
    Stop,
    Unreadable,
    Unsupported,
    Value,
    Violation,
)
from liftls.verify.interpreter.objects import Module, ObjectInterpreter
from liftls.verify.interpreter.patterns import fits

# Their constructors look at the arguments, and may fail or make another class.
_PICKY_ERRORS = {"OSError", "UnicodeError", "SyntaxError", "BaseExceptionGroup"}


class Jump(NamedTuple):
    """`return`, `break` or `continue`."""

    word: str
    value: Value = None


Run = Generator[Value, None, Jump | None]


class Manager(NamedTuple):
    """What a function under `@contextmanager` returns: its body, not yet begun."""

    run: Run


class Suppress(NamedTuple):
    errors: Sequence[Value]


class StatementInterpreter(ObjectInterpreter):
    def __init__(self, job: Job, domain: Domain) -> None:
        super().__init__(job, domain)
        # How many `try` and `with` statements are open, which may see an exception of unknown code.
        self.catching = 0
        self._handling: list[Raised] = []
        self._caught: list[Raised] = []

    @abstractmethod
    def classes_in(self, node: nodes.Expr, frame: Frame) -> list[str | Class]: ...

    def block(self, block: Sequence[nodes.Stmt], frame: Frame) -> Run:
        for node in block:
            self.domain.tick()
            try:
                if compound := self._COMPOUND.get(type(node)):
                    jump = yield from compound(self, node, frame)
                elif type(node) is nodes.ExprStmt and type(node.value) is nodes.Yield:
                    jump = yield from self._yield(node.value, frame)
                else:
                    jump = self._simple(node, frame)
            except Stop as stop:
                self.locate(stop, node, frame)
                raise
            if jump:
                return jump
        return None

    def _simple(self, node: nodes.Stmt, frame: Frame) -> Jump | None:
        match node:
            case nodes.Assign():
                if node.value:
                    value = self.value(node.value, frame)
                    for target in node.targets:
                        self.assign(target, value, frame)
                elif not nodes.dotted(node.targets[0]):  # Python evaluates part of such a target.
                    raise unmodelled(node)
            case nodes.AugAssign():
                self._update(node, frame)
            case nodes.Return():
                return Jump("return", node.value and self.value(node.value, frame))
            case nodes.ExprStmt(value=nodes.Constant() | nodes.Str(value=str())):
                pass
            case nodes.ExprStmt():
                self.value(node.value, frame)
            case nodes.Keyword():
                return Jump(node.word) if node.word in ("break", "continue") else None
            case nodes.Assert():
                if not self.holds(node.test, frame):
                    self._refuse(node.test)
                    if node.message:
                        self.value(node.message, frame)
                    raise Raised(AssertionError)
            case nodes.Raise():
                raise self._raised(node, frame)
            case nodes.Delete():
                self._delete(node.target, frame)
            case nodes.FunctionDef() if frame.function and node in frame.function.nested:
                defaults = self.defaults(node.params, frame)
                frame.variables[node.name.id] = Routine(frame.function.nested[node], ABSENT, frame, defaults)
            case nodes.Import() if all(
                a.module.partition(".")[0] in sys.stdlib_module_names for a in node.aliases
            ):
                for alias in node.aliases:
                    is_module = alias.target == alias.module or "." not in alias.target
                    found = Module(alias.target) if is_module else self.library_value(Library(alias.target))
                    frame.variables[alias.name] = found
            case _:
                raise unmodelled(node)
        return None

    def _refuse(self, test: nodes.Expr) -> None:
        if not self.depth and test in self.job.function.guards:
            raise PreconditionFailed

    def _update(self, node: nodes.AugAssign, frame: Frame) -> None:
        domain, target = self.domain, node.target

        def updated(old: Value) -> Value:
            return domain.binary(node.op, old, self.value(node.value, frame), True)

        if isinstance(target, nodes.Subscript):
            holder, index = self.value(target.value, frame), self.value(target.index, frame)
            domain.store(holder, index, updated(domain.index(holder, index)))
        elif isinstance(target, nodes.Attribute):
            holder = self.value(target.value, frame)
            self.set_attribute(
                holder, target.name, updated(self.attribute(holder, target.name, frame)), frame
            )
        else:
            self.assign(target, updated(self.value(target, frame)), frame)

    def _delete(self, target: nodes.Expr, frame: Frame) -> None:
        if isinstance(target, nodes.Subscript):
            self.domain.delete(self.value(target.value, frame), self.value(target.index, frame))
        elif isinstance(target, nodes.Display):
            for item in target.items:
                self._delete(item, frame)
        elif isinstance(target, nodes.Name) and target.id in frame.variables:
            self.value(target, frame)
            del frame.variables[target.id]
        else:
            raise Unsupported("this use of `del`")

    def _yield(self, node: nodes.Yield, frame: Frame) -> Run:
        value = node.value and self.value(node.value, frame)
        # No `yield from`, which would hand an exception that is thrown in to the other iterator.
        for item in self.domain.items(self.iterable(value)) if node.delegates else [value]:  # noqa: UP028
            yield item
        return None

    def _if(self, node: nodes.If, frame: Frame) -> Run:
        if not self.holds(node.test, frame):
            return self.block(node.orelse, frame)
        self._refuse(node.test)
        return self.block(node.body, frame)

    def _loop(self, node: nodes.For | nodes.While, frame: Frame) -> Run:
        if isinstance(node, nodes.For) and node.is_async:
            raise unmodelled(node)
        source = self.iterable(self.value(node.iter, frame)) if isinstance(node, nodes.For) else None
        with closing(self.domain.rounds(node, frame, source)) as rounds:
            for item in rounds:
                if isinstance(node, nodes.For):
                    self.assign(node.target, item, frame)
                elif not self.holds(node.test, frame):
                    break
                jump = yield from self.block(node.body, frame)
                if jump and jump.word != "continue":
                    return jump if jump.word == "return" else None
        return (yield from self.block(node.orelse, frame))

    def _raised(self, node: nodes.Raise, frame: Frame) -> Raised:
        if node.exception is None:
            if not self._handling:
                raise Unsupported("`raise` outside a handler")
            return self._handling[-1]
        raised = self._exception(node.exception, frame)
        if node.cause and not nodes.is_none(node.cause):
            self._exception(node.cause, frame)
        raised.is_explicit = True
        return raised

    def _exception(self, made: nodes.Expr, frame: Frame) -> Raised:
        kind = self.meaning(made.func if isinstance(made, nodes.Call) else made, frame)
        if isinstance(kind, ErrorClass):
            given = made.args if isinstance(made, nodes.Call) else ()
            is_picky = _PICKY_ERRORS & {*kind.names} and (len(given) > 1 or "OSError" not in kind.names)
            if is_picky or any(arg.keyword or arg.star for arg in given):
                raise Unsupported("the arguments of this exception")
            return Raised(
                kind, "", self.domain.exception(kind, [self.value(arg.value, frame) for arg in given])
            )
        value = frame.variables.get(nodes.dotted(made) or "", ABSENT)
        if caught := next((old for old in self._caught if old.value is value), None):
            return caught
        value = self.value(made, frame)
        value = self.call(value, CallArguments([])) if type(value) is Routine else value
        cls = self.domain.class_of(value, lambda cls: cls.error)
        if not (cls and cls.error):
            raise Unsupported(
                f"the exception `{nodes.dotted(getattr(made, 'func', made)) or 'that is computed'}`"
            )
        return Raised(cls.error, "", value)

    def _guarded(self, run: Run, is_catching: bool) -> Run:
        """Run the body of a `try` or a `with`."""
        self.catching += is_catching
        try:
            return (yield from run)
        except Violation as violation:
            if is_catching:
                raise Unsupported(f"a handler around a breach of {violation}") from None
            raise
        finally:
            self.catching -= is_catching

    def _try(self, node: nodes.Try, frame: Frame) -> Run:
        # `finally` runs for Python's exceptions and jumps, but not when the interpreter gives up.
        try:
            try:
                jump = yield from self._guarded(self.block(node.body, frame), _may_catch(node))
            except Raised as raised:
                jump = yield from self._handle(node, raised, frame)
            else:
                jump = jump or (yield from self.block(node.orelse, frame))
        except Raised as raised:
            if instead := (yield from self._while_handling(raised, node.final, frame)):
                return instead
            raise
        return (yield from self.block(node.final, frame)) or jump

    def _catches(self, raised: Raised, kinds: Sequence[Value]) -> bool:
        for kind in kinds:
            target = kind.target if type(kind) is Routine else None
            error = target.error if isinstance(target, Class) else target
            if raised.kind is ANY_ERROR:
                if self.domain.may_be():
                    return True
            elif not isinstance(error, ErrorClass):
                raise Unsupported("a handler for an exception of a library")
            elif error.names[0] in raised.kind.names or (raised.is_inexact and self.domain.may_be()):
                return True
        return False

    def _handle(self, node: nodes.Try, raised: Raised, frame: Frame) -> Run:
        for handler in node.handlers:
            kinds = (
                [self.value(item, frame) for item in nodes.items_of(handler.type)] if handler.type else None
            )
            if kinds is None or self._catches(raised, kinds):
                if handler.name:
                    frame.variables[handler.name] = self._as_value(raised)
                try:
                    return (yield from self._while_handling(raised, handler.body, frame))
                finally:
                    frame.variables.pop(handler.name or "", None)
        raise raised

    def _as_value(self, raised: Raised) -> Value:
        if raised.value is ABSENT:
            raised.value = self.domain.exception(raised.kind, [Unreadable("the text of an exception")])
        self._caught.append(raised)
        return raised.value

    def _while_handling(self, raised: Raised, block: nodes.Block, frame: Frame) -> Run:
        before = self._handling
        self._handling = [*before, raised]
        try:
            return (yield from self.block(block, frame))
        finally:
            self._handling = before

    def _with(self, node: nodes.With, frame: Frame, done: int = 0) -> Run:
        if done == len(node.items):
            return (yield from self.block(node.body, frame))
        item = node.items[done]
        if node.is_async:
            raise unmodelled(node)
        entered, leave = self._entered(self.value(item.value, frame))
        try:
            if item.target:
                self.assign(item.target, entered, frame)
            jump = yield from self._guarded(self._with(node, frame, done + 1), leave is not None)
        except Raised as raised:
            if leave is None:
                self.domain.unknown_call("the end of a `with`", [entered], OPAQUE, True)
            if leave is None or not leave(raised):
                raise
            return None
        if leave is None:
            self.domain.unknown_call("the end of a `with`", [entered], OPAQUE, True)
        else:
            leave(None)
        return jump

    def _entered(self, manager: Value) -> tuple[Value, Callable[[Raised | None], bool] | None]:
        """What `as` gets, and a function that leaves the context and says whether it swallows an exception.

        A manager that is not known has none, and is taken to swallow nothing.
        """
        domain = self.domain
        if manager is LOCK:
            return True, lambda raised: False
        if type(manager) is Suppress:
            return None, lambda raised: raised is not None and self._catches(raised, manager.errors)
        if type(manager) is Manager:
            if (entered := next(manager.run, ABSENT)) is ABSENT:
                raise Raised(RuntimeError)
            return entered, lambda raised: _resumed(manager.run, raised)
        if domain.class_of(manager, lambda cls: None) is None:
            return domain.method(manager, "__enter__", CallArguments([])), None
        if (entered := self.special(manager, "__enter__")) is ABSENT:
            raise Unsupported("`with` on such an object")

        def leave(raised: Raised | None) -> bool:
            given: list[Value] = [None] * 3
            if raised:
                given = [Routine(raised.kind), self._as_value(raised), domain.exception(raised.kind, [])]
            if (found := self.special(manager, "__exit__", *given)) is ABSENT:
                raise Unsupported("`with` on such an object")
            return raised is not None and domain.truth(found)

        return entered, leave

    def _match(self, node: nodes.Match, frame: Frame) -> Run:
        subject = self.value(node.subject, frame)
        for case in node.cases:
            if fits(self, case.pattern, subject, frame) and (not case.guard or self.holds(case.guard, frame)):
                return self.block(case.body, frame)
        return self.block((), frame)

    _COMPOUND: ClassVar[dict[type, Callable[[Any, Any, Frame], Run]]] = {
        nodes.If: _if,
        nodes.For: _loop,
        nodes.While: _loop,
        nodes.Try: _try,
        nodes.With: _with,
        nodes.Match: _match,
    }


def _may_catch(node: nodes.Try) -> bool:
    jumps = (part for statement in node.final for part in nodes.walk(statement))
    return bool(node.handlers) or any(isinstance(part, nodes.Return | nodes.Keyword) for part in jumps)


def _resumed(run: Run, raised: Raised | None) -> bool:
    """Run the rest of a `@contextmanager`. It swallows the exception if it comes to its end."""
    try:
        run.throw(raised) if raised else next(run)
    except StopIteration:
        return raised is not None
    raise Raised(RuntimeError)
