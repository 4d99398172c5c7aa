"""The interface between the interpreter and a domain of values, and the ways in which a run can stop."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from liftls.data.jobs import ErrorClass, Function
from liftls.plain import by_identity
from liftls.syntax import nodes
from liftls.verify.linking.linker import error_class

# Every integer up to this size is exactly a float.
EXACT = 2**53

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


class Raised(Stop):
    """The code raises an exception. It `is_direct` if an operation of the function itself fails."""

    def __init__(self, kind: ErrorClass | type[BaseException], note: str = "") -> None:
        self.kind = kind if isinstance(kind, ErrorClass) else error_class(kind)
        self.note = note
        self.is_direct = True

    @property
    def names(self) -> list[str]:
        return [name.rpartition(":")[2] for name in self.kind.names]


class Unsupported(Stop):
    """The run meets something that is not modelled. The message names it."""


class PreconditionFailed(Stop):
    """The arguments do not meet the preconditions."""


class Unreadable(NamedTuple):
    """The value of a variable about which nothing is known. Reading it raises `Unsupported(why)`."""

    why: str


class Frame(NamedTuple):
    """A scope's variables. `function` is None for a condition or a constant, which has no other locals."""

    path: str
    variables: dict[str, Value]
    function: Function | None = None
    parent: Frame | None = None


class CallArguments(NamedTuple):
    values: Sequence[Value]
    named: Mapping[str, Value] = {}
    key: Callable[[Value], Value] | None = None


class Domain(Protocol):
    """Python's operations, on real values or on symbolic ones. Each may raise `Raised` or `Unsupported`."""

    def tick(self) -> None: ...
    def truth(self, value: Value) -> bool: ...
    def unary(self, op: str, value: Value) -> Value: ...
    def binary(self, op: str, left: Value, right: Value, in_place: bool = False) -> Value: ...
    def compare(self, op: str, left: Value, right: Value) -> Value: ...
    def index(self, holder: Value, index: Value) -> Value: ...
    def cut(self, holder: Value, lower: Value, upper: Value, step: Value) -> Value: ...
    def store(self, holder: Value, index: Value, value: Value) -> None: ...
    def display(self, kind: str, items: Sequence[Value]) -> Value: ...
    def adopt(self, constant: object) -> Value: ...
    def items(self, value: Value) -> Iterable[Value]: ...
    def unpack(self, value: Value, count: int) -> Sequence[Value]: ...
    def comprehend(self, kind: str, source: Value, step: Step) -> Value: ...
    def call(self, name: str, arguments: CallArguments) -> Value: ...
    def method(self, holder: Value, name: str, arguments: CallArguments) -> Value: ...
    def formatted(self, value: Value, conversion: str, spec: str) -> Value: ...
    def is_instance(self, value: Value, classes: Sequence[str]) -> Value: ...

    def leaving_alone(self, values: Iterable[Value]) -> AbstractContextManager[None]:
        """A context that raises `Unsupported` if the code within it mutates one of the values."""

    def rounds(
        self, loop: nodes.For | nodes.While, frame: Frame, source: Value
    ) -> Generator[Value, None, None]:
        """Yield an item for each iteration of a loop. For `while`, the interpreter decides when to stop."""
