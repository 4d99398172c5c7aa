"""The concrete domain: Python's own operations on real values, with bounds on work and size.

Only what `library.py` lists can be called, and none of it has an effect outside its arguments.
"""

from __future__ import annotations

import builtins
import functools
import io
import itertools
import math
import operator
import re
import struct
import warnings
from collections import deque
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from liftls.data.jobs import OPAQUE, Class, Constant, ErrorClass, Function, Library, Shape
from liftls.syntax import nodes
from liftls.verify.interpreter import limits
from liftls.verify.interpreter.facilities import Facility
from liftls.verify.interpreter.instances import (
    MAPPINGS,
    Inert,
    Instance,
    Signal,
    deep_copy,
    is_frozen,
    new_instance,
    parts_of,
    state_of,
)
from liftls.verify.interpreter.library import DATA_TYPES, class_named, function_named
from liftls.verify.interpreter.machine import (
    ABSENT,
    RUNNING,
    CallArguments,
    Frame,
    Raised,
    Routine,
    Step,
    Unreadable,
    Unsupported,
    Value,
)
from liftls.verify.interpreter.members import Unread, look_up
from liftls.verify.linking.classes import abstract_base

OPERATORS = {"+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod", "**": "pow"}
OPERATORS |= {"&": "and", "|": "or", "^": "xor", "<<": "lshift", ">>": "rshift", "@": "matmul"}
COMPARISONS = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_UNARY: dict[str, Callable[[Any], Any]] = {"-": operator.neg, "+": operator.pos, "~": operator.invert}
_UNARY["not"] = operator.not_
_VIEWS = tuple(type(getattr({}, name)()) for name in ("keys", "values", "items"))
_HOLDERS = (
    *(str, bytes, bytearray, list, tuple, set, frozenset, int, bool, float, range, slice, deque),
    *(*MAPPINGS, *_VIEWS, re.Pattern, re.Match, io.StringIO, struct.Struct),
)
_SAFE_SPECIAL = """init len iter next contains getitem setitem delitem eq ne lt le gt ge add str repr hash
    reversed enter""".split()  # noqa: SIM905
_ORDER_BLIND = ("len", "sorted", "set", "frozenset", "bool", "min", "max", "all", "any")
_NUMBERS = (int, float, bool, type(None))
_ERRORS = (
    ArithmeticError,
    LookupError,
    TypeError,
    ValueError,
    RuntimeError,
    StopIteration,
    Signal,
    struct.error,
)


class Exhausted(Unsupported):
    """The run has used up its steps."""


