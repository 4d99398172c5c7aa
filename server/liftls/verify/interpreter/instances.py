"""Objects in the concrete domain.

Each is an instance of a real class whose special methods call back to the interpreter. So Python's own
operators and containers work on it, and so does deriving from a built-in type.
"""

from __future__ import annotations

import builtins
import re
import struct
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterator
from typing import Any

from liftls.data.jobs import Class, Job
from liftls.verify.interpreter.facilities import Facility
from liftls.verify.interpreter.machine import ABSENT, RUNNING, Raised, Routine, Unsupported, Value
from liftls.verify.interpreter.members import ORDERINGS, BuiltIn, is_hashable, look_up

_ARITHMETIC = "add sub mul truediv floordiv mod pow and or xor lshift rshift matmul"
_OTHERS = """len bool iter next reversed contains getitem setitem delitem missing eq ne hash str repr format
    neg pos abs invert int float index round divmod"""
_SPECIAL = [f"__{side}{name}__" for name in _ARITHMETIC.split() for side in ("", "r", "i")]
_SPECIAL += [*ORDERINGS, *(f"__{name}__" for name in _OTHERS.split())]
MAPPINGS = (dict, defaultdict, OrderedDict, Counter)


class Instance:
    """`cls` is its class in the project. `serial` orders the objects of a run by their age."""

    cls: Class
    fields: dict[str, Value]
    serial: int
    is_copy = False


class Inert:
    """A value of which nothing is known. It can be passed on and stored.

    One that `is_library` is a real object of a library, whose attributes are like it. Others are stand-ins.
    """

    def __init__(self, why: str, is_library: bool = False) -> None:
        self.why, self.is_library = why, is_library

    def refuse(self, *_: object) -> Any:
        raise Unsupported(self.why)


for _name in _SPECIAL:
    setattr(Inert, _name, Inert.refuse)


class Signal(Exception):
    """The exception by which a special method ends an iteration, as Python's own loops expect it."""

    raised: Raised


_SIGNALS = {kind.__name__: type("Signal", (Signal, kind), {}) for kind in (StopIteration, IndexError)}


def _calling_back(name: str) -> Callable[..., Value]:
    def method(self: Instance, *values: Value) -> Value:
        try:
            return RUNNING.get().special(self, name, *values)
        except Raised as raised:
            if not (kind := next((_SIGNALS[known] for known in raised.names if known in _SIGNALS), None)):
                raise
            signal = kind()
            signal.raised = raised
            raise signal from None

    return method


def _native(job: Job, cls: Class) -> Any:
    if ("native", cls) not in job.memo:
        found = {name: look_up(job, cls, name) for name in _SPECIAL}
        is_ordered = "total_ordering" in {
            option for c in job.classes.values() if c.key in cls.ancestors for option in c.options
        }
        methods: dict[str, Any] = {
            name: _calling_back(name)
            for name, member in found.items()
            if (member and not isinstance(member, BuiltIn)) or (is_ordered and name in ORDERINGS)
        }
        base = getattr(builtins, cls.base or "object")
        methods["__hash__"] = methods.get("__hash__", base.__hash__) if is_hashable(job, cls) else None
        if not (cls.base or "__repr__" in methods):
            methods["__repr__"] = lambda self: f"<{cls.module}.{cls.name} object at 0x{self.serial:012x}>"
        job.memo["native", cls] = type(
            cls.name, (Instance, base) if cls.base else (Instance,), methods | {"cls": cls}
        )
    return job.memo["native", cls]


def new_instance(job: Job, cls: Class, payload: Value, serial: int) -> Instance:
    native = _native(job, cls)
    made: Instance = native() if payload is ABSENT else native(payload)
    made.fields, made.serial = {}, serial
    return made


def plain(value: Value) -> Value:
    """The built-in value that an instance is, without its own methods."""
    base = getattr(builtins, value.cls.base)
    if base in (list, tuple, set, frozenset):
        return base(base.__iter__(value))
    return dict(dict.items(value)) if base is dict else base.__getnewargs__(value)[0]


def parts_of(value: Value) -> Iterator[Value]:
    """The values that one holds directly. No method of the project runs."""
    if isinstance(value, Instance):
        yield from value.fields.values()
        value = plain(value) if value.cls.base else None
    if isinstance(value, dict):
        yield from (part for pair in value.items() for part in pair)
    elif isinstance(value, list | tuple | set | frozenset | deque):
        yield from value


def is_frozen(value: object, is_only_read: bool = False, seen: frozenset[int] = frozenset()) -> bool:
    """Whether a value cannot change. If it `is_only_read`, only what it holds must be immutable."""
    if isinstance(value, Instance):
        cls = value.cls
        if cls.kind == "enum" or cls.base in ("tuple", "str", "int") or id(value) in seen:
            return True
        is_fixed = "frozen" in cls.options or is_only_read or not (cls.fields or cls.base)
    elif isinstance(value, tuple | frozenset | list | dict | set):
        is_fixed = isinstance(value, tuple | frozenset) or (is_only_read and type(value) is not defaultdict)
    else:
        return type(value) is object or isinstance(
            value, int | float | str | bytes | range | re.Pattern | struct.Struct | Routine | Facility | None
        )
    return is_fixed and all(is_frozen(part, False, seen | {id(value)}) for part in parts_of(value))


def state_of(value: Value, seen: dict[int, int]) -> object:
    """Something that compares equal for two values just if they have the same contents and sharing."""
    if value is None or type(value) in (int, bool, str, bytes):
        return value
    if type(value) is float:
        return repr(value)
    if id(value) in seen:
        return [seen[id(value)]]
    if not isinstance(value, tuple):
        seen[id(value)] = len(seen)
    names = list(value.fields) if isinstance(value, Instance) else []
    return type(value).__name__, names, [state_of(part, seen) for part in parts_of(value)]


def deep_copy(job: Job, value: Value, copies: dict[int, Value], is_shallow: bool = False) -> Value:
    """As `copy.deepcopy`, or with `is_shallow`, `copy.copy`."""

    def part(inner: Value) -> Value:
        return inner if is_shallow else deep_copy(job, inner, copies)

    if id(value) in copies:
        return copies[id(value)]
    if isinstance(value, Instance):
        if value.cls.kind == "enum":
            return value
        payload = deep_copy(job, plain(value), {}, is_shallow) if value.cls.base else ABSENT
        copies[id(value)] = made = new_instance(job, value.cls, payload, value.serial)
        made.is_copy = True
        made.fields = {name: part(field) for name, field in value.fields.items()}
        return made
    if type(value) in (tuple, frozenset, set):
        return copies.setdefault(id(value), type(value)(map(part, value)))
    if type(value) in (list, deque, bytearray, *MAPPINGS):
        copies[id(value)] = made = value.copy()
        made.clear()
        if isinstance(value, dict):
            for key, item in value.items():
                made[part(key)] = part(item)
        else:
            made.extend(map(part, value))
        return made
    if isinstance(value, Inert):
        return value if not value.is_library else Inert(f"a copy of {value.why}")
    if is_frozen(value):
        return value
    return Inert("a copy of such a value")
