"""All that the solver needs to know about one function. It can be pickled, and names no database."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from liftls.syntax import nodes
from liftls.syntax.facts import Key, Span


class Shape(NamedTuple):
    """The values that a type admits.

    `kind` is `int`, `bool`, `float`, `str`, `none`, `literal`, `union`, `list`, `tuple` (of any
    length), `record` (a tuple of fixed length), `sequence`, `iterable`, `set`, `dict` or `opaque`.
    """

    kind: str
    parts: tuple[Shape, ...] = ()
    value: object = None


class Parameter(NamedTuple):
    """A parameter and its shape. `is_guessed` marks a shape inferred from how the body uses the value."""

    name: str
    shape: Shape
    is_guessed: bool = False


class Condition(NamedTuple):
    """A clause. `fault` says why it cannot be evaluated; a decorator's `is_enforced` at run time."""

    text: str
    node: nodes.Expr | None
    span: Span = (0, 0)
    fault: str = ""
    is_enforced: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class Function:
    key: Key
    source: str
    node: nodes.FunctionDef
    variables: frozenset[str]
    preconditions: tuple[Condition, ...]
    postconditions: tuple[Condition, ...]
    # The tests of its leading guards and assertions, each with the condition that it demands.
    guards: Mapping[nodes.Expr, str]
    # Why its body does not say what a call does, such as a decorator.
    obstacle: str


class Library(NamedTuple):
    name: str


class Constant(NamedTuple):
    path: str
    value: nodes.Expr


class ErrorClass(NamedTuple):
    """An exception class by its own name and those of its ancestors."""

    names: tuple[str, ...]


Meaning = Key | Library | Constant | ErrorClass


@dataclass(frozen=True, slots=True)
class Job:
    """One function to verify, with its callees. Jobs with the same `digest` have the same findings."""

    key: Key
    digest: str
    functions: Mapping[Key, Function] = field(compare=False)
    # By file and dotted name. A name that is missing may mean anything.
    meanings: Mapping[tuple[str, str], Meaning] = field(compare=False)
    parameters: tuple[Parameter, ...] = field(compare=False)
    # The exceptions that the function says it raises.
    declared: frozenset[str] = field(compare=False)
    # Operations that look as if they can fail, and calls of functions that have preconditions.
    suspects: tuple[nodes.Node, ...] = field(compare=False)
    calls: tuple[nodes.Call, ...] = field(compare=False)
    # The suspects for which the rules know no precondition without the solver.
    unexplained: tuple[nodes.Node, ...] = field(compare=False)
    # The shape of the result, if postconditions are to be proposed.
    result: Shape | None = field(compare=False)
    # The globals and defaults evaluated so far. Each has steps of its own, so none may be evaluated twice.
    constants: dict[nodes.Expr, object] = field(default_factory=dict, compare=False)

    @property
    def function(self) -> Function:
        return self.functions[self.key]
