"""The values that calls give, and those that `def` and `class` statements bind."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from liftls.models.callables import callables
from liftls.models.library import words
from liftls.plain import replace
from liftls.semantic import symbols
from liftls.semantic.calls import attributes, registrations, tables
from liftls.semantic.calls.binding import Formal, is_variadic, map_actuals_to_formals, may_take
from liftls.semantic.calls.sites import Actual, LambdaTarget
from liftls.semantic.calls.values import (
    ANY,
    ANYTHING,
    Class,
    Entry,
    Function,
    Instance,
    Module,
    Namespace,
    Object,
    Parameter,
    Partial,
    Property,
    Super,
    Table,
    TableMethod,
    Value,
    Values,
    from_library,
    join,
    unknown_part,
)
from liftls.semantic.inputs import Definition, definition, headings
from liftls.semantic.symbols import CALL, Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key, ScopeKind

if TYPE_CHECKING:
    from liftls.semantic.calls.evaluator import Evaluator

# For each operator, the name of its special method.
OPERATORS = {
    "+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod", "**": "pow",
    "@": "matmul", "&": "and", "|": "or", "^": "xor", "<<": "lshift", ">>": "rshift",
}  # fmt: skip
# No model has a longer name, and a chain of calls would make ever longer ones.
_LONGEST_LIBRARY_NAME = 250
_BINDING_DECORATORS = ("staticmethod", "classmethod", "abstractmethod", "setter", "deleter", "getter")


def library_name(name: str) -> Values:
    return (name if len(name) <= _LONGEST_LIBRARY_NAME else from_library(name),)


def defined(ev: Evaluator, key: Key) -> Values:
    heading = headings(ev.db, key)
    if heading is None or heading.kind is not ScopeKind.FUNCTION:
        return (Class(Ref(key.name, key.path)),)
    function = _function(key, heading.decorators)
    if not (heading.owner and any(map(_makes_property, heading.decorators))):
        return (function,)
    accessors = [key._replace(variant=variant) for variant in ("setter", "deleter")]
    found = [
        (_function(key, other.decorators),) if (other := headings(ev.db, key)) else () for key in accessors
    ]
    return (Property((function,), *found),)


def _function(key: Key, decorators: Sequence[str]) -> Function:
    is_decorated = any(name not in _BINDING_DECORATORS and not _makes_property(name) for name in decorators)
    if "classmethod" in decorators or "classproperty" in decorators:
        return Function(key, "class", is_decorated)
    is_static = "staticmethod" in decorators or key.name.endswith(".__new__")
    return Function(key, "" if is_static else "self", is_decorated)


def _makes_property(decorator: str) -> bool:
    return decorator in words("property-decorators")


def wrappers(ev: Evaluator, key: Key) -> Iterator[Values]:
    """What the project's decorators make of a function. Those of libraries are taken to hand it back."""
    here = definition(ev.db, key)
    assert here.scope.node
    current: Values = (Function(key),)
    for decorator in reversed(here.scope.node.decorators):
        if _makes_property(symbols.decorator_name(decorator)):
            continue
        made = [
            value
            for callee in ev.of(here, decorator)
            if isinstance(callee, Function | Partial | Instance)
            for value in _result(ev, callee, (Actual(None),), current)
        ]
        functions = [value for value in made if type(value) is Function]
        # A decorator whose arguments are optional may also return the decorator proper.
        wrapping = [value for value in functions if len(functions) < 2 or not _decorates(ev, value, key)]
        current = tuple(wrapping) or current
    yield current


def _decorates(ev: Evaluator, function: Function, key: Key) -> bool:
    """Whether it gives back the function that it is passed, or a closure of that."""
    marker = Function(key._replace(variant="marker"))
    made = _result(ev, function, (Actual(None),), (marker,)) if function.target != key else ()
    held = [
        inner for value in made if type(value) is Function for _, values in value.captured for inner in values
    ]
    return marker in (*made, *held)


