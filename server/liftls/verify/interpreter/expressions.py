"""Evaluate lowered expressions in Python's order, with the operations of some domain."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from liftls.data.jobs import Constant, ErrorClass, Function, Job, Library, Meaning
from liftls.syntax import nodes
from liftls.syntax.facts import Key
from liftls.verify.interpreter.machine import (
    CallArguments,
    Domain,
    Frame,
    NoMessage,
    Raised,
    Stop,
    Unreadable,
    Unsupported,
    Value,
)

_CONSTANTS = {f"math.{name}": getattr(math, name) for name in ("pi", "e", "tau", "inf", "nan")}
# These consume a generator at once, so nothing can change between its creation and its use.
_CONSUMERS = ("sum", "all", "any", "min", "max", "list", "tuple", "set", "sorted", "join", "prod", "dict")
_CLASSES = ("int", "float", "bool", "str", "list", "tuple", "dict", "set", "bytes")
_CONSTRUCTS = {
    nodes.Lambda: "a lambda",
    nodes.Await: "`await`",
    nodes.Starred: "`*`",
    nodes.With: "`with`",
    nodes.Import: "a local import",
    nodes.Delete: "`del`",
    nodes.FunctionDef: "a nested function",
    nodes.ClassDef: "a nested class",
}


def unmodelled(node: nodes.Node) -> Unsupported:
    if isinstance(node, nodes.Attribute):
        return Unsupported(f"`{nodes.dotted(node) or '.' + node.name}`")
    return Unsupported(_CONSTRUCTS.get(type(node), f"this form of {type(node).__name__.lower()}"))


class ExpressionInterpreter(ABC):
    def __init__(self, job: Job, domain: Domain) -> None:
        self.job, self.domain = job, domain
        # The call depth below the function that is being verified.
        self.depth = 0

    @abstractmethod
    def enter(self, function: Function, arguments: CallArguments, call: nodes.Call | None) -> Value:
        """Call a function of the project."""

    def holds(self, test: nodes.Expr, frame: Frame) -> bool:
        return self.domain.truth(self.value(test, frame))

    def value(self, node: nodes.Expr, frame: Frame) -> Value:
        try:
            return self._value(node, frame)
        except Stop as stop:
            self.locate(stop, node, frame)
            raise

    def locate(self, stop: Stop, node: nodes.Node, frame: Frame) -> None:
        if stop.at is None and not self.depth and frame.function:
            stop.at = node

    def _value(self, node: nodes.Expr, frame: Frame) -> Value:
        domain = self.domain
        match node:
            case nodes.Name():
                return self._read(node, frame)
            case nodes.Constant(value=int() | float() | None):
                return node.value
            case nodes.BinOp():
                return domain.binary(node.op, self.value(node.left, frame), self.value(node.right, frame))
            case nodes.Compare():
                return self._chain(node, frame)
            case nodes.Call():
                return self._call(node, frame)
            case nodes.BoolOp():
                left = self.value(node.left, frame)
                return left if domain.truth(left) == (node.op == "or") else self.value(node.right, frame)
            case nodes.UnaryOp():
                return domain.unary(node.op, self.value(node.operand, frame))
            case nodes.IfExp():
                return self.value(node.body if self.holds(node.test, frame) else node.orelse, frame)
            case nodes.Subscript(index=nodes.Slice(lower=lower, upper=upper, step=step)):
                holder = self.value(node.value, frame)
                return domain.cut(
                    holder, *[bound and self.value(bound, frame) for bound in (lower, upper, step)]
                )
            case nodes.Subscript():
                return domain.index(self.value(node.value, frame), self.value(node.index, frame))
            case nodes.Str() if not (node.is_bytes or node.is_template):
                return self._text(node, frame)
            case nodes.Display():
                return domain.display(node.kind, [self.value(item, frame) for item in node.items])
            case nodes.Dict() if all(pair.key for pair in node.pairs):
                pairs = [
                    [self.value(part, frame) for part in (pair.key, pair.value) if part]
                    for pair in node.pairs
                ]
                return domain.display("dict", [domain.display("tuple", pair) for pair in pairs])
            case nodes.Comprehension() if node.kind != "generator":
                return self._comprehension(node, frame)
            case nodes.NamedExpr() if frame.parent is None:
                self.assign(node.target, found := self.value(node.value, frame), frame)
                return found
            case nodes.Attribute() if meaning := self.meaning(node, frame):
                return self._global(node, meaning)
            case NoMessage():
                found = self.value(node.value, frame)
                return domain.truth(found) and not domain.truth(domain.is_instance(found, ["str"]))
        raise unmodelled(node)

    def assign(self, target: nodes.Expr, value: Value, frame: Frame) -> None:
        try:
            match target:
                case nodes.Name():
                    frame.variables[target.id] = value
                case nodes.Display() if not any(isinstance(item, nodes.Starred) for item in target.items):
                    for part, item in zip(
                        target.items, self.domain.unpack(value, len(target.items)), strict=True
                    ):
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

    def _assign_starred(self, parts: Sequence[nodes.Expr], value: Value, frame: Frame) -> None:
        domain, items = self.domain, self.domain.call("list", CallArguments([value]))
        if domain.truth(domain.compare("<", domain.call("len", CallArguments([items])), len(parts) - 1)):
            raise Raised(ValueError)
        star = next(n for n, part in enumerate(parts) if isinstance(part, nodes.Starred))
        for n, part in enumerate(parts):
            if isinstance(part, nodes.Starred):
                self.assign(part.value, domain.cut(items, n, n + 1 - len(parts) or None, None), frame)
            else:
                self.assign(part, domain.index(items, n if n < star else n - len(parts)), frame)

    def meaning(self, node: nodes.Expr, frame: Frame) -> Meaning | None:
        """What a dotted global name means, or None if it starts with a variable."""
        name = nodes.dotted(node)
        if name is None or _holder(name.partition(".")[0], frame):
            return None
        return self.job.meanings.get((frame.path, name))

    def _read(self, node: nodes.Name, frame: Frame) -> Value:
        holder = _holder(node.id, frame)
        if holder is None:
            return self._global(node, self.meaning(node, frame))
        if node.id not in holder.variables:
            raise (
                Raised(UnboundLocalError) if holder is frame else Unsupported(f"`{node.id}` before it is set")
            )
        value = holder.variables[node.id]
        if type(value) is Unreadable:
            raise Unsupported(value.why)
        return value

    def _global(self, node: nodes.Expr, meaning: Meaning | None) -> Value:
        if isinstance(meaning, Library) and meaning.name in _CONSTANTS:
            return _CONSTANTS[meaning.name]
        if isinstance(meaning, Constant):
            return self.constant(meaning.value, meaning.path, f"the global `{nodes.dotted(node)}`")
        raise Unsupported(f"the global `{nodes.dotted(node)}`")

    def constant(self, node: nodes.Expr, path: str, what: str) -> Value:
        """Evaluate a default or a global constant. It must be immutable, or it may have changed since."""
        from liftls.verify.interpreter.concrete import Concrete, is_frozen

        known = self.job.constants
        if node not in known:
            try:
                value = type(self)(self.job, Concrete()).value(node, Frame(path, {}))
                known[node] = value if is_frozen(value) else Unreadable(", which other code can change")
            except (Stop, RecursionError):
                known[node] = Unreadable("")
        if type(found := known[node]) is Unreadable:
            raise Unsupported(what + found.why)
        return self.domain.adopt(found)

    def _chain(self, node: nodes.Compare, frame: Frame) -> Value:
        match node:
            case nodes.Compare(
                ops=["is" | "==" | "is not" | "!=" as how],
                operands=[
                    nodes.Call(args=[nodes.Arg(keyword=None, star="") as arg]) as call,
                    nodes.Name() as kind,
                ],
            ) if self.meaning(call.func, frame) == Library("builtins.type"):
                return self._is_exactly(self.value(arg.value, frame), kind, frame) == (how in ("is", "=="))
        left, result = self.value(node.operands[0], frame), True
        for op, operand in zip(node.ops, node.operands[1:], strict=True):
            if not self.domain.truth(result):
                return False
            right = self.value(operand, frame)
            result, left = self.domain.compare(op, left, right), right
        return result

    def _is_exactly(self, value: Value, kind: nodes.Name, frame: Frame) -> bool:
        domain, classes = self.domain, self._classes(kind, frame)
        return domain.truth(domain.is_instance(value, classes)) and not (
            classes == ["int"] and domain.truth(domain.is_instance(value, ["bool"]))
        )

    def _text(self, node: nodes.Str, frame: Frame) -> Value:
        if node.value is not None:
            return node.value
        text: Value = ""
        for part in (part for token in node.tokens for part in token.parts):
            if not isinstance(part, str):
                spec = [piece for piece in part.spec if isinstance(piece, str)]
                if "=" in part.conversion or len(spec) < len(part.spec):
                    raise Unsupported("this f-string")
                part = self.domain.formatted(self.value(part.value, frame), part.conversion, "".join(spec))
            text = self.domain.binary("+", text, part)
        return text

    def _comprehension(self, node: nodes.Comprehension, frame: Frame) -> Value:
        source, domain = self.value(node.loops[0].iter, frame), self.domain
        unset = {
            name: Unreadable(f"`{name}` before it is set")
            for loop in node.loops
            for name in nodes.names_in(loop.target)
        }
        inner = Frame(frame.path, unset, frame.function, frame)

        def admits(loop: nodes.Loop, item: Value) -> bool:
            self.assign(loop.target, item, inner)
            return all(self.holds(test, inner) for test in loop.tests)

        def element() -> Value:
            if node.key is None:
                return self.value(node.value, inner)
            return domain.display("tuple", [self.value(node.key, inner), self.value(node.value, inner)])

        def nested(loops: Sequence[nodes.Loop], items: Value) -> list[Value]:
            found = []
            for item in domain.items(items):
                if admits(loops[0], item):
                    found += nested(loops[1:], self.value(loops[1].iter, inner)) if loops[1:] else [element()]
            return found

        if len(node.loops) == 1:
            only = node.loops[0]
            return domain.comprehend(
                node.kind, source, lambda item: (True, element()) if admits(only, item) else (False, None)
            )
        calls = (part for part in nodes.walk(node) if isinstance(part, nodes.Call))
        if node.kind == "generator" and not all(
            isinstance(self.meaning(call.func, inner), Library) for call in calls
        ):
            # It is evaluated eagerly here, which only a call's side effects could reveal.
            raise Unsupported("a call in a generator with several loops")
        try:
            return domain.display(
                "list" if node.kind == "generator" else node.kind, nested(node.loops, source)
            )
        except Raised:
            if node.kind == "generator":  # Whatever consumes it might have stopped earlier.
                raise Unsupported("an exception in a generator") from None
            raise

    def _call(self, node: nodes.Call, frame: Frame) -> Value:
        meaning = self.meaning(node.func, frame)
        takes_two = [(arg.keyword, arg.star) for arg in node.args] == [(None, "")] * 2
        if meaning == Library("builtins.isinstance") and takes_two:
            value = self.value(node.args[0].value, frame)
            return self.domain.is_instance(value, self._classes(node.args[1].value, frame))
        if meaning == Library("builtins.pow") and takes_two:
            return self.domain.binary("**", *[self.value(arg.value, frame) for arg in node.args])
        if isinstance(meaning, Key):
            return self.enter(self.job.functions[meaning], self.arguments(node, frame, False), node)
        if isinstance(meaning, Library):
            return self.domain.call(
                meaning.name.removeprefix("builtins."), self.arguments(node, frame, True, meaning)
            )
        if isinstance(node.func, nodes.Attribute) and meaning is None:
            holder = self.value(node.func.value, frame)
            return self.domain.method(holder, node.name, self.arguments(node, frame, True))
        raise Unsupported(f"the call of `{nodes.dotted(node.func) or 'an expression'}`")

    def arguments(
        self, call: nodes.Call, frame: Frame, is_builtin: bool, called: Library | None = None
    ) -> CallArguments:
        values, named, key = [], {}, None
        name = called.name.rpartition(".")[2] if called else call.name
        for arg in call.args:
            is_generator = isinstance(arg.value, nodes.Comprehension) and arg.value.kind == "generator"
            if arg.star:
                raise Unsupported(f"`{arg.star}` in a call")
            if is_builtin and arg.keyword == "key" and name in ("min", "max", "sorted", "sort"):
                key = self._routine(arg.value, frame)
            elif arg.keyword:
                named[arg.keyword] = self.value(arg.value, frame)
            elif is_generator and is_builtin and name in _CONSUMERS and arg is call.args[0]:
                assert isinstance(arg.value, nodes.Comprehension)
                if any(
                    isinstance(part, nodes.Call | nodes.NamedExpr)
                    for rest in call.args[1:]
                    for part in nodes.walk(rest)
                ):
                    raise Unsupported("a call between a generator and its use")
                values.append(self._comprehension(arg.value, frame))
            else:
                values.append(self.value(arg.value, frame))
        return CallArguments(values, named, key)

    def _routine(self, node: nodes.Expr, frame: Frame) -> Callable[[Value], Value]:
        meaning = self.meaning(node, frame)
        if (
            isinstance(node, nodes.Lambda)
            and len(node.params) == 1
            and node.params[0].passing is nodes.Passing.EITHER
        ):
            name = node.params[0].name
            return lambda item: self.value(node.body, Frame(frame.path, {name: item}, frame.function, frame))
        if isinstance(meaning, Library):
            return lambda item: self.domain.call(
                meaning.name.removeprefix("builtins."), CallArguments([item])
            )
        if isinstance(meaning, Key):
            return lambda item: self.enter(self.job.functions[meaning], CallArguments([item]), None)
        raise Unsupported("this `key`")

    def _classes(self, node: nodes.Expr, frame: Frame) -> list[str]:
        if isinstance(node, nodes.BinOp) and node.op == "|":
            return self._classes(node.left, frame) + self._classes(node.right, frame)
        if isinstance(node, nodes.Display) and node.kind == "tuple":
            return [name for item in node.items for name in self._classes(item, frame)]
        meaning = self.meaning(node, frame)
        if isinstance(meaning, Library) and meaning.name in [f"builtins.{cls}" for cls in _CLASSES]:
            return [meaning.name.removeprefix("builtins.")]
        raise Unsupported("`isinstance` with this class")

    def error_class(self, node: nodes.Expr, frame: Frame) -> ErrorClass:
        meaning = self.meaning(node, frame)
        if isinstance(meaning, ErrorClass):
            return meaning
        raise Unsupported(f"the exception `{nodes.dotted(node) or 'that is computed'}`")


def _holder(name: str, frame: Frame) -> Frame | None:
    """The frame that `name` is a variable of."""
    while name not in frame.variables:
        if frame.parent is None:
            return frame if frame.function and name in frame.function.variables else None
        frame = frame.parent
    return frame
