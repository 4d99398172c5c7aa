"""Write the Hypothesis strategy for a parameter, from its type and the bounds that its preconditions set.

Bounds only spare Hypothesis from drawing in vain: the tests assume every precondition as well.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from liftls.errors import Unfit
from liftls.semantic.constants import UNKNOWN, evaluate
from liftls.syntax import nodes
from liftls.syntax.lowering.contracts import parse_expression

# How far from its other bound an integer may be, where it may decide how long the function runs.
_REACH = 100
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "=="}
_NEGATED = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "!=": "==", "not in": "in"}
_SIZED = {"str": "text", "bytes": "binary"}
_COLLECTIONS = {
    "list": "lists",
    "sequence": "lists",
    "iterable": "lists",
    "collection": "lists",
    "set": "sets",
    "frozenset": "frozensets",
    "dict": "dictionaries",
    "mapping": "dictionaries",
}
_TYPE_NODES = (
    nodes.Name | nodes.Attribute | nodes.Subscript | nodes.BinOp | nodes.Constant | nodes.Str | nodes.Display
)


@dataclass(slots=True)
class Bounds:
    """Each bound is a number, and whether that number is itself out."""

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
        lows = [math.floor(one) + 1 if is_out else math.ceil(one) for one, is_out in self.low]
        highs = [math.ceil(one) - 1 if is_out else math.floor(one) for one, is_out in self.high]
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
                choices = [evaluate(one) for one in right.items]
                value.choices = choices if choices and all(map(_is_plain, choices)) else None
            elif isinstance(constant, int | float) and abs(constant) <= 2**53:
                (size if is_length else value).add(op, constant)
    return value, size


def _is_plain(value: object) -> bool:
    return (
        value is None or isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value))
    )


def _facts(node: nodes.Expr, holds: bool) -> Iterator[tuple[nodes.Expr, str, nodes.Expr | None]]:
    """The comparisons that must be true, each both ways round. A bare value is compared with nothing."""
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


class Strategies:
    """`st` is the name of `hypothesis.strategies`, and `spelled` puts an expression in a test's terms."""

    def __init__(self, st: str, spelled: Callable[[str], str], keeps_small: bool) -> None:
        self._st, self._spelled, self._keeps_small = st, spelled, keeps_small

    def within(self, annotation: str, value: Bounds, size: Bounds) -> str:
        """Raises `Unfit` if the annotation is no type."""
        node = parse_expression(annotation)
        if node is None or not all(isinstance(one, _TYPE_NODES | nodes.StrToken) for one in nodes.walk(node)):
            raise Unfit(f"`{annotation}` is not a plain type")
        if value.choices:
            return self._call("sampled_from", repr(value.choices))
        return self._strategy(node, annotation, value, size)

    def around(self, annotation: str, value: Bounds) -> str:
        """Any value of a type, and often one at the very edge of what is allowed."""
        anything = self.within(annotation, Bounds(), Bounds())
        limits = [one for one, _ in (*value.low, *value.high)]
        if annotation == "int":
            limits = [int(one) + step for one in limits for step in (-1, 0, 1)]
        elif annotation == "float":
            limits = [float(one) for one in limits]
        else:
            return anything
        return f"{anything} | {self._call('sampled_from', repr(sorted({*limits})))}" if limits else anything

    def _strategy(self, node: nodes.Expr, text: str, value: Bounds, size: Bounds) -> str:
        if isinstance(node, nodes.Str) and node.value:
            return self.within(node.value, value, size)
        if nodes.is_none(node):
            return self._call("none")
        if isinstance(node, nodes.BinOp):
            return " | ".join(self._strategy(one, text, value, size) for one in (node.left, node.right))
        head, items = node, tuple[nodes.Expr, ...]()
        if isinstance(node, nodes.Subscript):
            head, items = node.value, nodes.items_of(node.index) or (node.index,)
        name = (nodes.dotted(head) or "").removeprefix("typing.").removeprefix("collections.abc.")
        if name in ("Optional", "Union") and items:
            options = [self._strategy(one, text, value, size) for one in items]
            return " | ".join(options + [self._call("none")] * (name == "Optional"))
        if name in ("Any", "object"):
            return self._anything()
        found = self._collection(name.lower(), items, text, size) if name else None
        found = found or self._scalar(name, value, size)
        return found or self._call("from_type", self._spelled(text[node.start : node.end]))

    def _scalar(self, name: str, value: Bounds, size: Bounds) -> str | None:
        if name in _SIZED:
            return self._call(_SIZED[name], **_sizes(size))
        if name == "int":
            low, high = value.whole()
            if self._keeps_small:
                low = min(high or 0, 0) - _REACH if low is None else low
                high = max(low, 0) + _REACH if high is None else high
            return self._call("integers", min_value=low, max_value=high)
        if name == "float":
            least, is_above = max(value.low, default=(None, False))
            most, is_below = min(value.high, key=lambda one: (one[0], not one[1]), default=(None, False))
            ends = {"exclude_min": is_above or None, "exclude_max": is_below or None}
            return self._call("floats", min_value=least, max_value=most, **ends)
        return self._call("booleans") if name == "bool" else None

    def _collection(self, name: str, items: tuple[nodes.Expr, ...], text: str, size: Bounds) -> str | None:
        if name != "tuple" and name not in _COLLECTIONS:
            return None
        fixed = [one for one in items if not (isinstance(one, nodes.Constant) and one.value is ...)]
        parts = [self._strategy(one, text, Bounds(), Bounds()) for one in fixed]
        if name == "tuple" and items and len(fixed) == len(items):
            return self._call("tuples", *parts)
        kind = _COLLECTIONS.get(name, "lists")
        parts = parts or [self._anything()] * (2 if kind == "dictionaries" else 1)
        return self._call(kind, *parts, **_sizes(size)) + ".map(tuple)" * (name == "tuple")

    def _anything(self) -> str:
        return " | ".join(self._call(one) for one in ("none", "integers", "text"))

    def _call(self, name: str, *arguments: str, **options: object) -> str:
        named = (f"{key}={value!r}" for key, value in options.items() if value is not None)
        return f"{self._st}.{name}({', '.join([*arguments, *named])})"


def _sizes(size: Bounds) -> dict[str, int | None]:
    least, most = size.whole()
    return {"min_size": max(least or 0, 0) or None, "max_size": most}
