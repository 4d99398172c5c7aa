"""What the outcome of a test shows, as data.

`predicates(test, outcome)` gives a list of predicates, all of which hold. For `x is not None and len(x) > 2`:

    True    not none(x), length(x > 2), and the same as order(len(x) > 2) and order(2 < len(x))
    False   any([none(x)], [length(x <= 2), ...])

A test may give several views of itself, so a reader picks the kinds that it knows and ignores the rest.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from liftls.syntax import nodes

Kind = Literal[
    "truthy",  # `subject`, which is not a call
    "call",  # `subject` is a call, perhaps awaited, whose result is truthy
    "none",  # `subject is None`
    "identical",  # `subject is operand`, given from both sides
    "equal",  # `subject == operand`, given from both sides
    "member",  # `subject in operand`
    "instance",  # `isinstance(subject, operand)`
    "type",  # `type(subject)` is `operand`, or one of the items of that display
    "order",  # `subject op operand`, given from both sides. If it fails, so may its opposite, as for sets
    "length",  # `len(subject) op operand`. It always holds: `op` is turned instead
    "any",  # all predicates of at least one of the `alternatives`. It always holds
]
# Gives the expression whose value a variable has, or else the variable itself.
Definer = Callable[[nodes.Expr], nodes.Expr]

OPPOSITE = {"==": "!=", "<": ">=", ">": "<=", "is": "is not", "in": "not in"}
OPPOSITE |= {after: before for before, after in OPPOSITE.items()}
_MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}
_SYMMETRIC: dict[str, Kind] = {"is": "identical", "==": "equal"}


class Predicate(NamedTuple):
    """A statement about `subject`, which is denied unless it `holds`. `test` is the part that shows it."""

    kind: Kind
    subject: nodes.Expr
    holds: bool
    test: nodes.Expr
    operand: nodes.Expr | None = None
    op: str = ""
    alternatives: tuple[tuple[Predicate, ...], ...] = ()

    @property
    def path(self) -> str | None:
        """The subject's access path, if it has one."""
        return access_path(self.subject)

    @property
    def excludes_none(self) -> bool:
        """Whether it shows that the subject is not None, whatever its operand is."""
        return not self.holds if self.kind == "none" else self.holds and self.kind in _NOT_NONE


_NOT_NONE = ("truthy", "call", "length", "order")


def access_path(node: nodes.Expr) -> str | None:
    """A variable with attributes and constant keys, such as `self.rows[0]['id']`, in one spelling."""
    match node:
        case nodes.Name():
            return node.id
        case nodes.Attribute():
            return (base := access_path(node.value)) and f"{base}.{node.name}"
        case nodes.Subscript(index=nodes.Constant(value=key) | nodes.Str(value=str(key))):
            return (base := access_path(node.value)) and f"{base}[{key!r}]"
    return None


def predicates(test: nodes.Expr, outcome: bool, defined: Definer | None = None) -> list[Predicate]:
    """What is known once `test` was truthy or falsy, in the order of evaluation.

    With `defined`, a variable that holds the result of an earlier test also shows what that test does.
    """
    match test:
        case nodes.UnaryOp(op="not"):
            return predicates(test.operand, not outcome, defined)
        case nodes.BoolOp():
            parts = operands(test)
            shown = [predicates(part, outcome, defined) for part in parts]
            return _in_turn(parts, shown) if outcome == (test.op == "and") else [_any(test, shown)]
        case nodes.IfExp():
            arms = [
                [*predicates(test.test, is_taken, defined), *predicates(arm, outcome, defined)]
                for arm, is_taken in ((test.body, True), (test.orelse, False))
            ]
            return [_any(test, arms)]
        case nodes.Compare():
            links = zip(test.operands, test.ops, test.operands[1:], strict=False)
            shown = [list(_compared(test, *link, outcome, defined)) for link in links]
            if outcome or len(shown) == 1:
                return [predicate for link in shown for predicate in link]
            return [_any(test, shown)]
        case nodes.NamedExpr():
            inner = _in_turn([test.value, test], [predicates(test.value, outcome, defined), []])
            return [*inner, Predicate("truthy", test.target, outcome, test)]
        case nodes.Await(value=nodes.Call() as call):
            return [Predicate("call", call, outcome, test)]
        case nodes.Call():
            return _called(test, outcome, defined)
    own = Predicate("truthy", test, outcome, test)
    earlier = defined(test) if defined and isinstance(test, nodes.Name) else test
    return [own] if earlier is test else [own, *predicates(earlier, outcome, defined)]


