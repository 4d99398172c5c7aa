"""All that the solver needs to know about one function. It can be pickled, and names no database."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from liftls.syntax import nodes
from liftls.syntax.facts import Key, Span

# How a constraint of `Annotated` or pydantic spells its value, and the "file" in which its names resolve.
VALUE, CONSTRAINTS = "__value__", "<constraints>"
# What stands for a constraint that cannot be read. It allows a proof, but no counterexample.
UNREAD = "?"


class Shape(NamedTuple):
    """The values that a type admits.

    `kind` is `int`, `bool`, `float`, `str`, `bytes`, `none`, `literal`, `union`, `list`, `deque`, `tuple`
    (of any length), `record` (a tuple of fixed length), `sequence`, `iterable`, `set`, `frozenset`, `dict`,
    `mapping`, `object` (whose `value` is its class), `refined` (whose `value` has conditions on `VALUE`),
    `global` (whose `value` is a file and a name) or `opaque`.
    """

    kind: str
    parts: tuple[Shape, ...] = ()
    value: Any = None

    def walk(self) -> Iterator[Shape]:
        yield self
        for part in self.parts:
            yield from part.walk()


OPAQUE, NONE = Shape("opaque"), Shape("none")


class Parameter(NamedTuple):
    """A parameter and its shape.

    If it `is_guessed`, the shape serves only to find counterexamples. A proof may assume `inferred`,
    for which the code has evidence.
    """

    name: str
    shape: Shape
    is_guessed: bool = False
    inferred: Shape = OPAQUE


class Condition(NamedTuple):
    """A clause. `fault` says why it cannot be evaluated; a decorator's `is_enforced` at run time."""

    text: str
    node: nodes.Expr | None
    span: Span = (0, 0)
    fault: str = ""
    is_enforced: bool = False
    # The class that states an invariant or an inherited clause.
    origin: Key | None = None
    is_invariant: bool = False
    # The exception that its decorator raises in place of the library's own.
    error: str = ""
    # The file in which its names resolve, if that is not the function's.
    path: str = ""


Binding = Literal["function", "method", "class", "property", "cached"]


@dataclass(frozen=True, slots=True, eq=False)
class Function:
    key: Key
    source: str
    node: nodes.FunctionDef
    variables: frozenset[str]
    preconditions: tuple[Condition, ...]
    # Its own, the inherited ones, and the invariants that it must keep.
    postconditions: tuple[Condition, ...]
    # The tests of its leading guards and assertions, each with the condition that it demands.
    guards: Mapping[nodes.Expr, str]
    # Why its body does not say what a call does, such as a decorator.
    obstacle: str
    # Without `self` or `cls`.
    parameters: tuple[Parameter, ...] = ()
    result: Shape = OPAQUE
    # The exceptions that it says it raises.
    declared: frozenset[str] = frozenset()
    owner: Key | None = None
    binding: Binding = "function"
    # The expressions that icontract evaluates on entry, by their name in `OLD`.
    snapshots: Mapping[str, Condition] = field(default_factory=dict)
    # What the method that it overrides demands, if it has preconditions of its own instead.
    overridden: tuple[Key, tuple[Condition, ...]] | None = None
    nested: Mapping[nodes.FunctionDef, Function] = field(default_factory=dict)
    nonlocals: frozenset[str] = frozenset()
    is_generator: bool = False
    is_context_manager: bool = False
    # Whether only its overrides say what a call does.
    is_abstract: bool = False

    @property
    def name(self) -> str:
        return self.node.name.id

    @property
    def is_constructor(self) -> bool:
        return self.owner is not None and self.name in ("__init__", "__post_init__")

    @property
    def receiver(self) -> str | None:
        return self.node.params[0].name if self.binding != "function" else None


class Library(NamedTuple):
    name: str


class Constant(NamedTuple):
    """A global or a class's attribute. If it `is_only_read`, no code changes the container that it holds."""

    path: str
    value: nodes.Expr
    is_only_read: bool = False
    # Whether no code is seen to change it but through `self`, so that a new process has it as it is written.
    starts_as_written: bool = False
    # The earlier attributes of its class that it names.
    siblings: tuple[tuple[str, Any], ...] = ()


class ErrorClass(NamedTuple):
    """An exception class by its own name and those of its ancestors."""

    names: tuple[str, ...]


Meaning = Key | Library | Constant | ErrorClass