def actuals_of(call: nodes.Call, home: Key | None) -> tuple[Actual, ...]:
    return tuple([Actual(arg.value, arg.keyword, arg.star, home) for arg in call.args])


def argument(actuals: Sequence[Actual], position: int | None, keyword: str | None = None) -> Actual | None:
    """What is passed at a position or under a keyword, where that is plain to see."""
    for index, actual in enumerate(actuals):
        if actual.star:
            position = None
        elif actual.keyword == keyword if actual.keyword else index == position:
            return actual._replace(keyword=None) if actual.keyword else actual
    return None


def with_partial(partial: Partial, actuals: Sequence[Actual]) -> tuple[Actual, ...]:
    """The arguments that a partial's function gets. Keywords of the call replace those that it has bound."""
    keywords = {actual.keyword for actual in actuals if actual.keyword}
    merged = [*(actual for actual in partial.actuals if actual.keyword not in keywords), *actuals]
    return tuple(sorted(merged, key=lambda actual: bool(actual.keyword) or actual.star == "**"))


def callees(ev: Evaluator, here: Definition, func: nodes.Expr) -> Values:
    return attributes.read(ev, here, func, True) if type(func) is nodes.Attribute else ev.of(here, func)


def of_call(ev: Evaluator, here: Definition, call: nodes.Call) -> Values:
    found = []
    for callee in registrations.filled(ev, here, callees(ev, here, call.func)):
        if type(callee) is not str:
            found.append(_result(ev, callee, actuals_of(call, here.key)))
        elif kind := callables().result_kinds.get(callee):
            found.append(_modelled(ev, here, kind, actuals_of(call, here.key)) or (callee + CALL,))
        else:
            found.append(library_name(callee + CALL))
    return join(found)


def of(ev: Evaluator, callees: Values, actuals: tuple[Actual, ...] = ()) -> Values:
    return join([_result(ev, callee, actuals) for callee in callees])


def _result(ev: Evaluator, callee: Value, actuals: tuple[Actual, ...], given: Values = ANYTHING) -> Values:
    """`given` has the values of an actual that has no expression."""
    match callee:
        case Function():
            return _returned(ev, callee, actuals, given)
        case Class():
            return (Instance(callee.cls, callee.precision),)
        case str():
            return library_name(callee + CALL)
        case Partial() | Instance():
            return ev.once(_forwarded, callee, actuals, given)
        case TableMethod():
            return tables.method_result(ev, callee, actuals)
    return unknown_part(callee)


def _forwarded(ev: Evaluator, callee: Value, actuals: tuple[Actual, ...], given: Values) -> Iterator[Values]:
    if isinstance(callee, Partial):
        for inner in callee.callees:
            yield ev.once(_forwarded_to, inner, with_partial(callee, actuals), given)
    else:
        methods = [
            method for method in attributes.special(ev, callee, "__call__") if type(method) is Function
        ]
        yield from [_returned(ev, method, actuals, given) for method in methods] or [ANYTHING]


def _forwarded_to(
    ev: Evaluator, callee: Value, actuals: tuple[Actual, ...], given: Values
) -> Iterator[Values]:
    # The arguments of nested partials are left out, since each choice among them would double the work.
    yield _result(ev, callee, () if isinstance(callee, Partial) else actuals, given)


def _returned(ev: Evaluator, function: Function, actuals: tuple[Actual, ...], given: Values) -> Values:
    target = function.target
    if isinstance(target, LambdaTarget):
        return substituted(ev, ev.once(_lambda_result, target), dict(function.captured))
    values = ev.shared(_returns, target)
    if function.owner:
        values = for_owner(ev, values, function.owner)
    if not any(type(value) in (Parameter, Function, Partial) for value in values):
        return values
    arguments = dict(function.captured)
    for parameter, passed in bound_arguments(ev, function, actuals).items():
        arguments[parameter] = join([ev.of_actual(actual) if actual.value else given for actual in passed])
    own = [Parameter(target, formal.name) for formal in _formals(ev, target)]
    return substituted(ev, values, dict.fromkeys(own, ()) | arguments)


