"""Read the fields of an object without running any of the user's code.

`getattr` and `vars` may run a property or `__getattribute__`. So the fields come straight from the
descriptors that Python itself makes for an instance's dictionary and its slots.
"""

from __future__ import annotations

import builtins
from collections import Counter, OrderedDict, defaultdict, deque
from itertools import islice
from types import GetSetDescriptorType, MemberDescriptorType
from typing import Any, NamedTuple

from .values import Describer, Value

# Tests patch builtins, and a mock that we called would count the call.
globals()["__builtins__"] = dict(vars(builtins))

# The names of an object's fields, and their values.
Fields = tuple[tuple[str, ...], tuple[Value, ...]]

_MOST_FIELDS = 40
_MOST_ITEMS = 10
_NAMESPACE, _BASES, _NAME = (type.__dict__[name].__get__ for name in ("__dict__", "__mro__", "__qualname__"))
_PLAIN = {id(cls) for cls in (list, tuple, set, frozenset, dict)}
_SIZED = {id(cls) for cls in (deque, OrderedDict, defaultdict, Counter, bytearray)}
_SLOT_WRAPPER = type(object.__getattribute__)


class _Layout(NamedTuple):
    """Where the instances of a class keep their fields. `hidden` are the names that a property takes."""

    cls: type
    dictionary: Any
    slots: list[tuple[str, Any]]
    hidden: set[str]


class StateReader:
    def __init__(self, describer: Describer) -> None:
        self._describer = describer
        self._layouts: dict[int, _Layout] = {}

    def fields(self, instance: object) -> Fields:
        cls = type(instance)
        layout = self._layouts.get(id(cls))
        if layout is None:
            layout = _layout_of(cls)
            # Keeping a local class alive would fail a test that waits for its end.
            if "<" not in _NAME(cls):
                self._layouts[id(cls)] = layout
        found = []
        for name, slot in layout.slots:
            try:
                found.append((name, slot.__get__(instance)))
            except AttributeError:
                continue
        if layout.dictionary:
            found += islice(dict.items(layout.dictionary.__get__(instance)), _MOST_FIELDS)
        names, values, describe, hidden = [], [], self._describer.describe, layout.hidden
        for name, value in found:
            if type(name) is str and name not in hidden:
                kind = id(type(value))
                names.append(name)
                if kind in _PLAIN:
                    values.append(self._describer.outline(value, _MOST_ITEMS))
                elif kind in _SIZED:
                    values.append((describe(value)[0], None, len(value)))
                else:
                    values.append(describe(value))
        self._describer.items += len(names) // 4
        return tuple(names), tuple(values)


def _layout_of(cls: type) -> _Layout:
    """It has no fields if `self.name` could mean anything but what is stored under that name."""
    seen: set[str] = set()
    dictionary, slots, hidden = None, [], set[str]()
    for base in _BASES(cls):
        namespace = _NAMESPACE(base)
        for name, member in tuple(namespace.items()):
            if name == "__dict__":
                if not _is_plain_dictionary(base, member):
                    return _Layout(cls, None, [], hidden)
                dictionary = dictionary or member
            elif name == "__getattribute__" and type(member) is not _SLOT_WRAPPER:
                return _Layout(cls, None, [], hidden)
            elif type(name) is str and name not in seen:
                seen.add(name)
                if type(member) is MemberDescriptorType and member.__objclass__ is base:
                    slots += [(name, member)] if "__slots__" in namespace else []
                elif any("__set__" in _NAMESPACE(kind) for kind in _BASES(type(member))):
                    hidden.add(name)
    return _Layout(cls, dictionary, slots[:_MOST_FIELDS], hidden)


def _is_plain_dictionary(base: type, descriptor: Any) -> bool:
    """A proxy that is written in C has a descriptor too, which asks the object behind it."""
    if type(descriptor) is not GetSetDescriptorType:
        return False
    is_made_by_python = (descriptor.__doc__ or "").startswith("dictionary for instance variables")
    return is_made_by_python or base is BaseException or base is OrderedDict
