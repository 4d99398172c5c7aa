"""IEEE 754 doubles, as exact real numbers that are then rounded.

NaN, the infinities and overflow are exact. Of rounding we keep only what is true of it: it is
monotonic, odd, off by half a unit in the last place at most, and leaves a float as it is. That
proves bounds at once where encoding the 64 bits takes minutes, and proves nothing that is false.
"""

from __future__ import annotations

from fractions import Fraction
from typing import NamedTuple

from liftls.verify.interpreter.machine import EXACT, Raised, Unsupported
from liftls.verify.smt.terms import FALSE, TRUE, Term, choose, term
from liftls.verify.symbolic.paths import Path
from liftls.verify.symbolic.unknowns import LARGEST_FLOAT
from liftls.verify.symbolic.values import Real, signature

_SMALLEST_NORMAL = Fraction(1, 2**1022)
# Each new rounding is related to this many earlier numbers.
_MEMORY = 24


class _Rounding(NamedTuple):
    exact: Term
    result: Term
    when: Term = TRUE


def _relate(path: Path, new: _Rounding) -> None:
    if any(rounding.result.text == new.result.text for rounding in path.roundings):
        return
    for old in path.roundings[-_MEMORY:]:
        if old.exact is not old.result or new.exact is not new.result:
            a, b, x, y = abs(old.exact), abs(new.exact), abs(old.result), abs(new.result)
            path.assume((old.when & new.when).implies((a <= b).implies(x <= y) & (a >= b).implies(x >= y)))
    path.roundings.append(new)


def note(path: Path, number: Real) -> None:
    """Record that rounding leaves this number alone."""
    if not number.is_rounded and number.value.known not in (0, 1, -1):
        is_small = TRUE if number.fits else ~number.is_int | (abs(number.value) <= EXACT)
        _relate(path, _Rounding(number.value, number.value, number.is_finite & is_small))


def rounded(path: Path, exact: Term, may_underflow: bool = False) -> Term:
    """Round to 53 bits, with no limit on the exponent: a result above the largest float is an overflow."""
    exact = path.named(exact)
    with path.determined_by("round", exact.text):
        result = path.fresh("Real")
    size, new = abs(exact), abs(result)
    is_close = abs(result - exact) * EXACT <= size
    path.assume(
        (exact >= 0).implies(result >= 0) & (exact <= 0).implies(result <= 0),
        (size <= 1).implies(new <= 1) & (size >= 1).implies(new >= 1),
        (size <= LARGEST_FLOAT).implies(new <= LARGEST_FLOAT),
        choose(size < _SMALLEST_NORMAL, new <= _SMALLEST_NORMAL, is_close) if may_underflow else is_close,
    )
    _relate(path, _Rounding(exact, result))
    return result


def converted(path: Path, number: Real, when: Term = TRUE) -> Real:
    """Convert a number to a float. It can raise `OverflowError` only where `when` holds."""
    value, is_small = number.value, abs(number.value) <= EXACT
    if number.fits or number.is_int is FALSE or path.check(number.is_int & ~is_small).is_impossible:
        note(path, number)
        return Real(value, number.is_nan, number.is_inf, is_rounded=True)
    result = rounded(path, value)
    path.assume((number.is_finite & (~number.is_int | is_small)).implies(result.eq(value)))
    if path.branch(when & number.is_int & (abs(result) > LARGEST_FLOAT)):
        raise Raised(OverflowError, "an integer can be too large for a float")
    return Real(choose(number.is_int, result, value), number.is_nan, number.is_inf, is_rounded=True)


def is_zero(number: Real) -> Term:
    return number.is_finite & number.value.eq(0)


def less(a: Real, b: Real) -> Term:
    if_a_is_inf = (a.value < 0) & ~(b.is_inf & (b.value < 0))
    return (
        ~a.is_nan
        & ~b.is_nan
        & choose(a.is_inf, if_a_is_inf, choose(b.is_inf, b.value > 0, a.value < b.value))
    )


