"""Objects of the project's classes: attributes, construction, and the methods that records generate."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from liftls.data.jobs import CONSTRAINTS, OPAQUE, UNREAD, VALUE, Class, Constant, Function, Library, Shape
from liftls.semantic.calls.binding import ActualValue, map_actuals_to_formals
from liftls.semantic.inputs import Parameter as Formal
from liftls.syntax import nodes
from liftls.syntax.facts import Key
from liftls.syntax.lowering.contracts import parse_expression
from liftls.verify.interpreter.expressions import ExpressionInterpreter
from liftls.verify.interpreter.machine import (
    ABSENT,
    CallArguments,
    Frame,
    Raised,
    Routine,
    Unsupported,
    Value,
)
from liftls.verify.interpreter.members import (
    ABSTRACT_BASES,
    ORDERINGS,
    BuiltIn,
    Generated,
    Member,
    Unread,
    look_up,
)
from liftls.verify.linking.fields import mangled

_SCALARS = {"int": ["int"], "bool": ["bool"], "float": ["float"], "str": ["str"], "bytes": ["bytes"]}


class Namespace(NamedTuple):
    """`__old__`, or icontract's `OLD`."""

    values: Mapping[str, Value]


class Module(NamedTuple):
    """A standard module that a function imports."""

    name: str


class Super(NamedTuple):
    receiver: Value
    after: Key


