"""What lifting learns about one unit of a file. Offsets are relative to the unit's text."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import field
from enum import Enum
from typing import Literal, NamedTuple

from liftls.plain import by_identity, by_value
from liftls.syntax.nodes import (
    Assert,
    Block,
    Call,
    ClassDef,
    Expr,
    For,
    FunctionDef,
    If,
    Name,
    Node,
    Param,
    Raise,
    Return,
    Stmt,
    Str,
    While,
    blocks_of,
    children,
    is_unimplemented,
    walk,
)

DocstringStyle = Literal["google", "numpy", "sphinx"]
ContractStyle = Literal["guard", "assert", "docstring", "icontract", "deal"]
Span = tuple[int, int]

# The name by which a postcondition refers to the result.
RESULT = "__return__"

# The labels of docstring lines that state a clause in prose.
NOTE_LABELS = {
    "requires": "Requires (unchecked)",
    "ensures": "Ensures (unchecked)",
    "effect": "Effect",
    "failure": "On failure",
}


class Key(NamedTuple):
    """A definition's identity. `variant` tells apart setters, overloads and repeated names."""

    path: str
    name: str
    variant: str = ""

    @property
    def label(self) -> str:
        return f"{self.name}#{self.variant}" if self.variant else self.name


class Place(NamedTuple):
    """A span in the unit that holds the definition `key`."""

    key: Key
    start: int
    end: int


class Comment(NamedTuple):
    start: int
    text: str


class Problem(NamedTuple):
    """Why something was not analysed."""

    offset: int
    message: str


@by_value
class Entry:
    """One item of a docstring section: a parameter, an exception or a return value."""

    names: tuple[str, ...]
    type: str | None
    description: str
    start: int
    end: int


@by_value
class Section:
    """A titled part of a docstring, or all Sphinx fields of one kind."""

    kind: str
    style: DocstringStyle
    entries: tuple[Entry, ...]
    start: int
    end: int
    # "Keyword Args" and the like, which do not claim to list the required parameters.
    is_partial: bool = False


class Note(NamedTuple):
    """A docstring line under one of `NOTE_LABELS`, with the lines that continue it."""

    kind: str
    text: str
    start: int
    end: int


@by_value
class Docstring:
    """Its texts are as the source spells them; `plain` gives what they stand for."""

    node: Str
    summary: str
    details: str
    sections: tuple[Section, ...]
    has_example: bool
    notes: tuple[Note, ...]
    # Where the summary, the details and a `>>>` paragraph stand, if each is in one piece.
    summary_span: Span | None
    details_span: Span | None
    doctest_span: Span | None

    def plain(self, text: str) -> str:
        if "\\" not in text or "r" in self.node.tokens[0].prefix:
            return text
        return re.sub(r"""\\([\\"'])""", r"\1", text)

    def span_of(self, part: str) -> Span | None:
        """Where the `summary`, the `rationale` or the `example` stands, if it is in one piece."""
        if part == "summary" or (part == "rationale" and self.details):
            return self.summary_span if part == "summary" else self.details_span
        section = self.section("notes" if part == "rationale" else "examples")
        return (section.start, section.end) if section else self.doctest_span if part == "example" else None

    def section(self, kind: str) -> Section | None:
        return next((section for section in self.sections if section.kind == kind), None)

    @property
    def style(self) -> DocstringStyle | None:
        return next((s.style for s in self.sections if s.kind in ("parameters", "returns", "raises")), None)

    def entries(self, kind: str) -> list[Entry]:
        return [entry for section in self.sections if section.kind == kind for entry in section.entries]

    def entry(self, kind: str, name: str) -> Entry | None:
        return next((entry for entry in self.entries(kind) if name in entry.names), None)


@by_value
class Clause:
    """A stated condition. It holds when `test` is true, or for a guard, when `test` is false.

    The `test` of a docstring line is parsed on its own, so only the clause has a usable span. A
    condition in prose has none.
    """

    role: Literal["precondition", "postcondition", "invariant"]
    form: Literal["assert", "guard", "docstring", "decorator", "prose"]
    test: Expr | None
    rationale: str | None
    start: int
    end: int


