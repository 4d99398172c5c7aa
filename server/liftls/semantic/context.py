"""One definition as analyses and rules see it: its facts, and what its names mean."""

from __future__ import annotations

import re
from collections.abc import Container, Mapping
from functools import cached_property
from typing import Literal, TypeVar

from liftls.data.hole import Evidence
from liftls.data.settings import Settings
from liftls.db.queries import Database
from liftls.models.library import words
from liftls.semantic import symbols
from liftls.semantic.constants import UNKNOWN, slot_constant
from liftls.semantic.inputs import Definition, Symbol, context, definition, headings, members
from liftls.semantic.secrets import quotable, scrubbed
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key, Place, Scope

T = TypeVar("T")

_QUOTE_LENGTH = 72
_OPPOSITES = {"==": "!=", "<": ">=", ">": "<=", "is": "is not", "in": "not in"}
_OPPOSITES |= {after: before for before, after in _OPPOSITES.items()}


def conjunction(tests: list[str]) -> str:
    """The source of a test that holds when all of `tests` do."""
    if len(tests) > 1:
        tests = [f"({test})" if " or " in test or " if " in test else test for test in tests]
    return " and ".join(tests)


class FunctionContext:
    """Valid only within the query that made it, since what it reads is recorded for that query.

    For a *sketch*, a rule may leave out all that a diagnostic does not show: fills, and a hint's evidence.
    """

    def __init__(self, db: Database, key: Key, is_sketch: bool = False) -> None:
        self.db = db
        self.key = key
        self.is_sketch = is_sketch
        self.definition: Definition = definition(db, key)
        self.scope: Scope = self.definition.scope

    @property
    def function(self) -> nodes.FunctionDef:
        assert isinstance(self.scope.node, nodes.FunctionDef)
        return self.scope.node

    @property
    def settings(self) -> Settings:
        return context(self.db, self.key.path).settings

    @cached_property
    def receiver(self) -> nodes.Param | None:
        return symbols.receiver_of(self.definition)

    @cached_property
    def params(self) -> tuple[nodes.Param, ...]:
        """The parameters without `self` or `cls`."""
        return self.scope.params[1:] if self.receiver else self.scope.params

    def resolve(self, node: nodes.Expr) -> Ref | None:
        chain = symbols.chain_of(self.db, self.definition, node)
        return chain and symbols.follow(self.db, chain)

    def resolve_wide(self, node: nodes.Expr) -> Ref | None:
        chain = symbols.chain_of(self.db, self.definition, node)
        return chain and symbols.follow_wide(self.db, chain)

    def library_name(self, node: nodes.Expr) -> str:
        """The dotted name of what a library provides, or `""`."""
        ref = self.resolve(node)
        return ref.name if ref and ref.path is None else ""

    def called(self, call: nodes.Call) -> str:
        """The library function that a call names, or `""`. The call graph also finds unnamed ones."""
        return self.library_name(call.func)

    def model(self, call: nodes.Call, table: Mapping[str, T]) -> T | None:
        """The entry for a call in one of the library's tables."""
        ref = self.resolve(call.func)
        if ref and ref.path is None and ref.name in table:
            return table[ref.name]
        is_own = ref and ref.path and headings(self.db, Key(ref.path, ref.name))
        is_method = isinstance(call.func, nodes.Attribute) and not is_own
        return table.get(f"*.{call.name}") if is_method else None

    def is_among(self, call: nodes.Call, listed: Container[str]) -> bool:
        return self.called(call) in listed or (
            isinstance(call.func, nodes.Attribute) and f"*.{call.name}" in listed
        )

    def constant(self, node: nodes.Expr) -> object:
        """The value of a module or class constant that `node` names, or `UNKNOWN`."""
        path = self.key.path
        if isinstance(node, nodes.Name) and not symbols.binder_of(self.db, self.definition, node.id):
            return slot_constant(self.db, Symbol(path, "", node.id))
        if isinstance(node, nodes.Attribute) and (holder := self.resolve(node.value)) and holder.path:
            for cls in symbols.mro(self.db, Ref(holder.name.removesuffix(symbols.CALL), holder.path)):
                if cls.path and members(self.db, slot := Symbol(cls.path, cls.name, node.name)):
                    return slot_constant(self.db, slot)
        return UNKNOWN

    def is_taken(self, name: str) -> bool:
        """Whether code in this definition's header or body would find `name` bound by the file."""
        spaces = ("", self.definition.owner or "")
        in_spaces = any(
            member.how != "attribute"
            for space in spaces
            for member in members(self.db, Symbol(self.key.path, space, name))
        )
        return in_spaces or symbols.binder_of(self.db, self.definition, name) is not None

    def means(self, name: str, library_name: str) -> bool:
        return self.library_name(nodes.Name(0, 0, name)) == library_name

    def exits(self, statement: nodes.Stmt) -> bool:
        """Whether a statement is a call that never returns."""
        value = statement.value if isinstance(statement, nodes.ExprStmt) else None
        return isinstance(value, nodes.Call) and self.called(value) in words("exits")

    def text(self, node: nodes.Node) -> str:
        """A node's source on one line, with comments left out and secrets starred."""
        text = quotable(self.db, self.key)[node.start : node.end]
        if "\n" in text or "\r" in text:
            text = re.sub(r"(?<=[(\[{])\s*[\r\n]\s*|,?\s*[\r\n]\s*(?=[)\]}])", "", text)
            text = re.sub(r"\s*\\?[\r\n]\s*", " ", text)
        return text

    def scrub(self, text: str) -> str:
        """Text that comes from the code by another way than `text`, with secrets starred."""
        return scrubbed(self.db, self.key, text)

    def quote(self, node: nodes.Node) -> str:
        """A node's source for a message: shortened, and between backticks."""
        text = self.text(node).replace("`", "'")
        return f"`{text if len(text) <= _QUOTE_LENGTH else text[: _QUOTE_LENGTH - 3] + '...'}`"

    def negation(self, test: nodes.Expr) -> str:
        match test:
            case nodes.UnaryOp(op="not"):
                return self.text(test.operand)
            case nodes.Compare(operands=(left, right), ops=(op,)):
                return f"{self.operand(left)} {_OPPOSITES[op]} {self.operand(right)}"
            case nodes.BoolOp(op="or"):
                return conjunction([self.negation(test.left), self.negation(test.right)])
            case nodes.BoolOp():
                return f"{self.negation(test.left)} or {self.negation(test.right)}"
        return f"not {self.operand(test)}"

    def operand(self, node: nodes.Expr) -> str:
        """A node's source, in parentheses if it would not bind inside a comparison."""
        loose = nodes.BoolOp | nodes.Compare | nodes.IfExp | nodes.Lambda | nodes.NamedExpr | nodes.Yield
        is_loose = isinstance(node, loose) or (isinstance(node, nodes.UnaryOp) and node.op == "not")
        return f"({self.text(node)})" if is_loose else self.text(node)

    def place(self, node: nodes.Node) -> Place:
        return Place(self.key, node.start, node.end)

    def evidence(
        self, node: nodes.Node, message: str, analysis: Literal["static", "taint", "calls"] = "static"
    ) -> Evidence:
        return Evidence(analysis, self.place(node), message)
