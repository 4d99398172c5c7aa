"""Terms: expressions with no position, which a summary can hold and a caller can substitute into.

A test has one normal form, so that equal conditions compare equal: `n >= 0` and `not n < 0` are both
`Operation("not", (Operation("<", (Variable("n"), Constant("0", 0))),))`. Operations on constants are folded.
"""

from __future__ import annotations

import builtins
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from liftls.models.library import words
from liftls.semantic import constants


class ConstantTerm(NamedTuple):
    # It tells 1 from True.
    text: str
    value: object


class VariableTerm(NamedTuple):
    name: str


class Operation(NamedTuple):
    """`op` is an operator, `.name` for an attribute, `call` or `tuple`.

    With no operands it is `global name`, or `sentinel name` for a global that is identical to no constant.
    """

    op: str
    operands: tuple[Term, ...] = ()


Term = ConstantTerm | VariableTerm | Operation

TRUE, NONE = ConstantTerm("True", True), ConstantTerm("None", None)
ANYTHING, NOT_NONE = VariableTerm("<anything>"), VariableTerm("<not None>")
_COMPARISONS = ("<", "==", "is", "in")


def constant(value: object) -> Term:
    return ANYTHING if value is constants.UNKNOWN else ConstantTerm(repr(value), value)


def negation(term: Term) -> Term:
    return operation("not", term)


def comparison(left: Term, op: str, right: Term) -> Term:
    if op in (">", "<="):
        left, right = right, left
    if op in ("!=", "<=", ">="):
        return negation(operation("==" if op == "!=" else "<", left, right))
    return operation("<" if op == ">" else op, left, right)


def operation(op: str, *operands: Term) -> Term:
    if op in ("and", "or") and len(operands) == 1:
        return operands[0]
    if op in ("==", "is"):
        operands = tuple(sorted(operands, key=lambda term: (type(term) is ConstantTerm, repr(term))))
    match op, operands:
        case "not", (Operation("not", (inner,)),):
            return inner
        case "is", (Operation(_, ()) as left, right) if left == right:
            return TRUE
        case "is", (Operation(name, ()), ConstantTerm()) if name.startswith("sentinel "):
            return constant(False)
        case "is", _ if operands == (NOT_NONE, NONE):
            return constant(False)
    value = (
        _folded(op, operands) if op == "call" or ConstantTerm in map(type, operands) else constants.UNKNOWN
    )
    return Operation(op, operands) if value is constants.UNKNOWN else constant(value)


def _folded(op: str, operands: tuple[Term, ...]) -> object:
    match op, operands:
        case "not", (ConstantTerm(_, value),):
            return not value
        case "tuple", _ if all(type(item) is ConstantTerm for item in operands):
            return tuple(item.value for item in operands if type(item) is ConstantTerm)
        case _, (ConstantTerm(_, left), ConstantTerm(_, right)):
            return (constants.compare if op in _COMPARISONS else constants.arithmetic)(left, op, right)
        case "call", (Operation("global len"), ConstantTerm(_, str() | bytes() | tuple() as sized)):
            return len(sized)
        case "call", (Operation(name, (ConstantTerm(_, str(text)),)), *rest) if name[1:] in words(
            "string-tests"
        ):
            affixes = [item.value for item in rest if type(item) is ConstantTerm and type(item.value) is str]
            if len(affixes) == len(rest) == name.endswith("with"):
                return getattr(text, name[1:])(*affixes)
        # A tuple stands for any display, so its class is not known.
        case "isinstance", (ConstantTerm(_, value), Operation() as named) if not isinstance(value, tuple):
            names = (getattr(item, "op", "") for item in named.operands or [named])
            classes = tuple(vars(builtins).get(name.removeprefix("global ")) for name in names)
            if all(isinstance(cls, type) for cls in classes):
                return any(cls in type(value).__mro__ for cls in classes)
    return constants.UNKNOWN


def parts(term: Term) -> Iterator[Term]:
    yield term
    for operand in term.operands if type(term) is Operation else ():
        yield from parts(operand)


def variables(terms: Iterable[Term]) -> set[str]:
    return {part.name for term in terms for part in parts(term) if type(part) is VariableTerm}


def substituted(term: Term, values: Mapping[str, Term]) -> Term:
    if type(term) is VariableTerm:
        return values.get(term.name, ANYTHING)
    if type(term) is Operation and term.operands:
        return operation(term.op, *[substituted(operand, values) for operand in term.operands])
    return term


def decide(test: Term, known: Collection[Term]) -> bool | None:
    """Whether a test holds where all of `known` do. None if that does not follow either way."""
    if type(test) is ConstantTerm:
        return bool(test.value)
    if test in known:
        return True
    if type(test) is Operation and test.op == "not":
        inner = decide(test.operands[0], known)
        return None if inner is None else not inner
    if type(test) is Operation and test.op in ("and", "or"):
        deciding, sides = test.op == "or", [decide(operand, known) for operand in test.operands]
        return deciding if deciding in sides else None if None in sides else not deciding
    if not known:
        return None
    return False if Operation("not", (test,)) in known else _by_cases(test, known)


def _by_cases(test: Term, known: Collection[Term]) -> bool | None:
    """Decide a comparison with constants by trying a value from each range that the constants mark off."""
    subject = _compared(test)
    related = [fact for fact in known if _compared(fact) == subject] if subject else []
    if not (subject and related):
        return None
    bounds = [part.value for term in (test, *related) for part in parts(term) if type(part) is ConstantTerm]
    values = [item for bound in bounds for item in (bound if isinstance(bound, tuple) else [bound])]
    numbers = sorted({value for value in values if isinstance(value, int | float) and abs(value) < 2**52})
    between = [(low + high) / 2 for low, high in pairwise(numbers)]
    others = [numbers[0] - 1, *between, numbers[-1] + 1] if numbers else ["\0"]
    outcomes = {
        decide(_at(test, subject, value), ())
        for value in map(constant, values + others)
        if all(decide(_at(fact, subject, value), ()) is not False for fact in related)
    }
    return outcomes.pop() if len(outcomes) == 1 else None


def _compared(test: Term) -> Term | None:
    """What a test compares with a number or a tuple, or finds equal to a constant."""
    match test:
        case Operation("not", (inner,)):
            return _compared(inner)
        case Operation(
            "<", (ConstantTerm(_, int() | float()), other) | (other, ConstantTerm(_, int() | float()))
        ):
            return other
        case Operation("==", (other, ConstantTerm())) | Operation("in", (other, ConstantTerm(_, tuple()))):
            return other
    return None


def _at(test: Term, subject: Term, value: Term) -> Term:
    if test == subject or type(test) is not Operation:
        return value if test == subject else test
    return operation(test.op, *[_at(operand, subject, value) for operand in test.operands])
