"""Which of the project's functions a piece of code runs, in whichever file they are."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from liftls.analysis import modules, names
from liftls.analysis.inputs import MOST_FILES_SEARCHED, Slot, definitions, files_with, is_loaded, keys
from liftls.analysis.names import CALL, Chain, Ref
from liftls.analysis.view import View, property_behind
from liftls.memo import Database, Query
from liftls.model import code
from liftls.model.facts import Key, ScopeKind

# Functions may return each other's results in a circle.
_MOST_RESULTS = 4
_ITEM_METHODS = {"": "__getitem__", "setter": "__setitem__", "deleter": "__delitem__"}


class Run(NamedTuple):
    """`node` is a call, a subscript, a property or a `with` item, which works on `holder`."""

    node: code.Node
    callee: Key
    holder: code.Expr | None = None
    # The holder's class, or the one that a constructor makes.
    cls: Ref | None = None


def resolve(view: View, node: code.Expr) -> Ref | None:
    """A wide resolution that also sees through the results of functions and properties."""
    chain = names.chain_of(view.db, view.definition, node)
    return chain and _follow(view.db, chain)


@Query
def _follow(db: Database, chain: Chain) -> Ref | None:
    return _stepwise(db, chain, _MOST_RESULTS)


def _stepwise(db: Database, chain: Chain, depth: int) -> Ref | None:
    first = int(chain.root == "super")
    ref = names.follow_wide(db, chain._replace(steps=chain.steps[:first]))
    for step in chain.steps[first:]:
        ref = ref and _value(db, ref, depth)
        ref = ref and names.attribute_of(db, (ref, step))
    return ref


def _value(db: Database, ref: Ref, depth: int) -> Ref | None:
    """What a function's result or a property stands for. Anything else is itself."""
    if ref.path is None or not ref.name:
        return ref
    is_result = ref.name.endswith(CALL)
    key = _function(db, Ref(ref.name.removesuffix(CALL), ref.path)) if is_result else property_behind(db, ref)
    if key is None:
        return ref
    ends = (_stepwise(db, chain, depth - 1) for chain in (names.result_chains(db, key) if depth else ()))
    found = [value for one in ends if one and (value := _value(db, one, depth - 1))]
    return min(found, key=lambda one: one.path is None, default=None)


@Query
def _function(db: Database, ref: Ref) -> Key | None:
    found = definitions(db, Key(ref.path, ref.name)) if ref.path else None
    is_function = found and found.scope.kind is ScopeKind.FUNCTION and not property_behind(db, ref)
    return found.key if found and is_function else None


def class_of(view: View, node: code.Expr) -> Ref | None:
    """The project's class of which an expression is an instance."""
    ref = resolve(view, node)
    ref = ref and _value(view.db, ref, _MOST_RESULTS)
    cls = Ref(ref.name.removesuffix(CALL), ref.path) if ref and ref.name.endswith(CALL) else None
    return cls if cls and names.is_class(view.db, cls) else None


def method(db: Database, cls: Ref, name: str) -> Key | None:
    ref = names.attribute_of(db, (cls, name))
    return ref and _function(db, ref)


@Query
def call_targets(db: Database, key: Key) -> Mapping[code.Call, Ref | None]:
    view = View(db, key)
    return {call: resolve(view, call.func) for call in view.scope.calls}


def function_of(view: View, call: code.Call) -> Key | None:
    """The function that a call runs; for a class, its `__init__`."""
    return function_for(view.db, call_targets(view.db, view.key).get(call))


def function_for(db: Database, ref: Ref | None) -> Key | None:
    """The function that runs when something is called."""
    if ref is None or ref.path is None:
        return None
    return method(db, ref, "__init__") if names.is_class(db, ref) else _function(db, ref)


def methods_named(view: View, call: code.Call) -> tuple[Key, ...]:
    """The methods in this file and the nearest others that a call on an unknown object may run."""
    return () if view.called(call) else _methods_named(view.db, (view.key.path, call.name))


@Query
def _methods_named(db: Database, wanted: tuple[str, str]) -> tuple[Key, ...]:
    own, name = wanted
    paths = (own, *files_with(db, (own, f"{name}("))[:MOST_FILES_SEARCHED])
    found = (key for path in paths if is_loaded(db, path) for key in keys(db, path))
    return tuple(
        key for key in found if key.name.endswith(f".{name}") and _function(db, Ref(key.name, key.path))
    )


