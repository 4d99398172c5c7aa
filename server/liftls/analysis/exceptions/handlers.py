"""What stands between a statement and the caller: handlers, context managers and decorators."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import NamedTuple

from liftls.analysis import names, standard, targets
from liftls.analysis.constants import truth
from liftls.analysis.exceptions.classes import ancestry, is_opaque
from liftls.analysis.exceptions.values import classes_of
from liftls.analysis.inputs import Slot, members
from liftls.analysis.library import words
from liftls.analysis.names import Ref
from liftls.analysis.view import View
from liftls.memo import Database, Query
from liftls.model import code
from liftls.model.facts import Key


class Match(IntEnum):
    """Whether something stops an exception. What may well do so counts as a yes, which keeps rules quiet."""

    NO = 0
    UNLIKELY = 1
    YES = 2


class Passage(NamedTuple):
    """A way out, through the `raise` statements of the handlers that pass the exception on."""

    reraises: tuple[code.Raise, ...] = ()
    is_sure: bool = True


def is_caught(view: View, node: code.Node, exception: Ref) -> bool:
    """Whether the function deals with an exception from `node`, and does not just pass it on."""

    def is_last(statement: code.Raise) -> bool:
        parent = view.scope.parents[statement]
        return isinstance(parent, code.Handler) and parent.body[-1] is statement

    return passage(view, node, exception, is_last) is None


def passage(
    view: View, node: code.Node, exception: Ref, may_run: Callable[[code.Raise], bool], is_deep: bool = True
) -> Passage | None:
    """How an exception from `node` gets out of the body, if it does."""
    inner, is_sure = node, True
    for outer in view.scope.ancestors(node):
        if isinstance(outer, code.Lambda):
            return None
        if isinstance(outer, code.Try):
            for handler in outer.handlers if inner in outer.body else ():
                match = catches(view, handler.type, exception)
                if match is Match.YES:
                    for statement in filter(may_run, reraises(view, handler)):
                        if way := passage(view, statement, exception, may_run, is_deep):
                            return Passage((statement, *way.reraises), is_sure and way.is_sure)
                    return None
                is_sure &= match is Match.NO
            if inner not in outer.final and any(isinstance(one, code.Return) for one in outer.final):
                return None
        elif isinstance(outer, code.With) and inner in outer.body:
            match = max(_suppresses(view, item.value, exception, is_deep) for item in outer.items)
            if match is Match.YES:
                return None
            is_sure &= match is Match.NO
        inner = outer
    return Passage((), is_sure)


def catches(view: View, caught: code.Expr | None, exception: Ref) -> Match:
    if caught is None:
        return Match.YES
    bases = ancestry(view.db, exception)

    def match(cls: Ref | None) -> Match:
        if cls is None or ancestry(view.db, cls)[0] in bases:
            return Match.YES
        if cls.path is None and any(map(is_opaque, bases)):
            return Match.YES
        return Match.UNLIKELY if is_opaque(cls) else Match.NO

    return max(map(match, classes_of(view, caught)), default=Match.NO)


def reraised_by(view: View, statement: code.Raise) -> code.Handler | None:
    """The handler whose exception a `raise` passes on."""
    raised = statement.exception
    if isinstance(raised, code.Call) and isinstance(raised.func, code.Attr):
        raised = raised.func.value if raised.name == "with_traceback" else raised
    for outer in view.scope.ancestors(statement):
        if isinstance(outer, code.Handler) and raised is None:
            return outer
        if isinstance(outer, code.Handler) and outer.name and code.dotted(raised) == outer.name:
            binders = [one.node for one in view.scope.bindings[outer.name] if one.node is not outer]
            return None if any(code.contains(outer, one) for one in binders) else outer
    return None


def reraises(view: View, handler: code.Handler) -> Iterator[code.Raise]:
    statements = (node for node in code.walk(handler) if isinstance(node, code.Raise))
    return (one for one in statements if reraised_by(view, one) is handler)


def _suppresses(view: View, manager: code.Expr, exception: Ref, is_deep: bool) -> Match:
    db = view.db
    if isinstance(manager, code.Call):
        called = targets.call_targets(db, view.key).get(manager)
        if manager.name in words("suppressors") or (called and called.name == "contextlib.suppress"):
            return max((catches(view, arg.value, exception) for arg in manager.args), default=Match.NO)
    if not is_deep:
        return Match.NO
    if cls := targets.class_of(view, manager):
        ends = [targets.method(db, cls, name) for name in ("__exit__", "__aexit__")]
        return Match.YES if any(_may_swallow(db, one) for one in ends if one) else Match.NO
    if isinstance(manager, code.Call) and (function := targets.function_of(view, manager)):
        return Match.YES if _stops_at_yield(db, (function, exception)) else Match.NO
    ref = targets.resolve(view, manager)
    return Match.NO if ref and ref.path is None and standard.is_standard(ref.name) else Match.UNLIKELY


@Query
def _may_swallow(db: Database, key: Key) -> bool:
    return any(truth(value) is not False for value in View(db, key).scope.returned)


@Query
def _stops_at_yield(db: Database, wanted: tuple[Key, Ref]) -> bool:
    view = View(db, wanted[0])
    yields = [node for node in view.scope.nodes if type(node) is code.Yield]
    return any(passage(view, one, wanted[1], lambda _: True, is_deep=False) is None for one in yields)


def stopped_by_decorator(view: View, exception: Ref) -> Match:
    worst = Match.NO
    for decorator in view.scope.node.decorators if view.scope.node else ():
        if names.decorator_name(decorator) not in words("inert-decorators"):
            ref = targets.resolve(view, decorator.func if isinstance(decorator, code.Call) else decorator)
            stops = ref and ref.path and _wrapper_stops(view.db, (Key(ref.path, ref.name), exception))
            worst = max(worst, Match.YES if stops else Match.UNLIKELY)
    return worst


@Query
def _wrapper_stops(db: Database, wanted: tuple[Key, Ref]) -> bool:
    """Whether a function inside a decorator catches what a call of one of its parameters raises."""
    key, exception = wanted
    namespace, _, name = key.name.rpartition(".")
    if not any(one == ("definition", key) for one in members(db, Slot(key.path, namespace, name))):
        return False
    view = View(db, key)
    for call in view.scope.calls if view.definition.enclosing else ():
        binder = names.binder_of(db, view.definition, code.dotted(call.func) or "")
        is_wrapped = binder and any(one.name == call.name for one in binder.scope.params)
        if is_wrapped and passage(view, call, exception, lambda _: True, is_deep=False) is None:
            return True
    inner = (one.node.name.id for one in view.scope.nested if one.node)
    return any(_wrapper_stops(db, (Key(key.path, f"{key.name}.{one}"), exception)) for one in inner)