def equal(a: Real, b: Real) -> Term:
    alike = choose(a.is_inf, (a.value > 0).eq(b.value > 0), a.value.eq(b.value))
    return ~a.is_nan & ~b.is_nan & a.is_inf.eq(b.is_inf) & alike


def negated(number: Real) -> Real:
    return Real(-number.value, number.is_nan, number.is_inf, number.is_int, number.fits, number.is_rounded)


def arithmetic(path: Path, op: str, a: Real, b: Real) -> Real:
    if op == "-":
        return arithmetic(path, "+", a, negated(b))
    are_ints = a.is_int & b.is_int
    x, y = converted(path, a, ~are_ints), converted(path, b, ~are_ints)
    if op in ("/", "//", "%") and path.branch(is_zero(b)):
        raise Raised(ZeroDivisionError)
    if op in ("//", "%"):
        return _floored(path, op, a, b)
    if op == "/":
        # Integers are divided exactly, and not converted first.
        x, y = (
            Real(choose(are_ints, old.value, new.value), old.is_nan, old.is_inf)
            for old, new in ((a, x), (b, y))
        )
        result = _quotient(path, x, y)
        if not a.fits and path.branch(are_ints & result.is_inf):
            raise Raised(OverflowError, "a quotient of integers can be too large for a float")
        return result
    if op not in ("+", "*"):
        raise Unsupported(f"`{op}` on floats")
    result = _sum(path, x, y) if op == "+" else _product(path, x, y)
    value = choose(are_ints, a.value + b.value if op == "+" else a.value * b.value, result.value)
    return Real(
        path.named(value), result.is_nan, ~are_ints & result.is_inf, are_ints, are_ints is FALSE, True
    )


def _made(path: Path, is_nan: Term, was_inf: Term, sign: Term, result: Term) -> Real:
    is_nan = path.named(is_nan)
    is_inf = path.named(~is_nan & (was_inf | (abs(result) > LARGEST_FLOAT)))
    return Real(path.named(choose(was_inf, sign, result)), is_nan, is_inf, is_rounded=True)


def _sum(path: Path, a: Real, b: Real) -> Real:
    is_nan = a.is_nan | b.is_nan | (a.is_inf & b.is_inf & ~(a.value > 0).eq(b.value > 0))
    first, second = sorted((a.value, b.value), key=lambda operand: operand.text)
    result = rounded(path, first + second)
    for side in (a, b) if path.has_products else ():  # For a mean, which lies between the two.
        _relate(path, _Rounding(double := side.value * 2, double, side.is_finite))
    return _made(path, is_nan, a.is_inf | b.is_inf, choose(a.is_inf, a.value, b.value), result)


def _sign(a: Real, b: Real) -> Term:
    return choose((a.value > 0).eq(b.value > 0), Fraction(1), Fraction(-1))


def _product(path: Path, a: Real, b: Real) -> Real:
    is_nan = a.is_nan | b.is_nan | (a.is_inf & is_zero(b)) | (b.is_inf & is_zero(a))
    first, second = sorted((a.value, b.value), key=lambda operand: operand.text)
    result = rounded(path, exact := first * second, True)
    if any(_is_power_of_two(operand.value) for operand in (a, b)):
        is_normal = (
            TRUE
            if all(not -1 < (operand.value.known or 1) < 1 for operand in (a, b))
            else abs(exact) >= _SMALLEST_NORMAL
        )
        path.assume(
            (
                a.is_finite & b.is_finite & is_normal & (abs(exact) <= LARGEST_FLOAT) & _are_floats(a, b)
            ).implies(result.eq(exact))
        )
    return _made(path, is_nan, a.is_inf | b.is_inf, _sign(a, b), result)


