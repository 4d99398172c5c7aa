"""Which exceptions escape a function: its own and those of its callees, less what handlers catch."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Iterator
from typing import NamedTuple

from liftls.analysis import names
from liftls.analysis.calls import Summarised, is_recursive
from liftls.analysis.constants import UNKNOWN, evaluate, truth
from liftls.analysis.names import Ref
from liftls.analysis.view import View
from liftls.memo import Database, Query
from liftls.model import code
from liftls.model.facts import Key

_CATCH_ALL = ("builtins.Exception", "builtins.BaseException")


# The constants that a call passes, or leaves to defaults, by parameter.
Given = tuple[tuple[str, object], ...]


class Escape(NamedTuple):
    """`node` is a `raise` statement, or a call of the function `via` with the constants `given`."""

    exception: Ref
    node: code.Node
    via: Key | None = None
    given: Given = ()


class _Raises(NamedTuple):
    exceptions: frozenset[Ref] = frozenset()
    # The body of a generator or a coroutine does not run at the call.
    is_lazy: bool = False


class Escapes(NamedTuple):
    found: tuple[Escape, ...]
    is_lazy: bool


def spelled(exception: Ref) -> str:
    """An exception's name for a docstring."""
    return exception.name.removeprefix("builtins.").lstrip(".")


def ancestry(db: Database, exception: Ref) -> list[Ref]:
    """An exception's class and its known bases."""
    found = list(names.lineage(db, exception))
    for ref in list(found):
        cls = (
            getattr(builtins, ref.name.removeprefix("builtins."), None)
            if ref.name.startswith("builtins.")
            else None
        )
        if isinstance(cls, type):
            found += [Ref(f"builtins.{base.__name__}") for base in cls.__mro__[:-1]]
    return found


def is_caught(view: View, node: code.Node, exception: Ref) -> bool:
    """Whether a handler or `suppress` around `node` stops the exception for good."""
    inner = node
    for outer in view.scope.ancestors(node):
        if isinstance(outer, code.Lambda):
            return True
        if isinstance(outer, code.Try):
            handler = next((h for h in outer.handlers if _catches(view, h.type, exception)), None)
            if inner in outer.body and handler and not _always_reraises(view, handler):
                return True
            if inner not in outer.final and any(isinstance(one, code.Return) for one in outer.final):
                return True
        elif isinstance(outer, code.With) and inner in outer.body:
            for call in (item.value for item in outer.items if isinstance(item.value, code.Call)):
                if call.name in ("suppress", "raises", "assertRaises") and any(
                    _catches(view, arg.value, exception) for arg in call.args
                ):
                    return True
        inner = outer
    return False


def _catches(view: View, caught: code.Expr | None, exception: Ref) -> bool:
    """Where the class hierarchy is not known, the answer is yes, which keeps the rule quiet."""
    if caught is None:
        return True
    if isinstance(caught, code.Display):
        return any(_catches(view, item, exception) for item in caught.items)
    handler = view.resolve(caught)
    if handler is None:
        return True
    bases = ancestry(view.db, exception)
    if set(ancestry(view.db, handler)) <= set(bases):
        return True
    if handler.path is not None:
        return False
    return any(base.path is None and not base.name.startswith("builtins.") for base in bases)


def _reraises(view: View, statement: code.Raise) -> code.Handler | None:
    """The handler whose exception a `raise` passes on."""
    handler = next((node for node in view.scope.ancestors(statement) if isinstance(node, code.Handler)), None)
    raised = statement.exception
    return (
        handler
        if handler and (raised is None or (handler.name and code.dotted(raised) == handler.name))
        else None
    )


def _always_reraises(view: View, handler: code.Handler) -> bool:
    last = handler.body[-1]
    return isinstance(last, code.Raise) and _reraises(view, last) is handler


def _raised(view: View, statement: code.Raise) -> Iterator[Ref]:
    if handler := _reraises(view, statement):
        refs = [view.resolve(one) for one in code.items_of(handler.type)] if handler.type else []
        yield from (ref for ref in refs if ref and ref.name not in _CATCH_ALL and _is_exception(view.db, ref))
        return
    raised = statement.exception
    while (
        isinstance(raised, code.Call)
        and raised.name == "with_traceback"
        and isinstance(raised.func, code.Attr)
    ):
        raised = raised.func.value
    ref = view.resolve(raised) if raised else None
    if ref is None:
        return
    ref = Ref(ref.name.removesuffix(names.CALL), ref.path)
    if _is_exception(view.db, ref):
        yield ref
    elif isinstance(raised, code.Call) and (factory := view.callee(raised)):
        maker = View(view.db, factory)
        made = (maker.resolve(value.func) for value in maker.scope.returned if isinstance(value, code.Call))
        yield from (ref for ref in made if ref and _is_exception(view.db, ref))


def _is_exception(db: Database, ref: Ref) -> bool:
    if ref.path is not None:
        return names.is_class(db, ref)
    last = ref.name.rpartition(".")[2]
    return names.CALL not in ref.name and not last.isupper() and (last[:1].isupper() or last == "error")


