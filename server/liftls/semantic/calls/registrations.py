"""Values that reach a table or a field from elsewhere: by an assignment, a call or a registering decorator.

    HANDLERS = {}

    def handles(kind):
        def register(function):
            HANDLERS[kind] = function
            return function
        return register

`HANDLERS` gets the parameter `function`, and so each function that is decorated with `@handles(...)`.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from liftls.db.queries import Database
from liftls.semantic import classes
from liftls.semantic.access_paths import is_class_key
from liftls.semantic.calls import attributes, results, tables
from liftls.semantic.calls.mentions import (
    MOST_FILES_PER_NAME,
    definitions_spelling,
    files_spelling,
    loaded,
    others_with,
)
from liftls.semantic.calls.sites import Actual
from liftls.semantic.calls.values import (
    Class,
    Entry,
    Function,
    Instance,
    Parameter,
    Table,
    Value,
    Values,
    join,
)
from liftls.semantic.inputs import Definition, Symbol, definition, definitions, members
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key, Scope, ScopeKind

if TYPE_CHECKING:
    from liftls.semantic.calls.evaluator import Evaluator

# For each method that adds an item to a container, the position of that item.
_ADDERS = {"append": 0, "appendleft": 0, "add": 0, "insert": 1, "setdefault": 1}


def added_to(ev: Evaluator, variable: Symbol) -> Iterator[Values]:
    """Tables of the entries that are added through a variable. Those of a global may be in any file."""
    db, (path, namespace, name) = ev.db, variable
    holder = definitions(db, Key(path, namespace)) if namespace else None
    is_local = holder is not None and holder.scope.kind is ScopeKind.FUNCTION
    is_global = not is_local and any(how == "assignment" for how, _ in members(db, variable))
    if holder and is_local:
        users = [holder.key, *(_nested_keys(db, holder) if holder.scope.captures(name) else ())]
    else:
        paths = files_spelling(db, path, name) if is_global and not (namespace or name[0] == "_") else [path]
        users = [key for other in paths for key in definitions_spelling(db, other, name)]
        users += [key for _, key in members(db, variable) if key not in users]
    for key in users:
        here = definition(db, key)
        for spelled, container, entry_key, added in additions(here.scope):
            values = ev.of(here, container) if spelled == name else ()
            if any(type(value) is Table and value.variable == variable for value in values):
                actual = added._replace(home=key)
                if is_global and here.scope.params and not actual.star:
                    values = filled(ev, None, ev.of_actual(actual), everywhere=True)
                    yield (Table((Entry(entry_key, values),)),)
                else:
                    yield (Table((Entry(entry_key, actual),)),)


def _nested_keys(db: Database, here: Definition) -> Iterator[Key]:
    for scope in here.scope.nested:
        for _, key in members(
            db, Symbol(here.key.path, here.key.name, scope.node.name.id if scope.node else "")
        ):
            if (inner := definition(db, key)).scope is scope:
                yield key
                yield from _nested_keys(db, inner)


def additions(scope: Scope) -> Iterator[tuple[str, nodes.Expr, object, Actual]]:
    """Each container that is added to: its last name, its expression, the constant key, and the value."""
    for node in scope.nodes:
        if type(node) is nodes.Assign and node.value:
            for target in node.targets:
                if type(target) is nodes.Subscript:
                    yield (
                        _last_name(target.value),
                        target.value,
                        tables.constant_key(target.index),
                        Actual(node.value),
                    )
        elif type(node) is nodes.Call and type(func := node.func) is nodes.Attribute:
            if func.name in _ADDERS and (value := node.argument(_ADDERS[func.name])):
                yield _last_name(func.value), func.value, None, Actual(value)
            elif func.name in ("update", "extend"):
                for arg in node.args:
                    merged = Actual(arg.value, None, "" if arg.keyword else "**")
                    yield _last_name(func.value), func.value, arg.keyword, merged


def _last_name(node: nodes.Expr) -> str:
    return node.id if type(node) is nodes.Name else getattr(node, "name", "")


def filled(ev: Evaluator, here: Definition | None, values: Values, everywhere: bool = False) -> Values:
    """With what is passed for each parameter that has been stored, and so is not one of `here`."""
    stored = [
        value for value in values if type(value) is Parameter and not (here and _is_around(value.key, here))
    ]
    if not stored:
        return values
    everywhere = everywhere or ev.looks_everywhere()
    return join([values, *(ev.shared(_passed_for, value.key, value, everywhere) for value in stored)])


def _is_around(key: Key, here: Definition) -> bool:
    return key.path == here.key.path and f"{here.key.name}.".startswith(f"{key.name}.")


def _passed_for(ev: Evaluator, key: Key, parameter: Parameter, everywhere: bool) -> Iterator[Values]:
    db = ev.db
    for path, name in _searched(db, key, everywhere):
        for user in definitions_spelling(db, path, name):
            here = definition(db, user)
            for callee, actuals in _applications(here, name):
                for passed in _given(ev, here, results.callees(ev, here, callee), actuals, parameter):
                    yield filled(ev, None, passed, everywhere)


def _searched(db: Database, key: Key, everywhere: bool) -> list[tuple[str, str]]:
    """The files in which to look for a function's calls, each with a name that it may have there."""
    names = _spellings(db, key, everywhere)
    if not everywhere:
        return [(key.path, name) for name in names]
    decorating = {name: others_with(db, key.path, [f"@{name}"]) for name in names}
    others = {name: others_with(db, key.path, [f"{name}("]) | decorating[name] for name in names}
    is_method = is_class_key(db, Key(key.path, key.name.partition(".")[0]))
    if is_method and len(set[str]().union(*others.values())) > MOST_FILES_PER_NAME:
        others = decorating
    return [(path, name) for name in names for path in loaded(db, key.path, others[name])]


