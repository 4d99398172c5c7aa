"""Find conditions that cannot all hold.

Whatever the translation does not understand becomes a free value, so it can miss a contradiction
but does not invent one.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import z3

from liftls.analysis.constants import UNKNOWN, evaluate
from liftls.lift.contracts import parse_expression
from liftls.model import code
from liftls.model.clauses import Topic

# A bound on the solver's work, which unlike a time limit gives the same answer on every machine.
_EFFORT = 2_000_000
_ORDERINGS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {"+": operator.add, "-": operator.sub, "*": operator.mul}


class Consistency(NamedTuple):
    """`conflict` is a set of clauses that cannot all hold, none of which can be spared."""

    verdict: Literal["consistent", "contradictory", "unknown"]
    conflict: tuple[Topic, ...] = ()


class _Value(NamedTuple):
    """`rank` places a value among others. NaN and None are `is_odd`: they have no place."""

    rank: Any
    is_odd: Any
    is_none: Any
    is_true: Any
    is_int: bool = False


def consistency(conditions: Mapping[Topic, str], types: Mapping[str, str]) -> Consistency:
    """`types` are the annotations of the parameters and of the result."""
    translator = _Translator(types)
    formulas = {
        topic: translator.clause(text, node, topic.kind == "postcondition")
        for topic, text in conditions.items()
        if (node := parse_expression(text))
    }

    def check(topics: Sequence[Topic]) -> Any:
        solver = z3.Solver(ctx=translator.context)
        solver.set("rlimit", _EFFORT)
        solver.add(*translator.facts, *(formulas[one] for one in topics))
        return solver.check()

    conflict = list(formulas)
    if (answer := check(conflict)) != z3.unsat:
        return Consistency("consistent" if answer == z3.sat else "unknown")
    for topic in formulas:
        if check(rest := [one for one in conflict if one != topic]) == z3.unsat:
            conflict = rest
    return Consistency("contradictory", tuple(conflict))


class _Translator:
    def __init__(self, types: Mapping[str, str]) -> None:
        self.context = z3.Context()
        self.facts: list[Any] = []
        self._types = types
        self._values: dict[str, _Value] = {}
        self._strings: list[Any] = []
        self._text = self._moment = ""

    def clause(self, text: str, node: code.Expr, is_after: bool) -> Any:
        self._text, self._moment = text, "after " if is_after else ""
        return self._truth(node)

    def _truth(self, node: code.Expr) -> Any:
        match node:
            case code.UnaryOp(op="not"):
                return z3.Not(self._truth(node.operand))
            case code.BoolOp():
                return (z3.And if node.op == "and" else z3.Or)(
                    self._truth(node.left), self._truth(node.right)
                )
            case code.Compare():
                steps = zip(node.ops, pairwise(node.operands), strict=True)
                return z3.And([self._compare(left, op, right) for op, (left, right) in steps])
        return self._value(node).is_true

    def _compare(self, left: code.Expr, op: str, right: code.Expr) -> Any:
        if op in ("!=", "is not", "not in"):
            return z3.Not(self._compare(left, {"!=": "==", "is not": "is", "not in": "in"}[op], right))
        if (
            op == "in"
            and isinstance(right, code.Display)
            and all(evaluate(one) is not UNKNOWN for one in right.items)
        ):
            return z3.Or([self._flag(False), *(self._compare(left, "==", one) for one in right.items)])
        a, b = self._value(left), self._value(right)
        if op in ("is", "==") and (code.is_none(left) or code.is_none(right)):
            return z3.And(a.is_none, b.is_none)
        are_placed = z3.Not(z3.Or(a.is_odd, b.is_odd))
        if op == "==":
            return z3.Or(z3.And(are_placed, a.rank == b.rank), z3.And(a.is_none, b.is_none))
        if op in _ORDERINGS:
            return z3.And(are_placed, _ORDERINGS[op](a.rank, b.rank))
        return z3.Bool(f"{self._name(left)} {op} {self._name(right)} {self._moment}", self.context)

    def _value(self, node: code.Expr) -> _Value:
        constant = evaluate(node)
        if isinstance(constant, int) or (isinstance(constant, float) and math.isfinite(constant)):
            exact = Fraction(constant)
            if abs(exact) < 10**1000:  # Python refuses to print much longer ones.
                return self._number(z3.RealVal(str(exact), self.context), isinstance(constant, int))
        if isinstance(node, code.BinOp) and node.op in _ARITHMETIC:
            a, b = self._value(node.left), self._value(node.right)
            if a.is_int and b.is_int:  # Floats round, and other types give the operators their own meaning.
                return self._number(_ARITHMETIC[node.op](a.rank, b.rank), True)
        name = repr(constant) if isinstance(constant, str) else self._name(node)
        if name not in self._values:
            self._values[name] = self._new(name, node, constant)
        return self._values[name]

    def _new(self, name: str, node: code.Expr, constant: object) -> _Value:
        kind = self._types.get(node.id) if isinstance(node, code.Name) else None
        measured = (
            node.argument(0) if isinstance(node, code.Call) and code.dotted(node.func) == "len" else None
        )
        if measured or kind in ("int", "bool"):
            value = self._number(z3.ToReal(z3.Int(name, self.context)), True)
            if measured:
                sized = self._value(measured)
                self.facts += [value.rank >= 0, z3.Or(sized.is_none, sized.is_true == value.is_true)]
            return value
        flags = (z3.Bool(f"{name} is {what}", self.context) for what in ("odd", "none", "true"))
        value = _Value(z3.Real(name, self.context), *flags)
        self.facts.append(z3.Implies(value.is_none, z3.And(value.is_odd, z3.Not(value.is_true))))
        if code.is_none(node):
            self.facts.append(value.is_none)
        elif isinstance(constant, str):
            self.facts += [z3.Not(value.is_odd), value.is_true == bool(constant)]
            self.facts += [value.rank != other for other in self._strings]
            self._strings.append(value.rank)
        elif kind == "float":
            self.facts.append(z3.Or(value.is_odd, value.is_true == (value.rank != 0)))
        return value

    def _name(self, node: code.Expr) -> str:
        """The function may change what is not a plain number, so that has one value before and one after."""
        text = self._text[node.start : node.end]
        is_steady = isinstance(node, code.Name) and self._types.get(node.id) in (
            "int",
            "float",
            "bool",
            "str",
        )
        return text if is_steady else self._moment + text

    def _number(self, rank: Any, is_int: bool) -> _Value:
        return _Value(rank, self._flag(False), self._flag(False), rank != 0, is_int)

    def _flag(self, value: bool) -> Any:
        return z3.BoolVal(value, self.context)
