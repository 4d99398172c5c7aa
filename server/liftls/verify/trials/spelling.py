"""Write values and recipes as Python."""

from __future__ import annotations

import builtins
import itertools
import keyword
import math
import re
from collections import deque
from collections.abc import Mapping, Sequence

from liftls.data.jobs import Class, Job
from liftls.data.verdicts import Example
from liftls.verify.interpreter.instances import Inert, Instance, plain
from liftls.verify.interpreter.machine import Unreadable, Value
from liftls.verify.trials.recipes import Built, Call, Formal, Given, Named, Same, passed

_DEEPEST = 4


def spelled_number(value: float) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    if isinstance(value, float) or abs(value) <= 10**9:
        return repr(value)
    for base, step in itertools.product((10, 2), (0, 1, -1)):
        power = round(math.log(abs(value), base))
        if base**power + step == abs(value):
            rest = f" {'+' if step * value > 0 else '-'} 1" if step else ""
            return f"{'-' if value < 0 else ''}{base}**{power}{rest}"
    return repr(value) if value.bit_length() < 8000 else hex(value)


class Speller:
    """Spells with the names of the verified function's module. `imports` are those that it lacks."""

    def __init__(self, job: Job) -> None:
        self._job, self.imports = job, dict[str, None]()

    def value(self, value: Value, depth: int = 0) -> str:
        def each(items: Value) -> list[str]:
            return [self.value(item, depth + 1) for item in items]

        match value:
            case Unreadable() | Inert():
                return "..."
            case Built():
                return self._built(value, "it")
            case Named():
                return f"{self._class(value.cls)}.{value.text}" if value.cls else value.text
            case Same():
                return value.name
            case Instance():
                return self._result(value, depth)
            case _ if depth > 50:
                return "..."
            case int() | float():
                return spelled_number(value)
            case str() if any(ord(char) > 0x24F for char in value):
                return ascii(value)
            case dict():
                return "{" + ", ".join(": ".join(each(pair)) for pair in value.items()) + "}"
            case list():
                return f"[{', '.join(each(value))}]"
            case deque():
                self.imports["from collections import deque"] = None
                return f"deque([{', '.join(each(value))}])"
            case tuple():
                return f"({', '.join(each(value))}{',' if len(value) == 1 else ''})"
            case set() | frozenset():
                text = "{" + ", ".join(sorted(each(value))) + "}" if value else ""
                return text if text and type(value) is set else f"{type(value).__name__}({text})"
        return repr(value) if isinstance(value, str | bytes | range | None) else "..."

    def _result(self, value: Instance, depth: int) -> str:
        """An object that a run made, by its fields."""
        if value.cls.kind == "enum":
            return f"{value.cls.name}.{value.fields['name']}"
        if depth >= _DEEPEST:
            return f"{value.cls.name}(...)"
        parts = [self.value(plain(value), depth + 1)] if value.cls.base and value.cls.kind != "tuple" else []
        parts += [f"{name}={self.value(field, depth + 1)}" for name, field in value.fields.items()]
        return f"{value.cls.name}({', '.join(parts)})"

    def _class(self, cls: Class) -> str:
        path, outermost = self._job.key.path, cls.name.partition(".")[0]
        if cls.key.path == path:
            return cls.name
        names = (
            name
            for (home, name), meaning in self._job.meanings.items()
            if home == path and meaning == cls.key
        )
        if name := next(names, None):
            return name
        self.imports[f"from {cls.module} import {outermost}"] = None
        return cls.name

    def _built(self, built: Built, name: str) -> str:
        made, *steps = self._statements(built, name)
        return f"({name} := {made}, {', '.join(steps)})[0]" if steps else made

    def _statements(self, built: Built, name: str) -> list[str]:
        """The call of an object's constructor, and then those of its methods on `name`."""
        first, *others = built.calls
        return [
            self._call(self._class(built.cls), first),
            *(self._call(f"{name}.{c.name}", c) for c in others),
        ]

    def _call(self, callee: str, call: Call) -> str:
        texts = {name: self._argument(value, name) for name, value in call.given.items()}
        if callee.endswith("="):
            holder, _, attribute = callee[:-1].rpartition(".")
            return f"setattr({holder}, {attribute!r}, {', '.join(texts.values())})"
        return _call_text(callee, call.formals, call.given, texts)

    def _argument(self, value: Value, name: str) -> str:
        return self._built(value, f"{name}_") if type(value) is Built else self.value(value)

    def example(self, formals: Sequence[Formal], given: Given) -> Example:
        function, setup = self._job.function, list[str]()
        arguments = {
            name: self._built(value, name) if type(value) is Built else self.value(value)
            for name, value in given.items()
        }
        shared, texts = {value.name for value in given.values() if type(value) is Same}, dict(arguments)
        for name, value in given.items():
            if type(value) is Same:
                texts[name] = texts[value.name]
            elif name in shared or (type(value) is Built and len(value.calls) > 1):
                texts[name] = variable = self._variable(value, given) if name == function.receiver else name
                made, *steps = (
                    self._statements(value, variable) if type(value) is Built else [arguments[name]]
                )
                assigned = (
                    re.sub(r"^setattr\((\w+), '(\w+)', (.*)\)$", r"\1.\2 = \3", step) for step in steps
                )
                setup += [f"{variable} = {made}", *assigned]
        owner = self._job.classes.get(function.owner) if function.owner else None
        callee, receiver = function.name, function.receiver or ""
        if owner and (function.is_constructor or callee == "__new__"):
            callee = owner.name
        elif owner:
            holder = texts.get(receiver, owner.name)
            callee = f"{f'{owner.name}(...)' if holder == '...' else holder}.{callee}"
        others = [formal for formal in formals if formal.name != receiver]
        if owner and function.key.variant == "setter":
            call = f"{callee} = {texts[others[0].name]}"
        elif owner and function.binding in ("property", "cached"):
            call = callee
        else:
            call = _call_text(callee, others, given, texts)
        shown = [name for _, name in passed(formals, given)]
        return Example(
            call,
            tuple((name, arguments[name]) for name in shown),
            (*self.imports, *setup),
            tuple((name, texts[name]) for name in shown),
        )

    def _variable(self, value: Built, taken: Mapping[str, Value]) -> str:
        """A name for `self`, from its class."""
        name = (
            re.sub(r"(?<=[a-z\d])(?=[A-Z])", "_", value.cls.name.rpartition(".")[2]).lower().strip("_")
            or "it"
        )
        known = {name for home, name in self._job.meanings if home == self._job.key.path}
        while (
            name in taken
            or name in known
            or name == value.cls.name
            or keyword.iskeyword(name)
            or hasattr(builtins, name)
        ):
            name += "_"
        return name


def _call_text(callee: str, formals: Sequence[Formal], given: Given, texts: Mapping[str, str]) -> str:
    parts = (f"{how}{'=' if how.isidentifier() else ''}{texts[name]}" for how, name in passed(formals, given))
    return f"{callee}({', '.join(parts)})"
