"""Describe a value without running any of the user's code.

Only exact builtin types are looked into, since a subclass may override anything. Classes are
looked up by `id`, since a metaclass may define `__hash__` and `__eq__`.
"""

from __future__ import annotations

import builtins
import re
from itertools import islice
from typing import Any, Optional

# Tests patch builtins, and a mock that we called would count the call.
globals()["__builtins__"] = dict(vars(builtins))

# The type, the value as Python source if it is small and plain, and the length.
Value = tuple[str, Optional[str], Optional[int]]

_MOST_CHARACTERS = 120
_MOST_ITEMS = 40
_MOST_DEPTH = 3
_MOST_SOURCE = 400
_MOST_KINDS = 4
_LARGEST = 1 << 128
_INFINITY = float("inf")
_MODULE, _NAME, _BASES = (type.__dict__[name].__get__ for name in ("__module__", "__qualname__", "__mro__"))
_CONTAINERS = {id(cls): cls.__name__ for cls in (list, tuple, set, frozenset, dict)}
_EMPTY: dict[str, Value] = {
    "list": ("list[]", "[]", 0),
    "tuple": ("tuple[,...]", "()", 0),
    "set": ("set[]", "set()", 0),
    "frozenset": ("frozenset[]", None, 0),
    "dict": ("dict[,]", "{}", 0),
}


class Describer:
    def __init__(self, test_files: str) -> None:
        self._is_test = re.compile(test_files).fullmatch
        # Each class is kept, so that no other takes its id.
        self._names: dict[int, tuple[Value, type]] = {}
        # How many items of containers it has looked at, and where it will stop for the present value.
        self.items = self._limit = 0

    def describe(self, value: Any, depth: int = 0) -> Value:
        cls = type(value)
        known = self._names.get(id(cls))
        if known:
            return known[0]
        if cls is int:
            return "int", repr(value) if -_LARGEST < value < _LARGEST else None, None
        if cls is str or cls is bytes:
            size = len(value)
            return cls.__name__, repr(value) if size <= _MOST_CHARACTERS else None, size
        if value is None:
            return "None", "None", None
        if cls is bool:
            return "bool", repr(value), None
        if cls is float:
            is_finite = -_INFINITY < value < _INFINITY
            return "float", repr(value) if is_finite else None if depth else f"float('{value}')", None
        name = _CONTAINERS.get(id(cls))
        if name is None:
            return self._class_name(cls), None, None
        if not value:
            return _EMPTY[name]
        if not depth:
            self._limit = self.items + 2 * _MOST_ITEMS
        if depth == _MOST_DEPTH or self.items >= self._limit:
            return name, None, len(value)
        return self._container(name, value, depth + 1)

    def outline(self, container: Any, most_items: int) -> Value:
        """Describe a builtin container by its own items if they are few, and else by its length."""
        name, size = _CONTAINERS[id(type(container))], len(container)
        if size > most_items:
            return name, None, size
        return self._container(name, container, _MOST_DEPTH) if size else _EMPTY[name]

    def _container(self, name: str, value: Any, depth: int) -> Value:
        size = len(value)
        # Of a large one, a few items are enough to tell its type.
        taken = size if size <= _MOST_ITEMS else 8
        self.items += taken
        items = [self.describe(item, depth) for item in tuple(islice(value, taken))]
        texts: list[Any] = [item[1] for item in items]
        is_whole = taken == size and None not in texts
        kinds = _union(items)
        if name == "dict":
            values = [self.describe(item, depth) for item in tuple(islice(value.values(), taken))]
            kinds = f"{kinds},{_union(values)}"
            is_whole = is_whole and all(value[1] for value in values)
            texts = [f"{key}: {item[1]}" for key, item in zip(texts, values)] if is_whole else []
        elif name == "tuple":
            kinds = ",".join([item[0] for item in items]) if size <= _MOST_KINDS else f"{kinds},..."
        text = _display(name, texts) if is_whole else None
        return f"{name}[{kinds}]", text if text and len(text) <= _MOST_SOURCE else None, size

    def _class_name(self, cls: type) -> str:
        """The nearest class that the code under test could name, or `?` for a test's stand-in."""
        found, is_lasting = "?", True
        for base in _BASES(cls):
            try:
                module, name = _MODULE(base), _NAME(base)
            except AttributeError:
                continue
            if type(module) is not str or module in ("unittest.mock", "mock.mock"):
                is_lasting = False
                break
            if "<" in name or any(self._is_test(f"{part}.py") for part in module.split(".")):
                # Keeping a local class alive would fail a test that waits for its end.
                is_lasting = is_lasting and "<" not in name
            elif base is not object:
                found = f"{module}:{name}"
                break
        if is_lasting:
            self._names[id(cls)] = (found, None, None), cls
        return found


def _union(items: list[Value]) -> str:
    kinds = {item[0] for item in items}
    return "|".join(sorted(kinds)) if len(kinds) <= _MOST_KINDS else "?"


def _display(name: str, texts: list[str]) -> str | None:
    if name == "list":
        return f"[{', '.join(texts)}]"
    if name == "tuple":
        return f"({', '.join(texts)}{',' if len(texts) == 1 else ''})"
    if name == "dict":
        return f"{{{', '.join(texts)}}}"
    if name == "set":
        return f"{{{', '.join(sorted(texts))}}}"
    return None