@Query
def runs(db: Database, key: Key) -> tuple[Run, ...]:
    view = View(db, key)
    classes: dict[object, Ref | None] = {}

    def class_once(node: code.Expr) -> Ref | None:
        spelling = code.dotted(node) or node
        if spelling not in classes:
            classes[spelling] = class_of(view, node)
        return classes[spelling]

    found: list[Run] = []
    for node in view.scope.nodes:
        if type(node) is code.Call:
            holder = node.func.value if isinstance(node.func, code.Attr) else None
            found += _called(view, node, holder, class_once(holder) if holder else None)
        elif type(node) is code.Attr and (cls := class_once(node.value)):
            found += [Run(node, one, node.value, cls) for one in accessors(view, node, cls)]
        elif type(node) is code.Index and (cls := class_once(node.value)) and not _is_tested(view, node):
            name = _ITEM_METHODS[_accesses(view, node)[0]]
            found += [Run(node, one, node.value, cls) for one in [method(db, cls, name)] if one]
        elif type(node) is code.WithItem and (cls := class_once(node.value)):
            name = "__aenter__" if getattr(view.scope.parents[node], "is_async", False) else "__enter__"
            found += [Run(node, one, node.value, cls) for one in [method(db, cls, name)] if one]
    return tuple(found)


def _called(view: View, call: code.Call, holder: code.Expr | None, cls: Ref | None) -> Iterator[Run]:
    db, ref = view.db, call_targets(view.db, view.key)[call]
    if ref is None or ref.path is None:
        return
    if names.is_class(db, ref):
        starter = method(db, ref, "__init__") or method(db, ref, "__post_init__")
        yield from (Run(call, one, None, ref) for one in (method(db, ref, "__new__"), starter) if one)
    elif callee := _function(db, ref):
        yield Run(call, callee, holder, cls)
    elif (cls := class_of(view, call.func)) and (callee := method(db, cls, "__call__")):
        yield Run(call, callee, call.func, cls)


def accessors(view: View, node: code.Attr, cls: Ref) -> list[Key]:
    """The getter, setter or deleter that the use of an attribute runs, if it is a property."""
    ref = names.attribute_of(view.db, (cls, node.name))
    getter = property_behind(view.db, ref) if ref and ref.path else None
    if getter is None:
        return []
    variants = _accesses(view, node)
    return [key for one in variants if definitions(view.db, key := getter._replace(variant=one))]


def _accesses(view: View, node: code.Expr) -> list[str]:
    """Whether an attribute or an item is read, set or deleted, as the variants of a property."""
    match view.scope.parents[node]:
        case code.Assign(targets=assigned) if node in assigned:
            return ["setter"]
        case code.AugAssign(target=target) if target is node:
            return ["", "setter"]
        case code.Delete():
            return ["deleter"]
    return [""]


def _is_tested(view: View, item: code.Index) -> bool:
    """Whether the function asks if a container has something, or goes through what it has."""
    for node in view.scope.nodes:
        if isinstance(node, code.Compare) and node.ops[-1] in ("in", "not in"):
            container = node.operands[-1]
        elif isinstance(node, code.For | code.Loop):
            container = node.iter
        else:
            continue
        if view.text(item.value) in map(code.dotted, code.walk(container)):
            return True
    return False


def passed(view: View, run: Run) -> dict[str, code.Expr]:
    """What the callee plainly gets for each named parameter, its `self` included."""
    receiver, first = _leading(view.db, run.callee)
    found = view.arguments(run.node, run.callee) if isinstance(run.node, code.Call) else {}
    statement = view.scope.parents.get(run.node)
    if run.callee.variant == "setter" and isinstance(statement, code.Assign) and statement.value and first:
        found[first] = statement.value
    if isinstance(run.node, code.Index) and first and not isinstance(run.node.index, code.Slice):
        found[first] = run.node.index
    if receiver and run.holder and receiver not in found:
        is_super = isinstance(run.holder, code.Call) and run.holder.name == "super"
        found[receiver] = code.Name(0, 0, view.receiver.name) if is_super and view.receiver else run.holder
    return found


@Query
def _leading(db: Database, key: Key) -> tuple[str, str]:
    """The names of a function's `self` and of its first other parameter."""
    view = View(db, key)
    return view.receiver.name if view.receiver else "", view.params[0].name if view.params else ""


@Query
def has_unread_star(db: Database, path: str) -> bool:
    """Whether an `import *` from outside the project may give any name another meaning."""
    bindings = (one.node for _, found in names.slot_bindings(db, Slot(path, "", "*")) for one in found)
    starred = [one.module for one in bindings if isinstance(one, code.Alias)]
    return any(modules.imported(db, (path, module)) is None for module in starred)
