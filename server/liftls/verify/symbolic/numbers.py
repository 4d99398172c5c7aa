"""Operators on symbolic numbers. Integers are unbounded, and divide as Python's do."""

from __future__ import annotations

import functools
import operator

from liftls.verify.interpreter.machine import Raised, Unsupported, Value
from liftls.verify.smt.terms import FALSE, TRUE, Term, choose, most, term
from liftls.verify.symbolic import floats
from liftls.verify.symbolic.paths import Path
from liftls.verify.symbolic.values import Int, Number, Real, as_real, signature

_HIGHEST_POWER = 8


def binary(path: Path, op: str, a: Number, b: Number) -> Number:
    if op == "**":
        return _power(path, a, b)
    if isinstance(a, Real) or isinstance(b, Real) or op == "/":
        return floats.arithmetic(path, op, as_real(a), as_real(b))
    x, y = a.value, b.value
    if op in ("+", "-", "*"):
        return Int(path.named(x + y if op == "+" else x - y if op == "-" else x * y))
    if op in ("//", "%"):
        if path.branch(y.eq(0)):
            raise Raised(ZeroDivisionError)
        sign = 1 if path.branch(y > 0) else -1
        quotient, remainder = (x * sign).quotient(y * sign), (x * sign).remainder(y * sign) * sign
        if y.known is None:
            path.assume(x.eq(quotient * y + remainder))
        return Int(path.named(quotient if op == "//" else remainder))
    if op in ("<<", ">>"):
        if path.branch(y < 0):
            raise Raised(ValueError)
        scale = _whole_power(path, term(2), y)
        return Int(x * scale if op == "<<" else x.quotient(scale))
    if op in ("&", "|", "^"):
        return Int(_bitwise(path, op, x, y), a.is_bool & b.is_bool)
    raise Unsupported(f"`{op}`")


def _bitwise(path: Path, op: str, x: Term, y: Term) -> Term:
    """`&`, `|` or `^`. All three follow from `&`, since `(x & y) + (x | y) == x + y`."""
    x, y = sorted((x, y), key=lambda operand: (operand.known is not None, operand.text))
    if y.known is not None and y.known >= 0 and int(y.known).bit_count() <= 16:
        mask = int(y.known)
        bits = [2**n for n in range(mask.bit_length()) if mask >> n & 1]
        is_low = mask & (mask + 1) == 0
        both = (
            x.remainder(mask + 1)
            if is_low
            else sum((x.quotient(bit).remainder(2) * bit for bit in bits), term(0))
        )
    else:
        with path.determined_by("&", x.text, y.text):
            both = path.fresh("Int")
        path.assume(
            (x >= 0).implies(both.within(0, x)),
            (y >= 0).implies(both.within(0, y)),
            ((x < 0) & (y < 0)).implies((both > x + y) & (both <= x) & (both <= y)),
            x.eq(y).implies(both.eq(x)),
        )
    return path.named(both if op == "&" else x + y - (both if op == "|" else both * 2))


def _whole_power(path: Path, base: Term, exponent: Term) -> Term:
    if exponent.known is not None and exponent.known <= (_HIGHEST_POWER if base.known is None else 1000):
        return functools.reduce(operator.mul, [base] * int(exponent.known), term(1))
    with path.determined_by("**", base.text):
        power = path.function("Int")
    result = power(exponent)
    path.assume(
        choose(exponent.eq(0), result.eq(1), result.eq(base * power(exponent - 1))),
        ((base >= 0) | exponent.remainder(2).eq(0)).implies(result >= 0),
        ((base >= 1) & (exponent >= 1)).implies(result >= most(base, 1)),
        (base >= 2).implies(result > exponent),
    )
    return result


def _power(path: Path, a: Number, b: Number) -> Number:
    if isinstance(a, Int) and isinstance(b, Int):
        if path.branch(b.value >= 0):
            return Int(_whole_power(path, a.value, b.value))
        raise Unsupported("a negative power")
    base, exponent = as_real(a), as_real(b)
    is_root = exponent.value.known == 0.5 and exponent.is_finite is TRUE
    if not (is_root or (isinstance(b, Int) and b.value.known == 2)):
        raise Unsupported("this power of a float")
    # The C library's `pow` need not round correctly, so only sign and range are certain.
    found = floats.some_float(path, "**", signature(a), signature(b))
    if is_root:
        base = floats.converted(path, base)
        if path.branch(~base.is_nan & (base.value < 0)):
            raise Unsupported("a complex number")
    elif path.branch(base.is_finite & (abs(base.value) > 10**150)):
        raise Unsupported("a power that may overflow")
    size, is_int = abs(base.value), FALSE if is_root else base.is_int
    bound = most(size, 1) if is_root else choose(size <= 1, 1, size * size * 2)
    path.assume(found.is_nan.eq(base.is_nan), found.is_inf.eq(base.is_inf), found.value.within(0, bound))
    path.assume(is_int.implies(found.value.eq(size * size)))
    return Real(found.value, found.is_nan, found.is_inf, is_int, is_int is FALSE)


def ordered(op: str, a: Number, b: Number) -> Term:
    """`==`, `<` or `<=`. Python compares an integer with a float exactly."""
    if isinstance(a, Int) and isinstance(b, Int):
        return a.value.eq(b.value) if op == "==" else a.value < b.value if op == "<" else a.value <= b.value
    x, y = as_real(a), as_real(b)
    if op == "<=":
        return ~x.is_nan & ~y.is_nan & ~floats.less(y, x)
    return floats.equal(x, y) if op == "==" else floats.less(x, y)


def compared(path: Path, op: str, a: Number, b: Number) -> Term:
    if isinstance(a, Real) or isinstance(b, Real):
        floats.note(path, as_real(a))
        floats.note(path, as_real(b))
    return ordered(op, a, b)


def unary(op: str, number: Number) -> Value:
    if isinstance(number, Int):
        return Int(-number.value if op == "-" else -number.value - 1 if op == "~" else number.value)
    if op == "~":
        raise Unsupported("`~` on a float")
    return floats.negated(number) if op == "-" else number


def magnitude(number: Number) -> Number:
    if isinstance(number, Int):
        return Int(abs(number.value))
    return Real(
        abs(number.value), number.is_nan, number.is_inf, number.is_int, number.fits, number.is_rounded
    )


def to_whole(path: Path, how: str, number: Number) -> Int:
    """`floor`, `ceil`, `trunc`, or `round`, which takes a half to the even side."""
    if isinstance(number, Int):
        return Int(number.value)
    floor, value = floats.whole_part(path, number), number.value
    rest = (value - floor) * 2
    goes_up = {
        "floor": FALSE,
        "ceil": rest > 0,
        "trunc": (rest > 0) & (value < 0),
        "round": (rest > 1) | (rest.eq(1) & floor.remainder(2).eq(1)),
    }[how]
    return Int(choose(goes_up, floor + 1, floor))
