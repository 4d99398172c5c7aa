"""The interpreter: it runs a function, and checks the contracts of what that calls as their libraries do.

Nothing is imported, compiled or executed: all that happens is in the domain, whose operations
have no effect outside their own values.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from liftls.data.jobs import Class, Condition, Constant, Function, Job
from liftls.syntax import nodes
from liftls.syntax.facts import RESULT
from liftls.verify.interpreter.calls import CallInterpreter
from liftls.verify.interpreter.concrete import Concrete
from liftls.verify.interpreter.instances import is_frozen
from liftls.verify.interpreter.machine import (
    ABSENT,
    RUNNING,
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
from liftls.verify.interpreter.objects import Namespace
from liftls.verify.interpreter.statements import Manager, Run

_CONSTANT_STEPS = 20_000


class TooDeep(Unsupported):
    """The calls are nested more deeply than the run allows."""


class Interpreter(CallInterpreter):
    """One run of a function. `calls` has each call of `job.calls` that ran, and the clause it broke."""

    def __init__(self, job: Job, domain: Domain, deepest: int = 40) -> None:
        super().__init__(job, domain)
        self.calls: list[tuple[nodes.Call, str | None]] = []
        # The top-level statement of the body that is running.
        self.reached: nodes.Stmt | None = None
        self.on_statement: Callable[[nodes.Stmt, Frame], None] | None = None
        # The precondition that the arguments do not meet.
        self.unmet: Condition | None = None
        self._deepest = deepest
        # The running functions, and the objects with a running method. icontract checks neither again.
        self.running: list[Function] = []
        self._busy: list[Value] = []
        self.is_building = False

    @contextmanager
    def active(self) -> Iterator[None]:
        """A context in which real values call back to this interpreter."""
        token = RUNNING.set(self)
        try:
            yield
        finally:
            RUNNING.reset(token)

    def run(self, arguments: dict[str, Value], assumed: Sequence[Condition] = ()) -> Value:
        """Call the verified function. Raises `PreconditionFailed` if a precondition does not hold.

        `arguments` gets all else that a postcondition can name, such as `__old__`.
        """
        function = self.job.function
        if function.obstacle:
            raise Unsupported(function.obstacle)
        with self.active():
            self.receive(arguments)
            self.resume(arguments)
            for condition in (*(pre for pre in function.preconditions if pre.node), *assumed):
                self._require(condition, arguments)
            arguments |= self.on_entry(function, arguments)
            frame = self._frame(
                function, {param.name: arguments[param.name] for param in function.node.params}
            )
            if function.is_generator:
                return self._generator(function, frame)
            for self.reached in function.node.body:
                if self.on_statement:
                    self.on_statement(self.reached, frame)
                if jump := _finished(self.block([self.reached], frame)):
                    return jump.value
        return None

    def resume(self, arguments: Mapping[str, Value]) -> None:
        """Take the verified function to be running, as it is while its conditions are checked."""
        function = self.job.function
        self.running.append(function)
        self._busy += [value for name, value in arguments.items() if name == function.receiver]

    def receive(self, arguments: dict[str, Value]) -> None:
        """Add the `self` of a constructor or the `cls` of a class method, which no caller passes."""
        function = self.job.function
        cls = self.job.classes.get(function.owner) if function.owner else None
        if not function.receiver or function.receiver in arguments:
            return
        made: Value = Unreadable(f"`{function.receiver}`")
        if cls and function.binding == "class":
            made = Routine(cls)
        elif cls and function.is_constructor and cls.base in ("", "list", "dict", "set"):
            made = self.allocate(cls, CallArguments([]))
            if function.name == "__post_init__":
                self.fill_record(made, cls, self.record_values(cls, CallArguments([], dict(arguments))))
        arguments[function.receiver] = made

    def meets(self, condition: Condition, arguments: Mapping[str, Value], result: Value = None) -> bool:
        with self.active():
            return self.is_true(condition, self.job.function, {**arguments, RESULT: result})

    def is_true(
        self,
        condition: Condition,
        function: Function,
        given: Mapping[str, Value],
        closure: Frame | None = None,
    ) -> bool:
        """Whether a condition of a function holds for some values of its names."""
        if condition.node is None:
            raise Unsupported(f"the contract of `{function.key.name}`, which {condition.fault}")
        return self.holds(condition.node, self.frame_of(condition, function, given, closure))

    def frame_of(
        self,
        condition: Condition,
        function: Function,
        given: Mapping[str, Value],
        closure: Frame | None = None,
    ) -> Frame:
        owner = condition.origin or function.owner
        return Frame(
            condition.path or function.key.path, dict(given), None, closure, owner.name if owner else ""
        )

    def is_true_of(self, condition: Condition, holder: Value) -> bool:
        """Whether a class's condition on `self` holds."""
        assert condition.origin
        if condition.node is None:
            raise Unsupported(f"the invariant of `{condition.origin.name}`, which {condition.fault}")
        self._busy.append(holder)
        self.depth += 1
        try:
            return self.holds(
                condition.node, Frame(condition.origin.path, {"self": holder}, owner=condition.origin.name)
            )
        finally:
            self.depth -= 1
            self._busy.pop()

    def on_entry(
        self, function: Function, given: Mapping[str, Value], closure: Frame | None = None
    ) -> dict[str, Value]:
        """`__old__` and `OLD`, if a postcondition can name them."""
        found: dict[str, Value] = {}
        if any("__old__" in clause.text for clause in function.postconditions):
            readable = {name: value for name, value in given.items() if type(value) is not Unreadable}
            found["__old__"] = Namespace(
                dict(zip(readable, self.domain.snapshot([*readable.values()]), strict=True))
            )
        if function.snapshots:
            found["OLD"] = Namespace(
                {
                    name: self.value(capture.node, self.frame_of(capture, function, given, closure))
                    for name, capture in function.snapshots.items()
                    if capture.node
                }
            )
        return found

    def _require(self, condition: Condition, arguments: Mapping[str, Value]) -> None:
        with self.domain.leaving_alone(arguments.values()), suppress(Raised, Violation):
            if self.meets(condition, arguments):
                return
        self.unmet = condition
        raise PreconditionFailed

    @contextmanager
    def building(self) -> Iterator[None]:
        """A context for the calls that make arguments, which have to meet every precondition."""
        self.is_building, self.depth = True, 1
        try:
            with self.active():
                yield
        except (Raised, Violation):
            raise PreconditionFailed from None
        finally:
            self.is_building, self.depth = False, 0

    def enter(self, callee: Routine, given: dict[str, Value], node: nodes.Call | None) -> Value:
        function, domain = callee.target, self.domain
        assert isinstance(function, Function)
        domain.tick()
        if function.obstacle:
            what = f"`{function.key.name}`, with {function.obstacle},"
            return domain.unknown_call(what, list(given.values()), function.result)
        if self.depth >= self._deepest:
            raise TooDeep(f"deep recursion in `{function.key.name}`")
        self.depth += 1
        try:
            if node in self.job.calls and self.depth == 1:
                assert node
                self.calls.append((node, self.broken(function, given)))
            is_recursive = function in self.running
            if (
                not callee.frame
                and (found := domain.by_contract(function, given, is_recursive)) is not ABSENT
            ):
                return found
            return self._checked(function, given, callee.frame, is_recursive)
        except Stop as stop:
            stop.within = function
            if isinstance(stop, Raised):
                stop.is_direct = False
            raise
        finally:
            self.depth -= 1

    def _checked(
        self, function: Function, given: dict[str, Value], closure: Frame | None, is_recursive: bool
    ) -> Value:
        """Run a body between the checks that its decorators make."""
        holder = given[function.receiver] if function.receiver and function.binding != "class" else ABSENT
        cls = self._with_invariants(function, holder)
        if cls and not function.is_constructor:
            self.check_invariants(holder, cls)
        self.running.append(function)
        self._busy += [holder] if cls else []
        try:
            is_strict = self.is_building and self.depth == 2
            for pre in function.preconditions if not is_recursive else ():
                if (pre.is_enforced or is_strict) and not self.is_true(pre, function, given, closure):
                    raise Violation(function.key.name, pre, "precondition")
            checked = [
                c for c in function.postconditions if c.is_enforced and not (c.is_invariant or is_recursive)
            ]
            old = self.on_entry(function, given, closure) if checked else {}
            frame = self._frame(function, dict(given), closure)
            if function.is_generator:
                result = self._generator(function, frame)
            else:
                result = (jump := _finished(self.block(function.node.body, frame))) and jump.value
            for post in checked:
                if not self.is_true(post, function, {**given, **old, RESULT: result}, closure):
                    raise Violation(function.key.name, post, "postcondition")
        finally:
            self.running.pop()
            if cls:
                self._busy.pop()
        if cls and function.name != "__post_init__":
            self.check_invariants(holder, cls)
        return result

    def _with_invariants(self, function: Function, holder: Value) -> Class | None:
        """The class whose invariants a library checks around a call of a method."""
        if holder is ABSENT or not any(cls.invariants for cls in self.job.classes.values()):
            return None
        cls = self.domain.class_of(holder, lambda cls: tuple(clause.text for clause in cls.invariants))
        if not (cls and any(clause.is_enforced for clause in cls.invariants)):
            return None
        origins = [
            self.job.classes[clause.origin]
            for clause in cls.invariants
            if clause.origin and clause.is_enforced
        ]
        # Without `DBC`, the methods that a subclass adds are not wrapped.
        is_wrapped = any(function.owner in origin.ancestors for origin in origins)
        if not (is_wrapped or cls.checks_assignments or "icontract.DBC" in cls.ancestors):
            return None
        if cls.checks_assignments:
            return cls if function.binding == "method" and not function.name.startswith("__") else None
        is_hidden = function.name in ("__repr__", "__setattr__") or (
            function.name[0] == "_" and function.name[-2:] != "__"
        )
        return None if is_hidden or self._is_busy(holder) else cls

    def _is_busy(self, holder: Value) -> bool:
        return any(other is holder for other in self._busy)

    def check_invariants(self, holder: Value, cls: Class) -> None:
        for clause in cls.invariants:
            if clause.is_enforced and not self.is_true_of(clause, holder):
                raise Violation(cls.name, clause, "invariant")

    def _frame(self, function: Function, variables: dict[str, Value], closure: Frame | None = None) -> Frame:
        owner = function.owner.name if function.owner else closure.owner if closure else ""
        return Frame(function.key.path, variables, function, closure, owner)

    def _generator(self, function: Function, frame: Frame) -> Value:
        run = self.block(function.node.body, frame)
        if function.is_context_manager:
            return Manager(run)
        # What Python does when it drops a suspended generator is not modelled.
        if any(
            isinstance(node, nodes.With) or getattr(node, "final", ()) for node in nodes.walk(function.node)
        ):
            raise Unsupported("`with` or `finally` in a generator")
        return self.domain.generator(self.resumed(run), frame)

    def broken(self, function: Function, given: Mapping[str, Value]) -> str | None:
        """The first precondition of a callee that the arguments break. Impure ones are skipped."""
        tests = [(pre.node, pre.text, True) for pre in function.preconditions if pre.node]
        asserted = {statement.test for statement in function.node.body if isinstance(statement, nodes.Assert)}
        tests += [(test, text, test in asserted) for test, text in function.guards.items()]
        for test, text, wanted in tests:
            frame = Frame(function.key.path, dict(given))
            if all(self._is_inert(node, frame) for node in nodes.walk(test) if isinstance(node, nodes.Call)):
                with suppress(Raised, Unsupported), self.active():
                    if self.holds(test, frame) != wanted:
                        return text
        return None

    def _is_inert(self, call: nodes.Call, frame: Frame) -> bool:
        name = getattr(self.meaning(call.func, frame), "name", "")
        return name.startswith("math.is") or name in ("builtins.len", "builtins.isinstance", "builtins.abs")

    def constant(self, constant: Constant, what: str) -> Value:
        """It must be immutable or only ever read, or it may have changed since."""
        memo, wanted = self.job.memo, ("constant", constant.value)
        if wanted not in memo:
            memo[wanted], machine = Unreadable(""), Interpreter(self.job, Concrete(_CONSTANT_STEPS))
            with suppress(Stop, RecursionError), machine.active():
                siblings = {name: machine.constant(other, what) for name, other in constant.siblings}
                value = machine.value(constant.value, Frame(constant.path, siblings))
                is_shared = not all(map(is_frozen, siblings.values()))
                is_fixed = is_frozen(value, constant.is_only_read and not is_shared)
                memo[wanted] = value if is_fixed else Unreadable(", which other code can change")
                if constant.starts_as_written and not is_fixed:
                    memo["initial", constant.value] = value
        if type(found := memo[wanted]) is Unreadable:
            return self.domain.changeable(
                constant, what + found.why, memo.get(("initial", constant.value), ABSENT)
            )
        return self.domain.adopt(found)

    def members_of(self, enum: Class) -> dict[str, Value]:
        names = enum_names(self.job, enum)
        members = {first: self.domain.enum_member(enum, first) for first in dict.fromkeys(names.values())}
        return {name: members[first] for name, first in names.items()}