def _formals(ev: Evaluator, target: Key | LambdaTarget) -> Sequence[Formal]:
    if isinstance(target, LambdaTarget):
        return target.node.params
    heading = headings(ev.db, target)
    return heading.parameters if heading else ()


def bound_arguments(
    ev: Evaluator, function: Function, actuals: Sequence[Actual]
) -> dict[Parameter, list[Actual]]:
    """The actual that each named parameter gets. One that may get an unpacked value has an unknown item."""
    target = function.target
    key = target.key if isinstance(target, LambdaTarget) else target
    formals = _formals(ev, target)
    binding = map_actuals_to_formals(formals[function.is_bound :], actuals)
    found: dict[Parameter, list[Actual]] = {}
    for formal, actual in binding.pairs:
        found.setdefault(Parameter(key, formal.name, is_variadic(formal)), []).append(actual)
    for formal in binding.unbound if binding.unpacked else ():
        if given := [actual for actual in binding.unpacked if may_take(formal, actual)]:
            found[Parameter(key, formal.name)] = [actual._replace(is_item=True) for actual in given]
    return found


def _lambda_result(ev: Evaluator, target: LambdaTarget) -> Iterator[Values]:
    yield ev.of(definition(ev.db, target.key), target.node.body)


def _returns(ev: Evaluator, key: Key) -> Iterator[Values]:
    here = definition(ev.db, key)
    scope, annotation = here.scope, getattr(here.scope.node, "returns", None)
    if scope.is_generator:
        yields = [node for node in scope.nodes if type(node) is nodes.Yield and node.value]
        yield (
            Table(tuple(Entry(None, Actual(node.value, None, "", key, node.delegates)) for node in yields)),
        )
        yield ev.or_declared((), here, annotation)
    elif annotation is None:
        for value in scope.returned:
            yield ev.of(here, value)
        if scope.is_placeholder:
            yield ANYTHING
    elif nodes.dotted(annotation) in ("str", "bytes", "int", "float", "bool"):
        yield ev.declared(here, annotation)
    else:
        yield ev.or_declared(join([ev.of(here, value) for value in scope.returned]), here, annotation)


def substituted(ev: Evaluator, values: Values, arguments: Mapping[Parameter, Values]) -> Values:
    """With what was passed in the place of parameters, also in the closures that may call those."""
    found: list[Values] = []
    for value in values if arguments else ():
        match value:
            case Parameter() if value in arguments:
                found.append(arguments[value])
            case Parameter(is_item=True) if (whole := Parameter(value.key, value.name)) in arguments:
                found.append(tables.subscript(ev, arguments[whole], None))
            case Function(captured=()) if captured := _captured(ev, value, arguments):
                found.append((replace(value, captured=captured),))
            case Function() if value.captured:
                inner = tuple([(name, _passed_on(passed, arguments)) for name, passed in value.captured])
                found.append((replace(value, captured=inner),))
            case Partial():
                found.append((replace(value, callees=_passed_on(value.callees, arguments)),))
            case _:
                found.append((value,))
    return join(found) if arguments else values


def _passed_on(values: Values, arguments: Mapping[Parameter, Values]) -> Values:
    return join(
        [arguments.get(value, (value,)) if type(value) is Parameter else (value,) for value in values]
    )


def _captured(
    ev: Evaluator, function: Function, arguments: Mapping[Parameter, Values]
) -> tuple[tuple[Parameter, Values], ...]:
    target = function.target
    path, name = (target.key.path, f"{target.key.name}.") if isinstance(target, LambdaTarget) else target[:2]
    return tuple(
        (parameter, values)
        for parameter, values in arguments.items()
        if parameter.key.path == path and name.startswith(f"{parameter.key.name}.")
        if any(type(value) is Parameter or attributes.is_callable(ev, value) for value in values)
    )


