"""The concrete domain: Python's own operations on real built-in values, with bounds on work and size.

Only what is listed here can be called, and none of it has an effect outside its arguments.
"""

from __future__ import annotations

import builtins
import functools
import itertools
import math
import operator
import re
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from liftls.syntax import nodes
from liftls.verify.interpreter.machine import CallArguments, Frame, Raised, Step, Unsupported, Value
from liftls.verify.interpreter.samples import spelled

_BINARY = {"+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod", "**": "pow"}
_BINARY |= {"&": "and", "|": "or", "^": "xor", "<<": "lshift", ">>": "rshift"}
_UNARY: dict[str, Callable[[Any], Any]] = {"-": operator.neg, "+": operator.pos, "~": operator.invert}
_UNARY["not"] = operator.not_
_COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_BUILTINS = """abs all any bin bool chr dict divmod enumerate float frozenset hex int len list max min oct ord
    range repr reversed round set sorted str sum tuple zip"""
_MATH = """ceil copysign cos exp fabs factorial floor fmod fsum gcd hypot isclose isfinite isinf isnan isqrt
    lcm log log10 log2 pow prod sin sqrt tan tanh trunc"""
_FUNCTIONS = {name: getattr(builtins, name) for name in _BUILTINS.split()}
_FUNCTIONS |= {f"math.{name}": getattr(math, name) for name in _MATH.split()}
_HOLDERS = (str, list, tuple, dict, set, frozenset, int, bool, float)
# These read attributes, make bytes, or pick from a set by its order.
_BARRED = ("format", "format_map", "encode", "to_bytes", "expandtabs", "translate", "fromkeys")
_SIZED_BY_NUMBER = ("ljust", "rjust", "center", "zfill", "round", "math.factorial")
_ORDER_BLIND = ("len", "sorted", "set", "frozenset", "bool", "min", "max", "all", "any")
_ERRORS = (ArithmeticError, LookupError, TypeError, ValueError, RuntimeError)
_MOST_BITS = 8000
_LONGEST = 20_000


class Exhausted(Unsupported):
    """The run has used up its steps."""


def is_frozen(value: object) -> bool:
    if isinstance(value, tuple | frozenset):
        return all(map(is_frozen, value))
    return isinstance(value, int | float | str | None)


