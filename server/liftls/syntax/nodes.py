"""The lowered form of Python code, on which every analysis works.

`start` and `end` are offsets into the text of the node's own unit, so moving a definition changes
no node. An expression's span leaves out parentheses around it. Nodes compare by identity.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import fields
from enum import Enum
from typing import Literal

from liftls.plain import by_identity


@by_identity
class Node:
    start: int
    end: int


@by_identity
class Expr(Node):
    pass


@by_identity
class Name(Expr):
    id: str


@by_identity
class Constant(Expr):
    """A number, `True`, `False`, `None` or `...`."""

    value: object


@by_identity
class FormattedValue(Node):
    """A replacement field of an f-string, with its braces."""

    value: Expr
    conversion: str
    spec: tuple[str | FormattedValue, ...]


@by_identity
class StrToken(Node):
    """One quoted piece of a string; `prefix` is in lower case."""

    prefix: str
    quote: str
    parts: tuple[str | FormattedValue, ...]

    @property
    def inner(self) -> tuple[int, int]:
        return self.start + len(self.prefix) + len(self.quote), self.end - len(self.quote)


@by_identity
class Str(Expr):
    """Adjacent string tokens. `value` is None if one has fields; bytes are read as Latin-1."""

    tokens: tuple[StrToken, ...]
    value: str | None

    @property
    def literal_text(self) -> str:
        """The text, with a null character for each field."""
        if self.value is not None:
            return self.value
        return "".join(
            part if isinstance(part, str) else "\0" for token in self.tokens for part in token.parts
        )

    @property
    def is_bytes(self) -> bool:
        return "b" in self.tokens[0].prefix

    @property
    def is_template(self) -> bool:
        return "t" in self.tokens[0].prefix


@by_identity
class Attribute(Expr):
    value: Expr
    name: str


@by_identity
class Subscript(Expr):
    value: Expr
    index: Expr


@by_identity
class Slice(Expr):
    lower: Expr | None
    upper: Expr | None
    step: Expr | None


@by_identity
class Arg(Node):
    keyword: str | None
    star: str
    value: Expr


@by_identity
class Call(Expr):
    func: Expr
    args: tuple[Arg, ...]

    @property
    def name(self) -> str:
        """The last name of what is called, as written."""
        func = self.func
        return func.name if isinstance(func, Attribute) else func.id if isinstance(func, Name) else ""

    def argument(self, position: int | None, *keywords: str) -> Expr | None:
        """What is passed at `position` or under one of `keywords`, where that is plain to see."""
        for index, arg in enumerate(self.args):
            if arg.keyword is not None:
                if arg.keyword in keywords:
                    return arg.value
            elif arg.star:
                position = None
            elif index == position:
                return arg.value
        return None


@by_identity
class BinOp(Expr):
    left: Expr
    op: str
    right: Expr


@by_identity
class BoolOp(Expr):
    left: Expr
    op: str
    right: Expr


@by_identity
class UnaryOp(Expr):
    op: str
    operand: Expr


@by_identity
class Compare(Expr):
    operands: tuple[Expr, ...]
    ops: tuple[str, ...]


@by_identity
class IfExp(Expr):
    test: Expr
    body: Expr
    orelse: Expr


@by_identity
class Starred(Expr):
    value: Expr


@by_identity
class Display(Expr):
    kind: Literal["list", "tuple", "set"]
    items: tuple[Expr, ...]


@by_identity
class Pair(Node):
    """An entry of a dictionary; `**other` has no key."""

    key: Expr | None
    value: Expr


@by_identity
class Dict(Expr):
    pairs: tuple[Pair, ...]


@by_identity
class Loop(Node):
    """One `for` clause of a comprehension."""

    iter: Expr
    target: Expr
    tests: tuple[Expr, ...]
    is_async: bool


@by_identity
class Comprehension(Expr):
    kind: Literal["list", "set", "dict", "generator"]
    loops: tuple[Loop, ...]
    key: Expr | None
    value: Expr


class Passing(Enum):
    POSITIONAL_ONLY = "positional_only"
    EITHER = "positional_or_keyword"
    VAR_POSITIONAL = "var_positional"
    KEYWORD_ONLY = "keyword_only"
    VAR_KEYWORD = "var_keyword"


# Looking up a member of an enum is slow.
_ONE_STAR, _TWO_STARS = Passing.VAR_POSITIONAL, Passing.VAR_KEYWORD


@by_identity
class Param(Node):
    """A parameter. Its span covers only the name."""

    name: str
    passing: Passing
    annotation: Expr | None
    default: Expr | None

    @property
    def stars(self) -> str:
        return "*" if self.passing is _ONE_STAR else "**" if self.passing is _TWO_STARS else ""


@by_identity
class Lambda(Expr):
    params: tuple[Param, ...]
    body: Expr


@by_identity
class Await(Expr):
    value: Expr


@by_identity
class Yield(Expr):
    value: Expr | None
    delegates: bool


@by_identity
class NamedExpr(Expr):
    value: Expr
    target: Expr


@by_identity
class Pattern(Node):
    """A `case` pattern. `value` is the constant, class or mapping key that it tests."""

    kind: Literal["value", "capture", "star", "or", "sequence", "mapping", "entry", "class", "keyword"]
    value: Expr | None
    parts: tuple[Pattern, ...]
    name: str | None


@by_identity
class Stmt(Node):
    pass


@by_identity
class ExprStmt(Stmt):
    value: Expr


@by_identity
class Assign(Stmt):
    value: Expr | None
    targets: tuple[Expr, ...]
    annotation: Expr | None


@by_identity
class AugAssign(Stmt):
    target: Expr
    op: str
    value: Expr


@by_identity
class Return(Stmt):
    value: Expr | None


@by_identity
class Raise(Stmt):
    exception: Expr | None
    cause: Expr | None


@by_identity
class Assert(Stmt):
    test: Expr
    message: Expr | None


@by_identity
class Delete(Stmt):
    target: Expr


@by_identity
class Keyword(Stmt):
    """A statement of one keyword and perhaps some names."""

    word: Literal["pass", "break", "continue", "global", "nonlocal"]
    names: tuple[str, ...]


@by_identity
class Alias(Node):
    """Binds `name` to the dotted `target`. `module` is what gets imported, with its leading dots."""

    name: str
    target: str
    module: str


@by_identity
class Import(Stmt):
    aliases: tuple[Alias, ...]


@by_identity
class Compound(Stmt):
    """A statement or clause with a body. `header_end` follows its colon."""

    header_end: int


@by_identity
class If(Compound):
    test: Expr
    body: Block
    orelse: Block


@by_identity
class While(Compound):
    test: Expr
    body: Block
    orelse: Block


@by_identity
class For(Compound):
    iter: Expr
    target: Expr
    body: Block
    orelse: Block
    is_async: bool


@by_identity
class WithItem(Node):
    value: Expr
    target: Expr | None


@by_identity
class With(Compound):
    items: tuple[WithItem, ...]
    body: Block
    is_async: bool


@by_identity
class ExceptHandler(Compound):
    type: Expr | None
    name: str | None
    body: Block


@by_identity
class Try(Compound):
    body: Block
    handlers: tuple[ExceptHandler, ...]
    orelse: Block
    final: Block


@by_identity
class MatchCase(Compound):
    pattern: Pattern
    guard: Expr | None
    body: Block


@by_identity
class Match(Compound):
    subject: Expr
    cases: tuple[MatchCase, ...]


@by_identity
class FunctionDef(Compound):
    """Starts at its first decorator. `params_end` follows the closing parenthesis."""

    decorators: tuple[Expr, ...]
    name: Name
    params: tuple[Param, ...]
    params_end: int
    returns: Expr | None
    body: Block
    is_async: bool


@by_identity
class ClassDef(Compound):
    decorators: tuple[Expr, ...]
    name: Name
    bases: tuple[Arg, ...]
    body: Block


Block = tuple[Stmt, ...]


class _ChildFields(dict[type[Node], tuple[str, ...]]):
    def __missing__(self, cls: type[Node]) -> tuple[str, ...]:
        plain = ("int", "bool", "str", "str | None", "object", "Passing", "tuple[str, ...]")
        others = (f for f in fields(cls) if f.type not in plain and not str(f.type).startswith("Literal"))
        return self.setdefault(cls, tuple(f.name for f in others))


_CHILD_FIELDS = _ChildFields()


def children(node: Node) -> list[Node]:
    """The nodes directly under `node`, in the order in which Python evaluates them."""
    # The commonest come first, and then the two that mix text with nodes.
    if type(node) is Attribute or type(node) is Arg:
        return [node.value]
    if type(node) is Call:
        return [node.func, *node.args]
    if type(node) is StrToken:
        return [part for part in node.parts if not isinstance(part, str)]
    if type(node) is FormattedValue:
        return [part for part in (node.value, *node.spec) if not isinstance(part, str)]
    found: list[Node] = []
    for name in _CHILD_FIELDS[type(node)]:
        value = getattr(node, name)
        if type(value) is tuple:
            found += value
        elif value is not None:
            found.append(value)
    return found


def walk(node: Node) -> Iterator[Node]:
    """`node` and everything under it, parents first."""
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        if type(node) is not Name:
            pending += reversed(children(node))


def names_in(node: Node) -> set[str]:
    return {part.id for part in walk(node) if isinstance(part, Name)}


def free_names(node: Node, bound: frozenset[str] = frozenset()) -> list[Name]:
    """The names in an expression that no lambda or comprehension within it binds."""
    if isinstance(node, Name):
        return [] if node.id in bound else [node]
    found, inner = [], bound
    if isinstance(node, Lambda):
        inner |= {param.name for param in node.params}
    elif isinstance(node, Comprehension):  # Its first iterable is evaluated outside it.
        inner |= {name for loop in node.loops for name in names_in(loop.target)}
        found = free_names(node.loops[0].iter, bound)
    return list(
        dict.fromkeys(found + [name for child in children(node) for name in free_names(child, inner)])
    )


def renamed(text: str, node: Node, new: Mapping[str, str]) -> str:
    """`text`, which was lowered to `node`, with other names for its free ones."""
    for name in sorted(free_names(node), key=lambda name: -name.start):
        text = text[: name.start] + new.get(name.id, name.id) + text[name.end :]
    return text


def contains(outer: Node, inner: Node) -> bool:
    return outer.start <= inner.start and inner.end <= outer.end


def dotted(node: Node | None) -> str | None:
    """`a.b.c` as text, if the expression is nothing more."""
    if isinstance(node, Attribute):
        base = dotted(node.value)
        return base and f"{base}.{node.name}"
    return node.id if isinstance(node, Name) else None


def root_of(node: Expr) -> Expr:
    """The `a` of `a.b[c].d`."""
    while isinstance(node, Attribute | Subscript):
        node = node.value
    return node


def items_of(node: Expr) -> tuple[Expr, ...]:
    """The items of a display, or else the expression alone, as in `except (A, B)` and `except A`."""
    return node.items if isinstance(node, Display) else (node,)


def is_none(node: Node | None) -> bool:
    return isinstance(node, Constant) and node.value is None


def is_unimplemented(statement: Stmt) -> bool:
    raised = statement.exception if isinstance(statement, Raise) else None
    return dotted(raised.func if isinstance(raised, Call) else raised) == "NotImplementedError"


def blocks_of(node: Node) -> list[Block]:
    """The bodies that belong directly to a statement or clause."""
    return [
        block for name in ("body", "orelse", "final") if type(block := getattr(node, name, None)) is tuple
    ]


def conjuncts(node: Expr) -> list[Expr]:
    """The operands of a chain of `and`."""
    if isinstance(node, BoolOp) and node.op == "and":
        return [*conjuncts(node.left), *conjuncts(node.right)]
    return [node]