class Field(NamedTuple):
    """An attribute of a class's instances."""

    shape: Shape
    # Whether its type is inferred, or a constructor may leave it unset.
    is_inferred: bool = False
    # Whether only constructors assign it.
    is_fixed: bool = False
    # Whether each container that it is given is a new one.
    is_owned: bool = False
    # The constructor's parameter whose value it takes.
    parameter: str | None = None
    # Whether code may assign it other than through `self`, and so perhaps on the class.
    is_shared: bool = False


class RecordField(NamedTuple):
    """A field of a dataclass, a named tuple or a model, from which its constructor is made."""

    name: str
    # The constructor's name for it, if that takes it.
    parameter: str | None
    passing: nodes.Passing
    default: Constant | None
    # Whether `default` is to be called.
    is_factory: bool
    is_compared: bool


@dataclass(frozen=True, slots=True, eq=False)
class Class:
    key: Key
    # Its MRO, in which a library's class is a dotted name.
    ancestors: tuple[Key | str, ...]
    # Its own methods and attributes. None stands for one whose meaning is not certain.
    members: Mapping[str, Key | Constant | None]
    fields: Mapping[str, Field]
    kind: Literal["plain", "dataclass", "tuple", "model", "enum"] = "plain"
    record: tuple[RecordField, ...] = ()
    # What its decorators give it: `frozen`, `eq`, `order`, `hash`, `init`, `repr` or `total_ordering`.
    options: frozenset[str] = frozenset()
    # The built-in type that it derives from, such as `list`, and that value's shape.
    base: str = ""
    payload: Shape = OPAQUE
    invariants: tuple[Condition, ...] = ()
    # What its constructor demands of fields that never change afterwards.
    established: tuple[Condition, ...] = ()
    subclasses: tuple[Key, ...] = ()
    # Whether there are too many of those to list.
    has_more_subclasses: bool = False
    error: ErrorClass | None = None
    is_abstract: bool = False
    # Whether its instances may have attributes that it does not show.
    is_open: bool = False
    # Whether deal checks its invariants, which it does after each assignment too.
    checks_assignments: bool = False
    # Why its body does not say what its instances do, such as a metaclass.
    obstacle: str = ""
    # The only attributes that can be assigned, if it limits them.
    slots: frozenset[str] | None = None
    # Whether making, changing or dropping an instance runs code that is not modelled, such as a validator.
    is_customised: bool = False
    module: str = ""
    docstring: str = ""

    @property
    def name(self) -> str:
        return self.key.name


@dataclass(frozen=True, slots=True)
class Job:
    """One function to verify, with what it may use. Jobs with the same `digest` have the same findings."""

    key: Key
    digest: str
    functions: Mapping[Key, Function] = field(compare=False)
    classes: Mapping[Key, Class] = field(compare=False)
    # By file and dotted name. A name that is missing may mean anything.
    meanings: Mapping[tuple[str, str], Meaning] = field(compare=False)
    # Those that a caller passes, so without `self`.
    parameters: tuple[Parameter, ...] = field(compare=False)
    # Whether contracts are at stake. Otherwise the job is for hints, and has no classes.
    has_contracts: bool = field(default=False, compare=False)
    # The declared results of calls into libraries.
    results: Mapping[nodes.Call, Shape] = field(default_factory=dict, compare=False)
    # The files in which a name is taken not to be rebound, though code there computes names.
    doubted: tuple[str, ...] = field(default=(), compare=False)
    # Operations that look as if they can fail, and calls of functions that have preconditions.
    suspects: tuple[nodes.Node, ...] = field(default=(), compare=False)
    calls: tuple[nodes.Call, ...] = field(default=(), compare=False)
    # The suspects for which the rules know no precondition without the solver.
    unexplained: tuple[nodes.Node, ...] = field(default=(), compare=False)
    # The shape of the result, if postconditions are to be proposed.
    result: Shape | None = field(default=None, compare=False)
    # What has been worked out so far, such as globals. Each has steps of its own, so none is evaluated twice.
    memo: dict[object, Any] = field(default_factory=dict, compare=False)

    @property
    def function(self) -> Function:
        return self.functions[self.key]

    def __getstate__(self) -> list[Any]:
        return [{} if name == "memo" else getattr(self, name) for name in self.__slots__]

    def __setstate__(self, state: list[Any]) -> None:
        for name, value in zip(self.__slots__, state, strict=True):
            object.__setattr__(self, name, value)
