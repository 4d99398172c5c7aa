"""What a custom detector imports. Both classes are public, so they can only grow."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Protocol

from liftls.data.hole import Phase, Severity


class Function(Protocol):
    """A function or a method, as a detector is given it. It is valid only during that call."""

    @property
    def node(self) -> ast.FunctionDef | ast.AsyncFunctionDef:
        """Its syntax tree. Nested functions get their own turn, so their bodies are left out."""

    @property
    def name(self) -> str:
        """Its qualified name, such as `Basket.total`."""

    def resolve(self, expression: ast.expr) -> str | None:
        """The dotted name that a name or an attribute has in the library that it comes from."""


@dataclass(frozen=True)
class Detector:
    """A custom rule. `find` yields a node and a message for each hole; its docstring is the rule's page."""

    find: Callable[[Function], Iterable[tuple[ast.AST, str]]]
    _: KW_ONLY
    phase: Phase = "quality"
    severity: Severity = "warning"
    cwe: int | None = None
