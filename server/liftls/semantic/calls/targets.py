"""Which of the project's functions a piece of code runs, in whichever file they are."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from liftls.db.queries import Database, Query
from liftls.semantic import modules, symbols
from liftls.semantic.context import FunctionContext, property_behind
from liftls.semantic.inputs import MOST_FILES_SEARCHED, Symbol, definitions, files_with, is_loaded, keys
from liftls.semantic.symbols import CALL, AccessPath, Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key, ScopeKind

# Functions may return each other's results in a circle.
_MOST_RESULTS = 4
_ITEM_METHODS = {"": "__getitem__", "setter": "__setitem__", "deleter": "__delitem__"}


class CallSite(NamedTuple):
    """`node` is a call, a subscript, a property or a `with` item, which works on `holder`."""

    node: nodes.Node
    callee: Key
    holder: nodes.Expr | None = None
    # The holder's class, or the one that a constructor makes.
    cls: Ref | None = None


def resolve(ctx: FunctionContext, node: nodes.Expr) -> Ref | None:
    """A wide resolution that also sees through the results of functions and properties."""
    chain = symbols.chain_of(ctx.db, ctx.definition, node)
    return chain and _follow(ctx.db, chain)


@Query
def _follow(db: Database, chain: AccessPath) -> Ref | None:
    return _stepwise(db, chain, _MOST_RESULTS)


def _stepwise(db: Database, chain: AccessPath, depth: int) -> Ref | None:
    first = int(chain.root == "super")
    ref = symbols.follow_wide(db, chain._replace(steps=chain.steps[:first]))
    for step in chain.steps[first:]:
        ref = ref and _value(db, ref, depth)
        ref = ref and symbols.attribute_of(db, (ref, step))
    return ref


def _value(db: Database, ref: Ref, depth: int) -> Ref | None:
    """What a function's result or a property stands for. Anything else is itself."""
    if ref.path is None or not ref.name:
        return ref
    is_result = ref.name.endswith(CALL)
    key = _function(db, Ref(ref.name.removesuffix(CALL), ref.path)) if is_result else property_behind(db, ref)
    if key is None:
        return ref
    ends = (_stepwise(db, chain, depth - 1) for chain in (symbols.result_chains(db, key) if depth else ()))
    found = [value for one in ends if one and (value := _value(db, one, depth - 1))]
    return min(found, key=lambda one: one.path is None, default=None)


@Query
def _function(db: Database, ref: Ref) -> Key | None:
    found = definitions(db, Key(ref.path, ref.name)) if ref.path else None
    is_function = found and found.scope.kind is ScopeKind.FUNCTION and not property_behind(db, ref)
    return found.key if found and is_function else None


def class_of(ctx: FunctionContext, node: nodes.Expr) -> Ref | None:
    """The project's class of which an expression is an instance."""
    ref = resolve(ctx, node)
    ref = ref and _value(ctx.db, ref, _MOST_RESULTS)
    cls = Ref(ref.name.removesuffix(CALL), ref.path) if ref and ref.name.endswith(CALL) else None
    return cls if cls and symbols.is_class(ctx.db, cls) else None


def method(db: Database, cls: Ref, name: str) -> Key | None:
    ref = symbols.attribute_of(db, (cls, name))
    return ref and _function(db, ref)


@Query
def call_targets(db: Database, key: Key) -> Mapping[nodes.Call, Ref | None]:
    ctx = FunctionContext(db, key)
    return {call: resolve(ctx, call.func) for call in ctx.scope.calls}


def function_of(ctx: FunctionContext, call: nodes.Call) -> Key | None:
    """The function that a call runs; for a class, its `__init__`."""
    return function_for(ctx.db, call_targets(ctx.db, ctx.key).get(call))


def function_for(db: Database, ref: Ref | None) -> Key | None:
    """The function that runs when something is called."""
    if ref is None or ref.path is None:
        return None
    return method(db, ref, "__init__") if symbols.is_class(db, ref) else _function(db, ref)


def methods_named(ctx: FunctionContext, call: nodes.Call) -> tuple[Key, ...]:
    """The methods in this file and the nearest others that a call on an unknown object may run."""
    return () if ctx.called(call) else _methods_named(ctx.db, (ctx.key.path, call.name))


@Query
def _methods_named(db: Database, wanted: tuple[str, str]) -> tuple[Key, ...]:
    own, name = wanted
    paths = (own, *files_with(db, (own, f"{name}("))[:MOST_FILES_SEARCHED])
    found = (key for path in paths if is_loaded(db, path) for key in keys(db, path))
    return tuple(
        key for key in found if key.name.endswith(f".{name}") and _function(db, Ref(key.name, key.path))
    )