class ObjectInterpreter(ExpressionInterpreter):
    @abstractmethod
    def call(self, callee: Value, arguments: CallArguments, node: nodes.Call | None = None) -> Value: ...

    @abstractmethod
    def check_invariants(self, holder: Value, cls: Class) -> None: ...

    def _member(
        self, holder: Value, name: str, after: Key | None = None
    ) -> tuple[Class | None, Member | None]:
        """An object's class, and what that has under a name."""

        def told_by(cls: Class) -> Hashable:
            member = look_up(self.job, cls, name, after)
            is_bound_to_class = name == "__class__" or (
                isinstance(member, Function) and member.binding == "class"
            )
            return member, cls.fields.get(name), cls.is_open, cls.kind, cls.slots, is_bound_to_class and cls

        cls = self.domain.class_of(holder, told_by)
        return cls, cls and look_up(self.job, cls, name, after)

    def attribute(self, holder: Value, name: str, frame: Frame) -> Value:
        kind, name = type(holder), mangled(name, frame.owner)
        if kind is Namespace:
            if name not in holder.values:
                raise Raised(AttributeError)
            return holder.values[name]
        if kind is Module:
            return self.library_value(Library(f"{holder.name}.{name}"))
        if kind is Routine:
            return self._of_class(holder.target, name)
        if kind is Super:
            return self._inherited(holder, name)
        cls, member = self._member(holder, name)
        if cls is None:
            return self.domain.attribute(holder, name)
        is_descriptor = isinstance(member, Function) and member.binding == "property"
        if not is_descriptor and (found := self.domain.field(holder, cls, name)) is not ABSENT:
            return found
        if member is not None:
            try:
                return self._bound(member, holder, cls, name)
            except Raised as raised:
                if "AttributeError" in raised.names and self._member(holder, "__getattr__")[1]:
                    raise Unsupported("a property that falls back on `__getattr__`") from None
                raise
        if name == "__class__":
            return Routine(cls)
        if name.startswith("__") or (cls.kind in ("tuple", "enum") and name.startswith("_")):
            raise Unsupported(f"`.{name}`")
        if (found := self.special(holder, "__getattr__", name)) is not ABSENT:
            return found
        if cls.is_open:
            return self.domain.unknown(f"`{cls.name}.{name}`")
        raise Raised(AttributeError)

    def _bound(self, member: Member, holder: Value, cls: Class, name: str) -> Value:
        """A class's member as an instance has it."""
        if isinstance(member, Function) and member.binding in ("property", "cached"):
            found = self.call(Routine(member, holder), CallArguments([]))
            if member.binding == "cached":
                self.domain.set_field(holder, cls, name, found)
            return found
        if isinstance(member, Function) and member.binding == "method":
            return Routine(member, holder)
        if isinstance(member, BuiltIn | Generated):
            return Routine(
                name if isinstance(member, BuiltIn) else f"{member.cls.key.path}:{member.cls.name}::{name}",
                holder,
            )
        found = self._static(member, cls, name)
        if type(found) is Routine and isinstance(member, Constant) and not found.is_class:
            raise Unsupported(f"a function that is assigned to `{cls.name}.{name}`")
        return found

    def _static(self, member: Member, cls: Class, name: str) -> Value:
        if isinstance(member, Function) and member.binding not in ("property", "cached"):
            return Routine(
                member, Routine(cls) if member.binding == "class" and name != "__new__" else ABSENT
            )
        if isinstance(member, Class):
            return Routine(member)
        if isinstance(member, Constant) and cls.kind == "enum" and name in self.members_of(cls):
            return self.members_of(cls)[name]
        # Code that assigns it may do so on the class.
        if isinstance(member, Constant) and not (name in cls.fields and cls.fields[name].is_shared):
            return self.constant(member, f"`{cls.name}.{name}`")
        return self.domain.unknown(f"`{cls.name}.{name}`")

    def _of_class(self, target: object, name: str) -> Value:
        if isinstance(target, Library) and target.name.count(".") == 1:
            return self.library_value(Library(f"{target.name}.{name}"))
        if not isinstance(target, Class):
            raise Unsupported(f"`.{name}` of a function")
        if name == "__name__":
            return target.name.rpartition(".")[2]
        return self._static(look_up(self.job, target, name) or Unread(), target, name)

    def _inherited(self, parent: Super, name: str) -> Value:
        receiver = parent.receiver
        if type(receiver) is Routine and isinstance(cls := receiver.target, Class):
            member = look_up(self.job, cls, name, parent.after)
            if name == "__new__" and not isinstance(member, Function | Unread):
                return Routine(Library("builtins.object.__new__"))
            return self._static(member or Unread(), cls, name)
        owner, member = self._member(receiver, name, parent.after)
        if name == "__init__" and member == Unread(is_foreign=True):
            return Routine(Library("super().__init__"), receiver)
        if owner is None or (member is None and name not in ("__init__", "__setattr__", "__eq__")):
            return self.domain.unknown(f"`super().{name}`")
        return (
            self._bound(member, receiver, owner, name)
            if member
            else Routine(Library(f"builtins.object.{name}"), receiver)
        )

    def set_attribute(self, holder: Value, name: str, value: Value, frame: Frame) -> None:
        name = mangled(name, frame.owner)
        if type(holder) in (Routine, Namespace, Module, Super):
            raise Unsupported(f"an assignment to `.{name}` of a class or a function")
        cls, hook = self._member(holder, "__setattr__")
        if cls is None:
            self.domain.method(holder, "__setattr__", CallArguments([name, value]))
        elif isinstance(hook, Function):
            self.call(Routine(hook, holder), CallArguments([name, value]))
        elif self.domain.class_of(holder, lambda other: "frozen" in other.options).options & {"frozen"}:  # type: ignore[union-attr]
            raise (
                Raised(AttributeError)
                if any(item.name == name for item in cls.record)
                else Unsupported(f"`.{name}`")
            )
        else:
            self.store_attribute(holder, name, value)

    def store_attribute(self, holder: Value, name: str, value: Value) -> None:
        """`object.__setattr__`."""
        cls, member = self._member(holder, name)
        if cls is None or cls.kind == "enum" or not isinstance(name, str):
            raise Unsupported("an assignment to an attribute of such a value")
        is_limited = cls.slots is not None and name not in cls.slots and not isinstance(member, Function)
        if (
            is_limited
            or name == "__class__"
            or (cls.kind == "model" and (cls.is_customised or name not in cls.fields))
        ):
            raise Unsupported(f"this assignment to `{cls.name}.{name}`")
        if isinstance(member, Function) and member.binding == "property":
            setter = self._member(holder, f"{name}#setter")[1]
            if not (isinstance(setter, Function) and setter.owner == member.owner):
                raise Raised(AttributeError) if setter is None else Unsupported(f"the setter of `{name}`")
            self.call(Routine(setter, holder), CallArguments([value]))
        elif (member == Unread() and self._is_declared(cls, name)) or (
            isinstance(member, Constant) and _may_be_descriptor(member, cls, name)
        ):
            self.domain.unknown_call(f"the assignment of `{cls.name}.{name}`", [holder, value], OPAQUE)
        else:
            self.domain.set_field(holder, cls, name, value)
        if cls.checks_assignments:
            self.check_invariants(holder, cls)

    def _is_declared(self, cls: Class, name: str) -> bool:
        """Whether a member is the project's, and not a plain method of an abstract base."""
        owners = (self.job.classes.get(key) for key in cls.ancestors if isinstance(key, Key))
        return any(owner is None or name in owner.members for owner in owners) or bool(cls.base or cls.error)

    def special(self, holder: Value, name: str, *values: Value) -> Value:
        """Call a special method, as an operator does. `ABSENT` if the project's code gives the class none."""
        cls, member = self._member(holder, name)
        if cls and name in ORDERINGS and member is None and self._is_totally_ordered(cls):
            return self._derived_order(holder, name, values[0])
        if cls is None or member is None or isinstance(member, BuiltIn):
            return ABSENT
        if isinstance(member, Generated):
            return self.generated(member.cls, holder, name, CallArguments(values))
        if not isinstance(member, Function):
            if name == "__getattr__" and member == Unread(is_foreign=True):
                return ABSENT
            return self.domain.unknown_call(f"`{cls.name}.{name}`", [holder, *values], OPAQUE)
        return self.call(Routine(member, holder), CallArguments(values))

    def _is_totally_ordered(self, cls: Class) -> bool:
        owners = (self.job.classes.get(key) for key in cls.ancestors if isinstance(key, Key))
        return any(owner and "total_ordering" in owner.options for owner in owners)

    def _derived_order(self, holder: Value, name: str, other: Value) -> Value:
        """What `functools.total_ordering` makes of `__lt__`."""
        if not isinstance(self._member(holder, "__lt__")[1], Function):
            raise Unsupported("`total_ordering` without `__lt__`")
        if (found := self.special(holder, "__lt__", other)) is NotImplemented:
            return found
        is_less = self.domain.truth(found)
        if name == "__ge__" or is_less:
            return is_less == (name == "__le__")
        return self.domain.compare("==" if name == "__le__" else "!=", holder, other)

    def generated(self, maker: Class, holder: Value, name: str, arguments: CallArguments) -> Value:
        domain = self.domain
        if name == "__init__":
            self.fill_record(holder, maker, self.record_values(maker, arguments))
            if isinstance(self._member(holder, "__post_init__")[1], Function):
                self.special(holder, "__post_init__")
            return None
        if name in ("__repr__", "__str__", "__format__"):
            return self._printed(maker, holder, name, arguments.values)

        def compared(instance: Value) -> Value:
            names = (item.name for item in maker.record if item.is_compared)
            return domain.display(
                "tuple", [self.attribute(instance, field, Frame("", {})) for field in names]
            )

        if name == "__hash__":
            return domain.call("hash", CallArguments([compared(holder)]))
        own, other = (domain.class_of(side, lambda cls: cls) for side in (holder, *arguments.values))
        if own is not other:
            return NotImplemented
        return domain.compare(ORDERINGS.get(name, "=="), compared(holder), compared(arguments.values[0]))

    def _printed(self, maker: Class, holder: Value, name: str, spec: Sequence[Value]) -> Value:
        domain, cls = self.domain, self.domain.class_of(holder, lambda cls: cls)
        assert cls
        if any(spec) or (cls.kind == "enum" and cls.base and name != "__repr__"):
            raise Unsupported("such an object as text")
        if name == "__format__" or (name == "__str__" and cls.kind != "enum"):
            return domain.formatted(holder, "s" if name == "__format__" else "r", "")

        def shown(field: str, conversion: str = "r") -> Value:
            return domain.formatted(domain.field(holder, cls, field), conversion, "")

        if cls.kind == "enum":
            parts = [f"{cls.name}.", shown("name", "s")]
            parts = parts if name == "__str__" else ["<", *parts, ": ", shown("value"), ">"]
        else:
            labels = [f"{', ' if n else ''}{item.name}=" for n, item in enumerate(maker.record)]
            pairs = zip(labels, (shown(item.name) for item in maker.record), strict=True)
            parts = [f"{cls.name}(", *(part for pair in pairs for part in pair), ")"]
        return domain.method("", "join", CallArguments([domain.display("tuple", parts)]))

    def construct(self, cls: Class, arguments: CallArguments, node: nodes.Call | None = None) -> Value:
        maker, initialiser = (look_up(self.job, cls, name) for name in ("__new__", "__init__"))
        if cls.obstacle or cls.is_customised or maker == Unread() or isinstance(initialiser, Unread):
            given = [*arguments.values, *arguments.named.values()]
            return self.domain.unknown_call(f"`{cls.name}(...)`", given, OPAQUE)
        if cls.is_abstract and any(name in cls.ancestors for name in ABSTRACT_BASES):
            raise Unsupported(f"making an instance of the abstract `{cls.name}`")
        if cls.kind == "enum":
            return self._by_value(cls, arguments)
        if isinstance(maker, Function):
            made = self.call(Routine(maker, Routine(cls)), arguments, node)
            actual = self.domain.class_of(made, lambda other: other)
            if actual is None or cls.key not in actual.ancestors:
                return made
        else:
            is_set_by_new = cls.base not in ("", "list", "dict", "set")
            made, actual = self.allocate(cls, arguments if is_set_by_new else CallArguments([])), cls
        initialiser = look_up(self.job, actual, "__init__")
        if isinstance(initialiser, Function):
            self.call(Routine(initialiser, made), arguments, node)
            return made
        if initialiser is not None and actual.base in ("", "list", "dict", "set"):
            self.call(self._bound(initialiser, made, actual, "__init__"), arguments)
        elif not (isinstance(maker, Function) or cls.base) and (arguments.values or arguments.named):
            raise Raised(TypeError)
        self.check_invariants(made, actual)
        return made

    def allocate(self, cls: Class, arguments: CallArguments) -> Value:
        """`object.__new__`, or that of a built-in base."""
        if cls.kind != "tuple":
            return self.domain.allocate(cls, self.domain.call(cls.base, arguments) if cls.base else ABSENT)
        values = self.record_values(cls, arguments)
        made = self.domain.allocate(cls, self.domain.display("tuple", list(values.values())))
        self.fill_record(made, cls, values)
        return made

    def _by_value(self, cls: Class, arguments: CallArguments) -> Value:
        if len(arguments.values) != 1 or arguments.named or look_up(self.job, cls, "_missing_"):
            raise Unsupported(f"this way of calling `{cls.name}`")
        domain, (wanted,) = self.domain, arguments.values
        if domain.class_of(wanted, lambda other: other) is cls:
            return wanted
        for member in self.members_of(cls).values():
            if domain.truth(domain.compare("==", domain.field(member, cls, "value"), wanted)):
                return member
        raise Raised(ValueError)

    def record_values(self, cls: Class, arguments: CallArguments) -> dict[str, Value]:
        """The fields that a generated constructor sets."""
        formals = [Formal(item.parameter, item.passing, False) for item in cls.record if item.parameter]
        actuals = [ActualValue(value) for value in arguments.values]
        actuals += [ActualValue(value, name) for name, value in arguments.named.items()]
        binding = map_actuals_to_formals(formals, actuals)
        given, found = {formal.name: actual.value for formal, actual in binding.pairs}, {}
        for item in cls.record:
            if item.parameter in given:
                found[item.name] = given[item.parameter]
            elif item.default and item.is_factory:
                factory = self.value(item.default.value, Frame(item.default.path, {}))
                found[item.name] = self.call(factory, CallArguments([]))
            elif item.default and cls.kind == "model":  # It copies a mutable default.
                found[item.name] = self.value(item.default.value, Frame(item.default.path, {}))
            elif item.default:
                found[item.name] = self.constant(item.default, f"the default of `{item.name}`")
            elif item.parameter:
                raise Unsupported(f"this way of calling `{cls.name}`")
            if cls.kind == "model" and item.parameter in given:
                found[item.name] = self._validated(found[item.name], cls.fields[item.name].shape)
        if binding.surplus:
            raise Unsupported(f"this way of calling `{cls.name}`")
        return found

    def fill_record(self, holder: Value, cls: Class, values: Mapping[str, Value]) -> None:
        for name, value in values.items():
            if "frozen" in cls.options or cls.kind == "model":
                self.domain.set_field(holder, cls, name, value)
            else:
                self.set_attribute(holder, name, value, Frame("", {}))

    def _validated(self, value: Value, shape: Shape) -> Value:
        """What pydantic makes of a field's value. Only values that it need not convert are modelled."""
        domain = self.domain

        def is_a(*names: str) -> bool:
            return domain.truth(domain.is_instance(value, [f"builtins.{name}" for name in names]))

        if shape.kind == "union" and len(shape.parts) == 2 and shape.parts[1].kind == "none":
            return (
                None
                if domain.truth(domain.compare("is", value, None))
                else self._validated(value, shape.parts[0])
            )
        if shape.kind == "refined" and UNREAD not in shape.value:
            value = self._validated(value, shape.parts[0])
            if not self.meets_constraints(value, shape):
                raise Raised(ValueError, "pydantic refuses a field")
            return value
        if shape.kind in ("int", "float") and is_a("int", shape.kind):
            return domain.call(shape.kind, CallArguments([value]))
        cls = self.job.classes.get(shape.value) if shape.kind == "object" else None
        if (shape.kind in _SCALARS and is_a(shape.kind)) or (
            cls and domain.truth(domain.is_instance(value, [cls]))
        ):
            return value
        if shape.kind == "list" and is_a("list"):
            return domain.comprehend(
                "list", value, lambda item: (True, self._validated(item, shape.parts[0]))
            )
        raise Unsupported("what pydantic makes of this value")

    def meets_constraints(self, value: Value, shape: Shape) -> bool:
        tests = filter(None, map(parse_expression, shape.value))
        return all(self.holds(test, Frame(CONSTRAINTS, {VALUE: value})) for test in tests)


def _may_be_descriptor(member: Constant, cls: Class, name: str) -> bool:
    is_record_field = any(item.name == name for item in cls.record)
    return isinstance(member.value, nodes.Call | nodes.Name) and not is_record_field
