"""What the interpreter asks of values, and the ways in which a run can stop."""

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
# What a comprehension makes of one item: whether it is kept, and as what.
Step = Callable[[Value], tuple[bool, Value]]


@by_identity
class NoMessage(nodes.Expr):
    """A condition of deal's. It holds if its value is true and no string, which would be a message."""

    value: nodes.Expr


class Stop(Exception):
    """`at` is the innermost operation of the function under study that was being evaluated."""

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


class Rejected(Stop):
    """The arguments do not meet the preconditions."""


class Unreadable(NamedTuple):
    """What a variable holds when nothing may be assumed about it."""

    why: str


class Frame(NamedTuple):
    """`function` is None for a condition or a constant, which see no locals but `variables`."""

    path: str
    variables: dict[str, Value]
    function: Function | None = None
    parent: Frame | None = None


class Arguments(NamedTuple):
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
    def call(self, name: str, arguments: Arguments) -> Value: ...
    def method(self, holder: Value, name: str, arguments: Arguments) -> Value: ...
    def formatted(self, value: Value, conversion: str, spec: str) -> Value: ...
    def is_instance(self, value: Value, classes: Sequence[str]) -> Value: ...

    def leaving_alone(self, values: Iterable[Value]) -> AbstractContextManager[None]:
        """Raises `Unsupported` if what runs within changes one of the values."""

    def rounds(
        self, loop: nodes.For | nodes.While, frame: Frame, source: Value
    ) -> Generator[Value, None, None]:
        """An item for each pass through a loop. For `while`, the interpreter decides when to stop."""