@Query
def runs(db: Database, key: Key) -> tuple[CallSite, ...]:
    ctx = FunctionContext(db, key)
    classes: dict[object, Ref | None] = {}

    def class_once(node: nodes.Expr) -> Ref | None:
        spelling = nodes.dotted(node) or node
        if spelling not in classes:
            classes[spelling] = class_of(ctx, node)
        return classes[spelling]

    found: list[CallSite] = []
    for node in ctx.scope.nodes:
        if type(node) is nodes.Call:
            holder = node.func.value if isinstance(node.func, nodes.Attribute) else None
            found += _called(ctx, node, holder, class_once(holder) if holder else None)
        elif type(node) is nodes.Attribute and (cls := class_once(node.value)):
            found += [CallSite(node, one, node.value, cls) for one in accessors(ctx, node, cls)]
        elif type(node) is nodes.Subscript and (cls := class_once(node.value)) and not _is_tested(ctx, node):
            name = _ITEM_METHODS[_accesses(ctx, node)[0]]
            found += [CallSite(node, one, node.value, cls) for one in [method(db, cls, name)] if one]
        elif type(node) is nodes.WithItem and (cls := class_once(node.value)):
            name = "__aenter__" if getattr(ctx.scope.parents[node], "is_async", False) else "__enter__"
            found += [CallSite(node, one, node.value, cls) for one in [method(db, cls, name)] if one]
    return tuple(found)


def _called(
    ctx: FunctionContext, call: nodes.Call, holder: nodes.Expr | None, cls: Ref | None
) -> Iterator[CallSite]:
    db, ref = ctx.db, call_targets(ctx.db, ctx.key)[call]
    if ref is None or ref.path is None:
        return
    if symbols.is_class(db, ref):
        starter = method(db, ref, "__init__") or method(db, ref, "__post_init__")
        yield from (CallSite(call, one, None, ref) for one in (method(db, ref, "__new__"), starter) if one)
    elif callee := _function(db, ref):
        yield CallSite(call, callee, holder, cls)
    elif (cls := class_of(ctx, call.func)) and (callee := method(db, cls, "__call__")):
        yield CallSite(call, callee, call.func, cls)


def accessors(ctx: FunctionContext, node: nodes.Attribute, cls: Ref) -> list[Key]:
    """The getter, setter or deleter that the use of an attribute runs, if it is a property."""
    ref = symbols.attribute_of(ctx.db, (cls, node.name))
    getter = property_behind(ctx.db, ref) if ref and ref.path else None
    if getter is None:
        return []
    variants = _accesses(ctx, node)
    return [key for one in variants if definitions(ctx.db, key := getter._replace(variant=one))]


def _accesses(ctx: FunctionContext, node: nodes.Expr) -> list[str]:
    """Whether an attribute or an item is read, set or deleted, as the variants of a property."""
    match ctx.scope.parents[node]:
        case nodes.Assign(targets=assigned) if node in assigned:
            return ["setter"]
        case nodes.AugAssign(target=target) if target is node:
            return ["", "setter"]
        case nodes.Delete():
            return ["deleter"]
    return [""]


def _is_tested(ctx: FunctionContext, item: nodes.Subscript) -> bool:
    """Whether the function asks if a container has something, or goes through what it has."""
    for node in ctx.scope.nodes:
        if isinstance(node, nodes.Compare) and node.ops[-1] in ("in", "not in"):
            container = node.operands[-1]
        elif isinstance(node, nodes.For | nodes.Loop):
            container = node.iter
        else:
            continue
        if ctx.text(item.value) in map(nodes.dotted, nodes.walk(container)):
            return True
    return False


def passed(ctx: FunctionContext, run: CallSite) -> dict[str, nodes.Expr]:
    """What the callee plainly gets for each named parameter, its `self` included."""
    receiver, first = _leading(ctx.db, run.callee)
    found = ctx.arguments(run.node, run.callee) if isinstance(run.node, nodes.Call) else {}
    statement = ctx.scope.parents.get(run.node)
    if run.callee.variant == "setter" and isinstance(statement, nodes.Assign) and statement.value and first:
        found[first] = statement.value
    if isinstance(run.node, nodes.Subscript) and first and not isinstance(run.node.index, nodes.Slice):
        found[first] = run.node.index
    if receiver and run.holder and receiver not in found:
        is_super = isinstance(run.holder, nodes.Call) and run.holder.name == "super"
        found[receiver] = nodes.Name(0, 0, ctx.receiver.name) if is_super and ctx.receiver else run.holder
    return found


@Query
def _leading(db: Database, key: Key) -> tuple[str, str]:
    """The names of a function's `self` and of its first other parameter."""
    ctx = FunctionContext(db, key)
    return ctx.receiver.name if ctx.receiver else "", ctx.params[0].name if ctx.params else ""


@Query
def has_unread_star(db: Database, path: str) -> bool:
    """Whether an `import *` from outside the project may give any name another meaning."""
    bindings = (one.node for _, found in symbols.slot_bindings(db, Symbol(path, "", "*")) for one in found)
    starred = [one.module for one in bindings if isinstance(one, nodes.Alias)]
    return any(modules.imported(db, (path, module)) is None for module in starred)
