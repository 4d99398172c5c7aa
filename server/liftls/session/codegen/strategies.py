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
from liftls.semantic.context import FunctionContext
from liftls.syntax import nodes
from liftls.syntax.lowering.contracts import parse_expression
from liftls.types import terms
from liftls.types.printer import name_for
from liftls.types.terms import Type, Union
from liftls.verify.annotations import expanded_type, none_last

# The size of an unbounded integer's range, if a large value could make the function slow.
_REACH = 100
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "=="}
_NEGATED = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "!=": "==", "not in": "in"}
_SIZED = {terms.STR: "text", terms.BYTES: "binary"}
_COLLECTIONS = {
    **dict.fromkeys(
        (terms.LIST, terms.TUPLE, terms.SEQUENCE, terms.ITERABLE, Type("Collection", "typing")), "lists"
    ),
    **dict.fromkeys((terms.DICT, terms.MAPPING), "dictionaries"),
    terms.SET: "sets",
    Type("frozenset"): "frozensets",
}
_TYPE_NODES = (
    nodes.Name | nodes.Attribute | nodes.Subscript | nodes.BinOp | nodes.Constant | nodes.Str | nodes.Display
)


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


class _NoStrategy(Exception):
    """Part of a type has no strategy here, and no name by which Hypothesis could be asked for one."""


class Strategies:
    """Writes strategies. `st` names `hypothesis.strategies`; `spelled` adapts an expression to the test."""

    def __init__(
        self, ctx: FunctionContext, st: str, spelled: Callable[[str], str], keeps_small: bool
    ) -> None:
        self._ctx, self._st, self._spelled, self._keeps_small = ctx, st, spelled, keeps_small

    def within(self, annotation: str, value: Bounds, size: Bounds) -> str:
        """A strategy for a type within bounds. Raises `Unfit` if the annotation is not a type."""
        node = parse_expression(annotation)
        if isinstance(node, nodes.Str) and node.value:
            return self.within(node.value, value, size)
        if node is None or not all(
            isinstance(part, _TYPE_NODES | nodes.StrToken) for part in nodes.walk(node)
        ):
            raise Unfit(f"`{annotation}` is not a plain type")
        if value.choices:
            return self._call("sampled_from", repr(value.choices))
        try:
            return self._of_union(self._read(annotation), value, size)
        except _NoStrategy:
            return self._call("from_type", self._spelled(annotation))

    def around(self, annotation: str, value: Bounds) -> str:
        """A strategy for any value of a type, which often picks one at or next to the bounds."""
        anything, types = self.within(annotation, Bounds(), Bounds()), self._read(annotation)
        limits = [limit for limit, _ in (*value.low, *value.high)]
        if terms.INT in types:
            limits = [int(limit) + step for limit in limits for step in (-1, 0, 1)]
        elif terms.FLOAT in types:
            limits = [float(limit) for limit in limits]
        else:
            return anything
        return f"{anything} | {self._call('sampled_from', repr(sorted({*limits})))}" if limits else anything

    def _read(self, annotation: str) -> Union:
        return expanded_type(self._ctx.db, self._ctx.definition, annotation)

    def _of_union(self, types: Union, value: Bounds, size: Bounds) -> str:
        return " | ".join(self._of_type(member, value, size) for member in none_last(types))

    def _of_type(self, member: Type, value: Bounds, size: Bounds) -> str:
        if member in (terms.NONE, terms.BOOL):
            return self._call("none" if member == terms.NONE else "booleans")
        if member in (terms.ANY, terms.OBJECT):
            return self._anything()
        if member in (terms.INT, terms.FLOAT):
            return self._integers(value) if member == terms.INT else self._floats(value)
        if member in _SIZED:
            return self._call(_SIZED[member], **_sizes(size))
        if member.kind == "literal":
            return self._call("just", member.name)
        if member.bare in _COLLECTIONS:
            return self._collection(member, size)
        is_class = member.kind == "class" and not member.args
        name = name_for(self._ctx.db, (self._ctx.key.path, member)) if is_class else None
        if not name or name.need:
            raise _NoStrategy
        return self._call("from_type", self._spelled(name.text))

    def _integers(self, value: Bounds) -> str:
        low, high = value.whole()
        if self._keeps_small:
            low = min(high or 0, 0) - _REACH if low is None else low
            high = max(low, 0) + _REACH if high is None else high
        return self._call("integers", min_value=low, max_value=high)

    def _floats(self, value: Bounds) -> str:
        least, is_above = max(value.low, default=(None, False))
        most, is_below = min(value.high, key=lambda bound: (bound[0], not bound[1]), default=(None, False))
        ends = {"exclude_min": is_above or None, "exclude_max": is_below or None}
        return self._call("floats", min_value=least, max_value=most, **ends)

    def _collection(self, collection: Type, size: Bounds) -> str:
        items = [arg for arg in collection.args if arg != (terms.ELLIPSIS,)]
        parts = [self._of_union(item, Bounds(), Bounds()) for item in items]
        is_tuple, maker = collection.is_a(terms.TUPLE), _COLLECTIONS[collection.bare]
        if is_tuple and items and len(items) == len(collection.args):
            return self._call("tuples", *parts)
        parts = parts or [self._anything()] * (2 if maker == "dictionaries" else 1)
        strategy = self._call(maker, *parts, **_sizes(size))
        return f"{strategy}.map(tuple)" if is_tuple else strategy

    def _anything(self) -> str:
        return " | ".join(self._call(name) for name in ("none", "integers", "text"))

    def _call(self, name: str, *arguments: str, **options: object) -> str:
        named = (f"{key}={value!r}" for key, value in options.items() if value is not None)
        return f"{self._st}.{name}({', '.join([*arguments, *named])})"


def _sizes(size: Bounds) -> dict[str, int | None]:
    least, most = size.whole()
    return {"min_size": max(least or 0, 0) or None, "max_size": most}
