"""SMT-LIB terms as text. They fold constants, cost little to build, and serve as keys."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any, Literal

from liftls.verify.interpreter.machine import Unsupported

Sort = Literal["Bool", "Int", "Real"]

_LONGEST = 100_000


class Term:
    """An SMT-LIB term. `known` is its value, if that is a constant."""

    __slots__ = ("known", "sort", "text")

    def __init__(self, text: str, sort: Sort, known: int | Fraction | None = None) -> None:
        if len(text) > _LONGEST:
            raise Unsupported("a formula this large")
        self.text, self.sort, self.known = text, sort, known

    def __bool__(self) -> bool:
        raise TypeError("only a path can decide a term")

    def __add__(self, other: Like) -> Term:
        return self._combined("+", operator.add, term(other), neutral=0)

    def __sub__(self, other: Like) -> Term:
        other = term(other)
        return self + other if other.known == 0 else _applied("-", operator.sub, self, other)

    def __mul__(self, other: Like) -> Term:
        return self._combined("*", operator.mul, term(other), neutral=1)

    def _combined(self, symbol: str, compute: Callable[[Any, Any], Any], other: Term, neutral: int) -> Term:
        if neutral in (other.known, self.known):
            return _alike(self, other)[0 if other.known == neutral else 1]
        return _applied(symbol, compute, self, other)

    def __truediv__(self, other: Like) -> Term:
        """Exact division. By zero it gives an unspecified number."""
        other = term(other)
        return (
            self.real() * (1 / Fraction(other.known))
            if other.known
            else Term(f"(/ {self.real().text} {other.real().text})", "Real")
        )

    def __neg__(self) -> Term:
        return Term(f"(- {self.text})", self.sort) if self.known is None else term(-self.known)

    def __abs__(self) -> Term:
        return choose(self < 0, -self, self)

    def __lt__(self, other: Like) -> Term:
        return _applied("<", operator.lt, self, term(other), "Bool")

    def __le__(self, other: Like) -> Term:
        return _applied("<=", operator.le, self, term(other), "Bool")

    def __gt__(self, other: Like) -> Term:
        return term(other) < self

    def __ge__(self, other: Like) -> Term:
        return term(other) <= self

    def __and__(self, other: Term) -> Term:
        return all_of([self, other])

    def __or__(self, other: Term) -> Term:
        return any_of([self, other])

    def __invert__(self) -> Term:
        if self.known is not None:
            return term(not self.known)
        return Term(self.text[5:-1] if self.text.startswith("(not ") else f"(not {self.text})", "Bool")

    def eq(self, other: Like) -> Term:
        other = term(other)
        return TRUE if self.text == other.text else _applied("=", operator.eq, self, other, "Bool")

    def implies(self, other: Term) -> Term:
        return ~self | other

    def within(self, low: Like, high: Like) -> Term:
        """Whether it lies between two bounds, inclusive."""
        return (self >= low) & (self <= high)

    def below(self, length: Term) -> Term:
        """Whether it is a valid index into a sequence of that length."""
        return (self >= 0) & (self < length)

    def real(self) -> Term:
        if self.sort == "Real":
            return self
        return Term(f"(to_real {self.text})", "Real") if self.known is None else term(Fraction(self.known))

    def floor(self) -> Term:
        return Term(f"(to_int {self.text})", "Int") if self.known is None else term(self.known // 1)

    def quotient(self, positive: Like) -> Term:
        return _applied("div", lambda a, b: a // (b or 1), self, term(positive))

    def remainder(self, positive: Like) -> Term:
        return _applied("mod", lambda a, b: a % (b or 1), self, term(positive))

    def put(self, variable: Term, value: Term) -> Term:
        return (
            self
            if variable.text not in self.text
            else Term(self.text.replace(variable.text, value.text), self.sort)
        )


Like = Term | int | Fraction

TRUE, FALSE = Term("true", "Bool", True), Term("false", "Bool", False)


def term(value: Like) -> Term:
    if isinstance(value, Term):
        return value
    if isinstance(value, bool):
        return TRUE if value else FALSE
    if max(abs(value.numerator), value.denominator).bit_length() > 8000:
        raise Unsupported("a number this large")
    text = str(abs(value)) if isinstance(value, int) else f"{abs(value.numerator)}.0"
    if value.denominator > 1:
        text = f"(/ {text} {value.denominator}.0)"
    return Term(f"(- {text})" if value < 0 else text, "Int" if isinstance(value, int) else "Real", value)


def _alike(a: Term, b: Term) -> tuple[Term, Term]:
    return (a, b) if a.sort == b.sort else (a.real(), b.real())


def _applied(name: str, fold: Callable[[Any, Any], Any], a: Term, b: Term, sort: Sort | None = None) -> Term:
    a, b = _alike(a, b)
    if a.known is not None and b.known is not None:
        return term(fold(a.known, b.known))
    return Term(f"({name} {a.text} {b.text})", sort or a.sort)


def _joined(name: str, deciding: Term, terms: Iterable[Term]) -> Term:
    left = {}
    for operand in terms:
        if operand.known is None:
            left[operand.text] = operand
        elif operand.known == deciding.known:
            return deciding
    if len(left) > 1:
        return Term(f"({name} {' '.join(left)})", "Bool")
    return next(iter(left.values()), ~deciding)


def all_of(terms: Iterable[Term]) -> Term:
    return _joined("and", FALSE, terms)


def any_of(terms: Iterable[Term]) -> Term:
    return _joined("or", TRUE, terms)


def choose(test: Term, then: Like, otherwise: Like) -> Term:
    a, b = _alike(term(then), term(otherwise))
    if test.known is not None or a.text == b.text:
        return a if test.known else b
    return Term(f"(ite {test.text} {a.text} {b.text})", a.sort)


def least(a: Term, b: Like) -> Term:
    return choose(a <= b, a, b)


def most(a: Term, b: Like) -> Term:
    return choose(a >= b, a, b)


def for_all(variables: Iterable[Term], body: Term) -> Term:
    used = [f"({variable.text} Int)" for variable in variables if variable.text in body.text]
    return Term(f"(forall ({' '.join(used)}) {body.text})", "Bool") if used else body
