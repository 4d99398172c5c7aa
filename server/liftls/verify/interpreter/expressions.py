"""Evaluate lowered expressions in Python's order, with the operations of some domain."""

from __future__ import annotations

import math
import re
import string
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

from liftls.data.jobs import Class, Constant, Job, Library, Meaning
from liftls.syntax import nodes
from liftls.syntax.facts import Key
from liftls.verify.interpreter.library import is_modelled
from liftls.verify.interpreter.machine import (
    ABSENT,
    CallArguments,
    Domain,
    Frame,
    NoMessage,
    Raised,
    Routine,
    Stop,
    Unreadable,
    Unsupported,
    Value,
)

_CONSTANTS: dict[str, object] = {
    f"math.{name}": getattr(math, name) for name in ("pi", "e", "tau", "inf", "nan")
}
_CONSTANTS |= {
    f"string.{name}": text for name in string.__all__ if isinstance(text := getattr(string, name), str)
}
_CONSTANTS |= {f"re.{name}": int(flag) for name, flag in re.RegexFlag.__members__.items() if name != "DEBUG"}
_CONSTANTS |= {
    "sys.maxsize": 2**63 - 1,
    "sys.maxunicode": sys.maxunicode,
    "builtins.NotImplemented": NotImplemented,
}
_CONSTRUCTS = {
    nodes.Await: "`await`",
    nodes.Starred: "`*`",
    nodes.Yield: "the value of a `yield`",
    nodes.Import: "a local import",
    nodes.Delete: "this use of `del`",
    nodes.FunctionDef: "this nested function",
    nodes.ClassDef: "a nested class",
}


def unmodelled(node: nodes.Node) -> Unsupported:
    return Unsupported(_CONSTRUCTS.get(type(node), f"this form of {type(node).__name__.lower()}"))