def _are_floats(a: Real, b: Real) -> Term:
    return (abs(a.value) <= LARGEST_FLOAT) & (abs(b.value) <= LARGEST_FLOAT)


def _quotient(path: Path, a: Real, b: Real) -> Real:
    result = rounded(path, a.value / b.value, True)
    is_nan = a.is_nan | b.is_nan | (a.is_inf & b.is_inf)
    return _made(path, is_nan, a.is_inf, _sign(a, b), choose(b.is_inf, Fraction(0), result))


def _is_power_of_two(value: Term) -> bool:
    return (
        bool(value.known)
        and value.known is not None
        and (abs(value.known.numerator) * value.known.denominator).bit_count() == 1
    )


def some_float(path: Path, *key: str) -> Real:
    """An unknown float, which is the same for the same `key`."""
    with path.determined_by(*key):
        number = Real(path.fresh("Real"), path.fresh("Bool"), path.fresh("Bool"))
    path.assume(
        number.is_inf.implies(~number.is_nan & abs(number.value).eq(1)), abs(number.value) <= LARGEST_FLOAT
    )
    return number


def _floored(path: Path, op: str, a: Real, b: Real) -> Real:
    if not (a.fits and b.fits) and path.branch(a.is_int & b.is_int):
        raise Unsupported(f"`{op}` on numbers of mixed types")
    found = some_float(path, op, signature(a), signature(b))
    x, y = converted(path, a).value, converted(path, b).value
    if op == "%":  # A tiny negative number leaves the divisor itself, by rounding.
        fact = found.is_finite & choose(y > 0, found.value.within(0, y), found.value.within(y, 0))
        fact &= ((x >= 0) & (y > 0)).implies((found.value < y) & (found.value <= x))
    else:
        fact = ((x >= 0) & (y > 0)).implies(~found.is_nan & (found.value >= 0))
    path.assume((a.is_finite & b.is_finite).implies(fact), (a.is_int & b.is_int).implies(found.is_finite))
    return Real(found.value, found.is_nan, found.is_inf, a.is_int & b.is_int)


def square_root(path: Path, number: Real) -> Real:
    number = converted(path, number)
    if path.branch(less(number, Real(term(Fraction(0))))):
        raise Raised(ValueError)
    with path.determined_by("sqrt", number.value.text):
        root = path.fresh("Real")
    path.assume(root >= 0, (root * root).eq(abs(number.value)))
    result = rounded(path, root)
    path.assume(number.is_finite.implies(result <= LARGEST_FLOAT))
    return Real(choose(number.is_inf, Fraction(1), result), number.is_nan, number.is_inf, is_rounded=True)


def whole_part(path: Path, number: Real) -> Term:
    """The floor of a number. It raises for NaN and infinity, as Python does."""
    if path.branch(number.is_nan):
        raise Raised(ValueError)
    if path.branch(number.is_inf):
        raise Raised(OverflowError)
    return _floor(path, number)


def _floor(path: Path, number: Real) -> Term:
    with path.determined_by("floor", number.value.text):
        floor = path.fresh("Int")
    path.assume(
        (floor <= number.value) & (number.value < floor + 1), number.is_int.implies(floor.eq(number.value))
    )
    return floor


def to_places(path: Path, number: Real, places: int) -> Real:
    """`round(number, places)`, for places after the point."""
    found, floor = some_float(path, "places", signature(number), str(places)), _floor(path, number)
    ceiling = choose(floor.eq(number.value), floor, floor + 1)
    error = term(Fraction(1, 2 * 10**places)) + (abs(number.value) + 1) * Fraction(1, EXACT)
    is_near = found.value.within(floor, ceiling) & (abs(found.value - number.value) <= error)
    is_rounded = number.is_finite & ~number.is_int
    path.assume(is_rounded.implies(is_near))
    return Real(
        choose(is_rounded, found.value, number.value),
        number.is_nan,
        number.is_inf,
        number.is_int,
        number.fits,
    )
