"""What stands between a statement and the caller: handlers, context managers and decorators."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import NamedTuple

from liftls.analyses.exceptions.classes import ancestry, is_opaque
from liftls.analyses.exceptions.values import classes_of
from liftls.db.queries import Database, Query
from liftls.models.library import words
from liftls.semantic import stdlib, symbols
from liftls.semantic.calls import targets
from liftls.semantic.constants import truth
from liftls.semantic.context import FunctionContext
from liftls.semantic.inputs import Symbol, members
from liftls.semantic.symbols import Ref
from liftls.syntax import nodes
from liftls.syntax.facts import Key


class Match(IntEnum):
    """Whether something stops an exception. What may well do so counts as a yes, which keeps rules quiet."""

    NO = 0
    UNLIKELY = 1
    YES = 2


class Passage(NamedTuple):
    """A way out, through the `raise` statements of the handlers that pass the exception on."""

    reraises: tuple[nodes.Raise, ...] = ()
    is_sure: bool = True


def is_caught(ctx: FunctionContext, node: nodes.Node, exception: Ref) -> bool:
    """Whether the function deals with an exception from `node`, and does not just pass it on."""

    def is_last(statement: nodes.Raise) -> bool:
        parent = ctx.scope.parents[statement]
        return isinstance(parent, nodes.ExceptHandler) and parent.body[-1] is statement

    return passage(ctx, node, exception, is_last) is None


def passage(
    ctx: FunctionContext,
    node: nodes.Node,
    exception: Ref,
    may_run: Callable[[nodes.Raise], bool],
    is_deep: bool = True,
) -> Passage | None:
    """How an exception from `node` gets out of the body, if it does."""
    inner, is_sure = node, True
    for outer in ctx.scope.ancestors(node):
        if isinstance(outer, nodes.Lambda):
            return None
        if isinstance(outer, nodes.Try):
            for handler in outer.handlers if inner in outer.body else ():
                match = catches(ctx, handler.type, exception)
                if match is Match.YES:
                    for statement in filter(may_run, reraises(ctx, handler)):
                        if way := passage(ctx, statement, exception, may_run, is_deep):
                            return Passage((statement, *way.reraises), is_sure and way.is_sure)
                    return None
                is_sure &= match is Match.NO
            if inner not in outer.final and any(isinstance(one, nodes.Return) for one in outer.final):
                return None
        elif isinstance(outer, nodes.With) and inner in outer.body:
            match = max(_suppresses(ctx, item.value, exception, is_deep) for item in outer.items)
            if match is Match.YES:
                return None
            is_sure &= match is Match.NO
        inner = outer
    return Passage((), is_sure)


def catches(ctx: FunctionContext, caught: nodes.Expr | None, exception: Ref) -> Match:
    if caught is None:
        return Match.YES
    bases = ancestry(ctx.db, exception)

    def match(cls: Ref | None) -> Match:
        if cls is None or ancestry(ctx.db, cls)[0] in bases:
            return Match.YES
        if cls.path is None and any(map(is_opaque, bases)):
            return Match.YES
        return Match.UNLIKELY if is_opaque(cls) else Match.NO

    return max(map(match, classes_of(ctx, caught)), default=Match.NO)


def reraised_by(ctx: FunctionContext, statement: nodes.Raise) -> nodes.ExceptHandler | None:
    """The handler whose exception a `raise` passes on."""
    raised = statement.exception
    if isinstance(raised, nodes.Call) and isinstance(raised.func, nodes.Attribute):
        raised = raised.func.value if raised.name == "with_traceback" else raised
    for outer in ctx.scope.ancestors(statement):
        if isinstance(outer, nodes.ExceptHandler) and raised is None:
            return outer
        if isinstance(outer, nodes.ExceptHandler) and outer.name and nodes.dotted(raised) == outer.name:
            binders = [one.node for one in ctx.scope.bindings[outer.name] if one.node is not outer]
            return None if any(nodes.contains(outer, one) for one in binders) else outer
    return None


def reraises(ctx: FunctionContext, handler: nodes.ExceptHandler) -> Iterator[nodes.Raise]:
    statements = (node for node in nodes.walk(handler) if isinstance(node, nodes.Raise))
    return (one for one in statements if reraised_by(ctx, one) is handler)


def _suppresses(ctx: FunctionContext, manager: nodes.Expr, exception: Ref, is_deep: bool) -> Match:
    db = ctx.db
    if isinstance(manager, nodes.Call):
        called = targets.call_targets(db, ctx.key).get(manager)
        if manager.name in words("suppressors") or (called and called.name == "contextlib.suppress"):
            return max((catches(ctx, arg.value, exception) for arg in manager.args), default=Match.NO)
    if not is_deep:
        return Match.NO
    if cls := targets.class_of(ctx, manager):
        ends = [targets.method(db, cls, name) for name in ("__exit__", "__aexit__")]
        return Match.YES if any(_may_swallow(db, one) for one in ends if one) else Match.NO
    if isinstance(manager, nodes.Call) and (function := targets.function_of(ctx, manager)):
        return Match.YES if _stops_at_yield(db, (function, exception)) else Match.NO
    ref = targets.resolve(ctx, manager)
    return Match.NO if ref and ref.path is None and stdlib.is_standard(ref.name) else Match.UNLIKELY


@Query
def _may_swallow(db: Database, key: Key) -> bool:
    return any(truth(value) is not False for value in FunctionContext(db, key).scope.returned)


@Query
def _stops_at_yield(db: Database, wanted: tuple[Key, Ref]) -> bool:
    ctx = FunctionContext(db, wanted[0])
    yields = [node for node in ctx.scope.nodes if type(node) is nodes.Yield]
    return any(passage(ctx, one, wanted[1], lambda _: True, is_deep=False) is None for one in yields)


def stopped_by_decorator(ctx: FunctionContext, exception: Ref) -> Match:
    worst = Match.NO
    for decorator in ctx.scope.node.decorators if ctx.scope.node else ():
        if symbols.decorator_name(decorator) not in words("inert-decorators"):
            ref = targets.resolve(ctx, decorator.func if isinstance(decorator, nodes.Call) else decorator)
            stops = ref and ref.path and _wrapper_stops(ctx.db, (Key(ref.path, ref.name), exception))
            worst = max(worst, Match.YES if stops else Match.UNLIKELY)
    return worst


@Query
def _wrapper_stops(db: Database, wanted: tuple[Key, Ref]) -> bool:
    """Whether a function inside a decorator catches what a call of one of its parameters raises."""
    key, exception = wanted
    namespace, _, name = key.name.rpartition(".")
    if not any(one == ("definition", key) for one in members(db, Symbol(key.path, namespace, name))):
        return False
    ctx = FunctionContext(db, key)
    for call in ctx.scope.calls if ctx.definition.enclosing else ():
        binder = symbols.binder_of(db, ctx.definition, nodes.dotted(call.func) or "")
        is_wrapped = binder and any(one.name == call.name for one in binder.scope.params)
        if is_wrapped and passage(ctx, call, exception, lambda _: True, is_deep=False) is None:
            return True
    inner = (one.node.name.id for one in ctx.scope.nested if one.node)
    return any(_wrapper_stops(db, (Key(key.path, f"{key.name}.{one}"), exception)) for one in inner)