def for_owner(ev: Evaluator, values: Values, owner: Object) -> Values:
    """What a method has from its own receiver, as it is for the object that the method was taken from."""

    def actual(value: Object) -> Object:
        is_own = value.precision == "own" and (
            value.cls == owner.cls or value.cls in symbols.mro_wide(ev.db, owner.cls)
        )
        if is_own:
            return type(value)(owner.cls, owner.precision)
        return replace(value, precision="declared") if value.precision == "own" else value

    return tuple([actual(value) if isinstance(value, Object) else value for value in values])


def entered(ev: Evaluator, managers: Values) -> Values:
    """What `with` binds. A library's object is taken to give itself."""
    found = []
    for manager in managers:
        if methods := attributes.special(ev, manager, "__enter__") or attributes.special(
            ev, manager, "__aenter__"
        ):
            found.append(of(ev, methods))
        else:  # A generator is a context manager by its decorator.
            found.append(tables.iterated(ev, (manager,)) if type(manager) is Table else (manager,))
    return join(found)


def of_operator(ev: Evaluator, here: Definition, node: nodes.BinOp | nodes.AugAssign) -> Iterator[Values]:
    left, right = (node.left, node.right) if isinstance(node, nodes.BinOp) else (node.target, node.value)
    name = OPERATORS[node.op.removesuffix("=")]
    for value in ev.of(here, left):
        if type(value) is Table and name in ("add", "or"):
            yield (tables.of_items(tables.iterated(ev, (value,))) if value.keys is None else value,)
            yield tuple([tables.shifted(other) for other in ev.of(here, right) if type(other) is Table])
        elif methods := attributes.special(ev, value, f"__{name}__"):
            yield of(ev, methods, (Actual(right, home=here.key),))
        else:
            yield unknown_part(value)


def _modelled(ev: Evaluator, here: Definition, kind: str, actuals: tuple[Actual, ...]) -> Values:
    """The result of one of the calls under `results` in the models. Nothing, if they do not tell."""

    def at(position: int, keyword: str | None = None) -> Values:
        actual = argument(actuals, position, keyword)
        return ev.of_actual(actual) if actual else ()

    match kind:
        case "same":
            return tuple([value for value in at(0) if value is not ANY])
        case "cast":
            return ev.or_declared(at(1), here, actuals[0].value) if actuals else ()
        case "static":
            return tuple([replace(value, binds="") if type(value) is Function else value for value in at(0)])
        case "partial" | "partialmethod":
            return (Partial(at(0), actuals[1:], kind == "partialmethod"),)
        case "property":
            return (Property(at(0, "fget"), at(1, "fset"), at(2, "fdel")),)
        case "type":
            instances = at(0) if len(actuals) == 1 else ()
            classes = [
                attributes.attribute(ev, it, "__class__") if type(it) is Instance else ANYTHING
                for it in instances
            ]
            return join(classes) or ANYTHING
        case "super":
            return _super(ev, here, at(0), at(1))
        case "globals":
            return (Namespace(Module(here.key.path)),)
        case "getattr" if len(actuals) > 1 and (name := actuals[1].value):
            return join(
                [*(attributes.computed(ev, here, holder, name, actuals[0]) for holder in at(0)), at(2)]
            )
    return tables.modelled(ev, kind, actuals)


def _super(ev: Evaluator, here: Definition, classes: Values, receivers: Values) -> Values:
    if not classes and here.owner and (receiver := symbols.receiver_of(here)):
        classes = (Class(Ref(here.owner, here.key.path)),)
        receivers = ev.of(here, nodes.Name(receiver.end + len(here.scope.source), 0, receiver.name))
    return tuple(
        Super(receiver, cls.cls)
        for cls in classes
        for receiver in receivers
        if type(cls) is Class and isinstance(receiver, Object)
    )