class ExpressionInterpreter(ABC):
    def __init__(self, job: Job, domain: Domain) -> None:
        self.job, self.domain = job, domain
        # The call depth below the function that is being verified.
        self.depth = 0

    @abstractmethod
    def _call(self, node: nodes.Call, frame: Frame) -> Value: ...

    @abstractmethod
    def attribute(self, holder: Value, name: str, frame: Frame) -> Value: ...

    @abstractmethod
    def set_attribute(self, holder: Value, name: str, value: Value, frame: Frame) -> None: ...

    @abstractmethod
    def constant(self, constant: Constant, what: str) -> Value:
        """The value of a global, a default or a class's attribute, which is evaluated only once."""

    @abstractmethod
    def members_of(self, enum: Class) -> dict[str, Value]: ...

    def holds(self, test: nodes.Expr, frame: Frame) -> bool:
        return self.domain.truth(self.value(test, frame))

    def value(self, node: nodes.Expr, frame: Frame) -> Value:
        try:
            evaluate = self._EXPRESSIONS.get(type(node))
            if evaluate is None:
                raise unmodelled(node)
            return evaluate(self, node, frame)
        except Stop as stop:
            self.locate(stop, node, frame)
            raise

    def locate(self, stop: Stop, node: nodes.Node, frame: Frame) -> None:
        if stop.at is None and not self.depth and frame.function:
            stop.at = node

    def iterable(self, value: Value) -> Value:
        """A value as something to iterate over, which for an enumeration is its members."""
        if type(value) is Routine and isinstance(value.target, Class) and value.target.kind == "enum":
            members = {id(member): member for member in self.members_of(value.target).values()}
            return self.domain.display("tuple", list(members.values()))
        return value

    def _literal(self, node: nodes.Constant, frame: Frame) -> Value:
        if isinstance(node.value, int | float | None):
            return node.value
        raise unmodelled(node)

    def _binary(self, node: nodes.BinOp, frame: Frame) -> Value:
        return self.domain.binary(node.op, self.value(node.left, frame), self.value(node.right, frame))

    def _boolean(self, node: nodes.BoolOp, frame: Frame) -> Value:
        left = self.value(node.left, frame)
        return left if self.domain.truth(left) == (node.op == "or") else self.value(node.right, frame)

    def _unary(self, node: nodes.UnaryOp, frame: Frame) -> Value:
        return self.domain.unary(node.op, self.value(node.operand, frame))

    def _choice(self, node: nodes.IfExp, frame: Frame) -> Value:
        return self.value(node.body if self.holds(node.test, frame) else node.orelse, frame)

    def _slice(self, node: nodes.Slice, frame: Frame) -> Value:
        return slice(*[bound and self.value(bound, frame) for bound in (node.lower, node.upper, node.step)])

    def _subscript(self, node: nodes.Subscript, frame: Frame) -> Value:
        holder = self.value(node.value, frame)
        if type(holder) is not Routine:
            return self.domain.subscript(node, holder, self.value(node.index, frame))
        if not (isinstance(holder.target, Class) and holder.target.kind == "enum"):
            return holder  # A generic class, as in `Stack[int]()`.
        wanted = self.value(node.index, frame)
        for name, member in self.members_of(holder.target).items():
            if self.domain.truth(self.domain.compare("==", wanted, name)):
                return member
        raise Raised(KeyError)

    def _display(self, node: nodes.Display, frame: Frame) -> Value:
        items: list[Value] = []
        for item in node.items:
            if isinstance(item, nodes.Starred):
                items += self.domain.items(self.iterable(self.value(item.value, frame)))
            else:
                items.append(self.value(item, frame))
        return self.domain.display(node.kind, items)

    def _dictionary(self, node: nodes.Dict, frame: Frame) -> Value:
        domain, pairs = self.domain, []
        for pair in node.pairs:
            if pair.key:
                pairs.append(
                    domain.display("tuple", [self.value(pair.key, frame), self.value(pair.value, frame)])
                )
            else:
                pairs += domain.items(
                    domain.method(self.value(pair.value, frame), "items", CallArguments([]))
                )
        return domain.display("dict", pairs)

    def _named(self, node: nodes.NamedExpr, frame: Frame) -> Value:
        found, home = self.value(node.value, frame), frame
        while home.is_inner and home.parent and "<lambda>" not in home.variables:
            home = home.parent
        if home is not frame:
            self.domain.rebind_outer()
        self.assign(node.target, found, home)
        return found

    def _attribute(self, node: nodes.Attribute, frame: Frame) -> Value:
        if meaning := self.meaning(node, frame):
            return self._global(node, meaning)
        return self.attribute(self.value(node.value, frame), node.name, frame)

    def _lambda(self, node: nodes.Lambda, frame: Frame) -> Value:
        return Routine(node, frame=frame, defaults=self.defaults(node.params, frame))

    def defaults(self, params: Sequence[nodes.Param], frame: Frame) -> dict[str, Value]:
        return {param.name: self.value(param.default, frame) for param in params if param.default}

    def _without_message(self, node: NoMessage, frame: Frame) -> Value:
        found, domain = self.value(node.value, frame), self.domain
        return domain.truth(found) and not domain.truth(domain.is_instance(found, ["builtins.str"]))

    def assign(self, target: nodes.Expr, value: Value, frame: Frame) -> None:
        try:
            match target:
                case nodes.Name():
                    self._variables_with(target.id, frame)[target.id] = value
                case nodes.Attribute():
                    self.set_attribute(self.value(target.value, frame), target.name, value, frame)
                case nodes.Display() if not any(isinstance(item, nodes.Starred) for item in target.items):
                    parts = self.domain.unpack(value, len(target.items))
                    for part, item in zip(target.items, parts, strict=True):
                        self.assign(part, item, frame)
                case nodes.Display():
                    self._assign_starred(target.items, value, frame)
                case nodes.Subscript():
                    self.domain.store(self.value(target.value, frame), self.value(target.index, frame), value)
                case _:
                    raise unmodelled(target)
        except Stop as stop:
            self.locate(stop, target, frame)
            raise

    def _variables_with(self, name: str, frame: Frame) -> dict[str, Value]:
        if frame.is_inner or not (frame.function and name in frame.function.nonlocals):
            return frame.variables
        self.domain.rebind_outer()
        if not (home := frame.parent and _holder(name, frame.parent)):
            raise Unsupported("`nonlocal`")
        return home.variables

    def _assign_starred(self, parts: Sequence[nodes.Expr], value: Value, frame: Frame) -> None:
        domain, items = self.domain, self.domain.call("list", CallArguments([value]))
        if domain.truth(domain.compare("<", domain.call("len", CallArguments([items])), len(parts) - 1)):
            raise Raised(ValueError)
        star = next(n for n, part in enumerate(parts) if isinstance(part, nodes.Starred))
        for n, part in enumerate(parts):
            if isinstance(part, nodes.Starred):
                self.assign(part.value, domain.index(items, slice(n, n + 1 - len(parts) or None)), frame)
            else:
                self.assign(part, domain.index(items, n if n < star else n - len(parts)), frame)

    def meaning(self, node: nodes.Expr, frame: Frame) -> Meaning | None:
        """What a dotted global name means, or None if it starts with a variable."""
        if (name := self.job.memo.get(node, ABSENT)) is ABSENT:
            name = self.job.memo[node] = nodes.dotted(node)
        found = self.job.meanings.get((frame.path, name))
        return None if found is None or _holder(name.partition(".")[0], frame) else found

    def _read(self, node: nodes.Name, frame: Frame) -> Value:
        value = frame.variables.get(node.id, ABSENT)
        if value is ABSENT:
            holder = _holder(node.id, frame)
            if holder is None:
                return self._global(node, self.meaning(node, frame))
            if node.id not in holder.variables:
                raise (
                    Raised(UnboundLocalError)
                    if holder is frame
                    else Unsupported(f"`{node.id}` before it is set")
                )
            value = holder.variables[node.id]
        if type(value) is Unreadable:
            raise Unsupported(value.why)
        return value

    def _global(self, node: nodes.Expr, meaning: Meaning | None) -> Value:
        if isinstance(meaning, Library):
            return self.library_value(meaning)
        if isinstance(meaning, Key):
            return Routine(self.job.functions.get(meaning) or self.job.classes[meaning])
        what = f"the global `{nodes.dotted(node)}`"
        if isinstance(meaning, Constant):
            return self.constant(meaning, what)
        return Routine(meaning) if meaning else self.domain.unknown(what)

    def library_value(self, library: Library) -> Value:
        if library.name in _CONSTANTS:
            return _CONSTANTS[library.name]
        return (
            Routine(library) if is_modelled(library.name) else self.domain.unknown(f"`{library.name}`", True)
        )

    def _chain(self, node: nodes.Compare, frame: Frame) -> Value:
        match node:
            case nodes.Compare(
                ops=["is" | "==" | "is not" | "!=" as how],
                operands=[
                    nodes.Call(name="type", args=[nodes.Arg(keyword=None, star="") as arg]) as call,
                    kind,
                ],
            ) if self.meaning(call.func, frame) == Library("builtins.type") and isinstance(
                library := self.meaning(kind, frame), Library
            ):
                return self._is_exactly(self.value(arg.value, frame), library.name) == (how in ("is", "=="))
        left, result = self.value(node.operands[0], frame), True
        for op, operand in zip(node.ops, node.operands[1:], strict=True):
            if result is not True and not self.domain.truth(result):
                return False
            right = self.value(operand, frame)
            result, left = self.domain.compare(op, left, self.iterable(right) if "in" in op else right), right
        return result

    def _is_exactly(self, value: Value, name: str) -> bool:
        domain = self.domain
        if not name.startswith("builtins.") or name == "builtins.object":
            raise Unsupported("`type` with this class")
        return (
            domain.class_of(value, lambda cls: None) is None
            and domain.truth(domain.call("is_plain_type", CallArguments([value])))
            and domain.truth(domain.is_instance(value, [name]))
            and not (name == "builtins.int" and domain.truth(domain.is_instance(value, ["builtins.bool"])))
        )

    def _text(self, node: nodes.Str, frame: Frame) -> Value:
        if node.is_template:
            raise unmodelled(node)
        if node.value is not None:
            return self.domain.adopt(node.value.encode("latin-1")) if node.is_bytes else node.value
        return self._joined([part for token in node.tokens for part in token.parts], frame)

    def _joined(self, parts: Sequence[str | nodes.FormattedValue], frame: Frame) -> Value:
        text: Value = ""
        for part in parts:
            if not isinstance(part, str):
                value, spec = self.value(part.value, frame), self._joined(part.spec, frame)
                if not isinstance(spec, str):
                    raise Unsupported("this f-string")
                conversion = part.conversion.removeprefix("=")
                if "=" in part.conversion:
                    text = self.domain.binary("+", text, self._label(part, frame))
                    conversion = conversion or ("" if spec else "r")
                part = self.domain.formatted(value, conversion, spec)
            text = self.domain.binary("+", text, part)
        return text

    def _label(self, part: nodes.FormattedValue, frame: Frame) -> str:
        """The `x=` that `f"{x=}"` prints."""
        source = frame.function.source[part.start + 1 : part.end] if frame.function else ""
        if not (rest := re.match(r"\s*=\s*", source[part.value.end - part.start - 1 :])):
            raise Unsupported("this f-string")
        return source[: part.value.end - part.start - 1] + rest[0]

    def comprehension(self, node: nodes.Comprehension, frame: Frame, consumer: str = "") -> Value:
        """`consumer` names the function that takes a generator at once, if there is one."""
        domain, is_lazy = self.domain, node.kind == "generator" and not consumer
        source = self.iterable(self.value(node.loops[0].iter, frame))
        names = [name for loop in node.loops for name in nodes.names_in(loop.target)]
        inner = frame.inner({name: Unreadable(f"`{name}` before it is set") for name in names})

        def admits(loop: nodes.Loop, item: Value) -> bool:
            self.assign(loop.target, item, inner)
            return all(self.holds(test, inner) for test in loop.tests)

        def element() -> Value:
            if node.key is None:
                return self.value(node.value, inner)
            return domain.display("tuple", [self.value(node.key, inner), self.value(node.value, inner)])

        def source_of(loop: nodes.Loop) -> Value:
            return self.iterable(self.value(loop.iter, inner))

        def quantified(loops: Sequence[nodes.Loop], items: Value) -> Value:
            """`all(x for a in A for x in a)` is `all(all(x for x in a) for a in A)`."""

            def step(item: Value) -> tuple[bool, Value]:
                if not admits(loops[0], item):
                    return False, None
                if len(loops) == 1:
                    is_test = consumer in ("all", "any")
                    return True, domain.call("bool", CallArguments([element()])) if is_test else element()
                return True, domain.call(
                    consumer, CallArguments([quantified(loops[1:], source_of(loops[1]))])
                )

            return domain.comprehend(node.kind, items, step, is_lazy)

        def nested(loops: Sequence[nodes.Loop], items: Value) -> Iterator[Value]:
            for item in domain.items(items):
                if admits(loops[0], item):
                    yield from nested(loops[1:], source_of(loops[1])) if loops[1:] else [element()]

        if any(loop.is_async for loop in node.loops):
            raise unmodelled(node)
        if len(node.loops) == 1 or consumer in ("all", "any"):
            return quantified(node.loops, source)

        def grouped(loops: Sequence[nodes.Loop], items: Value) -> Value:
            """The elements, as a list for each item of the first loop, and those joined."""

            def step(item: Value) -> tuple[bool, Value]:
                if not admits(loops[0], item):
                    return False, None
                return True, grouped(loops[1:], source_of(loops[1])) if loops[1:] else element()

            made = domain.call("list", CallArguments([domain.comprehend("generator", items, step)]))
            return domain.call("concatenated", CallArguments([made])) if loops[1:] else made

        if not (is_lazy or domain.can_list(source)):
            return domain.comprehend(node.kind, grouped(node.loops, source), lambda item: (True, item))
        return domain.flatten(node.kind, nested(node.loops, source), is_lazy)

    _EXPRESSIONS: ClassVar[dict[type, Callable[[Any, Any, Frame], Value]]] = {
        nodes.Name: _read,
        nodes.Constant: _literal,
        nodes.BinOp: _binary,
        nodes.Compare: _chain,
        nodes.Call: lambda self, node, frame: self._call(node, frame),
        nodes.BoolOp: _boolean,
        nodes.UnaryOp: _unary,
        nodes.IfExp: _choice,
        nodes.Subscript: _subscript,
        nodes.Slice: _slice,
        nodes.Str: _text,
        nodes.Display: _display,
        nodes.Dict: _dictionary,
        nodes.Comprehension: comprehension,
        nodes.NamedExpr: _named,
        nodes.Attribute: _attribute,
        nodes.Lambda: _lambda,
        NoMessage: _without_message,
    }


def _holder(name: str, frame: Frame) -> Frame | None:
    """The frame that `name` is a variable of."""
    while name not in frame.variables:
        if not frame.is_inner and frame.function and name in frame.function.variables:
            return frame
        if frame.parent is None:
            return None
        frame = frame.parent
    return frame