def _runs_now(view: View, call: code.Call) -> bool:
    """Whether the generator or coroutine that a call makes is driven on the spot."""
    parent = view.scope.parents.get(call)
    if isinstance(parent, code.Arg) and isinstance(outer := view.scope.parents[parent], code.Call):
        return outer.name in ("list", "tuple", "set", "sorted", "sum", "join", "run")
    delegates = isinstance(parent, code.Yield) and parent.delegates
    return delegates or isinstance(parent, code.Await | code.For | code.WithItem)


def _is_dead(view: View, node: code.Node, known: dict[str, object]) -> bool:
    """Whether the function's constant arguments keep `node` from running."""

    def holds(test: code.Expr) -> bool | None:
        return truth(test, lambda name: known.get(code.dotted(name) or "", UNKNOWN))

    scope, inner = view.scope, node
    for outer in (*scope.ancestors(node), None):
        if isinstance(inner, code.Stmt):
            for earlier in scope.block_of(inner):
                leaves = isinstance(earlier, code.If) and isinstance(
                    earlier.body[-1], code.Return | code.Raise
                )
                if (
                    isinstance(earlier, code.If)
                    and leaves
                    and earlier.end <= inner.start
                    and holds(earlier.test)
                ):
                    return True
        if (
            isinstance(outer, code.If)
            and inner is not outer.test
            and holds(outer.test) == (inner in outer.orelse)
        ):
            return True
        inner = outer or inner
    return False


def _given(view: View, call: code.Call, callee: Key, known: dict[str, object]) -> Given:
    if is_recursive(view.db, callee):
        return ()
    passed = view.arguments(call, callee)
    is_spelled_out = not any(arg.star for arg in call.args)
    given = []
    for name, (_, default) in _steady_parameters(view.db, callee).items():
        node = passed.get(name)
        if name.startswith("**"):
            is_empty = is_spelled_out and all(arg.keyword in (None, *passed) for arg in call.args)
            value = () if is_empty else UNKNOWN
        elif node is None:
            value = default if is_spelled_out else UNKNOWN
        else:
            value = known.get(node.id, UNKNOWN) if isinstance(node, code.Name) else evaluate(node)
        if value is not UNKNOWN:
            given.append((name.lstrip("*"), value))
    return tuple(given)


@Query
def _steady_parameters(db: Database, key: Key) -> dict[str, tuple[str, object]]:
    """The parameters that keep their value, with each default; its text tells 1 from True."""
    view = View(db, key)
    steady = [one for one in view.params if one.stars != "*" and len(view.scope.bindings[one.name]) == 1]
    steady = [one for one in steady if not _is_mutated(view, one.name)]
    defaults = {
        one.stars + one.name: evaluate(one.default, view.constant) if one.default else UNKNOWN
        for one in steady
    }
    return {name: (repr(value), value) for name, value in defaults.items()}


def _is_mutated(view: View, name: str) -> bool:
    parents = view.scope.parents
    return any(
        getattr(parents[use], "name", "") in ("append", "extend", "add", "update", "setdefault", "insert")
        or parents[use] in getattr(parents.get(parents[use]), "targets", ())
        for use in view.scope.uses.get(name, ())
    )


def _analyse(view: View, summary_of: Callable[[Key], _Raises], given: Given = ()) -> Escapes:
    scope, known = view.scope, dict(given)
    is_lazy = scope.is_generator or (isinstance(scope.node, code.FunctionDef) and scope.node.is_async)
    found: list[Escape] = []
    for node in () if scope.is_placeholder else scope.nodes:
        if type(node) is code.Raise:
            found += [Escape(exception, node) for exception in _raised(view, node)]
        elif type(node) is code.Call and (callee := view.callee(node)):
            summary = summary_of(callee)
            if summary.exceptions and (not summary.is_lazy or _runs_now(view, node)):
                constants = _given(view, node, callee, known)
                possible = _raises_given(view.db, (callee, constants)) if constants else summary
                ordered = sorted(possible.exceptions, key=lambda ref: ref.name)
                found += [Escape(one, node, callee, constants) for one in ordered]
    live = [one for one in found if not (known and _is_dead(view, one.node, known))]
    return Escapes(tuple(one for one in live if not is_caught(view, one.node, one.exception)), is_lazy)


def _digest(escapes: Escapes) -> _Raises:
    return _Raises(frozenset(one.exception for one in escapes.found), escapes.is_lazy)


_ESCAPES = Summarised(_analyse, _digest, _Raises())


@Query
def _escapes_given(db: Database, call: tuple[Key, Given]) -> Escapes:
    return _analyse(View(db, call[0]), lambda callee: _ESCAPES.summary(db, callee), call[1])


@Query
def _raises_given(db: Database, call: tuple[Key, Given]) -> _Raises:
    return _digest(_escapes_given(db, call))


def escapes(view: View, given: Given = ()) -> dict[Ref, list[Escape]]:
    """The ways in which each exception escapes; the function's own `raise` statements come first."""
    result = _escapes_given(view.db, (view.key, given)) if given else _ESCAPES.detail(view.db, view.key)
    grouped: dict[Ref, list[Escape]] = {}
    for escape in sorted(result.found, key=lambda one: one.via is not None):
        grouped.setdefault(escape.exception, []).append(escape)
    return grouped
