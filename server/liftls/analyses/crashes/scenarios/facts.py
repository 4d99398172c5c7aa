"""What a path has learnt from its tests, and whether all of that can hold at once.

A fact is about one subject, spelled as text. `len(rows) > 2` is a fact about `rows`, which counts as its
length, and `a < b` is one about `a - b`. The facts of one subject are tried on the values that they name and
on those beside them. Subjects are taken to be independent; the solver, which comes later, knows more.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from liftls.flow.narrowing import Predicate, predicates
from liftls.semantic.constants import UNKNOWN, compare, evaluate
from liftls.syntax import nodes


class Named(NamedTuple):
    """A constant whose value is not known, as in an enum. Different names are different values."""

    text: str


class Fact(NamedTuple):
    """`op` is `truthy`, `in` a tuple of constants, `instance` of a tuple of names, or `<` and the like."""

    subject: str
    op: str
    operand: object = None
    holds: bool = True

    @property
    def negated(self) -> Fact:
        return Fact(self.subject, self.op, self.operand, not self.holds)


Facts = frozenset[Fact]
NO_FACTS: Facts = frozenset()
_OTHER = Named("")
_MOST_FACTS = 16
_MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}


def fact_of(source: str, test: nodes.Expr) -> Fact:
    """What holds if a test with no `and`, `or` or `not` on top is true."""
    shown = predicates(test, True) if len(getattr(test, "ops", ())) < 2 else []
    for predicate in reversed(shown) if type(test) is nodes.NamedExpr else _most_telling(shown):
        if fact := _stated(source, predicate):
            return fact
    return Fact(spelled(source, test), "truthy")


def _most_telling(shown: list[Predicate]) -> list[Predicate]:
    """A length says more than the number that it is, and a variable outlives the call that `:=` gave it."""
    return sorted(
        shown, key=lambda predicate: (predicate.kind != "length", type(predicate.subject) is nodes.Call)
    )


def _stated(source: str, predicate: Predicate) -> Fact | None:
    kind, node, holds, _, operand, op, _ = predicate
    subject = spelled(source, node)
    if kind in ("truthy", "call"):
        return Fact(subject, "truthy", None, holds)
    if kind == "none":
        return Fact(subject, "in", (None,), holds)
    if operand is None:
        return None
    if kind in ("instance", "type"):
        return Fact(
            subject, "instance", tuple(spelled(source, cls) for cls in nodes.items_of(operand)), holds
        )
    if kind == "member":
        items = tuple(map(constant_of, operand.items)) if type(operand) is nodes.Display else (UNKNOWN,)
        if UNKNOWN in items:
            return Fact(f"{subject} in {spelled(source, operand)}", "truthy", None, holds)
        return Fact(subject, "in", items, holds)
    value = constant_of(operand)
    if value is UNKNOWN or (op in _MIRRORED and not isinstance(value, int | float)):
        if kind == "length":
            return None
        other = spelled(source, operand)
        subject, op = (
            (f"{subject} - {other}", op)
            if subject < other
            else (f"{other} - {subject}", _MIRRORED.get(op, op))
        )
        value = 0
    return (
        Fact(subject, op, value, holds)
        if op in _MIRRORED
        else Fact(subject, "in", (value,), holds != (op == "!="))
    )


def spelled(source: str, node: nodes.Node) -> str:
    return (
        node.id
        if type(node) is nodes.Name
        else "".join(source[node.start : node.end].split()).replace('"', "'")
    )


def constant_of(node: nodes.Expr) -> object:
    if (name := nodes.dotted(node)) and name.rpartition(".")[2].isupper():
        return Named(name)
    return UNKNOWN if type(node) is nodes.Display else evaluate(node)


def assigned(subject: str, value: nodes.Expr) -> Fact | None:
    """What is known of a variable that has just been given a value."""
    if type(value) in (nodes.Constant, nodes.Str, nodes.Name, nodes.Attribute, nodes.UnaryOp):
        known = constant_of(value)
        return None if known is UNKNOWN else Fact(subject, "in", (known,))
    is_built = type(value) in (nodes.Display, nodes.Dict, nodes.Comprehension)
    return Fact(subject, "in", (None,), False) if is_built else None


def admits(facts: Facts, fact: Fact) -> bool:
    related = [known for known in facts if known[0] == fact[0]]
    if len(related) > _MOST_FACTS:  # A long chain of cases, whose other failed tests do not matter.
        related = [
            known for known in related if known.holds or known.op != "in" or known.operand == fact.operand
        ]
    return not related or _is_satisfiable(frozenset([fact, *related]))


@lru_cache(maxsize=4096)
def _is_satisfiable(facts: Facts) -> bool:
    excluded = {cls for fact in facts if fact.op == "instance" and not fact.holds for cls in _items(fact)}
    allowed = [set(_items(fact)) for fact in facts if fact.op == "instance" and fact.holds]
    if allowed and not set.intersection(*allowed) - excluded:
        return False
    return any(all(is_met(fact, value) is not False for fact in facts) for value in _candidates(facts))


def _items(fact: Fact) -> tuple[object, ...]:
    return fact.operand if isinstance(fact.operand, tuple) else (fact.operand,)


def _candidates(facts: Iterable[Fact]) -> Iterator[object]:
    yield from (None, 0, 1, _OTHER)
    for value in (value for fact in facts if fact.op != "instance" for value in _items(fact)):
        yield value
        if isinstance(value, int | float):
            step = 1 if isinstance(value, int) else 1e-9
            yield from (value - step, value + step)


def is_met(fact: Fact, value: object) -> bool | None:
    """Whether a fact holds if its subject has a value. None if that cannot be told."""
    if fact.op == "instance":
        return False if value is None and fact.holds else None
    if fact.op == "in":
        return (value in _items(fact)) == fact.holds
    if type(value) is Named and value is not _OTHER:
        return None
    if fact.op == "truthy":
        return bool(value) == fact.holds
    size = len(value) if isinstance(value, str | bytes | tuple) and value is not _OTHER else value
    return compare(size, fact.op, fact.operand) == fact.holds


def without(facts: Facts, path: str) -> Facts:
    """Those that a change to a variable, or to an attribute of one, leaves standing."""
    outdated = [fact for fact in facts if path in fact[0] and mentions(fact[0], path)]
    return facts.difference(outdated) if outdated else facts


@lru_cache(maxsize=8192)
def mentions(subject: str, path: str) -> bool:
    return re.search(rf"(?<![\w.']){re.escape(path)}(?!\w)", subject) is not None
