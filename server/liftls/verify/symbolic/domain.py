"""The symbolic domain along one path: objects, unknown code, and calls by contract."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from liftls.data.jobs import Class, Condition, Constant, ErrorClass, Function, Job, Shape
from liftls.syntax import nodes
from liftls.verify.effects import effects_of
from liftls.verify.interpreter.interpreter import Interpreter
from liftls.verify.interpreter.machine import (
    ABSENT,
    Unreadable,
    Unsupported,
    Value,
)
from liftls.verify.interpreter.members import look_up
from liftls.verify.symbolic.built_ins import BuiltIns
from liftls.verify.symbolic.heap import Heap
from liftls.verify.symbolic.iteration import Unrolled
from liftls.verify.symbolic.modular import call_by_contract, fits
from liftls.verify.symbolic.objects import Objects
from liftls.verify.symbolic.paths import Path
from liftls.verify.symbolic.values import (
    NONE_ADDRESS,
    Opaque,
    Ref,
    aged,
)

_FEE = 60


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


class Symbolic(BuiltIns):
    def __init__(self, path: Path, job: Job, bound: int, contracts: Contracts) -> None:
        self.path, self.bound, self._job, self._contracts = path, bound, job, contracts
        self._is_proving = bool(contracts.hypotheses)
        path.heap = self._heap = Heap(path, job, self)
        path.heap.objects = self._objects = Objects(path)
        path.heap.machine = self.machine = Interpreter(job, self)
        # The callees with a contract that were inlined.
        self.inlined: set[Function] = set()
        self._summarised: list[Function] = []

    def tick(self) -> None:
        self.path.solver.spend(_FEE)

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
