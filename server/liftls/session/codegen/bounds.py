"""The bounds that preconditions set on a parameter.

They only spare Hypothesis from drawing in vain: the tests assume every precondition as well.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from liftls.semantic.constants import UNKNOWN, evaluate
from liftls.syntax import nodes
from liftls.syntax.lowering.contracts import parse_expression

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "=="}
_NEGATED = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "!=": "==", "not in": "in"}
_CONSTRAINTS = {
    "gt": "{} >", "ge": "{} >=", "lt": "{} <", "le": "{} <=",
    "min_length": "len({}) >=", "minlen": "len({}) >=", "max_length": "len({}) <=", "maxlen": "len({}) <=",
}  # fmt: skip


@dataclass(slots=True)
class Bounds:
    """Lower and upper bounds, each a number and whether it is exclusive."""

    low: list[tuple[float, bool]] = field(default_factory=list)
    high: list[tuple[float, bool]] = field(default_factory=list)
    choices: list[object] | None = None

    def add(self, op: str, limit: float) -> None:
        if op in (">", ">=", "=="):
            self.low.append((limit, op == ">"))
        if op in ("<", "<=", "=="):
            self.high.append((limit, op == "<"))

    def whole(self) -> tuple[int | None, int | None]:
        """The least and the greatest integer within them."""
        lows = [math.floor(limit) + 1 if is_out else math.ceil(limit) for limit, is_out in self.low]
        highs = [math.ceil(limit) - 1 if is_out else math.floor(limit) for limit, is_out in self.high]
        return max(lows, default=None), min(highs, default=None)


def bounds_of(name: str, tests: Iterable[str]) -> tuple[Bounds, Bounds]:
    """What conditions say of a parameter's value, and of its length."""
    value, size = Bounds(), Bounds()
    for node in filter(None, map(parse_expression, tests)):
        for left, op, right in _facts(node, True):
            constant = evaluate(right) if right else UNKNOWN
            is_length = isinstance(left, nodes.Call) and nodes.dotted(left.func) == "len"
            about = left.argument(0) if isinstance(left, nodes.Call) and is_length else left
            if nodes.dotted(about) != name:
                continue
            if right is None:
                size.add(">", 0)
            elif op == "in" and isinstance(right, nodes.Display) and not is_length:
                choices = [evaluate(item) for item in right.items]
                value.choices = choices if choices and all(map(_is_plain, choices)) else None
            elif isinstance(constant, int | float) and abs(constant) <= 2**53:
                (size if is_length else value).add(op, constant)
    return value, size


def container_of(name: str, holder: str, tests: Iterable[str]) -> str | None:
    """The field of `holder` that conditions require a parameter to be in, such as `self.names`."""
    for node in filter(None, map(parse_expression, tests)):
        for left, op, right in _facts(node, True):
            container = nodes.dotted(right) or ""
            if op == "in" and nodes.dotted(left) == name and container.rpartition(".")[0] == holder:
                return container
    return None


def as_long_as(name: str, holder: str, tests: Iterable[str]) -> str | None:
    """The field of `holder` whose length conditions require a parameter to have."""
    for node in filter(None, map(parse_expression, tests)):
        for left, op, right in _facts(node, True):
            if op == "==" and _measured(left) == name and _measured(right).rpartition(".")[0] == holder:
                return _measured(right)
    return None


def _measured(node: nodes.Expr | None) -> str:
    """The `x` of `len(x)`."""
    if isinstance(node, nodes.Call) and nodes.dotted(node.func) == "len":
        return nodes.dotted(node.argument(0)) or ""
    return ""


def is_type_tested(name: str, tests: Iterable[str]) -> bool:
    """Whether conditions ask for a parameter's type, or compare it with None."""
    for node in filter(None, map(parse_expression, tests)):
        for part in nodes.walk(node):
            match part:
                case nodes.Call(name="isinstance" | "type" | "callable"):
                    if nodes.dotted(part.argument(0)) == name:
                        return True
                case nodes.Compare(operands=(left, right)) if nodes.is_none(right):
                    if nodes.dotted(left) == name:
                        return True
    return False


def constraints_in(name: str, declaration: str) -> Iterator[str]:
    """The conditions that metadata such as `Field(gt=0)` or `MaxLen(3)` sets on a variable."""
    node = parse_expression(declaration) if "(" in declaration else None
    # What stands deeper is about a container's items.
    is_annotated = isinstance(node, nodes.Subscript) and (nodes.dotted(node.value) or "").endswith(
        "Annotated"
    )
    parts = nodes.items_of(node.index)[1:] if isinstance(node, nodes.Subscript) and is_annotated else [node]
    for call in parts:
        for arg in call.args if isinstance(call, nodes.Call) else ():
            word = (arg.keyword or getattr(call, "name", "")).lower()
            if word in _CONSTRAINTS:
                yield f"{_CONSTRAINTS[word].format(name)} {declaration[arg.value.start : arg.value.end]}"


def _is_plain(value: object) -> bool:
    return (
        value is None or isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value))
    )


def _facts(node: nodes.Expr, holds: bool) -> Iterator[tuple[nodes.Expr, str, nodes.Expr | None]]:
    """The comparisons that a condition implies, each in both directions. A truth test has no right side."""
    match node:
        case nodes.UnaryOp(op="not"):
            yield from _facts(node.operand, not holds)
        case nodes.BoolOp() if (node.op == "and") == holds:
            yield from (*_facts(node.left, holds), *_facts(node.right, holds))
        case nodes.Compare() if holds or len(node.ops) == 1:
            for op, (left, right) in zip(node.ops, pairwise(node.operands), strict=True):
                op = op if holds else _NEGATED.get(op, "")
                yield left, op, right
                yield right, _MIRRORED.get(op, ""), left
        case nodes.Name() | nodes.Call() if holds:
            yield node, "", None