def operands(test: nodes.BoolOp) -> list[nodes.Expr]:
    """The `a`, `b` and `c` of `a or b or c`."""
    found, left = [test.right], test.left
    while isinstance(left, nodes.BoolOp) and left.op == test.op:
        found.append(left.right)
        left = left.left
    return [left, *reversed(found)]


def _any(test: nodes.Expr, alternatives: list[list[Predicate]]) -> Predicate:
    return Predicate("any", test, True, test, alternatives=tuple(map(tuple, alternatives)))


def _in_turn(parts: list[nodes.Expr], shown: list[list[Predicate]]) -> list[Predicate]:
    """What the parts of a conjunction show, without what a later `:=` outdates."""
    found = list(shown[0])
    for part, added in zip(parts[1:], shown[1:], strict=True):
        walruses = (inner for inner in nodes.walk(part) if type(inner) is nodes.NamedExpr)
        if found and (rebound := {nodes.dotted(walrus.target) for walrus in walruses}):
            found = [known for known in found if rebound.isdisjoint(nodes.names_in(known.test))]
        found += added
    return found


def _called(call: nodes.Call, outcome: bool, defined: Definer | None) -> list[Predicate]:
    if value := _argument_of(call, "bool"):
        return predicates(value, outcome, defined)
    if value := _argument_of(call, "len"):
        zero = nodes.Constant(call.end, call.end, 0)
        op = ">" if outcome else "=="
        return [Predicate("length", subject, True, call, zero, op) for subject in _aliases(value)]
    if nodes.dotted(call.func) == "isinstance" and (value := call.argument(0)) and call.argument(1):
        return [
            Predicate("instance", subject, outcome, call, call.argument(1)) for subject in _aliases(value)
        ]
    return [Predicate("call", call, outcome, call)]


def _compared(
    test: nodes.Compare, left: nodes.Expr, op: str, right: nodes.Expr, holds: bool, defined: Definer | None
) -> Iterator[Predicate]:
    if op in ("is not", "!=", "not in"):
        op, holds = OPPOSITE[op], not holds
    sides = [(left, op, right)] if op == "in" else [(left, op, right), (right, _MIRRORED.get(op, op), left)]
    for side, relation, other in sides:
        if isinstance(side, nodes.Constant) and op != "in" and not isinstance(other, nodes.Constant):
            continue
        for subject in _aliases(side):
            yield from _related(test, subject, relation, other, holds)
        flag = other.value if op in _SYMMETRIC and isinstance(other, nodes.Constant) else None
        # What is not True may still be truthy, unless it is a Boolean.
        if isinstance(flag, bool) and (holds or _is_boolean(side)):
            yield from predicates(side, holds == flag, defined)


def _related(
    test: nodes.Compare, subject: nodes.Expr, op: str, other: nodes.Expr, holds: bool
) -> Iterator[Predicate]:
    if op in _SYMMETRIC and nodes.is_none(other):
        yield Predicate("none", subject, holds, test)
    elif op in _MIRRORED:
        yield Predicate("order", subject, holds, test, other, op)
    else:
        yield Predicate(_SYMMETRIC.get(op, "member"), subject, holds, test, other)
    if op not in ("in", "is") and (sized := _argument_of(subject, "len")):
        yield Predicate("length", sized, True, test, other, op if holds else OPPOSITE[op])
    is_class = isinstance(subject, nodes.Attribute) and subject.name == "__class__"
    instance = getattr(subject, "value", None) if is_class else _argument_of(subject, "type")
    if instance and (op in _SYMMETRIC or (op == "in" and isinstance(other, nodes.Display))):
        yield Predicate("type", instance, holds, test, other)


def _aliases(node: nodes.Expr) -> list[nodes.Expr]:
    """The expressions that have the value of `node`: for `x := f()`, both `f()` and `x`."""
    if not isinstance(node, nodes.NamedExpr):
        return [node]
    is_outdated = nodes.dotted(node.target) in nodes.names_in(node.value)
    return [node.target] if is_outdated else [*_aliases(node.value), node.target]


def _argument_of(node: nodes.Expr, function: str) -> nodes.Expr | None:
    is_call = isinstance(node, nodes.Call) and nodes.dotted(node.func) == function
    return node.argument(0) if isinstance(node, nodes.Call) and is_call and len(node.args) == 1 else None


def _is_boolean(node: nodes.Expr) -> bool:
    """A call whose result is compared with True or False is taken for a test."""
    return isinstance(node, nodes.Compare | nodes.Call | nodes.Await) or getattr(node, "op", "") == "not"
