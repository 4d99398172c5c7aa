"""The interface between the interpreter and a domain of values, and the ways in which a run can stop."""

from __future__ import annotations

from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from liftls.data.jobs import Class, Condition, Constant, ErrorClass, Function, Job, Library, Shape
from liftls.plain import by_identity
from liftls.syntax import nodes
from liftls.verify.linking.linker import error_class

# Every integer up to this size is exactly a float.
EXACT = 2**53
# What stands for no value at all, since `None` is one.
ABSENT: Any = object()
# An exception from code that is not known, which any handler may catch.
ANY_ERROR = ErrorClass(("any exception",))

Value = Any
# Maps an item of a comprehension to whether it passes the filters, and the resulting element.
Step = Callable[[Value], tuple[bool, Value]]


@by_identity
class NoMessage(nodes.Expr):
    """A condition of the `deal` library. It holds if its value is true and is not a string (a message)."""

    value: nodes.Expr


class Stop(Exception):
    """Ends a run early. `at` is the innermost operation of the verified function that was running."""

    at: nodes.Node | None = None
    # The outermost callee that was running.
    within: Function | None = None


class Raised(Stop):
    """The code raises an exception. It `is_direct` if an operation of the function itself fails."""

    def __init__(self, kind: ErrorClass | type[BaseException], note: str = "", value: Value = ABSENT) -> None:
        self.kind = kind if isinstance(kind, ErrorClass) else error_class(kind)
        self.note, self.value = note, value
        self.is_direct = True
        # Whether a `raise` statement made it.
        self.is_explicit = False
        # Whether it may be of a subclass.
        self.is_inexact = False

    @property
    def names(self) -> list[str]:
        return [name.rpartition(":")[2] for name in self.kind.names]


class Violation(Stop):
    """A contract library refuses a call of `function`, since `clause` is false."""

    def __init__(self, function: str, clause: Condition, role: str) -> None:
        self.function, self.clause, self.role = function, clause, role

    def __str__(self) -> str:
        return f"the {self.role} `{self.clause.text}` of `{self.function}`"


class Unsupported(Stop):
    """The run meets something that is not modelled. The message names it."""


class Unmodelled(Unsupported):
    """A built-in function or method has no symbolic model for these arguments. Nothing has changed yet."""


class PreconditionFailed(Stop):
    """The arguments do not meet the preconditions."""


class Unreadable(NamedTuple):
    """The value of a variable about which nothing is known. `why` names it."""

    why: str


class Frame(NamedTuple):
    """A scope's variables. `function` is None for a condition or a constant, which has no other locals."""

    path: str
    variables: dict[str, Value]
    function: Function | None = None
    parent: Frame | None = None
    # The class whose private names the code can use.
    owner: str = ""
    # Whether it is that of a comprehension or a lambda, within the frame of its `function`.
    is_inner: bool = False

    def inner(self, variables: dict[str, Value]) -> Frame:
        return Frame(self.path, variables, self.function, self, self.owner, True)


class CallArguments(NamedTuple):
    values: Sequence[Value]
    named: Mapping[str, Value] = {}
    key: Callable[[Value], Value] | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Routine:
    """A function or a class as a value. A `target` that is text names a built-in method of `receiver`."""

    target: Function | nodes.Lambda | Class | Library | ErrorClass | str
    receiver: Value = ABSENT
    # For a closure: where it was made, and its defaults.
    frame: Frame | None = None
    defaults: Mapping[str, Value] | None = None

    @property
    def is_class(self) -> bool:
        return isinstance(self.target, Class | ErrorClass | Library)

    def __call__(self, *values: Value, **named: Value) -> Value:
        return RUNNING.get().call(self, CallArguments(values, named))

    def __eq__(self, other: object) -> bool:
        is_alike = isinstance(other, Routine) and self.target == other.target
        return is_alike and self.receiver is other.receiver and self.frame is other.frame  # type: ignore[attr-defined]

    def __hash__(self) -> int:
        return hash(self.target)

    def __repr__(self) -> str:
        raise Unsupported("a function as text")


class Machine(Protocol):
    """What a domain may ask of the interpreter that runs on it."""

    job: Job
    # Whether it is making arguments, and how many `try` and `with` statements are open.
    is_building: bool
    catching: int

    def call(self, callee: Value, arguments: CallArguments, node: nodes.Call | None = None) -> Value: ...
    def special(self, holder: Value, name: str, *values: Value) -> Value: ...