class Concrete:
    def __init__(self, steps_left: int = 5000) -> None:
        self.steps_left = steps_left

    def tick(self, steps: int = 1) -> None:
        self.steps_left -= steps
        if self.steps_left < 0:
            raise Exhausted("a computation this long")

    def _weigh(self, value: Value) -> None:
        """Charge steps for walking a value, which by sharing can be far larger than the work that made it."""
        if isinstance(value, int | float | None):
            return
        if isinstance(value, range):
            self.tick(max((value.stop - value.start) // value.step, 0) // 8)
        elif isinstance(value, str):
            self.tick(len(value) // 64)
        elif hasattr(value, "__len__"):
            self.tick(1 + len(value) // 8)
            for item in value.items() if isinstance(value, dict) else value:
                self._weigh(item)

    def _apply(self, function: Callable[..., Value], *values: Value, **named: Value) -> Value:
        try:
            result = function(*values, **named)
        except RecursionError:
            raise Unsupported("a value that contains itself") from None
        except _ERRORS as error:
            raise Raised(type(error)) from None
        if isinstance(result, complex):
            raise Unsupported("a complex number")
        if (type(result) is int and result.bit_length() > _MOST_BITS) or (
            isinstance(result, str | bytes | list | tuple) and len(result) > _LONGEST
        ):
            raise Unsupported("a value this large")
        return result

    def truth(self, value: Value) -> bool:
        return bool(value)

    def unary(self, op: str, value: Value) -> Value:
        return self._apply(_UNARY[op], value)

    def binary(self, op: str, left: Value, right: Value, in_place: bool = False) -> Value:
        if op not in _BINARY or _is_too_large(op, left, right):
            raise Unsupported(f"this use of `{op}`")
        if not (in_place and op == "+" and isinstance(left, list)):
            self._weigh(left)
        self._weigh(right)
        if op == "%" and isinstance(left, str):
            _check_order(right, is_deep=True)
        elif isinstance(left, list):
            _check_order(right)
        return self._apply(getattr(operator, f"__{'i' if in_place else ''}{_BINARY[op]}__"), left, right)

    def compare(self, op: str, left: Value, right: Value) -> Value:
        if op in ("is", "is not"):
            if not any(isinstance(operand, bool | list | dict | set | None) for operand in (left, right)):
                raise Unsupported("`is` between such values")
            return (left is right) == (op == "is")
        self._weigh(left)
        self._weigh(right)
        if op in ("in", "not in"):
            return self._apply(operator.contains, right, left) == (op == "in")
        return self._apply(getattr(operator, _COMPARISONS[op]), left, right)

    def index(self, holder: Value, index: Value) -> Value:
        self._weigh(index)
        return self._apply(operator.getitem, holder, index)

    def cut(self, holder: Value, lower: Value, upper: Value, step: Value) -> Value:
        return self._apply(operator.getitem, holder, slice(lower, upper, step))

    def store(self, holder: Value, index: Value, value: Value) -> None:
        self._weigh(index)
        self._apply(operator.setitem, holder, index, value)

    def display(self, kind: str, items: Sequence[Value]) -> Value:
        if kind in ("set", "dict"):
            self._weigh(items)
        return self._apply(_FUNCTIONS[kind], items)

    def adopt(self, constant: object) -> Value:
        return constant

    def items(self, value: Value) -> Iterator[Value]:
        _check_order(value)
        return self._stepping(self._apply(iter, value))

    def _stepping(self, iterator: Iterator[Value]) -> Iterator[Value]:
        end = object()
        while (item := self._apply(next, iterator, end)) is not end:
            self.tick()
            yield item

    def unpack(self, value: Value, count: int) -> Sequence[Value]:
        found = list(itertools.islice(self.items(value), count + 1))
        if len(found) != count:
            raise Raised(ValueError)
        return found

    def comprehend(self, kind: str, source: Value, step: Step) -> Value:
        made = (value for is_kept, value in map(step, self.items(source)) if is_kept)
        if kind == "generator":
            return self._weighed(made)
        return self.display(kind, list(made))

    def _weighed(self, items: Iterator[Value]) -> Iterator[Value]:
        for item in items:
            self._weigh(item)
            yield item

    def call(self, name: str, arguments: CallArguments) -> Value:
        if name == "print" and not arguments.named:
            return None
        if name not in _FUNCTIONS:
            raise Unsupported(f"`{name}`")
        if name == "len" and len(arguments.values) == 1 and not arguments.named:
            return self._apply(len, arguments.values[0])
        for value in arguments.values:
            if name not in _ORDER_BLIND or arguments.key:
                _check_order(value, is_deep=name in ("str", "repr"))
            if name == "math.prod" and (not isinstance(value, list | tuple) or _bits(value) > _MOST_BITS):
                raise Unsupported("this use of `math.prod`")
        return self._invoke(_sum if name == "sum" else _FUNCTIONS[name], name, arguments)

    def method(self, holder: Value, name: str, arguments: CallArguments) -> Value:
        if holder is None and not name.startswith("_"):
            raise Raised(AttributeError)
        function = getattr(holder, name, None) if type(holder) in _HOLDERS else None
        if not callable(function) or name.startswith("_") or name in _BARRED:
            raise Unsupported(f"the method `{name}`")
        if name not in ("append", "get", "add", "pop"):
            self._weigh(holder)
        if isinstance(holder, set) and name == "pop":
            _check_order(holder)
        for value in arguments.values if isinstance(holder, str | list | dict) else ():
            _check_order(value)
            if (
                name in ("replace", "join")
                and len(holder) * operator.length_hint(value, _LONGEST) > _LONGEST * 50
            ):
                raise Unsupported("a value this large")
        return self._invoke(function, name, arguments)

    def _invoke(self, function: Callable[..., Value], name: str, arguments: CallArguments) -> Value:
        named = {**arguments.named, **({"key": arguments.key} if arguments.key else {})}
        values = [*arguments.values, *arguments.named.values()]
        for value in values:
            self._weigh(value)
        sizes = values[1:] if name == "round" else values if name in _SIZED_BY_NUMBER else ()
        if any(isinstance(size, int) and abs(size) > 1000 for size in sizes):
            raise Unsupported("a value this large")
        return self._apply(function, *arguments.values, **named)

    def formatted(self, value: Value, conversion: str, spec: str) -> Value:
        if re.search(r"\d{4}", spec):
            raise Unsupported("a value this large")
        self._weigh(value)
        _check_order(value, is_deep=True)
        convert = {"r": repr, "s": str, "a": ascii}.get(conversion)
        return self._apply(format, self._apply(convert, value) if convert else value, spec)

    def is_instance(self, value: Value, classes: Sequence[str]) -> Value:
        return isinstance(value, tuple(getattr(builtins, cls) for cls in classes))

    @contextmanager
    def leaving_alone(self, values: Iterable[Value]) -> Iterator[None]:
        changeable = [value for value in values if not is_frozen(value)]
        before = spelled(changeable)
        yield
        if spelled(changeable) != before:
            raise Unsupported("a condition that changes an argument")

    def rounds(
        self, loop: nodes.For | nodes.While, frame: Frame, source: Value
    ) -> Generator[Value, None, None]:
        yield from self.items(source) if isinstance(loop, nodes.For) else itertools.repeat(None)


def _sum(items: Iterable[Value], /, start: Value = 0) -> Value:
    """`sum`, if all versions of Python agree on it: 3.12 began to add floats with a correction."""
    items = list(items)
    found = sum(items, start)
    if isinstance(found, float) and math.isfinite(found):
        with suppress(OverflowError):
            if found == functools.reduce(operator.add, items, start) == math.fsum([start, *items]):
                return found
        raise Unsupported("a sum that versions of Python round differently")
    return found


def _bits(numbers: Sequence[object]) -> float:
    return sum(
        number.bit_length() if isinstance(number, int) else 0 if isinstance(number, float) else math.inf
        for number in numbers
    )


def _is_too_large(op: str, left: Value, right: Value) -> bool:
    if op == "%" and isinstance(left, str | bytes):
        return bool(re.search(r"\*|\d{4}", str(left)))
    if op == "*":
        sides = ((left, right), (right, left))
        return any(
            isinstance(n, int)
            and isinstance(side, str | bytes | list | tuple)
            and max(len(side), 1) * abs(n) > _LONGEST
            for side, n in sides
        )
    if op in ("**", "<<") and isinstance(left, int) and isinstance(right, int):
        return right * (max(left.bit_length(), 1) if op == "**" else 1) > _MOST_BITS
    return False


def _check_order(value: Value, is_deep: bool = False) -> None:
    """Refuse what may differ from one process to the next: the order of a set, an object's address."""
    if isinstance(value, set | frozenset):
        if len(value) > 1 and not all(isinstance(item, int) for item in value):
            raise Unsupported("the order of a set")
    elif is_deep and isinstance(value, Iterator):
        raise Unsupported("an iterator as text")
    elif is_deep and isinstance(value, list | tuple | dict):
        for item in value.items() if isinstance(value, dict) else value:
            _check_order(item, is_deep)