def only_raises(statement: Stmt) -> bool:
    """Whether a statement is an `assert`, or an `if` whose every branch raises."""
    if isinstance(statement, If):
        return isinstance(statement.body[-1], Raise) and all(map(only_raises, statement.orelse))
    return isinstance(statement, Assert)


class Binding(NamedTuple):
    """`node` gives a name a value; `value` is that value where the name takes it whole."""

    node: Node
    value: Expr | None


class ScopeKind(Enum):
    FUNCTION = "function"
    CLASS = "class"
    STATEMENTS = "statements"


@by_identity
class Scope:
    """A function, a class statement or a run of statements, without the scopes nested in it."""

    kind: ScopeKind
    source: str
    node: FunctionDef | ClassDef | None
    body: Block
    nested: tuple[Scope, ...]
    nodes: tuple[Node, ...]
    bindings: Mapping[str, list[Binding]]
    uses: Mapping[str, list[Name]]
    outer_names: frozenset[str]
    calls: tuple[Call, ...]
    strings: tuple[Str, ...]
    is_generator: bool
    is_placeholder: bool
    docstring: Docstring | None
    leading_comment: str
    clauses: tuple[Clause, ...]
    comments: tuple[Comment, ...]
    _parents: dict[Node, Node] = field(default_factory=dict)

    @property
    def parents(self) -> Mapping[Node, Node]:
        """Of its nodes, decorators and parameters. Most scopes of other files are never asked for it."""
        if not (found := self._parents):
            inner = [node for node in self.nodes if not isinstance(node, FunctionDef | ClassDef)]
            if self.node:
                found |= dict.fromkeys(roots := (*self.node.decorators, *self.params), self.node)
                inner += [part for root in roots for part in walk(root)]
            found |= {child: node for node in inner if type(node) is not Name for child in children(node)}
        return found

    @property
    def params(self) -> tuple[Param, ...]:
        return self.node.params if isinstance(self.node, FunctionDef) else ()

    @property
    def statements(self) -> Block:
        """The body without its docstring."""
        return self.body[1:] if self.docstring else self.body

    @property
    def after_checks(self) -> Block:
        """The statements after the leading guards and assertions."""
        tests = {clause.test for clause in self.clauses if clause.role == "precondition"}
        body = self.statements
        checks = [n for n, statement in enumerate(body, 1) if getattr(statement, "test", self) in tests]
        if checks and not only_raises(body[checks[-1] - 1]):
            return body[checks[-1] - 1 :]
        return body[checks[-1] if checks else 0 :]

    @property
    def awaits_body(self) -> bool:
        """Whether it has only a placeholder, perhaps after checks of its arguments."""
        rest = self.after_checks
        return self.is_placeholder or (len(rest) == 1 and is_unimplemented(rest[0]))

    @property
    def returned(self) -> list[Expr]:
        """The values of the `return` statements that have one."""
        return [node.value for node in self.nodes if type(node) is Return and node.value]

    def ancestors(self, node: Node) -> Iterator[Node]:
        while parent := self.parents.get(node):
            yield parent
            node = parent

    def loops_around(self, node: Node) -> list[For | While]:
        return [outer for outer in self.ancestors(node) if isinstance(outer, For | While)]

    def statement_of(self, node: Node) -> Stmt:
        while not isinstance(node, Stmt):
            node = self.parents[node]
        return node

    def block_of(self, statement: Stmt) -> Block:
        """The sequence of statements that `statement` is one of."""
        parent = self.parents.get(statement)
        return next((b for b in blocks_of(parent) if statement in b), ()) if parent else self.body

    def captures(self, name: str) -> bool:
        """Whether a nested function or class mentions this scope's `name`."""
        return any(
            (name not in inner.bindings or name in inner.outer_names)
            and (name in inner.uses or name in inner.bindings or inner.captures(name))
            for inner in self.nested
        )
