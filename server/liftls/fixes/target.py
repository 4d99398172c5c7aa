"""The definition that a change applies to, and its layout.

Edits are made with offsets into the unit and with LF; the package's entry point adapts both.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from liftls.source.lines import NEWLINE, indent_at, line_start
from liftls.syntax import nodes
from liftls.syntax.facts import Scope
from liftls.syntax.lowering import Lifted
from liftls.syntax.units import Unit

# New lines are kept within this many columns where they can be.
WIDTH = 88


class Declined(Exception):
    """The code is laid out in a way that this change cannot keep intact."""


@dataclass(frozen=True, slots=True)
class Target:
    text: str
    units: Sequence[tuple[Unit, Lifted]]
    unit: Unit
    scope: Scope

    @property
    def source(self) -> str:
        return self.scope.source

    @property
    def function(self) -> nodes.FunctionDef:
        assert isinstance(self.scope.node, nodes.FunctionDef)
        return self.scope.node

    @property
    def newline(self) -> str:
        found = NEWLINE.search(self.source) or NEWLINE.search(self.text)
        return found[0] if found else "\n"

    @property
    def step(self) -> str:
        """One level of indentation, as this definition has it, or else as the file does."""
        own = [self.scope.node, *self.scope.nodes]
        others = (lifted.scope for _, lifted in self.units if lifted.scope)
        for scope, node in chain(
            ((self.scope, node) for node in own), ((scope, scope.node) for scope in others)
        ):
            for block in nodes.blocks_of(node) if isinstance(node, nodes.Compound) else ():
                outer = indent_at(scope.source, node.start if node else 0)
                inner = indent_at(scope.source, block[0].start) if block else outer
                if inner != outer and inner.startswith(outer):
                    return inner[len(outer) :]
        return "    "

    def starts_line(self, node: nodes.Node) -> bool:
        before = line_start(self.source, node.start)
        continues = self.source[:before].rstrip("\r\n").endswith("\\") and not self.is_commented(before - 1)
        return not self.source[before : node.start].strip() and not continues

    def is_commented(self, offset: int) -> bool:
        return any(start <= offset <= start + len(text) + 1 for start, text in self.scope.comments)

    def code_of(self, node: nodes.Node) -> str:
        return self.source[node.start : node.end]
