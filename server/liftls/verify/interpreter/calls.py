"""Evaluate calls: of the project's functions and classes, of closures, and of libraries."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from liftls.data.jobs import OPAQUE, Class, Constant, ErrorClass, Function, Library
from liftls.semantic.calls.binding import ActualValue, map_actuals_to_formals
from liftls.syntax import nodes
from liftls.verify.interpreter.facilities import MAKERS, SILENT_FUNCTIONS, Facility
from liftls.verify.interpreter.library import canonical, is_modelled
from liftls.verify.interpreter.machine import (
    ABSENT,
    CallArguments,
    Frame,
    Raised,
    Routine,
    Unreadable,
    Unsupported,
    Value,
)
from liftls.verify.interpreter.members import Generated, look_up
from liftls.verify.interpreter.objects import Module, Namespace, Super
from liftls.verify.interpreter.statements import StatementInterpreter, Suppress

# These consume a generator at once, so nothing can change between its creation and its use.
_CONSUMERS = (
    "sum",
    "all",
    "any",
    "min",
    "max",
    "list",
    "tuple",
    "set",
    "frozenset",
    "sorted",
    "join",
    "prod",
)
_CONSUMERS += ("dict", "next", "extend", "update", "Counter")  # type: ignore[assignment]
_KEYED = ("min", "max", "sorted", "sort")
_NO_FRAME = Frame("", {})


class CallInterpreter(StatementInterpreter):
    @abstractmethod
    def enter(self, callee: Routine, given: dict[str, Value], node: nodes.Call | None) -> Value:
        """Call a function of the project, whose parameters are bound."""

    def _call(self, node: nodes.Call, frame: Frame) -> Value:
        meaning, func = self.meaning(node.func, frame), node.func
        if isinstance(meaning, Library):
            if (found := self._special_form(meaning.name, node, frame)) is not ABSENT:
                return found
            return self.call(Routine(meaning), self.arguments(node, frame, meaning.name), node)
        if meaning or not isinstance(func, nodes.Attribute):
            return self.call(self.value(func, frame), self.arguments(node, frame), node)
        holder = self.value(func.value, frame)
        if type(holder) is Facility:
            if func.name not in holder.silent:
                raise Unsupported(f"`{func.name}` on a {holder.name}")
            self.arguments(node, frame)
            return None
        if overridden := self.domain.override(holder, func.name):
            given = self.bound(Routine(overridden), _with_receiver(holder, self.arguments(node, frame)))
            return self.domain.by_contract(overridden, given, True)
        if type(holder) in (Routine, Module, Namespace, Super) or self.domain.class_of(
            holder, lambda cls: None
        ):
            return self.call(self._located(holder, func, frame), self.arguments(node, frame), node)
        return self.domain.method(holder, func.name, self.arguments(node, frame, func.name))

    def _located(self, holder: Value, func: nodes.Attribute, frame: Frame) -> Value:
        try:
            return self.attribute(holder, func.name, frame)
        except Raised as raised:
            self.locate(raised, func, frame)
            raise

    def _special_form(self, name: str, node: nodes.Call, frame: Frame) -> Value:
        """The result of a call whose arguments are not all values, or `ABSENT`."""
        given = [arg.value for arg in node.args if not (arg.keyword or arg.star)]
        match name, given:
            case _ if len(given) < len(node.args):
                return ABSENT
            case "builtins.isinstance", [value, classes]:
                subject = self.value(value, frame)
                if self.domain.is_unknown(held := frame.variables.get(nodes.dotted(classes) or "")):
                    return self.domain.truth(self.domain.call("isinstance", CallArguments([subject, held])))
                return self.domain.is_instance(subject, self.classes_in(classes, frame))
            case "logging.getLogger", [nodes.Name(id="__name__")]:
                return MAKERS[name]
            case "typing.cast", [_, value]:
                return self.value(value, frame)
            case "builtins.super", [] if frame.function and not frame.is_inner:
                function = frame.function
                if function.owner and function.receiver in frame.variables:
                    return Super(frame.variables[function.receiver or ""], function.owner)
            case "builtins.super", [cls, receiver] if isinstance(
                owner := self.classes_in(cls, frame)[0], Class
            ):
                return Super(self.value(receiver, frame), owner.key)
        return ABSENT

    def classes_in(self, node: nodes.Expr, frame: Frame) -> list[str | Class]:
        """The classes that the second argument of `isinstance` names. A library's is its dotted name."""
        if isinstance(node, nodes.BinOp) and node.op == "|":
            return self.classes_in(node.left, frame) + self.classes_in(node.right, frame)
        if isinstance(node, nodes.Display) and node.kind == "tuple":
            return [cls for item in node.items for cls in self.classes_in(item, frame)]
        if nodes.is_none(node):
            return ["types.NoneType"]
        if isinstance(meaning := self.meaning(node, frame), Library):
            return [canonical(meaning.name)]
        value = self.value(node, frame)
        found = [value] if type(value) is Routine else list(self.domain.items(value))
        targets = [cls.target if type(cls) is Routine else None for cls in found]
        if not all(isinstance(target, Class | Library) for target in targets):
            raise Unsupported("`isinstance` with this class")
        return [target if isinstance(target, Class) else canonical(target.name) for target in targets]  # type: ignore[union-attr]

    def arguments(self, call: nodes.Call, frame: Frame, built_in: str = "") -> CallArguments:
        """`built_in` names the library's function or method that gets them, if it is one."""
        values, named, name = list[Value](), dict[str, Value](), built_in.rpartition(".")[2]
        for arg in call.args:
            if arg.star == "*":
                values += self.domain.items(self.iterable(self.value(arg.value, frame)))
            elif arg.star:
                named |= self._keywords(self.value(arg.value, frame), named)
            elif arg.keyword:
                named[arg.keyword] = self.value(arg.value, frame)
            elif (
                isinstance(arg.value, nodes.Comprehension)
                and name in _CONSUMERS
                and _is_used_at_once(arg, call)
            ):
                values.append(
                    self.comprehension(arg.value, frame, name if arg.value.kind == "generator" else "")
                )
            else:
                values.append(self.value(arg.value, frame))
        return CallArguments(values, named) if not built_in else self._for_library(name, values, named)

    def _for_library(self, name: str, values: Sequence[Value], named: dict[str, Value]) -> CallArguments:
        key = named.pop("key", None) if name in _KEYED else None
        ranked = None if key is None else partial(self._ranked, key)
        is_iterated = name not in ("append", "defaultdict", "get", "add")
        return CallArguments(
            [self.iterable(value) for value in values] if is_iterated else values, named, ranked
        )

    def _ranked(self, key: Value, item: Value) -> Value:
        return self.call(key, CallArguments([item]))

    def _keywords(self, table: Value, taken: Mapping[str, Value]) -> dict[str, Value]:
        pairs = self.domain.items(self.domain.method(table, "items", CallArguments([])))
        found = [self.domain.unpack(pair, 2) for pair in pairs]
        if not all(type(name) is str and name not in taken for name, _ in found):
            raise Unsupported("`**` in this call")
        return {pair[0]: pair[1] for pair in found}

    def call(self, callee: Value, arguments: CallArguments, node: nodes.Call | None = None) -> Value:
        if type(callee) is not Routine:
            if self.domain.class_of(callee, lambda cls: None):
                callee = self.attribute(callee, "__call__", _NO_FRAME)
            if type(callee) is not Routine:
                return self.domain.method(callee, "__call__", arguments)
        target = callee.target
        if isinstance(target, str):
            return self._inherited_method(callee.receiver, target, arguments)
        arguments = _with_receiver(callee.receiver, arguments)
        if isinstance(target, Function):
            return self.enter(callee, self.bound(callee, arguments), node)
        if isinstance(target, Library):
            return self._library(target.name, arguments, node)
        if isinstance(target, Class):
            return self.construct(target, arguments, node)
        if isinstance(target, ErrorClass):
            return self.domain.exception(target, arguments.values)
        assert callee.frame
        self.domain.tick()
        return self.value(
            target.body, callee.frame.inner({**self.bound(callee, arguments), "<lambda>": None})
        )

    def _inherited_method(self, holder: Value, name: str, arguments: CallArguments) -> Value:
        """Call a method that comes from a built-in base, or with `::` in its name, a generated one."""
        cls = self.domain.class_of(holder, lambda cls: cls.invariants)
        if cls and not name.endswith("__init__") and any(clause.is_enforced for clause in cls.invariants):
            raise Unsupported(f"the check of an invariant around `{name.rpartition(':')[2]}`")
        if "::" not in name:
            return self.domain.method(
                holder, name, self._for_library(name, arguments.values, dict(arguments.named))
            )
        owner, _, name = name.rpartition("::")
        maker = next(cls for cls in self.job.classes.values() if f"{cls.key.path}:{cls.name}" == owner)
        return self.generated(maker, holder, name, arguments)

    def _library(self, name: str, arguments: CallArguments, node: nodes.Call | None) -> Value:
        domain, values = self.domain, arguments.values
        match name.removeprefix("builtins."), *values:
            case "pow", base, exponent:
                return domain.binary("**", base, exponent)
            case "type", value if cls := domain.class_of(value, lambda cls: cls):
                return Routine(cls)
            case (("getattr" | "hasattr") as how, holder, str(attribute), *default):
                return self._looked_up(holder, attribute, how == "hasattr", default)
            case "setattr", holder, str(attribute), value:
                return self.set_attribute(holder, attribute, value, _NO_FRAME)
            case "object.__setattr__", holder, attribute, value:
                return self.store_attribute(holder, attribute, value)
            case "object.__init__", _:
                return None
            case "object.__eq__", left, right:
                return domain.truth(domain.compare("is", left, right)) or NotImplemented
            case how, Routine(target=Class() as cls), *rest if how.endswith(".__new__"):
                return self.allocate(
                    cls, CallArguments(rest if cls.base not in ("list", "dict", "set") else [])
                )
            case "contextlib.suppress", *errors:
                return Suppress(errors)
            case "dataclasses.replace", holder if (
                cls := domain.class_of(holder, lambda cls: cls)
            ) and isinstance(look_up(self.job, cls, "__init__"), Generated):
                old = {
                    item.parameter: domain.field(holder, cls, item.name)
                    for item in cls.record
                    if item.parameter
                }
                return self.construct(cls, CallArguments([], {**old, **arguments.named}))
            case how, holder, *rest if name.startswith("builtins.") and "." in how and how != "dict.fromkeys":
                base, _, method = how.partition(".")
                if base not in ("str", "int", "bytes", "float") or method not in (
                    "maketrans",
                    "from_bytes",
                    "fromhex",
                ):
                    if not domain.truth(domain.is_instance(holder, [f"builtins.{base}"])):
                        raise Unsupported(f"this use of `{how}`")
                    return domain.method(holder, method, CallArguments(rest, arguments.named))
        if name in MAKERS or name in SILENT_FUNCTIONS:
            return MAKERS.get(name)
        if is_modelled(name) or name.startswith("builtins."):
            return domain.call(canonical(name).removeprefix("builtins."), arguments)
        result = self.job.results.get(node, OPAQUE) if node else OPAQUE
        return domain.unknown_call(f"`{name}`", [*values, *arguments.named.values()], result, True)

    def _looked_up(self, holder: Value, name: str, is_test: bool, default: Sequence[Value]) -> Value:
        """`getattr` or `hasattr`."""
        self.domain.call("is_attribute_certain", CallArguments([holder, name]))
        try:
            found = self.attribute(holder, name, _NO_FRAME)
        except Raised as raised:
            if "AttributeError" not in raised.names or not (is_test or default):
                raise
            return False if is_test else default[0]
        return True if is_test else found

    def bound(self, callee: Routine, arguments: CallArguments) -> dict[str, Value]:
        """Bind arguments to the parameters of a function or a lambda, filling in the defaults."""
        target = callee.target
        assert isinstance(target, Function | nodes.Lambda)
        params = target.node.params if isinstance(target, Function) else target.params
        actuals = [ActualValue(value) for value in arguments.values]
        actuals += [ActualValue(value, name) for name, value in arguments.named.items()]
        binding = map_actuals_to_formals(params, actuals)
        if binding.surplus or any(param.default is None for param in binding.unbound):
            raise Unsupported(
                f"this way of calling `{target.key.name if isinstance(target, Function) else 'lambda'}`"
            )
        given = {param.name: actual.value for param, actual in binding.pairs}
        for param in (param for param in params if param.stars):
            given[param.name] = self._collected(
                param, [actual for formal, actual in binding.pairs if formal is param]
            )
        for param in binding.unbound:
            assert param.default
            if callee.defaults is not None:
                given[param.name] = callee.defaults[param.name]
                continue
            assert isinstance(target, Function)
            what = f"the default of `{param.name}`"
            try:
                given[param.name] = self.constant(Constant(target.key.path, param.default), what)
            except Unsupported as unsupported:
                given[param.name] = Unreadable(str(unsupported))
        return given

    def _collected(self, param: nodes.Param, actuals: Sequence[ActualValue[Value]]) -> Value:
        display = self.domain.display
        if param.stars == "*":
            return display("tuple", [actual.value for actual in actuals])
        return display("dict", [display("tuple", [actual.keyword, actual.value]) for actual in actuals])

    def resumed(self, run: Iterator[Value]) -> Iterator[Value]:
        """The items of a generator, whose body runs one call deeper than what consumes it."""
        while True:
            self.depth += 1
            try:
                item = next(run, ABSENT)
            except Raised as raised:
                raised.is_direct = False
                raise Raised(RuntimeError) if "StopIteration" in raised.names else raised from None
            finally:
                self.depth -= 1
            if item is ABSENT:
                return
            yield item


def _with_receiver(receiver: Value, arguments: CallArguments) -> CallArguments:
    return arguments if receiver is ABSENT else arguments._replace(values=[receiver, *arguments.values])


def _is_used_at_once(arg: nodes.Arg, call: nodes.Call) -> bool:
    later = (part for other in call.args[1:] if other.keyword != "key" for part in nodes.walk(other))
    return arg is call.args[0] and not any(isinstance(part, nodes.Call | nodes.NamedExpr) for part in later)