def enum_names(job: Job, enum: Class) -> dict[str, str]:
    """Each member's name, with that of the first member that has the same value. Values go to `job.memo`."""
    if ("enum", enum) not in job.memo:
        values: dict[str, Value] = {}
        machine = Interpreter(job, Concrete(_CONSTANT_STEPS))
        for name, member in enum.members.items():
            if member is None or name in ("__init__", "__new__", "_generate_next_value_", "_ignore_"):
                raise Unsupported(f"the members of `{enum.name}`")
            if isinstance(member, Constant) and not re.fullmatch(r"_.*_|_\w+__\w+", name):
                values[name] = _enum_value(machine, enum, name, member, list(values.values()))
        if enum.base and any(type(value).__name__ != enum.base for value in values.values()):
            raise Unsupported(f"the members of `{enum.name}`")
        job.memo["enum", enum] = values
    values = job.memo["enum", enum]
    return {name: next(first for first in values if values[first] == value) for name, value in values.items()}


def _enum_value(
    machine: Interpreter, enum: Class, name: str, member: Constant, earlier: Sequence[Value]
) -> Value:
    called = machine.meaning(getattr(member.value, "func", member.value), Frame(member.path, {}))
    if getattr(called, "name", "") != "enum.auto":
        return machine.constant(member, f"`{enum.name}.{name}`")
    if enum.base == "str" and "enum.StrEnum" in enum.ancestors:
        return name.lower()
    if list(earlier) != sorted(value for value in earlier if type(value) is int) or enum.base == "str":
        raise Unsupported(f"the members of `{enum.name}`")
    return earlier[-1] + 1 if earlier else 1


def _finished(run: Run) -> Value:
    """The jump with which a block that does not yield ends, if any."""
    try:
        next(run)
    except StopIteration as end:
        return end.value
    raise Unsupported("`yield`")
