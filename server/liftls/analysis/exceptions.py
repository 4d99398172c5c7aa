"""Which exceptions escape a function: its own and those of its callees, less what handlers catch."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Iterator
from typing import NamedTuple

from liftls.analysis import names
from liftls.analysis.calls import Summarised
from liftls.analysis.names import Ref
from liftls.analysis.view import View
from liftls.memo import Database
from liftls.model import code
from liftls.model.facts import Key
from liftls.model.hole import Evidence

_CATCH_ALL = ("builtins.Exception", "builtins.BaseException")


class Escape(NamedTuple):
    """`node` is a `raise` statement, or a call of the function `via`."""

    exception: Ref
    node: code.Node
    via: Key | None = None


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
        caught = handler.type.items if isinstance(handler.type, code.Display) else (handler.type,)
        refs = [view.resolve(one) for one in caught if one]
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


def _analyse(view: View, summary_of: Callable[[Key], _Raises]) -> Escapes:
    scope = view.scope
    is_lazy = scope.is_generator or (isinstance(scope.node, code.FunctionDef) and scope.node.is_async)
    found: list[Escape] = []
    for node in () if scope.is_placeholder else scope.nodes:
        if type(node) is code.Raise:
            found += [Escape(exception, node) for exception in _raised(view, node)]
        elif type(node) is code.Call and (callee := view.callee(node)):
            summary = summary_of(callee)
            if summary.exceptions and (not summary.is_lazy or _runs_now(view, node)):
                found += [
                    Escape(one, node, callee) for one in sorted(summary.exceptions, key=lambda ref: ref.name)
                ]
    return Escapes(tuple(one for one in found if not is_caught(view, one.node, one.exception)), is_lazy)


def _digest(escapes: Escapes) -> _Raises:
    return _Raises(frozenset(one.exception for one in escapes.found), escapes.is_lazy)


_ESCAPES = Summarised(_analyse, _digest, _Raises())


def escapes(view: View) -> dict[Ref, list[Escape]]:
    """The ways in which each exception escapes; the function's own `raise` statements come first."""
    grouped: dict[Ref, list[Escape]] = {}
    for escape in sorted(_ESCAPES.detail(view.db, view.key).found, key=lambda one: one.via is not None):
        grouped.setdefault(escape.exception, []).append(escape)
    return grouped


def trail(view: View, escape: Escape) -> list[Evidence]:
    """The calls that lead to the `raise`, and the `raise` itself."""
    steps, seen = [], {view.key}
    while escape.via:
        steps.append(view.evidence(escape.node, f"`{view.key.name}` calls `{escape.via.name}`", "calls"))
        seen.add(escape.via)
        view = View(view.db, escape.via)
        onward = [one for one in escapes(view).get(escape.exception, ()) if one.via not in seen]
        if not onward:
            return steps
        escape = onward[0]
    when = condition(view, escape)
    message = f"`{view.key.name}` raises `{spelled(escape.exception)}`" + (f" if {when}" if when else "")
    return [*steps, view.evidence(escape.node, message)]


def condition(view: View, escape: Escape) -> str | None:
    """When a `raise` runs, as the end of a sentence that starts with "If"."""
    tests: list[str] = []
    inner = escape.node
    for outer in view.scope.ancestors(inner):
        if isinstance(outer, code.Handler) and not tests:
            attempt = view.scope.parents[outer]
            assert isinstance(attempt, code.Try)
            tried = getattr(attempt.body[0], "value", None) if len(attempt.body) == 1 else None
            if isinstance(tried, code.Expr):
                return f"{view.quote(tried)} fails" + (
                    f" with {view.quote(outer.type)}" if outer.type else ""
                )
            return f"{view.quote(outer.type)} is caught" if outer.type else None
        if isinstance(outer, code.If) and inner in outer.body:
            either = isinstance(outer.test, code.BoolOp) and outer.test.op == "or"
            tests.insert(
                0,
                view.operand(outer.test)
                if either or isinstance(outer.test, code.IfExp)
                else view.text(outer.test),
            )
        elif isinstance(outer, code.If) and not (tests and isinstance(inner, code.If)):
            negated = view.negation(outer.test)
            tests.insert(0, f"({negated})" if " or " in negated else negated)
            if isinstance(above := view.scope.parents.get(outer), code.If) and above.orelse == (outer,):
                return None  # The last branch of a chain has no short condition.
        elif isinstance(outer, code.Case):
            return None
        inner = outer
    text = " and ".join(tests)
    parent = view.scope.parents.get(escape.node)
    if len(tests) == 1 and isinstance(parent, code.If):
        text = view.text(parent.test) if escape.node in parent.body else view.negation(parent.test)
    return f"`{text}`" if text and len(text) <= 100 and "`" not in text else None
