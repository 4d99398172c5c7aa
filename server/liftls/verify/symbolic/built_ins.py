"""Calls of built-in functions and methods on symbolic values: which model serves each."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable

from liftls.data.jobs import Shape
from liftls.verify.interpreter.concrete import Concrete
from liftls.verify.interpreter.facilities import Facility
from liftls.verify.interpreter.instances import Instance
from liftls.verify.interpreter.machine import (
    ABSENT,
    CallArguments,
    Raised,
    Routine,
    Step,
    Unmodelled,
    Unsupported,
    Value,
)
from liftls.verify.symbolic import (
    containers,
    fallback,
    functions,
    regexes,
    strings,
    tables,
)
from liftls.verify.symbolic.iteration import Iteration
from liftls.verify.symbolic.operators import MUTABLE, OBJECTS
from liftls.verify.symbolic.values import (
    NONE_ADDRESS,
    Box,
    Opaque,
    Ref,
    Seq,
    boolean,
    is_plain,
    lifted,
    listed,
)

_LAZY = ("range", "enumerate", "zip", "reversed", "set", "frozenset", "dict", "iter", "map", "filter", "hash")


class BuiltIns(Iteration):
    def adopt(self, constant: object) -> Value:
        if isinstance(constant, Instance) and constant.cls.kind == "enum":
            return self._heap.member(constant.cls, constant.fields["name"])
        if isinstance(constant, Instance) or type(constant) is object:
            # It is one of the job's constants, which stay alive, and are numbered as they are met.
            numbers = self._job.memo.setdefault("constants", {})
            number = numbers.setdefault(id(constant), (len(numbers), constant))[0]
            with self.path.depending_on([], f"constant {number}"):
                found = self._heap.domain.unknown(f"a constant `{type(constant).__name__}`")
            self.path.assume(~found.address.eq(NONE_ADDRESS))
            return found
        if type(constant) in (tuple, list, frozenset, set, dict):
            assert isinstance(constant, Iterable)
            items = sorted(constant, key=repr) if isinstance(constant, frozenset | set) else constant
            parts = [self.adopt(item) for item in (constant.items() if isinstance(constant, dict) else items)]
            if isinstance(constant, dict):
                return listed("dict", parts)
            return self.display(type(constant).__name__, parts)
        if type(constant) is bytes:
            return listed("bytes", list(constant))
        if type(constant) is range:
            return self.call("range", CallArguments([constant.start, constant.stop, constant.step]))
        if not (is_plain(constant) or isinstance(constant, re.Pattern | struct.Struct | Routine | Facility)):
            raise Unsupported("a value of this type")
        return constant

    def call(self, name: str, arguments: CallArguments) -> Value:
        path, values = self.path, arguments.values
        match name, *values:
            case "callable", value if not isinstance(value, Ref):
                is_unknown = isinstance(value, Opaque)
                return self._heap.domain.may_be() if is_unknown else isinstance(value, Routine)
            case "struct.pack", str(layout), *_:
                return fallback.packed(path, Concrete().call("struct.calcsize", CallArguments([layout])))
            case (("heapq.heappush" | "heapq.heappop"), Box(items=Seq(kind="list")) as heap, *rest):
                self._put_in(heap, rest)
                return fallback.on_heap(path, name, heap, rest)
            case ("object",):
                return self._heap.domain.unknown("a new `object`", True)
            case "bool", value:
                return boolean(self._objects.truth(value))
            case "is_plain_type", value:
                return (
                    boolean(path.fresh("Bool"))
                    if isinstance(value, Opaque)
                    else not getattr(value, "factory", None)
                )
            case "is_attribute_certain", holder, attribute:
                fields = [
                    cls.fields.get(attribute) for cls in getattr(holder, "classes", ()) if not cls.is_open
                ]
                if not (isinstance(holder, Ref) and len(fields) == len(holder.classes)) or any(
                    f and f.is_inferred for f in fields
                ):
                    raise Unsupported(f"whether such a value has `{attribute}`")
                return True
            case "repr", value if not is_plain(value):
                return self.formatted(value, "r", "")
            case "copy.copy", Box() as value:
                return self.method(value, "copy", CallArguments([]))
            case "map", Routine(frame=None) as function, source:
                step: Step = lambda item: (True, self.machine.call(function, CallArguments([item])))  # noqa: E731
                made = self.comprehend("generator", source, step)
                made.sources = containers.sources([source, self._heap.clock])
                return made
            case (("re.match" | "re.fullmatch" | "re.search"), (str() | re.Pattern()) as pattern, text) if (
                not arguments.named
            ):
                compiled = Concrete().call("re.compile", CallArguments([pattern]))
                return self.method(compiled, name.removeprefix("re."), CallArguments([text]))
        if (
            name not in _LAZY
            and "." not in name.removeprefix("math.").removeprefix("re.")
            and _are_plain(arguments)
        ):
            return self.adopt(Concrete().call(name, arguments))
        if (
            values
            and isinstance(values[0], OBJECTS)
            and (found := self._objects.built_in(name, arguments)) is not ABSENT
        ):
            return found
        if name in functions.ITERATING and not (name in ("min", "max") and len(values) > 1):
            arguments = arguments._replace(
                values=[self._source(v) if n == 0 or name == "zip" else v for n, v in enumerate(values)]
            )
        elif name != "print" and any(isinstance(value, Opaque) for value in values):
            if name.startswith(("heapq.heap", "bisect.insort")):
                return self._objects.container_change(f"`{name}`", values)
            if name.startswith(("heapq.", "next")) or any(isinstance(v, Routine) for v in values):
                return self._heap.domain.unknown_call(f"`{name}`", values, Shape("opaque"))
            return self._objects.operation(*values)
        try:
            return functions.call(path, name, arguments)
        except Unmodelled:
            return self._fall_back(name, None, arguments)

    def _fall_back(self, name: str, holder: Value, arguments: CallArguments) -> Value:
        if not self._job.has_contracts:
            raise Unsupported(f"`{name}`")
        return fallback.result_of(self.path, name, holder, arguments)

    def attribute(self, holder: Value, name: str) -> Value:
        if isinstance(holder, Opaque):
            return self._objects.operation(holder, name=f".{name}")
        if holder is None and not name.startswith("_"):
            raise Raised(AttributeError)
        if type(holder) is slice and name in ("start", "stop", "step"):
            return getattr(holder, name)
        raise Unsupported(f"`.{name}`")

    def method(self, holder: Value, name: str, arguments: CallArguments) -> Value:
        if isinstance(holder, Opaque):
            return self._objects.opaque_method(holder, name, [*arguments.values, *arguments.named.values()])
        if isinstance(holder, Ref) and name == "__init__" and all(cls.error for cls in holder.classes):
            return None
        holder = self._objects.payload(holder)
        try:
            return self._built_in_method(holder, name, arguments)
        except Unmodelled:
            return self._fall_back(name, holder, arguments)

    def _built_in_method(self, holder: Value, name: str, arguments: CallArguments) -> Value:
        path, values = self.path, arguments.values
        if (
            isinstance(holder, re.Pattern)
            and name in regexes.MATCHERS
            and len(values) == 1
            and not arguments.named
        ):
            is_unknown = isinstance(values[0], Opaque)
            return (
                self._objects.operation(values[0])
                if is_unknown
                else regexes.matched(path, holder, name, values[0])
            )
        if isinstance(holder, struct.Struct) and name == "pack":
            return fallback.packed(path, holder.size)
        if isinstance(holder, regexes.Match):
            return regexes.match_method(path, holder, name, arguments)
        if holder is None or (
            isinstance(holder, int | float | str | re.Pattern) and _are_plain(arguments) and name[0] != "_"
        ):
            return self.adopt(Concrete().method(holder, name, arguments))
        if not isinstance(items := lifted(holder), Seq):
            raise Unmodelled(name)
        if name.startswith("__"):
            return self._special(holder, name.strip("_"), arguments)
        self._put_in(holder, values)
        if items.kind in (*tables.SETS, "dict"):
            return (tables.dict_method if items.kind == "dict" else tables.set_method)(
                path, holder, name, arguments
            )
        if items.kind != "str":
            return containers.method(path, holder, name, arguments)
        if name == "format" and isinstance(holder, str):
            return strings.filled(path, holder, arguments)
        if arguments.named:
            raise Unmodelled(name)
        if name == "join" and len(values) == 1:
            return strings.join(path, items, containers.iterated(path, values[0]))
        if any(isinstance(value, Opaque) for value in values):
            return self._objects.operation(*values)
        return strings.method(path, items, name, [self._objects.payload(value) for value in values])

    def _special(self, holder: Value, name: str, arguments: CallArguments) -> Value:
        """A special method of a built-in container, called by name."""
        kind = lifted(holder).kind
        match name, *arguments.values:
            case _ if arguments.named:
                pass
            case (("len" | "iter"),):
                return self.call(name, CallArguments([holder]))
            case "getitem", index:
                return self.index(holder, index)
            case "setitem", index, value:
                return self.store(holder, index, value)
            case "delitem", index:
                return self.delete(holder, index)
            case "contains", item:
                return self.compare("in", item, holder)
            case "init", *source if kind in MUTABLE and lifted(holder).known == ():
                return containers.change(self.path, holder, lifted(self.call(kind, CallArguments(source))))
        raise Unsupported(f"the method `__{name}__`")


def _are_plain(arguments: CallArguments) -> bool:
    return not arguments.key and all(map(is_plain, (*arguments.values, *arguments.named.values())))