def _spellings(db: Database, key: Key, everywhere: bool) -> list[str]:
    """The names by which code calls a function, or the function that returns it."""
    while outer := definition(db, key).enclosing:
        key = outer
    owner, _, name = key.name.rpartition(".")
    if name not in ("__init__", "__init_subclass__"):
        return [name]
    cls = Ref(owner, key.path)
    related = [cls, *(classes.subclasses(db, cls) if everywhere else ())]
    return [related_class.name.rpartition(".")[2] for related_class in related]


def _applications(here: Definition, name: str) -> Iterator[tuple[nodes.Expr, tuple[Actual, ...] | None]]:
    """The calls of something of that name or of its result. A decorator has None for its arguments."""
    decorators = here.scope.node.decorators if here.scope.node else ()
    for call in (*here.scope.calls, *decorators):
        if type(call) is nodes.Call and call.args and _last_name(call.func) == name:
            yield call.func, results.actuals_of(call, here.key)
    yield from ((decorator, None) for decorator in decorators if _last_name(decorator) == name)


def entered_by(ev: Evaluator, callee: Value) -> list[Function]:
    """The project's functions that get the arguments of a call."""
    found = attributes.special(ev, Instance(callee.cls), "__init__") if type(callee) is Class else (callee,)
    return [function for function in found if type(function) is Function and isinstance(function.target, Key)]


def _given(
    ev: Evaluator, here: Definition, callees: Values, actuals: tuple[Actual, ...] | None, parameter: Parameter
) -> Iterator[Values]:
    for callee in callees:
        for function in entered_by(ev, callee):
            if function.target == parameter.key:
                passed = results.bound_arguments(ev, function, actuals or (Actual(None),))
                arguments = {
                    formal: join(map(ev.of_actual, given)) if actuals else results.defined(ev, here.key)
                    for formal, given in passed.items()
                    if formal.name == parameter.name
                }
                if arguments:
                    yield results.substituted(ev, (parameter,), arguments)
