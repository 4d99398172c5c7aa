"""Find contradictory conditions, and redundant ones, without looking at the function's body.

Whatever the translation does not understand becomes a free value, so it can miss either but does
not invent one. That is also why it is not the translation of bodies: a draft's conditions are
compared before its parameters have types, and whatever they call.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise
from threading import get_ident
from typing import Any, NamedTuple

import z3

from liftls.data.consistency import Consistency, Contract, Stated, Weak
from liftls.semantic.constants import UNKNOWN, evaluate
from liftls.syntax import nodes
from liftls.syntax.lowering.contracts import parse_expression

# A bound on the solver's work, which unlike a time limit gives the same answer on every machine.
_EFFORT = 2_000_000
# Looking for implied conditions costs a check for each pair.
_MOST_COMPARED = 24
_PLAIN_TYPES = ("int", "float", "bool", "str")
_ORDERINGS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {"+": operator.add, "-": operator.sub, "*": operator.mul}


class _Value(NamedTuple):
    """A value in z3. `rank` is its place in the ordering; NaN and None are `is_odd`, and unordered."""

    rank: Any
    is_odd: Any
    is_none: Any
    is_true: Any
    is_int: bool = False


def consistency(contract: Contract) -> Consistency:
    solver = _Solver(contract)
    conditions = list(solver.nodes)
    if (answer := solver.check(conditions)) == z3.unsat:
        return Consistency("contradictory", solver.needed(conditions))
    if answer != z3.sat:
        return Consistency("unknown")
    return Consistency("consistent", weak=tuple(_weak(solver, conditions[:_MOST_COMPARED]))[::-1])


def _weak(solver: _Solver, conditions: list[Stated]) -> Iterator[Weak]:
    """The redundant conditions, last first, so that of two equivalent ones only the later is reported."""
    for condition in conditions[::-1]:
        at = conditions.index(condition)
        # A check that enforces the docstring is not redundant, and no postcondition implies a precondition.
        peers = [
            other
            for other in conditions
            if (other.kind, other.is_enforced) == (condition.kind, condition.is_enforced)
        ]
        given = [other for other in conditions if other.kind == "precondition" != condition.kind]
        earlier = given + [other for other in peers if conditions.index(other) < at]
        everything = given + [other for other in peers if other != condition]
        # A test for None or for emptiness keeps the later ones from raising.
        for assumptions in (earlier, everything) if _is_comparison(solver.nodes[condition]) else (earlier,):
            if solver.check(assumptions, denied=condition) == z3.unsat:
                yield Weak(
                    condition,
                    solver.needed(assumptions, condition),
                    condition.is_enforced and assumptions is everything,
                )
                conditions.remove(condition)
                break


def _is_comparison(node: nodes.Expr) -> bool:
    while isinstance(node, nodes.UnaryOp) and node.op == "not":
        node = node.operand
    return isinstance(node, nodes.Compare) and not any(map(nodes.is_none, node.operands))


class _Solver:
    def __init__(self, contract: Contract) -> None:
        self.nodes = {
            condition: node for condition in contract.conditions if (node := parse_expression(condition.test))
        }
        numbers = {name for node in self.nodes.values() for name in _ordered_with_numbers(node)}
        # A new context takes longer than most contracts. Only products can come near the bound on effort,
        # where what a context has seen before might matter.
        has_product = any("*" in condition.test for condition in self.nodes)
        context = (
            z3.Context() if has_product or len(self.nodes) > _MOST_COMPARED else _usual_context(get_ident())
        )
        self._translator = translator = _Translator(dict(contract.types), numbers, context)
        self._formulas = {
            condition: translator.clause(condition.test, node, condition.kind == "postcondition")
            for condition, node in self.nodes.items()
        }

    def check(self, conditions: Sequence[Stated], denied: Stated | None = None) -> Any:
        solver = z3.SimpleSolver(ctx=self._translator.context)
        solver.set("rlimit", _EFFORT)
        solver.add(*self._translator.facts, *(self._formulas[condition] for condition in conditions))
        if denied:
            solver.add(z3.Not(self._formulas[denied]))
        return solver.check()

    def needed(self, conditions: Sequence[Stated], denied: Stated | None = None) -> tuple[Stated, ...]:
        """A minimal unsatisfiable subset of some unsatisfiable conditions."""
        kept = list(conditions)
        for spare in conditions:
            if self.check(rest := [other for other in kept if other != spare], denied) == z3.unsat:
                kept = rest
        return tuple(kept)


@lru_cache(maxsize=4)
def _usual_context(thread: int) -> Any:
    return z3.Context()


def _ordered_with_numbers(node: nodes.Expr) -> Iterator[str]:
    for part in nodes.walk(node):
        if isinstance(part, nodes.Compare):
            for op, pair in zip(part.ops, pairwise(part.operands), strict=True):
                if op in _ORDERINGS and any(isinstance(evaluate(side), int | float) for side in pair):
                    yield from (side.id for side in pair if isinstance(side, nodes.Name))


class _Translator:
    def __init__(self, types: Mapping[str, str], numbers: set[str], context: Any) -> None:
        self.context = context
        self.facts: list[Any] = []
        self._types = types
        self._steady = numbers | {name for name, kind in types.items() if kind in _PLAIN_TYPES}
        self._values: dict[str, _Value] = {}
        self._strings: list[Any] = []
        self._text = self._moment = ""

    def clause(self, text: str, node: nodes.Expr, is_after: bool) -> Any:
        self._text, self._moment = text, "after " if is_after else ""
        return self._truth(node)

    def _truth(self, node: nodes.Expr) -> Any:
        match node:
            case nodes.UnaryOp(op="not"):
                return z3.Not(self._truth(node.operand))
            case nodes.BoolOp():
                return (z3.And if node.op == "and" else z3.Or)(
                    self._truth(node.left), self._truth(node.right)
                )
            case nodes.Compare():
                steps = zip(node.ops, pairwise(node.operands), strict=True)
                return z3.And([self._compare(left, op, right) for op, (left, right) in steps])
        return self._value(node).is_true

    def _compare(self, left: nodes.Expr, op: str, right: nodes.Expr) -> Any:
        if op in ("!=", "is not", "not in"):
            return z3.Not(self._compare(left, {"!=": "==", "is not": "is", "not in": "in"}[op], right))
        if (
            op == "in"
            and isinstance(right, nodes.Display)
            and all(evaluate(item) is not UNKNOWN for item in right.items)
        ):
            return z3.Or([self._flag(False), *(self._compare(left, "==", item) for item in right.items)])
        a, b = self._value(left), self._value(right)
        if op in ("is", "==") and (nodes.is_none(left) or nodes.is_none(right)):
            return z3.And(self._is_none(left), self._is_none(right))
        are_placed = z3.Not(z3.Or(a.is_odd, b.is_odd))
        if op == "==":
            return z3.Or(z3.And(are_placed, a.rank == b.rank), z3.And(a.is_none, b.is_none))
        if op in _ORDERINGS and not (self._is_set(left) or self._is_set(right)):
            return z3.And(are_placed, _ORDERINGS[op](a.rank, b.rank))
        return z3.Bool(f"{self._name(left)} {op} {self._name(right)} {self._moment}", self.context)

    def _is_none(self, node: nodes.Expr) -> Any:
        """Whether a value is None. Callers do pass None for an `int`, so that check is never redundant."""
        value = self._value(node)
        is_declared = value.is_int and isinstance(node, nodes.Name)
        return z3.Bool(f"{self._name(node)} is None", self.context) if is_declared else value.is_none

    def _is_set(self, node: nodes.Expr) -> bool:
        """Whether a value may be a set, which is only partially ordered."""
        if isinstance(node, nodes.Name):
            return "set" in self._types.get(node.id, "").lower()
        return getattr(node, "kind", "") == "set" or getattr(node, "name", "") in ("set", "frozenset", "keys")

    def _value(self, node: nodes.Expr) -> _Value:
        constant = evaluate(node)
        if isinstance(constant, int) or (isinstance(constant, float) and math.isfinite(constant)):
            exact = Fraction(constant)
            if abs(exact) < 10**1000:  # Python refuses to print much longer ones.
                return self._number(z3.RealVal(str(exact), self.context), isinstance(constant, int))
        if isinstance(node, nodes.BinOp) and node.op in _ARITHMETIC:
            a, b = self._value(node.left), self._value(node.right)
            if a.is_int and b.is_int:  # Floats round, and other types give the operators their own meaning.
                return self._number(_ARITHMETIC[node.op](a.rank, b.rank), True)
        if isinstance(node, nodes.UnaryOp) and node.op == "-" and (a := self._value(node.operand)).is_int:
            return self._number(-a.rank, True)
        if (inner := _argument_of("abs", node)) and (a := self._value(inner)).is_int:
            return self._number(z3.If(a.rank < 0, -a.rank, a.rank), True)
        name = repr(constant) if isinstance(constant, str) else self._name(node)
        if name not in self._values:
            self._values[name] = self._new(name, node, constant)
        return self._values[name]

    def _new(self, name: str, node: nodes.Expr, constant: object) -> _Value:
        kind = self._types.get(node.id) if isinstance(node, nodes.Name) else None
        measured = _argument_of("len", node)
        if measured or kind in ("int", "bool"):
            value = self._number(z3.ToReal(z3.Int(name, self.context)), True)
            if measured:
                sized = self._value(measured)
                self.facts += [value.rank >= 0, z3.Or(sized.is_none, sized.is_true == value.is_true)]
            return value
        flags = (z3.Bool(f"{name} is {what}", self.context) for what in ("odd", "none", "true"))
        value = _Value(z3.Real(name, self.context), *flags)
        self.facts.append(z3.Implies(value.is_none, z3.And(value.is_odd, z3.Not(value.is_true))))
        if nodes.is_none(node):
            self.facts.append(value.is_none)
        elif isinstance(constant, str):
            self.facts += [z3.Not(value.is_odd), value.is_true == bool(constant)]
            self.facts += [value.rank != other for other in self._strings]
            self._strings.append(value.rank)
        elif _argument_of("abs", node):
            self.facts.append(value.rank >= 0)
        elif kind == "float":
            self.facts.append(z3.Or(value.is_odd, value.is_true == (value.rank != 0)))
        return value

    def _name(self, node: nodes.Expr) -> str:
        """An expression's z3 name. A mutable value has one name before the call and another after it."""
        text = self._text[node.start : node.end]
        return text if isinstance(node, nodes.Name) and node.id in self._steady else self._moment + text

    def _number(self, rank: Any, is_int: bool) -> _Value:
        return _Value(rank, self._flag(False), self._flag(False), rank != 0, is_int)

    def _flag(self, value: bool) -> Any:
        return z3.BoolVal(value, self.context)


def _argument_of(function: str, node: nodes.Expr) -> nodes.Expr | None:
    return node.argument(0) if isinstance(node, nodes.Call) and nodes.dotted(node.func) == function else None