# The interpreter to which real values call back, as when `sorted` compares two objects.
RUNNING = ContextVar[Machine]("running")


class Domain(Protocol):
    """Python's operations, on real values or on symbolic ones. Each may raise a `Stop`."""

    def tick(self) -> None: ...
    def truth(self, value: Value) -> bool: ...
    def unary(self, op: str, value: Value) -> Value: ...
    def binary(self, op: str, left: Value, right: Value, in_place: bool = False) -> Value: ...
    def compare(self, op: str, left: Value, right: Value) -> Value: ...
    def index(self, holder: Value, index: Value) -> Value: ...
    def store(self, holder: Value, index: Value, value: Value) -> None: ...
    def delete(self, holder: Value, index: Value) -> None: ...
    def display(self, kind: str, items: Sequence[Value]) -> Value: ...
    def adopt(self, constant: object) -> Value: ...
    def items(self, value: Value) -> Iterable[Value]: ...
    def unpack(self, value: Value, count: int) -> Sequence[Value]: ...
    def call(self, name: str, arguments: CallArguments) -> Value: ...
    def method(self, holder: Value, name: str, arguments: CallArguments) -> Value: ...
    def attribute(self, holder: Value, name: str) -> Value: ...
    def formatted(self, value: Value, conversion: str, spec: str) -> Value: ...
    def is_instance(self, value: Value, classes: Sequence[str | Class]) -> Value: ...
    def exception(self, kind: ErrorClass, values: Sequence[Value]) -> Value: ...
    def enum_member(self, cls: Class, name: str) -> Value: ...
    def set_field(self, holder: Value, cls: Class, name: str, value: Value) -> None: ...

    def subscript(self, node: nodes.Subscript, holder: Value, index: Value) -> Value:
        """As `index`, for an item that the code may go on to change."""

    def can_list(self, value: Value) -> bool:
        """Whether `items` can go through all of a value."""

    def comprehend(self, kind: str, source: Value, step: Step, is_lazy: bool = False) -> Value:
        """A generator `is_lazy` unless it is consumed before anything else happens."""

    def flatten(self, kind: str, items: Iterator[Value], is_lazy: bool) -> Value:
        """The result of a comprehension with several loops, which yields `items`."""

    def generator(self, items: Iterator[Value], frame: Frame) -> Value:
        """The result of calling a generator function, whose body runs as `items` is consumed."""

    def allocate(self, cls: Class, payload: Value = ABSENT) -> Value:
        """A new object with no fields. `payload` is the built-in value that it is, if it derives from one."""

    def class_of(self, value: Value, told_by: Callable[[Class], Hashable]) -> Class | None:
        """The class of a project's object, or one that `told_by` cannot tell from it. Else None."""

    def field(self, holder: Value, cls: Class, name: str) -> Value:
        """An object's own attribute, or `ABSENT`."""

    def snapshot(self, value: Value) -> Value:
        """A deep copy, for `__old__`."""

    def unknown(self, what: str, is_library: bool = False) -> Value:
        """Some value, of which nothing is known."""

    def is_unknown(self, value: Value) -> bool: ...
    def may_be(self) -> bool:
        """Either answer, for what is not known."""

    def changeable(self, constant: Constant, what: str, initial: Value) -> Value:
        """A global whose contents may have changed. `initial` is what a new process has, or `ABSENT`."""

    def unknown_call(
        self, what: str, values: Sequence[Value], result: Shape, is_library: bool = False
    ) -> Value:
        """Run code that is not known, which is given `values`."""

    def by_contract(self, function: Function, given: Mapping[str, Value], is_forced: bool) -> Value:
        """The result of a call as the callee's contract has it, or `ABSENT` if its body is to be run."""

    def override(self, holder: Value, name: str) -> Function | None:
        """The method whose contract stands for all that an object may have under a name, if any."""

    def rebind_outer(self) -> None:
        """Called before code assigns a variable of an enclosing scope."""

    def leaving_alone(self, values: Iterable[Value]) -> AbstractContextManager[None]:
        """A context that raises `Unsupported` if the code within it mutates one of the values."""

    def rounds(
        self, loop: nodes.For | nodes.While, frame: Frame, source: Value
    ) -> Generator[Value, None, None]:
        """Yield an item for each iteration of a loop. For `while`, the interpreter decides when to stop."""