class Concrete:
    """`tests` has the latest comparisons and matches, from which a sampler learns what the code wants.

    A set of anything but integers has no fixed order. It is read in one of its own, or with `is_reversed`
    in the opposite one; `has_read_order` tells whether that happened.
    """

    def __init__(self, steps_left: int = 5000, is_reversed: bool = False) -> None:
        self.steps_left = steps_left
        self.tests: deque[tuple[str, Value, Value]] = deque(maxlen=12)
        self.has_read_order, self._is_reversed = False, is_reversed
        # The calls of libraries that were passed over.
        self.skipped: list[str] = []
        # This run's copies of the globals that can change.
        self._globals: dict[int, Value] = {}
        self.has_read_globals = False
        self._serials = itertools.count(1)

    def tick(self, steps: int = 1) -> None:
        self.steps_left -= steps
        if self.steps_left < 0:
            raise Exhausted("a computation this long")

    def _weigh(self, value: Value) -> None:
        """Charge steps for walking a value, which by sharing can be far larger than the work that made it."""
        kind = type(value)
        if kind in _NUMBERS:
            return
        if kind is range:
            self.tick(max((value.stop - value.start) // value.step, 0) // 8)
        elif kind in (str, bytes, bytearray):
            self.tick(len(value) // 64)
        elif kind in _HOLDERS and hasattr(value, "__len__"):
            self.tick(1 + len(value) // 8)
            for item in parts_of(value):
                if type(item) not in _NUMBERS:
                    self._weigh(item)

    def _apply(self, function: Callable[..., Value], /, *values: Value, **named: Value) -> Value:
        try:
            result = function(*values, **named)
        except (RecursionError, MemoryError, re.error):
            raise Unsupported("this use of a built-in operation") from None
        except _ERRORS as error:
            raise error.raised if isinstance(error, Signal) else Raised(type(error)) from None
        kind = type(result)
        if kind is complex:
            raise Unsupported("a complex number")
        if (kind is int and result.bit_length() > limits.MOST_BITS) or (
            kind in (str, bytes, list, tuple) and len(result) > limits.LONGEST
        ):
            raise Unsupported("a value this large")
        return result

    def truth(self, value: Value) -> bool:
        if value is True or value is False:
            return value
        if value is NotImplemented:
            raise Unsupported("the truth of `NotImplemented`")
        return bool(self._apply(bool, value))

    def unary(self, op: str, value: Value) -> Value:
        return self._apply(_UNARY[op], value)

    def binary(self, op: str, left: Value, right: Value, in_place: bool = False) -> Value:
        limits.check_operator(op, left, right)
        if type(left) is Routine or type(right) is Routine:
            raise Unsupported(f"`{op}` on a class or a function")
        if not (in_place and isinstance(left, list | set)):
            self._weigh(left)
        self._weigh(right)
        if op == "%" and isinstance(left, str):
            self._check_printable(right)
        elif in_place and isinstance(left, list):
            right = self._in_order(right)
        return self._apply(getattr(operator, f"__{'i' if in_place else ''}{OPERATORS[op]}__"), left, right)

    def compare(self, op: str, left: Value, right: Value) -> Value:
        if op in ("is", "is not"):
            return self._is_same(left, right) == (op == "is")
        self.tests.append((op, left, right))
        self._weigh(left)
        if op in ("in", "not in"):
            if not isinstance(right, set | frozenset | dict) and not (
                type(right) is range and type(left) is int
            ):
                self._weigh(right)
            return self._apply(operator.contains, right, left) == (op == "in")
        self._weigh(right)
        return self._apply(getattr(operator, COMPARISONS[op]), left, right)

    def _is_same(self, left: Value, right: Value) -> bool:
        for side in (left, right):
            if type(side) is Inert and left is not right:
                side.refuse()
        if type(left) is Routine:
            return bool(left == right)
        if type(left) is Facility is type(right):
            raise Unsupported("`is` between such values")
        if type(left) is type(right) and type(left) in (int, float, str, bytes, tuple, frozenset, range):
            is_small = type(left) is int and -5 <= left <= 256  # CPython has one object for each of these.
            if state_of(left, {}) == state_of(right, {}) and not is_small:
                raise Unsupported("`is` between such values")
        elif isinstance(left, Instance) and isinstance(right, Instance) and left is not right:
            is_twin = left.serial == right.serial and (left.is_copy or right.is_copy)
            if is_twin:
                raise Unsupported("`is` with an object from `__old__`")
        return left is right

    def index(self, holder: Value, index: Value) -> Value:
        self._weigh(index)
        return self._apply(operator.getitem, holder, index)

    def subscript(self, node: nodes.Subscript, holder: Value, index: Value) -> Value:
        return self.index(holder, index)

    def can_list(self, value: Value) -> bool:
        return True

    def store(self, holder: Value, index: Value, value: Value) -> None:
        self._weigh(index)
        if type(index) is slice:
            self._weigh(value := self._in_order(value))
        self._apply(operator.setitem, holder, index, value)

    def delete(self, holder: Value, index: Value) -> None:
        self._weigh(index)
        self._apply(operator.delitem, holder, index)

    def display(self, kind: str, items: Sequence[Value]) -> Value:
        if kind in ("set", "dict"):
            self._weigh(items)
        return self._apply(getattr(builtins, kind), items)

    def adopt(self, constant: object) -> Value:
        return constant

    def items(self, value: Value) -> Iterator[Value]:
        return self._stepping(self._apply(iter, self._in_order(value)))

    def _stepping(self, iterator: Iterator[Value]) -> Iterator[Value]:
        while (item := self._apply(next, iterator, ABSENT)) is not ABSENT:
            self.tick()
            yield item

    def _in_order(self, value: Value) -> Value:
        if type(value) not in (set, frozenset) or len(value) < 2 or all(type(item) is int for item in value):
            return value
        self.has_read_order = True
        return sorted(value, key=_rank, reverse=self._is_reversed)

    def _check_printable(self, value: Value) -> None:
        """Refuse what may differ from one process to the next: the order of a set, an address."""
        if self._in_order(value) is not value or isinstance(value, Iterator | BaseException | re.Match):
            if not (isinstance(value, BaseException) and not any(type(arg) is Inert for arg in value.args)):
                raise Unsupported("such a value as text")
        elif not isinstance(value, Instance):
            for part in parts_of(value):
                self._check_printable(part)

    def unpack(self, value: Value, count: int) -> Sequence[Value]:
        found = list(itertools.islice(self.items(value), count + 1))
        if len(found) != count:
            raise Raised(ValueError)
        return found

    def comprehend(self, kind: str, source: Value, step: Step, is_lazy: bool = False) -> Value:
        return self.flatten(
            kind, (value for is_kept, value in map(step, self.items(source)) if is_kept), is_lazy
        )

    def flatten(self, kind: str, items: Iterator[Value], is_lazy: bool) -> Value:
        return self._weighed(items) if kind == "generator" else self.display(kind, list(items))

    def generator(self, items: Iterator[Value], frame: Frame) -> Value:
        return self._weighed(items)

    def _weighed(self, items: Iterator[Value]) -> Iterator[Value]:
        for item in items:
            self._weigh(item)
            yield item

    def call(self, name: str, arguments: CallArguments) -> Value:
        values = arguments.values
        match name, *values:
            case "len", value if not arguments.named:
                self.tests.append(("len", value, None))
                return self._apply(len, value)
            case "callable", value if type(value) is not Inert:
                is_called = isinstance(value, Instance) and look_up(RUNNING.get().job, value.cls, "__call__")
                if isinstance(is_called, Unread):
                    raise Unsupported("`callable`")
                return callable(value) or bool(is_called)
            case "type", value:
                return self.attribute(value, "__class__")
            case ("object",):
                return object()
            case "print", *_ if arguments.named.keys() <= {"end", "sep", "flush"}:
                for value in values:
                    self._weigh(value)
                    self._apply(str, value)
                return None
            case (("is_plain_type" | "is_attribute_certain"), value, *_):
                return value.refuse() if type(value) is Inert else type(value) not in MAPPINGS[1:]
            case (("copy.copy" | "copy.deepcopy"), value):
                self._weigh(value)
                return deep_copy(RUNNING.get().job, value, {}, name == "copy.copy")
            case "hash", value if not isinstance(value, int):  # It differs between processes.
                self._apply(hash, value)
                return _stable_hash(value)
        if (function := function_named(name)) is None:
            raise Unsupported(f"`{name}`")
        if name in ("str", "repr", "ascii", "format"):
            self._check_printable(tuple(values))
        if name not in _ORDER_BLIND or arguments.key:
            values = [self._in_order(value) for value in values]
        if name in ("re.match", "re.fullmatch", "re.search") and len(values) > 1:
            self.tests.append(("matches", values[1], values[0]))
        if name == "math.prod" and values and isinstance(values[0], Iterator):
            values = [list(values[0]), *values[1:]]
        return self._invoke(
            _sum if name == "sum" else function, name, None, arguments._replace(values=values)
        )

    def attribute(self, holder: Value, name: str) -> Value:
        kind = type(holder)
        if kind is Inert:
            return Inert(holder.why, True) if holder.is_library else holder.refuse()
        if name == "__class__" and (own := f"builtins.{kind.__name__}") in (*DATA_TYPES, "builtins.slice"):
            return Routine(Library(own))
        if isinstance(holder, BaseException) and name == "args":
            return holder.args
        if (
            name.startswith("_")
            or not (kind in _HOLDERS or holder is None)
            or (kind is re.Pattern and name == "scanner")
        ):
            raise Unsupported(f"`.{name}`")
        if (found := getattr(holder, name, ABSENT)) is ABSENT:
            is_new = name in ("is_integer", "from_number", "resize")  # Later versions of Python have them.
            raise Unsupported(f"`.{name}`") if is_new else Raised(AttributeError)
        return Routine(name, holder) if callable(found) and type(found) is not Routine else found

    def method(self, holder: Value, name: str, arguments: CallArguments) -> Value:
        if type(holder) is Inert and holder.is_library:
            given = [*arguments.values, *arguments.named.values()]
            return self.unknown_call(f"`{name}` on {holder.why}", given, OPAQUE, True)
        if isinstance(holder, Instance) and holder.cls.error and name == "__init__":
            holder.fields["args"] = tuple(arguments.values)
            return None
        kind = (
            getattr(builtins, holder.cls.base or "object") if isinstance(holder, Instance) else type(holder)
        )
        if name.startswith("_"):
            is_safe = name.strip("_") in _SAFE_SPECIAL and (kind in _HOLDERS or isinstance(holder, Iterator))
            if not (is_safe and hasattr(kind, name)) or name == "__enter__":
                raise Unsupported(holder.why if kind is Inert else f"`{name}` on such a value")
        elif not isinstance(holder, Instance):
            self.attribute(holder, name)
        function = getattr(kind, name, None)
        if not callable(function) or name in (
            "fromkeys",
            "from_bytes",
            "fromhex",
            "maketrans",
            "seek",
            "truncate",
        ):
            raise Unsupported(f"the method `{name}`")
        if name not in (
            "append",
            "get",
            "add",
            "pop",
            "popleft",
            "appendleft",
            "setdefault",
            "keys",
            "values",
        ):
            self._weigh(holder)
        values = arguments.values
        if name == "pop" and (ordered := self._in_order(holder)) is not holder:
            holder.remove(ordered[0])
            return ordered[0]
        if name in ("extend", "extendleft", "join", "__init__"):
            values = [self._in_order(value) for value in values]
        elif name in ("format", "format_map"):
            self._check_printable(tuple(values))
        elif kind is re.Pattern and name in ("match", "fullmatch", "search") and values:
            self.tests.append(("matches", values[0], holder.pattern))
        elif name in ("startswith", "endswith") and values:
            self.tests.append((name, holder, values[0]))
        return self._invoke(
            functools.partial(function, holder), name, holder, arguments._replace(values=values)
        )

    def _invoke(
        self, function: Callable[..., Value], name: str, holder: Value, arguments: CallArguments
    ) -> Value:
        named = {**arguments.named, **({"key": arguments.key} if arguments.key else {})}
        values = [*arguments.values, *arguments.named.values()]
        if name not in ("iter", "enumerate", "zip", "reversed", "append"):
            for value in values:
                self._weigh(value)
        limits.check_call(name, holder, values)
        if name.startswith("re."):
            with warnings.catch_warnings(action="ignore"):
                return self._apply(function, *arguments.values, **named)
        result = self._apply(function, *arguments.values, **named)
        # A library's iterator may be endless, so each of its items costs a step.
        is_lazy = isinstance(result, Iterator) and not isinstance(result, Instance | io.StringIO | Generator)
        return self._stepping(result) if is_lazy and name != "next" else result

    def formatted(self, value: Value, conversion: str, spec: str) -> Value:
        if re.search(r"\d{4}", spec):
            raise Unsupported("a value this large")
        self._weigh(value)
        self._check_printable(value)
        convert = {"r": repr, "s": str, "a": ascii}.get(conversion)
        return self._apply(format, self._apply(convert, value) if convert else value, spec)

    def is_instance(self, value: Value, classes: Sequence[str | Class]) -> Value:
        if type(value) is Routine and all(cls in DATA_TYPES for cls in classes):
            return False
        if type(value) is Inert or type(value) is Routine or isinstance(value, BaseException):
            raise Unsupported(getattr(value, "why", "`isinstance` on such a value"))
        ancestors = value.cls.ancestors if isinstance(value, Instance) else ()
        if any((isinstance(cls, Class) and cls.key in ancestors) or cls in ancestors for cls in classes):
            return True
        known = [class_named(cls) for cls in classes if isinstance(cls, str)]
        is_protocol = any(isinstance(cls, Class) and "typing.Protocol" in cls.ancestors for cls in classes)
        if any(isinstance(value, cls) for cls in known if cls):
            return True
        bases = [abstract_base(name) for name in ancestors if isinstance(name, str)]
        if any(base and cls and issubclass(base, cls) for base in bases for cls in known):
            return True
        if None in known or is_protocol or (isinstance(value, Instance) and value.cls.is_open):
            raise Unsupported("`isinstance` with this class")
        return False

    def exception(self, kind: ErrorClass, values: Sequence[Value]) -> Value:
        base = next(found for name in (*kind.names, "Exception") if (found := getattr(builtins, name, None)))
        made = base.__new__(base)
        made.args = tuple(Inert(value.why) if type(value) is Unreadable else value for value in values)
        return made

    def allocate(self, cls: Class, payload: Value = ABSENT) -> Value:
        return new_instance(RUNNING.get().job, cls, payload, next(self._serials))

    def enum_member(self, cls: Class, name: str) -> Value:
        memo = RUNNING.get().job.memo
        if (cls, name) not in memo:
            value = memo["enum", cls][name]
            memo[cls, name] = new_instance(RUNNING.get().job, cls, value if cls.base else ABSENT, -len(memo))
            memo[cls, name].fields = {"name": name, "value": value}
        return memo[cls, name]

    def class_of(self, value: Value, told_by: Callable[[Class], Hashable]) -> Class | None:
        return value.cls if isinstance(value, Instance) else None

    def field(self, holder: Value, cls: Class, name: str) -> Value:
        return holder.fields.get(name, ABSENT)

    def set_field(self, holder: Value, cls: Class, name: str, value: Value) -> None:
        holder.fields[name] = value

    def snapshot(self, value: Value) -> Value:
        return deep_copy(RUNNING.get().job, value, {})

    def unknown(self, what: str, is_library: bool = False) -> Value:
        if is_library and RUNNING.get().job.has_contracts:
            return Inert(what, True)
        raise Unsupported(what)

    def is_unknown(self, value: Value) -> bool:
        return False

    def may_be(self) -> bool:
        raise Unsupported("the class of an exception")

    def changeable(self, constant: Constant, what: str, initial: Value) -> Value:
        if initial is ABSENT:
            raise Unsupported(what)
        if type(initial) is Inert:
            return initial
        self._weigh(initial)
        self.has_read_globals = True
        return deep_copy(RUNNING.get().job, initial, self._globals)

    def unknown_call(
        self, what: str, values: Sequence[Value], result: Shape, is_library: bool = False
    ) -> Value:
        """Pass over a library's call that can change nothing of ours.

        If it raises, the function fails anyway, provided that nothing catches or declares that.
        """
        machine = RUNNING.get()
        if (
            what.endswith("__init__`")
            and values
            and isinstance(made := values[0], Instance)
            and made.cls.is_open
        ):
            unsure = (name for name, field in made.cls.fields.items() if not field.is_fixed)
            made.fields |= {name: Inert(f"`.{name}` after {what}") for name in unsure}
            values, is_library = values[1:], True
        elif machine.is_building and values:
            is_library = False
        is_sealed = all(
            getattr(v, "is_library", False) if type(v) is Inert else is_frozen(v) and not callable(v)
            for v in values
        )
        is_watched = not machine.is_building and (machine.catching or machine.job.function.declared)
        if not (is_library and is_sealed and machine.job.has_contracts) or is_watched:
            raise Unsupported(what.removesuffix(","))
        self.skipped += [] if machine.is_building else [what]
        return Inert(f"the result of {what}", True)

    def by_contract(self, function: Function, given: Mapping[str, Value], is_forced: bool) -> Value:
        return ABSENT

    def override(self, holder: Value, name: str) -> Function | None:
        return None

    def rebind_outer(self) -> None:
        """Real variables need no care."""

    @contextmanager
    def leaving_alone(self, values: Iterable[Value]) -> Iterator[None]:
        changeable = [value for value in values if not is_frozen(value)]
        before = changeable and state_of(changeable, {})
        yield
        if changeable and state_of(changeable, {}) != before:
            raise Unsupported("a condition that changes an argument")

    def rounds(
        self, loop: nodes.For | nodes.While, frame: Frame, source: Value
    ) -> Generator[Value, None, None]:
        yield from self.items(source) if isinstance(loop, nodes.For) else itertools.repeat(None)


def _rank(value: Value) -> str:
    """Orders the items of a set alike in every process."""
    return repr(state_of(value, {})) + str(getattr(value, "serial", ""))


def _stable_hash(value: Value) -> int:
    """A hash that is the same in every process, and that equal values share."""
    if isinstance(value, Instance) and not value.cls.base:
        found = RUNNING.get().special(value, "__hash__")
        return value.serial if found is ABSENT else int(found)
    if isinstance(value, tuple | frozenset):
        parts = [_stable_hash(part) for part in value]
        return hash(tuple(parts) if isinstance(value, tuple) else frozenset(parts))
    return (
        hash(tuple(value.encode(errors="replace")))
        if isinstance(value, str)
        else hash(value)
        if isinstance(value, int | float)
        else 0
    )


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
